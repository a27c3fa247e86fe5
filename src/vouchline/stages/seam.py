"""The one way to run a stage, and its in-process side."""

import time
from collections.abc import Callable, Sequence
from typing import Protocol

from vouchline.errors import DeadlineExceeded, InvalidInput
from vouchline.metrics import STAGE_SECONDS, series
from vouchline.stages.catalog import Catalog
from vouchline.stages.decide import decide
from vouchline.stages.features import features
from vouchline.stages.open_job import OpenJob
from vouchline.stages.preprocess import preprocess
from vouchline.stages.score import score
from vouchline.v1.stages_pb2 import TASK_ADAPT, TASK_EMBED, TASK_ENROLL, TASK_VERIFY, Job

STAGES: dict[str, Callable[[OpenJob], None]] = {
    "features": features,
    "preprocess": preprocess,
    "score": score,
    "decide": decide,
}
TASKS = {TASK_VERIFY: "verify", TASK_ENROLL: "enroll", TASK_ADAPT: "adapt", TASK_EMBED: "embed"}


class Seam(Protocol):
    def connect(self) -> None:
        """Start now on what the first call would otherwise have to set up."""

    def call(self, stage: str, job: Job, deadline: float) -> Job:
        """Run one stage, or raise a `VouchlineError`. `deadline` is in `time.time()` seconds.

        The job that goes in may be changed: use only the one that comes back.
        """

    def run(self, stages: Sequence[str], job: Job, deadline: float) -> Job:
        """As `call` for each stage in turn. A mesh does it with fewer messages."""

    def close(self) -> None: ...


class InProcess:
    """Runs each stage in the caller's thread. A mesh worker is this, behind a queue."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def connect(self) -> None:
        """There is nothing to reach."""

    def call(self, stage: str, job: Job, deadline: float) -> Job:
        return self.run([stage], job, deadline)

    def run(self, stages: Sequence[str], job: Job, deadline: float) -> Job:
        if job.task not in TASKS or not job.takes or (job.task == TASK_ADAPT and not job.claims):
            raise InvalidInput("the job lacks its task, its audio or its voiceprint")
        opened, task = OpenJob(job, self._catalog), TASKS[job.task]
        for stage in stages:
            started = time.time()
            if started >= deadline:
                raise DeadlineExceeded(f"the deadline passed before the {stage} stage")
            STAGES[stage](opened)
            series(STAGE_SECONDS, stage, task).observe(time.time() - started)
        return opened.close()

    def close(self) -> None:
        """There is nothing to release."""
