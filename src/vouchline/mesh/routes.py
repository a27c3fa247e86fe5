"""Which queue a job waits in: there is one for each stage, set of plugins and lane."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from vouchline.plugin.registry import KINDS
from vouchline.stages.seam import STAGES
from vouchline.systems.library import System
from vouchline.v1.stages_pb2 import TASK_EMBED, TASK_VERIFY, Job
from vouchline.v1.workers_pb2 import Demand

TABLES = dict(zip(STAGES, KINDS, strict=True))
"""The recipe table that each stage runs."""

MAX_LIVE_CLAIMS = 64  # room for a shortlist and a cohort, but not for an exhaustive search
MAX_NAMED_BYTES = 150  # of the 255 that a queue's name may have


@dataclass(frozen=True)
class Lane:
    """Each has its own queues, connections and threads, so that none holds up another."""

    name: str
    max_waiting: int
    prefetch: int
    """More would save a worker's waits for its next job, and share the jobs less evenly."""

    @property
    def queue_arguments(self) -> dict[str, object]:
        return {
            "x-queue-type": "classic",  # a quorum queue would write every message to disk
            "x-max-length": self.max_waiting,
            "x-overflow": "reject-publish",
            "x-expires": 3600_000,  # ms, once no worker or gateway uses it
        }


LIVE = Lane("live", max_waiting=256, prefetch=4)
BULK = Lane("bulk", max_waiting=32, prefetch=1)
LANES = {lane.name: lane for lane in (LIVE, BULK)}


def is_live(job: Job) -> bool:
    return job.task in (TASK_VERIFY, TASK_EMBED) and len(job.claims) <= MAX_LIVE_CLAIMS


@dataclass(frozen=True)
class Route:
    stage: str
    plugins: tuple[str, ...]
    system_id: str

    @classmethod
    def of(cls, stage: str, system: System) -> Self:
        plugins = {step.plugin for step in system.recipe.table(TABLES[stage]).values()}
        return cls(stage, tuple(sorted(plugins)), system.id)

    @classmethod
    def from_message(cls, demand: Demand) -> Self:
        return cls(demand.stage, tuple(demand.plugins), demand.system)

    def to_message(self) -> Demand:
        return Demand(stage=self.stage, plugins=self.plugins, system=self.system_id)

    def queue(self, prefix: str, lane: Lane) -> str:
        """Systems that need the same plugins share it."""
        plugins = "+".join(self.plugins) or "none"
        if len(plugins.encode()) > MAX_NAMED_BYTES:
            plugins = hashlib.sha256(plugins.encode()).hexdigest()
        return f"{prefix}.{self.stage}.{lane.name}.{plugins}"

    def fits(self, stage: str, plugins: Iterable[str]) -> bool:
        """Whether a worker of that stage, with those plugins, can serve it."""
        return stage == self.stage and set(self.plugins).issubset(plugins)

    def describe(self) -> str:
        plugins = ", ".join(map(repr, self.plugins))
        return f"{self.stage} worker" + (f" with the plugins {plugins}" if plugins else "")
