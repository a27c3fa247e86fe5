"""The RabbitMQ side of the stage seam."""

import hashlib
import logging
import threading
import time
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from queue import Empty

from cachetools import TTLCache

from vouchline.errors import DeadlineExceeded, NotConfigured, Unavailable, VouchlineError
from vouchline.mesh.dispatcher import GRACE_SECONDS, Dispatcher, Errand, Interrupted
from vouchline.mesh.link import broker_parameters
from vouchline.mesh.routes import BULK, LANES, LIVE, Lane, Route, is_live
from vouchline.mesh.wire import Wire, error_from
from vouchline.metrics import MESH_FAILURES, ROUND_TRIP_SECONDS
from vouchline.settings import Settings
from vouchline.stages.seam import STAGES, TASKS
from vouchline.store import Store
from vouchline.store.records import new_id
from vouchline.v1.stages_pb2 import Job
from vouchline.v1.workers_pb2 import Notice, Order, Reply

log = logging.getLogger(__name__)

# One worker's death is chance. A job that is there at a second may be the cause.
MAX_DEATHS = 2
QUARANTINE_SECONDS = 60  # or a client that retries would go on killing workers
IDS_PER_NOTICE = 10_000  # as a notice must be one piece


class OverRabbitMQ:
    """It reads the recipe from the store to pick a queue, and so needs no plugin installed."""

    def __init__(self, settings: Settings, store: Store) -> None:
        self._parameters = broker_parameters(settings)
        self._store = store
        self._lock = threading.Lock()
        self._dispatchers: dict[Lane, Dispatcher] = {}
        self._routes = lru_cache(256)(self._find_routes)
        self._quarantine: TTLCache[bytes, Route] = TTLCache(1000, QUARANTINE_SECONDS)

    def connect(self) -> None:
        with self._lock:
            if not self._dispatchers:
                wire = Wire(self._store.keys)
                lanes = {lane: Dispatcher(self._parameters, wire, lane) for lane in LANES.values()}
                for dispatcher in lanes.values():
                    dispatcher.start()
                self._dispatchers = lanes

    def call(self, stage: str, job: Job, deadline: float) -> Job:
        return self.run([stage], job, deadline)

    def run(self, stages: Sequence[str], job: Job, deadline: float) -> Job:
        self.connect()
        started, routes = time.time(), self._routes(job.system)
        try:
            reply = self._guarding_workers([routes[stage] for stage in stages], job, deadline)
        except VouchlineError as error:
            MESH_FAILURES.labels(error.reason).inc()
            log.warning("%s", error, extra={"request_id": job.request_id})
            raise
        if reply.HasField("failure"):
            raise error_from(reply.failure)
        ROUND_TRIP_SECONDS.labels(TASKS[job.task]).observe(time.time() - started)
        return reply.job

    def forget(self, voiceprint_ids: list[str]) -> None:
        """A worker that misses this drops the voiceprints within minutes anyway."""
        if not voiceprint_ids:
            return
        self.connect()
        dispatcher = self._dispatchers[LIVE]
        dispatcher.settled.wait(GRACE_SECONDS)
        for start in range(0, len(voiceprint_ids), IDS_PER_NOTICE):
            notice = Notice(erased=voiceprint_ids[start : start + IDS_PER_NOTICE])
            dispatcher.soon(dispatcher.tell_workers, notice)

    def close(self) -> None:
        with self._lock:
            dispatchers, self._dispatchers = self._dispatchers, {}
        for dispatcher in dispatchers.values():
            dispatcher.close()

    def _find_routes(self, system_id: str) -> dict[str, Route]:
        system = self._store.systems.get(system_id)
        routes = {stage: Route.of(stage, system) for stage in STAGES}
        for dispatcher in self._dispatchers.values():
            dispatcher.soon(dispatcher.demand, list(routes.values()))
        return routes

    def _guarding_workers(self, routes: list[Route], job: Job, deadline: float) -> Reply:
        with self._lock:
            suspect = self._quarantine.get(_likeness(job)) if self._quarantine else None
        if suspect is None:
            try:
                return self._relay(routes, job, deadline)
            except Interrupted as death:
                with self._lock:
                    suspect = self._quarantine[_likeness(job)] = death.route
        raise Unavailable(
            f"{MAX_DEATHS} {suspect.stage} workers died holding this job, so it is refused for "
            f"{QUARANTINE_SECONDS} seconds; suspect the {suspect.describe()}"
        )

    def _relay(self, routes: list[Route], job: Job, deadline: float) -> Reply:
        """As many errands as it takes: one, if the workers can pass the job along themselves."""
        deaths: Counter[Route] = Counter()
        while True:
            onward = self._dispatchers[LIVE].passable(routes[1:]) if is_live(job) else []
            try:
                reply = self._exchange([routes[0], *onward], job, deadline)
            except Interrupted as death:
                deaths[death.route] += 1
                if deaths[death.route] == MAX_DEATHS:
                    raise
                continue
            routes, job = routes[1 + len(onward) - reply.stages_left :], reply.job
            if reply.HasField("failure") or not routes:
                return reply

    def _exchange(self, routes: list[Route], job: Job, deadline: float) -> Reply:
        errand_id, wire, first = new_id(), self._dispatchers[LIVE].wire, routes[0]
        if (now := time.time()) >= deadline:
            raise DeadlineExceeded(f"the deadline passed before the {first.stage} stage")
        onward = [route.to_message() for route in routes[1:]]
        order = Order(deadline=deadline, sent_at=now, onward=onward)
        errand = Errand(
            errand_id, routes, wire.seal(order, errand_id, first.stage, job=job), deadline
        )
        live = is_live(job) and len(errand.sealed) == 1
        errand.routes = routes if live else [first]
        dispatcher = self._dispatchers[LIVE if live else BULK]
        dispatcher.soon(dispatcher.submit, errand)
        try:
            answer = errand.answer.get(timeout=max(0, deadline - time.time()))
        except Empty:
            dispatcher.soon(dispatcher.abandon, errand)
            stages = " or ".join(route.stage for route in errand.routes)
            raise DeadlineExceeded(f"a {stages} worker did not answer by the deadline") from None
        if isinstance(answer, VouchlineError):
            raise answer
        try:
            return wire.open(Reply, answer, errand_id)
        except NotConfigured:
            raise Unavailable("a worker's answer came damaged") from None


def _likeness(job: Job) -> bytes:
    """The same for a retry, which has a new request id."""
    retry = Job(task=job.task, system=job.system, takes=job.takes, claims=job.claims)
    return hashlib.sha256(retry.SerializeToString(deterministic=True)).digest()
