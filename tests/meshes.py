"""A whole mesh of real processes on the real servers."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from urllib.request import urlopen

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.processes import gateway, serving
from tests.voices import ENROLMENTS
from vouchline import Client, Verifier
from vouchline.roles import Role
from vouchline.settings import load_settings
from vouchline.stages.seam import STAGES
from vouchline.store import Store
from vouchline.store.sealing import KeyFile

TIMEOUT_SECONDS = 60  # for a verification, so that a busy machine fails none


class Mesh(ExitStack):
    """An empty database and no process yet. Meshes on one broker do not meet.

    `settings` suits `Verifier.open`, `run_command` and `gateway` alike.
    """

    def __init__(self, rabbitmq, redis_server, postgresql):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.log = self.folder / "log"
        self._output = self.enter_context(self.log.open("a"))
        self.callback(self._show_troubles)
        KeyFile(self.folder / "key").create()
        self.settings = {
            "store": postgresql.new_database(),
            "key_file": self.folder / "key",
            "broker": rabbitmq.url,
            "cache": redis_server.url,
            "verify_timeout_seconds": TIMEOUT_SECONDS,
        }
        self.store = self.enter_context(Store(load_settings(**self.settings)))
        self.token = self.store.tokens.create("tester", Role.ADMIN)
        self.workers = {stage: [] for stage in STAGES}

    def start_worker(self, stage, *arguments, **settings):
        worker = self.enter_context(
            serving("worker", stage, *arguments, log=self._output, **self.settings | settings)
        )
        self.workers[stage].append(worker)
        return worker

    def start_workers(self, *stages, **settings):
        """One for each stage named, or for all four."""
        with ThreadPoolExecutor() as pool:
            return list(
                pool.map(lambda stage: self.start_worker(stage, **settings), stages or STAGES)
            )

    def start_gateway(self, *arguments, **settings):
        """The process, with a `client` that holds an admin token."""
        process = self.enter_context(
            gateway(*arguments, log=self._output, **self.settings | settings)
        )
        client = Client.connect(
            process.addresses["gRPC"], self.token, verify_timeout_seconds=TIMEOUT_SECONDS
        )
        process.client = self.enter_context(client)
        return process

    def open_verifier(self, **settings):
        """A gateway's view of the mesh, in this process."""
        return self.enter_context(Verifier.open(**self.settings | settings))

    def __exit__(self, *error):
        for workers in self.workers.values():
            for worker in workers:
                worker.terminate()  # all at once, to save time
        return super().__exit__(*error)

    def _show_troubles(self):
        lines = self.log.read_text().splitlines()
        print(*[line for line in lines if '"level": "info"' not in line][-50:], sep="\n")


def metric(process, name, **labels):
    """The sum of a process's samples that have this name and these labels."""
    with urlopen(f"http://{process.addresses['metrics']}/metrics") as response:
        families = text_string_to_metric_families(response.read().decode())
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


@pytest.fixture
def bare_mesh(rabbitmq, redis_server, postgresql):
    with Mesh(rabbitmq, redis_server, postgresql) as mesh:
        yield mesh


@pytest.fixture(scope="session")
def mesh(rabbitmq, redis_server, postgresql):
    """A worker for each stage, a `gateway` and a `verifier`, with the demo voices enrolled.

    Tests share it: enrol speakers of your own if you change or erase any.
    """
    with Mesh(rabbitmq, redis_server, postgresql) as mesh:
        mesh.start_workers()
        mesh.gateway, mesh.verifier = mesh.start_gateway(), mesh.open_verifier()
        mesh.verifier.seed_cohort(ENROLMENTS)
        for speaker, recordings in ENROLMENTS.items():
            mesh.verifier.enroll(speaker, recordings)
        yield mesh
