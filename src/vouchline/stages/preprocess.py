"""The second stage: alignments, codebooks and whatever else stands between features and scores."""

from contextlib import suppress

from vouchline.errors import Unscorable
from vouchline.plugin.data import Arrays, Example
from vouchline.plugin.registry import blaming
from vouchline.stages.arrays import frozen
from vouchline.stages.catalog import LoadedVoiceprint, Plan
from vouchline.stages.learning import Lesson
from vouchline.stages.open_job import OpenJob
from vouchline.v1 import voiceprint_pb2
from vouchline.v1.stages_pb2 import TASK_ADAPT, TASK_ENROLL

NOBODY = LoadedVoiceprint(voiceprint_pb2.Voiceprint())


def preprocess(job: OpenJob) -> None:
    plan = job.plan("preprocess")
    if job.message.task in (TASK_ENROLL, TASK_ADAPT):
        _learn(job, plan)
    elif not job.takes[0].message.refusal:
        _apply(job, plan)


def _apply(job: OpenJob, plan: Plan) -> None:
    take = job.takes[0]
    words = tuple(take.message.words)
    for claim in job.claims:
        try:
            own = _run(plan, words, take.outputs, job.voiceprint(claim.message))
        except Unscorable as error:
            claim.message.refusal = error.reason
        else:
            claim.outputs = _passed_on(own, plan)
    if not job.claims:
        with suppress(Unscorable):
            _run(plan, words, take.outputs, NOBODY)
    take.outputs = _passed_on(take.outputs, plan)


def _run(
    plan: Plan, words: tuple[str, ...], shared: dict[str, Arrays], voiceprint: LoadedVoiceprint
) -> dict[str, Arrays]:
    """Returns the outputs that depend on the voiceprint. Others are added to `shared`, once."""
    own: dict[str, Arrays] = {}
    for step in plan.steps:
        personal = step.name in voiceprint.parts or not own.keys().isdisjoint(step.inputs)
        if personal or step.name not in shared:
            known = shared | own
            example = Example(tuple(known[source] for source in step.inputs), words)
            with blaming(step.plugin_name):
                output = step.plugin.apply(example, voiceprint.prepared(step))
            (own if personal else shared)[step.name] = output
    return own


def _learn(job: OpenJob, plan: Plan) -> None:
    lesson = Lesson(job)
    for step in plan.steps:
        for take, output in lesson.run(step, step.plugin.apply, lesson.learn(step)):
            take.outputs[step.name] = output
    for take in job.takes:
        take.outputs = _passed_on(take.outputs, plan)


def _passed_on(outputs: dict[str, Arrays], plan: Plan) -> dict[str, Arrays]:
    """Just what the classifiers read."""
    kept = {name: arrays for name, arrays in outputs.items() if name in plan.read_later}
    for step in plan.steps:
        if step.name in kept:
            with blaming(step.plugin_name):
                kept[step.name] = frozen(kept[step.name])
    return kept
