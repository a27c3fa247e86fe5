"""What stages look up: plugins ready to run, and voiceprints. All of it is immutable."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

from cachetools import TTLCache

from vouchline.errors import InvalidInput
from vouchline.metrics import CACHE_LOOKUPS, series
from vouchline.plugin.data import Arrays
from vouchline.plugin.registry import blaming
from vouchline.stages.arrays import unpack_all
from vouchline.systems.assembly import assemble
from vouchline.systems.library import System
from vouchline.systems.recipe import Recipe
from vouchline.v1.stages_pb2 import TASK_EMBED, TASK_VERIFY, Job
from vouchline.v1.voiceprint_pb2 import Voiceprint, VoiceprintRef

# Also how long an erased speaker's voiceprint can linger, unreachable, in another process.
MEMORY_SECONDS = 300


class Systems(Protocol):
    def get(self, system_id: str) -> System: ...
    def model(self, digest: str) -> bytes: ...


class Voiceprints(Protocol):
    def load(self, ref: VoiceprintRef) -> Voiceprint: ...


@dataclass(frozen=True)
class ReadyStep:
    name: str
    plugin_name: str
    inputs: tuple[str, ...]
    plugin: Any


@dataclass(frozen=True)
class Plan:
    """One table's share of a job."""

    recipe: Recipe
    steps: tuple[ReadyStep, ...]
    read_later: frozenset[str]
    """The outputs and scores that a later table needs."""


class LoadedVoiceprint:
    def __init__(self, message: Voiceprint) -> None:
        self.parts = unpack_all(message.parts)
        self.adapted_scores = tuple(message.adapted_scores)
        self.size = sum(array.nbytes for part in self.parts.values() for array in part.values())
        self._prepared: dict[str, Arrays] = {}

    def prepared(self, step: ReadyStep) -> Arrays:
        if step.name not in self._prepared:
            part = self.parts.get(step.name)
            with blaming(step.plugin_name):
                self._prepared[step.name] = step.plugin.prepare(part) if part else {}
        return self._prepared[step.name]


class Catalog:
    def __init__(self, systems: Systems, voiceprints: Voiceprints, memory_mb: float) -> None:
        self.systems = systems
        self._voiceprints = voiceprints
        self._lock = threading.Lock()
        self._memory: TTLCache[str, LoadedVoiceprint] = TTLCache(
            memory_mb * 1e6, MEMORY_SECONDS, getsizeof=lambda voiceprint: voiceprint.size
        )
        self._plan = lru_cache(256)(self._make_plan)
        self._step = lru_cache(256)(self._make_step)

    def plan(self, job: Job, table: str) -> Plan:
        has_text = bool(job.takes[0].words)
        return self._plan(job.system, table, has_text, job.task)

    def voiceprint(self, ref: VoiceprintRef) -> LoadedVoiceprint:
        with self._lock:
            found = self._memory.get(ref.id)
        series(CACHE_LOOKUPS, "memory", "hit" if found else "miss").inc()
        if found is None:
            found = LoadedVoiceprint(self._voiceprints.load(ref))
            with self._lock:
                if found.size <= self._memory.maxsize:
                    self._memory[ref.id] = found
        return found

    def forget(self, voiceprint_ids: list[str]) -> None:
        with self._lock:
            for voiceprint_id in voiceprint_ids:
                self._memory.pop(voiceprint_id, None)

    def _make_plan(self, system_id: str, table: str, has_text: bool, task: int) -> Plan:
        system = self.systems.get(system_id)
        recipe = system.recipe
        needed = _steps_needed(system, has_text, task)
        steps = tuple(
            self._step(system_id, table, name) for name in recipe.table(table) if name in needed
        )
        for step in steps:
            if step.plugin.needs_text and not has_text:
                raise InvalidInput(f"plugin {step.plugin_name!r} needs the text that was spoken")
        readers = recipe.preprocess | recipe.score if table == "features" else recipe.score
        readers = readers | recipe.normalize
        read_later = (source for name in needed & readers.keys() for source in readers[name].inputs)
        return Plan(recipe, steps, frozenset(read_later))

    def _make_step(self, system_id: str, table: str, name: str) -> ReadyStep:
        step = self.systems.get(system_id).recipe.table(table)[name]
        plugin = assemble(table, step, self.systems.model(step.model) if step.model else None)
        return ReadyStep(name, step.plugin, step.inputs, plugin)


def _steps_needed(system: System, has_text: bool, task: int) -> set[str]:
    recipe, mode = system.recipe, system.recipe.mode(has_text)
    if task == TASK_EMBED:
        return recipe.steps_for(())
    if mode not in recipe.fusion:
        raise InvalidInput(f"the system {system.name!r} needs the text that was spoken")
    if task == TASK_VERIFY:
        return recipe.steps_for([mode], shortlist=False)
    return recipe.steps_for(recipe.fusion if has_text else [mode])
