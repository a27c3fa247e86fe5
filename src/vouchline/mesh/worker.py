"""One stage, run in this process for whoever asks: a queue or a direct call."""

import logging
import os
import socket
import threading
import time
from collections.abc import Sequence

from vouchline.errors import NotConfigured, Retryable, VouchlineError
from vouchline.mesh.cache import open_cache
from vouchline.mesh.routes import TABLES, Route
from vouchline.plugin.registry import installed, load_plugin
from vouchline.settings import Settings
from vouchline.stages.catalog import Catalog
from vouchline.stages.seam import TASKS, InProcess
from vouchline.store import Store
from vouchline.v1.stages_pb2 import TASK_ENROLL, Job, Take

log = logging.getLogger(__name__)


class Worker:
    """It offers the chosen plugins, or else every one of its stage that is installed."""

    def __init__(self, stage: str, plugins: Sequence[str], settings: Settings, store: Store):
        for plugin in plugins:
            load_plugin(TABLES[stage], plugin)
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self.stage = stage
        self.plugins = sorted(set(plugins or installed(TABLES[stage])))
        self.catalog = Catalog(store.systems, open_cache(settings, store), settings.memory_cache_mb)
        self._store = store
        self._in_process = InProcess(self.catalog)
        self._prepared: set[Route] = set()

    def serves(self, route: Route) -> bool:
        return route.fits(self.stage, self.plugins)

    def routes_in_use(self) -> list[Route]:
        systems = self._store.systems
        ids = {system.id for system in systems.by_name().values()}
        ids.update(self._store.speakers.count_by_system())
        return list(filter(self.serves, (Route.of(self.stage, systems.get(id)) for id in ids)))

    def check_offered(self, job: Job) -> None:
        route = Route.of(self.stage, self._store.systems.get(job.system))
        if not self.serves(route):
            raise NotConfigured(f"this job needs a {route.describe()}")

    def prepare(self, route: Route) -> None:
        """Load a system's plugins and models, so that its first job need not."""
        self._prepared.add(route)
        try:
            has_text = "text" in self._store.systems.get(route.system_id).recipe.fusion
            take = Take(words=["any"] if has_text else [])
            job = Job(task=TASK_ENROLL, system=route.system_id, takes=[take])
            self.catalog.plan(job, TABLES[self.stage])
        except Retryable:
            self._prepared.discard(route)
        except VouchlineError as error:
            log.error("a system's jobs will fail: %s", error, extra={"system": route.system_id})

    def prepare_soon(self, route: Route) -> None:
        if route not in self._prepared and self.serves(route):
            self._prepared.add(route)
            threading.Thread(target=self.prepare, args=[route], daemon=True).start()

    def run(self, job: Job, deadline: float) -> Job:
        """Raises only `VouchlineError`s."""
        facts = {"request_id": job.request_id, "stage": self.stage, "task": TASKS.get(job.task)}
        started = time.perf_counter()
        try:
            job = self._in_process.call(self.stage, job, deadline)
        except VouchlineError as error:
            log.warning("%s", error, extra=facts | {"reason": error.reason})
            raise
        except Exception as error:
            log.exception("the job failed", extra=facts)
            raise VouchlineError(
                f"the {self.stage} stage failed: the log of the worker {self.name} has the cause"
            ) from error
        log.info("done", extra=facts | {"ms": round(1000 * (time.perf_counter() - started), 2)})
        return job
