"""The last stage: normalise, fuse and calibrate the scores, and decide."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from statistics import fmean

import numpy as np

from vouchline.audio.spectrum import Floats
from vouchline.errors import NotConfigured
from vouchline.plugin.registry import blaming
from vouchline.stages.arrays import pack
from vouchline.stages.catalog import LoadedVoiceprint, Plan, ReadyStep
from vouchline.stages.learning import lacking_impostors
from vouchline.stages.open_job import OpenJob
from vouchline.stages.score import finite
from vouchline.systems.calibration import Calibration, Quality
from vouchline.v1.stages_pb2 import TASK_ADAPT, TASK_ENROLL, Claim, Job
from vouchline.v1.verifier_pb2 import DECISION_ACCEPT, DECISION_REJECT, DECISION_UNSURE

MAX_ADAPTATIONS = 10  # more would follow a voice further, and let it drift further too
ADAPTATION_RATE = 0.0002  # the false-accept rate at which an accept is sure enough to adapt on
ADAPTATION_BAR_STEP = 0.75  # nats added to that bar each time, so one lucky call cannot snowball
MAX_THRESHOLD_RISE = 1.5  # nats: outruns what look-alikes gain, at some cost on bad days
HALFWAY_ADAPTATIONS = 4  # after this many, the threshold is halfway to the speaker's own

_site_calibration = lru_cache(64)(Calibration.model_validate_json)


def decide(opened: OpenJob) -> None:
    job, plan = opened.message, opened.plan("normalize")
    if job.task == TASK_ENROLL:
        _enroll(job, plan)
    elif job.task == TASK_ADAPT:
        _complete_adaptation(job, opened.voiceprint(job.claims[0]))
    else:
        take = job.takes[0]
        scored = [claim for claim in job.claims if not (take.refusal or claim.refusal)]
        for step in plan.steps:
            _normalize(step, scored, opened)
        for claim in job.claims:
            claim.result.decision = DECISION_UNSURE
            claim.result.reason = take.refusal or claim.refusal
            claim.result.speech_seconds = take.speech_seconds
        for claim in scored:
            if not claim.rival:
                _judge(job, plan, claim)


def own_threshold(common: float, adapted_scores: Sequence[float]) -> float:
    """Towards the midpoint of the common threshold and the speaker's scores; never below it."""
    if not adapted_scores:
        return common
    rise = min(max(0.0, (fmean(adapted_scores) - common) / 2), MAX_THRESHOLD_RISE)
    return common + rise * len(adapted_scores) / (len(adapted_scores) + HALFWAY_ADAPTATIONS)


def _judge(job: Job, plan: Plan, claim: Claim) -> None:
    take, result, recipe = job.takes[0], claim.result, plan.recipe
    mode, site = recipe.mode(bool(take.words)), job.site_calibration
    quality = Quality(take.speech_seconds, take.snr_db)
    calibration = _site_calibration(site) if site else recipe.fusion[mode].calibration
    score = recipe.fusion[mode].fuse(claim.scores)
    if calibration:
        score = calibration.llr(score, quality)
    if not math.isfinite(score):
        result.reason = "invalid_score"
        return
    result.score, result.reason = score, "not_calibrated"
    if calibration:
        common = calibration.threshold(job.false_accept_rate)
        result.threshold = own_threshold(common, claim.adapted_scores)
        if score >= result.threshold:
            result.decision, result.reason = DECISION_ACCEPT, "match"
            claim.adaptable = (
                score - ADAPTATION_BAR_STEP * len(claim.adapted_scores)
                >= calibration.threshold(ADAPTATION_RATE)
                and len(claim.adapted_scores) < MAX_ADAPTATIONS
            )
        elif score < calibration.reject_below:
            result.decision, result.reason = DECISION_REJECT, "mismatch"
        else:
            result.reason = "inconclusive"
    if mode == "text" and (check := recipe.prompt_check):
        result.checks.append("prompt")
        if claim.scores[check.step] < check.minimum:
            # Word models fit neither an impostor nor the wrong words, so ask the other steps which.
            if result.decision != DECISION_REJECT or _alike_whatever_the_words(
                plan, claim, quality
            ):
                result.reason = "wrong_text"
            result.decision, claim.adaptable = DECISION_REJECT, False


def _alike_whatever_the_words(plan: Plan, claim: Claim, quality: Quality) -> bool:
    free = plan.recipe.fusion.get("free")
    if not (free and free.calibration and free.terms.keys() <= set(claim.scores)):
        return False
    return free.calibration.llr(free.fuse(claim.scores), quality) > 0


def _normalize(step: ReadyStep, claims: list[Claim], job: OpenJob) -> None:
    source = step.inputs[0]
    rivals = {claim.voiceprint.id: claim.scores[source] for claim in claims if claim.rival}
    for claim in claims:
        if claim.rival and step.plugin.needs_rivals:
            continue
        others = _floats(value for rival, value in rivals.items() if rival != claim.twin)
        if step.plugin.needs_rivals and len(others) < 2:
            raise NotConfigured(
                f"plugin {step.plugin_name!r} compares with rivals: the recipe needs "
                '`cohort = "rivals"`, and the cohort at least two other speakers'
            )
        part = job.voiceprint(claim).parts.get(step.name, {})
        with blaming(step.plugin_name):
            value = step.plugin.normalize(claim.scores[source], part, others)
        claim.scores[step.name] = finite(value, step)


def _enroll(job: Job, plan: Plan) -> None:
    takes = [take for take in job.takes if not (take.refusal or take.augmented)]
    for step in plan.steps:
        source = step.inputs[0]
        scored = [take for take in takes if source in take.scores]
        own = _floats(take.scores[source] for take in scored if not take.speaker)
        impostors = _floats(take.scores[source] for take in scored if take.speaker)
        if step.plugin.needs_impostors and not len(impostors):
            raise lacking_impostors(step)
        with blaming(step.plugin_name):
            if part := step.plugin.enroll(own, impostors):
                pack(part, job.voiceprint.parts[step.name])
            if not step.plugin.needs_rivals:
                for take in scored:
                    value = step.plugin.normalize(take.scores[source], part, _floats(()))
                    take.scores[step.name] = value


def _complete_adaptation(job: Job, base: LoadedVoiceprint) -> None:
    for name, part in base.parts.items():
        if name not in job.voiceprint.parts:
            pack(part, job.voiceprint.parts[name])
    job.voiceprint.adapted_scores.extend([*base.adapted_scores, job.accepted_score])


def _floats(values: Iterable[float]) -> Floats:
    return np.fromiter(values, np.float32)
