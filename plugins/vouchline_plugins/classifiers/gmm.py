"""Reynolds's GMM-UBM: the background model, with its means moved towards one speaker."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vouchline.plugin import Arrays, Classifier, Enrolment, Example, Floats
from vouchline_plugins.numerics.gmm import (
    Mixture,
    map_means,
    shifted_log_ratios,
    statistics,
    step_towards,
)
from vouchline_plugins.numerics.strangers import refuse_stranger

_JUDGED_FRAMES = 300
"""A shorter recording says too little to be called somebody else's."""


@dataclass(frozen=True)
class GmmSettings:
    relevance: float = 4.0
    """How many frames a component must see to move half way."""
    worst_frame: float | None = None
    """No frame's log ratio counts for less, so a burst of noise cannot outweigh the voice."""
    prior_frames: float = 0.0
    """Frames of no evidence added to the mean, so a scrap of speech cannot score high by luck."""

    refuse_strangers: bool = False
    """Whether a free-speech enrolment is refused if one recording is of another voice."""

    def __post_init__(self) -> None:
        if self.relevance <= 0 or self.prior_frames < 0:
            raise ValueError("relevance must be above 0, and prior_frames at least 0")


class Gmm(Classifier[GmmSettings]):
    """Reads a `ubm` step, and names the same model. Scores the mean log-likelihood ratio."""

    Settings = GmmSettings

    def __init__(self, settings: GmmSettings, background: Arrays) -> None:
        super().__init__(settings, background)
        self._mixture = Mixture.from_model(background)

    def enroll(self, enrolment: Enrolment) -> Arrays:
        counts, sums = self._statistics(enrolment.examples)
        if self.settings.refuse_strangers:
            scores = {
                example.source: self._held_out_score(example, enrolment, counts, sums)
                for example in enrolment.examples
                if not (example.words or example.augmented)
                and len(example.frames) >= _JUDGED_FRAMES
            }
            refuse_stranger(scores, share=0.1, clear=0.15, hopeless=-0.15)
        return self._estimate(counts, sums)

    def adapt(self, examples: Sequence[Example], part: Arrays) -> Arrays:
        counts, sums = self._statistics(examples)
        means = self._mixture.means + part["shifts"] * self._mixture.variances**0.5
        inertia = part["counts"] + np.float32(self.settings.relevance)
        return self._part(step_towards(means, counts, sums, inertia), part["counts"] + counts)

    def score(self, example: Example, part: Arrays) -> float:
        top = example.inputs[0]
        ratios = shifted_log_ratios(
            top["frames"],
            top["components"],
            top["posteriors"],
            self._mixture.means,
            self._mixture.scales,
            part["shifts"],
        )
        if self.settings.worst_frame is not None:
            ratios = np.maximum(ratios, self.settings.worst_frame)
        return float(ratios.sum()) / (len(ratios) + self.settings.prior_frames)

    def _held_out_score(
        self, example: Example, enrolment: Enrolment, counts: Floats, sums: Floats
    ) -> float:
        copies = [copy for copy in enrolment.examples if copy.source == example.source]
        own_counts, own_sums = self._statistics(copies)
        return self.score(example, self._estimate(counts - own_counts, sums - own_sums))

    def _estimate(self, counts: Floats, sums: Floats) -> Arrays:
        return self._part(map_means(self._mixture, counts, sums, self.settings.relevance), counts)

    def _statistics(self, examples: Sequence[Example]) -> tuple[Floats, Floats]:
        size = len(self._mixture.weights)
        counts, sums = np.zeros(size, np.float32), np.zeros_like(self._mixture.means)
        for example in examples:
            top = example.inputs[0]
            own_counts, own_sums = statistics(
                top["frames"], top["components"], top["posteriors"], size
            )
            counts += example.weight * own_counts
            sums += example.weight * own_sums
        return counts, sums

    def _part(self, means: Floats, counts: Floats) -> Arrays:
        return {"shifts": (means - self._mixture.means) * self._mixture.scales, "counts": counts}
