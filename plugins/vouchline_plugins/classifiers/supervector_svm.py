"""A linear SVM on the adapted means of a background GMM."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from vouchline.plugin import Arrays, Classifier, Enrolment, Example, Floats
from vouchline_plugins.numerics.gmm import Mixture, map_means, statistics
from vouchline_plugins.numerics.svm import linear_svm

MAX_VECTORS = 1000
"""Of each class. Training grows with the square of this."""


@dataclass(frozen=True)
class SupervectorSvmSettings:
    relevance: float = 1.0
    cost: float = 1.0
    """The price of an example inside the margin."""
    piece_frames: int = 200
    """Enrolment utterances are cut into pieces about as long as a call's speech."""

    def __post_init__(self) -> None:
        if min(self.relevance, self.cost, self.piece_frames) <= 0:
            raise ValueError("relevance, cost and piece_frames must be positive")


class SupervectorSvm(Classifier[SupervectorSvmSettings]):
    """Reads a `ubm` step, and names the same model. Trains against the cohort.

    The score is the cosine between the call's supervector and the hyperplane's normal. The SVM's
    own bias and scale are left out: with a small cohort they let most strangers in.
    """

    Settings = SupervectorSvmSettings
    needs_impostors = True

    def __init__(self, settings: SupervectorSvmSettings, background: Arrays) -> None:
        super().__init__(settings, background)
        self._mixture = Mixture.from_model(background)

    def enroll(self, enrolment: Enrolment) -> Arrays:
        own, others = self._pieces(enrolment.examples), self._pieces(enrolment.impostors)
        vectors = np.stack([self._supervector(*piece) for piece in own + others])
        weights, _ = linear_svm(vectors, np.arange(len(vectors)) < len(own), self.settings.cost)
        return {"normal": weights / np.linalg.norm(weights)}

    def score(self, example: Example, part: Arrays) -> float:
        vector = self._supervector(example.inputs[0], slice(None))
        return float(vector @ part["normal"])

    def _pieces(self, examples: Sequence[Example]) -> list[tuple[Arrays, slice]]:
        pieces = []
        for example in examples:
            count = max(1, round(len(example.frames) / self.settings.piece_frames))
            edges = np.arange(count + 1) * len(example.frames) // count
            pieces += [(example.inputs[0], slice(*span)) for span in pairwise(edges)]
        return pieces[:: 1 + len(pieces) // MAX_VECTORS]

    def _supervector(self, top: Arrays, span: slice) -> Floats:
        """How far each mean moves, in its own deviations, scaled to length 1 in all."""
        mixture = self._mixture
        counts, sums = statistics(
            top["frames"][span],
            top["components"][span],
            top["posteriors"][span],
            len(self._mixture.weights),
        )
        means = map_means(mixture, counts, sums, self.settings.relevance)
        shifts = ((means - mixture.means) * self._mixture.scales).ravel()
        return shifts / np.linalg.norm(shifts)
