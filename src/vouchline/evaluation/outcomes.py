"""Scoring claims whose truth is known, and the results as arrays for the metrics."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from vouchline.errors import InvalidInput, UnknownSpeaker
from vouchline.evaluation.datasets import Probe
from vouchline.evaluation.metrics import Indices, Mask, Scores
from vouchline.inputs.utterances import Utterance, read_utterance
from vouchline.results import Decision, Result
from vouchline.store.records import Enrolled
from vouchline.systems.calibration import Quality
from vouchline.systems.recipe import Mode
from vouchline.verifier.desk import Desk
from vouchline.verifier.pipeline import check_text


@dataclass(frozen=True)
class Evidence:
    """What a calibration is fitted on."""

    system_id: str
    mode: Mode
    fused: float
    quality: Quality


@dataclass(frozen=True)
class Outcome:
    """One trial. `result.speaker` is who was claimed, and `actual` who spoke."""

    result: Result
    actual: str
    condition: str = ""
    evidence: Evidence | None = None

    @property
    def target(self) -> bool:
        return self.result.speaker == self.actual


@dataclass(frozen=True)
class Columns:
    """Outcomes as `(trials,)` arrays. `claimed` and `actual` are positions in `names`."""

    scores: Scores
    target: Mask
    claimed: Indices
    actual: Indices
    names: list[str]

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> Self:
        pairs = [(outcome.result.speaker, outcome.actual) for outcome in outcomes]
        names = sorted({name for pair in pairs for name in pair})
        position = {name: index for index, name in enumerate(names)}
        claimed = np.array([position[name] for name, _ in pairs], np.intp)
        actual = np.array([position[name] for _, name in pairs], np.intp)
        scores = [-np.inf if o.result.score is None else o.result.score for o in outcomes]
        return cls(np.array(scores, np.float64), claimed == actual, claimed, actual, names)

    @property
    def has_both_kinds(self) -> bool:
        return 0 < self.target.sum() < len(self.target)


class Examiner:
    """Scores as `verify` does, sharing the work on a recording. Nothing is audited."""

    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._speakers: dict[str, Enrolled] = {}

    def stand_in(self, speaker: Enrolled) -> None:
        """Use this voiceprint for the speaker's claims, rather than the store's."""
        self._speakers[speaker.name] = speaker

    def examine_probe(self, probe: Probe) -> list[Outcome]:
        """An unreadable recording is an error here: it says nothing about a system."""
        actual = probe.speaker or f"the speaker of {probe.audio}"
        utterance = read_utterance(probe.audio, probe.text)
        return self.examine(utterance, actual, probe.claims, probe.condition)

    def examine(
        self, utterance: Utterance, actual: str, claims: Iterable[str], condition: str = ""
    ) -> list[Outcome]:
        """An outcome for each claim, in no set order. One that cannot be scored has a reason."""
        outcomes, claimed = [], []
        for name in claims:
            try:
                speaker = self._speaker(name)
                check_text(speaker, utterance.words, free_speech=not utterance.words)
                recipe = self._desk.store.systems.get(speaker.system_id).recipe
                if recipe.mode(bool(utterance.words)) not in recipe.fusion:
                    raise InvalidInput("the system needs a text")
                claimed.append(speaker)
            except (InvalidInput, UnknownSpeaker) as error:
                result = Result(name, Decision.UNSURE, error.reason)
                outcomes.append(Outcome(result, actual, condition))

        pipeline = self._desk.pipeline
        deadline = time.time() + self._desk.settings.enroll_timeout_seconds
        trial = replace(pipeline.trial(utterance), deadline=deadline)
        for speaker, scored in zip(claimed, pipeline.score(claimed, trial), strict=True):
            evidence = None
            if scored.result.score is not None:
                recipe = self._desk.store.systems.get(speaker.system_id).recipe
                mode = recipe.mode(bool(utterance.words))
                quality = Quality(scored.result.speech_seconds, scored.snr_db)
                fused = recipe.fusion[mode].fuse(scored.step_scores)
                evidence = Evidence(speaker.system_id, mode, fused, quality)
            outcomes.append(Outcome(scored.result, actual, condition, evidence))
        return outcomes

    def _speaker(self, name: str) -> Enrolled:
        if name not in self._speakers:
            self.stand_in(self._desk.speaker(name))
        return self._speakers[name]
