"""What a process does before it says that it is listening, so that no caller waits for it."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib.resources import files
from pathlib import Path

from vouchline.audio.pcm import from_pcm
from vouchline.batch import by_speaker
from vouchline.calls.replay import fingerprint, is_replay
from vouchline.errors import Retryable, VouchlineError
from vouchline.inputs.tables import read_table
from vouchline.inputs.utterances import read_utterance
from vouchline.settings import Settings
from vouchline.stages.catalog import Catalog
from vouchline.stages.open_job import OpenJob
from vouchline.stages.seam import STAGES
from vouchline.store import Store
from vouchline.systems.library import System, load_system
from vouchline.v1.stages_pb2 import TASK_ADAPT, TASK_ENROLL, TASK_VERIFY, Claim, Job, Take
from vouchline.v1.voiceprint_pb2 import Voiceprint, VoiceprintRef

log = logging.getLogger(__name__)

RETRY_SECONDS = 1


async def wait_for_store(store: Store, stop: asyncio.Event) -> bool:
    """Until the database answers and the key fits it. False if the process is stopped first."""
    reported = ""
    while not stop.is_set():
        try:
            await asyncio.to_thread(store.keys.check)
        except Retryable as error:
            if reported != (reported := str(error)):
                log.warning("waiting, because %s", error)
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), RETRY_SECONDS)
        else:
            return True
    return False


@dataclass
class _Props:
    """Stands in for the store, which a rehearsal leaves alone."""

    system: System
    models: dict[str, bytes]
    voiceprint: Voiceprint = field(default_factory=Voiceprint)

    def get(self, system_id: str) -> System:
        return self.system

    def model(self, digest: str) -> bytes:
        return self.models[digest]

    def load(self, ref: VoiceprintRef) -> Voiceprint:
        return self.voiceprint


def rehearse_replays() -> None:
    spoken = fingerprint(from_pcm(_demo_takes()[0].pcm))
    is_replay(spoken, [spoken])


def rehearse(settings: Settings, last_stage: str) -> None:
    """Enrol, verify and adapt a demo voice as far as that stage, which loads the compiled loops."""
    stages = list(STAGES)[: list(STAGES).index(last_stage) + 1]
    try:
        system, models = load_system(settings.system, settings.embedding_model)
        recipe = system.recipe.model_copy(update={"augment": 0})  # copies would only add time
        props, rate = _Props(replace(system, recipe=recipe), models), settings.false_accept_rate
        catalog = Catalog(props, props, settings.memory_cache_mb)

        def run(job: Job) -> Job:
            opened = OpenJob(job, catalog)  # not through the seam, which would count it
            for stage in stages:
                STAGES[stage](opened)
            return job

        for mode in recipe.fusion:
            takes = _demo_takes(with_text=mode == "text")
            props.voiceprint = run(Job(task=TASK_ENROLL, takes=takes)).voiceprint
            for task in (TASK_VERIFY, TASK_ADAPT):
                claims = [Claim(voiceprint=VoiceprintRef(id=mode))]
                run(Job(task=task, takes=takes[:1], claims=claims, false_accept_rate=rate))
    except VouchlineError as error:
        log.info("the first call may be slow, as the rehearsal stopped short: %s", error)


def _demo_takes(with_text: bool = False) -> list[Take]:
    manifest = Path(str(files("vouchline_services") / "demo" / "enroll.csv"))
    rows = next(iter(by_speaker(read_table(manifest)).values()))
    utterances = [read_utterance(row.audio, row.text if with_text else None) for row in rows]
    return [Take(pcm=each.pcm, words=each.words, source=n) for n, each in enumerate(utterances)]
