"""The first stage: find the speech in each take and describe it."""

import hashlib

import numpy as np

from vouchline.audio.pcm import from_pcm
from vouchline.audio.power import pcm_spectrum
from vouchline.audio.spectrum import RATE, Speech
from vouchline.audio.speech import detect_speech
from vouchline.errors import RefusedUtterance, Unscorable
from vouchline.plugin.registry import blaming
from vouchline.stages.arrays import frozen
from vouchline.stages.catalog import Plan
from vouchline.stages.open_job import Opened, OpenJob
from vouchline.v1.stages_pb2 import TASK_ENROLL, Job, Take

COPIED_SECONDS = 600
"""A long enrolment gets fewer copies, to last this long in all. More would cost memory and time."""


def features(job: OpenJob) -> None:
    plan, enrolling = job.plan("features"), job.message.task == TASK_ENROLL
    copies = _copies_of_each(job.message, plan.recipe.augment) if enrolling else 0
    for opened in list(job.takes):
        take = opened.message
        speech = _listen(take)
        if not take.refusal:
            _extract(plan, speech, opened)
        if enrolling and not take.refusal:
            _add_copies(job, plan, take, speech, min(1, copies) if take.speaker else copies)
        elif enrolling and not take.speaker:
            raise RefusedUtterance(take.refusal.replace("_", " "), take.source)
        take.pcm = b""


def _copies_of_each(job: Job, wanted: int) -> int:
    samples = sum(len(take.pcm) // 2 for take in job.takes if not take.speaker)
    return min(wanted, max(1, COPIED_SECONDS * RATE // max(1, samples)))


def _listen(take: Take) -> Speech:
    power = pcm_spectrum(take.pcm)
    activity = detect_speech(power)
    take.speech_seconds, take.snr_db = activity.speech_seconds, activity.snr_db
    take.refusal = activity.reason
    return Speech(lambda: from_pcm(take.pcm), power, activity.active)


def _extract(plan: Plan, speech: Speech, take: Opened[Take]) -> None:
    try:
        for step in plan.steps:
            with blaming(step.plugin_name):
                take.outputs[step.name] = frozen(step.plugin.extract(speech))
    except Unscorable as error:
        take.message.refusal = error.reason


def _add_copies(job: OpenJob, plan: Plan, take: Take, speech: Speech, count: int) -> None:
    """Through other handsets, seeded by the audio so that a rebuild gives the same voiceprint.

    An impostor gets one too, or a classifier would learn that noise means the true speaker.
    """
    from vouchline.audio.handsets import degrade

    rng = np.random.default_rng(int.from_bytes(hashlib.sha256(take.pcm).digest()))
    for _ in range(count):
        copy = job.message.takes.add(
            words=take.words, speaker=take.speaker, source=take.source, augmented=True
        )
        job.takes.append(Opened(copy, {}))
        _extract(plan, degrade(speech, rng), job.takes[-1])
