"""Enrolment and adaptation, as the preprocess and score stages both do them."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import TypeVar

from vouchline.errors import NotConfigured, RefusedUtterance, Unscorable
from vouchline.plugin.data import Arrays, Enrolment, Example
from vouchline.plugin.registry import blaming
from vouchline.stages.arrays import pack, unpack
from vouchline.stages.catalog import ReadyStep
from vouchline.stages.open_job import Opened, OpenJob
from vouchline.v1.stages_pb2 import TASK_ADAPT, Take

T = TypeVar("T")


class Lesson:
    """A job's usable takes, from which each step in turn learns its part."""

    def __init__(self, job: OpenJob) -> None:
        self._job = job
        adapting = job.message.task == TASK_ADAPT
        self._base = job.voiceprint(job.claims[0].message) if adapting else None

    def _enrolment(self, step: ReadyStep) -> Enrolment:
        examples = [example for _, example in self._examples(step)]
        return Enrolment(
            [example for example in examples if not example.speaker],
            [example for example in examples if example.speaker],
        )

    def learn(self, step: ReadyStep) -> Arrays:
        """Add the step's part to the job's voiceprint. Returns the part to run the step with."""
        enrolment = self._enrolment(step)
        with blaming(step.plugin_name):
            if self._base:
                if stored := self._base.parts.get(step.name):
                    self._keep(step, step.plugin.adapt(enrolment.examples, stored))
                return self._base.prepared(step)
            if step.plugin.needs_impostors and not enrolment.impostors:
                raise lacking_impostors(step)
            part = step.plugin.enroll(enrolment)
            return step.plugin.prepare(self._keep(step, part)) if part else {}

    def run(
        self, step: ReadyStep, method: Callable[[Example, Arrays], T], part: Arrays
    ) -> Iterator[tuple[Opened[Take], T]]:
        """Over every take. One of the speaker's own that fails refuses the enrolment."""
        for take, example in self._examples(step):
            try:
                with blaming(step.plugin_name):
                    outcome = method(example, part)
            except Unscorable as error:
                if not (example.speaker or example.augmented):
                    raise RefusedUtterance(str(error), example.source) from error
                take.message.refusal = error.reason
            else:
                yield take, outcome

    def _keep(self, step: ReadyStep, part: Arrays) -> Arrays:
        kept = self._job.message.voiceprint.parts[step.name]
        pack(part, kept)
        return unpack(kept)

    def _examples(self, step: ReadyStep) -> list[tuple[Opened[Take], Example]]:
        takes = [take for take in self._job.takes if not take.message.refusal]
        copies = Counter(take.message.source for take in takes)
        return [
            (
                take,
                Example(
                    tuple(take.outputs[source] for source in step.inputs),
                    tuple(take.message.words),
                    take.message.speaker,
                    take.message.source,
                    take.message.augmented,
                    weight=1 / copies[take.message.source],
                ),
            )
            for take in takes
        ]


def lacking_impostors(step: ReadyStep) -> NotConfigured:
    return NotConfigured(
        f"plugin {step.plugin_name!r} learns from impostors: the recipe needs "
        "`cohort = 'impostors'`, and the cohort needs speakers who say this speaker's words"
    )
