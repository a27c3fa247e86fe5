"""The third stage: each classifier's opinion, as a number."""

import math

from vouchline.errors import PluginFailure, Unscorable
from vouchline.plugin.data import Example
from vouchline.plugin.registry import blaming
from vouchline.stages.catalog import Plan, ReadyStep
from vouchline.stages.learning import Lesson
from vouchline.stages.open_job import OpenJob
from vouchline.v1.stages_pb2 import TASK_ADAPT, TASK_ENROLL


def score(job: OpenJob) -> None:
    plan = job.plan("score")
    if job.message.task in (TASK_ENROLL, TASK_ADAPT):
        _learn(job, plan)
    elif not job.takes[0].message.refusal:
        _score(job, plan)
    for opened in job.takes_and_claims:
        opened.outputs.clear()


def finite(value: float, step: ReadyStep) -> float:
    with blaming(step.plugin_name):
        if math.isfinite(value):
            return float(value)
    raise PluginFailure(f"plugin {step.plugin_name!r} gave {value} as a score")


def _score(job: OpenJob, plan: Plan) -> None:
    words, shared = tuple(job.takes[0].message.words), job.takes[0].outputs
    for opened in job.claims:
        claim, known = opened.message, shared | opened.outputs
        if claim.refusal:
            continue
        voiceprint = job.voiceprint(claim)
        claim.adapted_scores[:] = voiceprint.adapted_scores
        try:
            for step in plan.steps:
                example = Example(tuple(map(known.__getitem__, step.inputs)), words)
                with blaming(step.plugin_name):
                    value = step.plugin.score(example, voiceprint.prepared(step))
                claim.scores[step.name] = finite(value, step)
        except Unscorable as error:
            claim.refusal = error.reason


def _learn(job: OpenJob, plan: Plan) -> None:
    lesson = Lesson(job)
    for step in plan.steps:
        part = lesson.learn(step)
        if job.message.task == TASK_ENROLL and step.name in plan.read_later:
            for take, value in lesson.run(step, step.plugin.score, part):
                take.message.scores[step.name] = finite(value, step)
