"""The universal background model: which of its components each frame belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vouchline.plugin import Arrays, Example, Preprocessor
from vouchline_plugins.numerics.gmm import Mixture, fit_mixture, softmax

_TRAINING_FRAMES_PER_COMPONENT = 2000


@dataclass(frozen=True)
class UbmSettings:
    components: int = 256
    top: int = 5
    """Components kept for each frame."""
    iterations: int = 10


class Ubm(Preprocessor[UbmSettings]):
    """Reads `frames`, and passes its input on.

    Adds each frame's best `components` and their `posteriors`, `(frames, top)`, best first, and
    its log `likelihoods`, `(frames,)`.
    """

    Settings = UbmSettings

    def __init__(self, settings: UbmSettings, background: Arrays) -> None:
        super().__init__(settings, background)
        self._mixture = Mixture.from_model(background)

    @classmethod
    def fit(cls, settings: UbmSettings, corpus: Sequence[Example]) -> Arrays:
        total = sum(len(example.frames) for example in corpus)
        step = 1 + total // (_TRAINING_FRAMES_PER_COMPONENT * settings.components)
        frames = np.concatenate([e.frames[i % step :: step] for i, e in enumerate(corpus)])
        mixture = fit_mixture(frames, settings.components, iterations=settings.iterations)
        return {"weights": mixture.weights, "means": mixture.means, "variances": mixture.variances}

    def apply(self, example: Example, part: Arrays) -> Arrays:
        components, densities = self._mixture.top(example.frames, self.settings.top)
        posteriors, likelihoods = softmax(densities)
        found: Arrays = {
            "components": components,
            "posteriors": posteriors,
            "likelihoods": likelihoods,
        }
        return {**example.inputs[0], **found}
