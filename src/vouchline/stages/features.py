"""The first stage: find the speech in each take and describe it."""

import hashlib

import numpy as np

from vouchline.audio.pcm import from_pcm
from vouchline.audio.power import power_spectrum
from vouchline.audio.spectrum import Speech
from vouchline.audio.speech import detect_speech
from vouchline.errors import RefusedUtterance, Unscorable
from vouchline.plugin.registry import blaming
from vouchline.stages.arrays import frozen
from vouchline.stages.catalog import Plan
from vouchline.stages.open_job import Opened, OpenJob
from vouchline.v1.stages_pb2 import TASK_ENROLL, Take


def features(job: OpenJob) -> None:
    plan, enrolling = job.plan("features"), job.message.task == TASK_ENROLL
    for opened in list(job.takes):
        take = opened.message
        seed = hashlib.sha256(take.pcm).digest() if enrolling else b""
        samples, take.pcm = from_pcm(take.pcm), b""
        power = power_spectrum(samples)
        activity = detect_speech(power)
        speech = Speech(samples, power, activity.active)
        take.speech_seconds, take.snr_db = activity.speech_seconds, activity.snr_db
        take.refusal = activity.reason
        if not take.refusal:
            _extract(plan, speech, opened)
        if enrolling and not take.refusal:
            _add_copies(job, plan, take, speech, seed)
        elif enrolling and not take.speaker:
            raise RefusedUtterance(take.refusal.replace("_", " "), take.source)


def _extract(plan: Plan, speech: Speech, take: Opened[Take]) -> None:
    try:
        for step in plan.steps:
            with blaming(step.plugin_name):
                take.outputs[step.name] = frozen(step.plugin.extract(speech))
    except Unscorable as error:
        take.message.refusal = error.reason


def _add_copies(job: OpenJob, plan: Plan, take: Take, speech: Speech, seed: bytes) -> None:
    """Through other handsets, seeded by the audio so that a rebuild gives the same voiceprint.

    An impostor gets one too, or a classifier would learn that noise means the true speaker.
    """
    from vouchline.audio.handsets import degrade

    rng = np.random.default_rng(int.from_bytes(seed))
    for _ in range(min(1, plan.recipe.augment) if take.speaker else plan.recipe.augment):
        copy = job.message.takes.add(
            words=take.words, speaker=take.speaker, source=take.source, augmented=True
        )
        job.takes.append(Opened(copy, {}))
        _extract(plan, degrade(speech, rng), job.takes[-1])
