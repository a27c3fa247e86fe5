"""Discrete and semi-continuous word HMMs, over one codebook for all speakers and words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from vouchline.plugin import Arrays, Enrolment, Example, Floats
from vouchline_plugins.numerics.gmm import Mixture
from vouchline_plugins.numerics.viterbi import Indices, best_path, with_durations
from vouchline_plugins.tokens import PerWord, cut_words

ROUNDS = 2
"""Of Viterbi re-estimation, from an even split of each token."""
LONGEST_FRAMES = 24
"""A state that lasts longer counts as lasting this long."""
MIN_DEVIATION_FRAMES = 2.0
"""A few tokens understate how much a state's duration varies."""
COHORT_BIAS = 2.0
"""A cohort of n speakers is a poor model of the population, which flatters everyone who is not in
it by up to this many nats over n. Measured with 2 to 17 speakers."""


@dataclass(frozen=True)
class CodebookHmmSettings:
    states: int = 3
    observations: Literal["discrete", "semi-continuous"] = "discrete"
    smoothing: float = 0.1
    """The share of each state's probabilities that comes from the codebook's own weights."""
    relative: bool = True
    """Divide by the likelihood under the codebook alone: world normalisation."""

    def __post_init__(self) -> None:
        if self.states < 1 or not 0 < self.smoothing < 1:
            raise ValueError("states must be at least 1, and smoothing between 0 and 1")


class CodebookHmm(PerWord[CodebookHmmSettings]):
    """Reads a `ubm` step, whose model it names too, and an alignment.

    Gives `(words, 1)`: the log-likelihood per frame of the best path, with Gaussian durations.
    """

    Settings = CodebookHmmSettings

    def __init__(self, settings: CodebookHmmSettings, background: Arrays) -> None:
        super().__init__(settings, background)
        self._codebook = Mixture.from_model(background)

    def cut(self, example: Example) -> Sequence[Arrays]:
        """Each token has a frame for every state, by repeating frames if need be."""
        tokens = cut_words(example)
        for i, token in enumerate(tokens):
            if (repeats := -(-self.settings.states // len(token["frames"]))) > 1:
                tokens[i] = {name: rows.repeat(repeats, axis=0) for name, rows in token.items()}
        return tokens

    def learn(self, tokens: Sequence[Arrays], impostor_tokens: Sequence[Arrays]) -> Arrays:
        lengths = [len(token["frames"]) for token in tokens]
        model = self._estimate(tokens, [np.arange(n) * self.settings.states // n for n in lengths])
        for _ in range(ROUNDS):
            model = self._estimate(tokens, [self._align(token, model)[1] for token in tokens])
        return model

    def describe(self, token: Arrays, model: Arrays) -> Floats:
        total, states = self._align(token, model)
        if not self.settings.relative:
            total += self._world_log_likelihoods(token).sum()
        return np.array([total / len(states)], np.float32)

    def _codewords(self, token: Arrays) -> tuple[Indices, Floats]:
        """Each frame's codewords and their shares, `(frames, top)`."""
        if self.settings.observations == "discrete":
            return token["components"][:, :1], np.ones((len(token["frames"]), 1), np.float32)
        return token["components"], token["posteriors"]

    def _world_log_likelihoods(self, token: Arrays) -> Floats:
        if self.settings.observations == "discrete":
            return np.log(self._codebook.weights[token["components"][:, 0]])
        return self._codebook.log_likelihoods(token["frames"])

    def _log_ratios(self, token: Arrays, ratios: Floats) -> Floats:
        """`(frames, states)`: each frame's likelihood in each state, over that in the world."""
        codewords, shares = self._codewords(token)
        return np.log((shares[:, None] @ ratios[codewords])[:, 0])

    def _align(self, token: Arrays, model: Arrays) -> tuple[float, Indices]:
        graph = with_durations(np.arange(self.settings.states), model["durations"])
        total, path = best_path(self._log_ratios(token, model["ratios"]), graph)
        return total, path // LONGEST_FRAMES

    def _estimate(self, tokens: Sequence[Arrays], paths: Sequence[Indices]) -> Arrays:
        """`ratios`, `(codewords, states)`, is a state's probabilities over the codebook's."""
        settings, weights = self.settings, self._codebook.weights
        codewords, shares = map(np.concatenate, zip(*map(self._codewords, tokens), strict=True))
        counts = np.zeros((len(weights), settings.states))
        np.add.at(counts, (codewords, np.concatenate(paths)[:, None]), shares)
        seen = counts / np.maximum(counts.sum(axis=0), 1) / weights[:, None]

        stays = np.array([np.bincount(path, minlength=settings.states) for path in paths])
        mean = np.minimum(stays.mean(axis=0), LONGEST_FRAMES)[:, None]
        deviation = np.maximum(stays.std(axis=0), MIN_DEVIATION_FRAMES)[:, None]
        surprise = (np.arange(1, LONGEST_FRAMES + 1) - mean) / deviation
        durations = -(surprise**2) / 2 - np.log(deviation * np.sqrt(2 * np.pi))
        return {
            "ratios": (settings.smoothing + (1 - settings.smoothing) * seen).astype(np.float32),
            "durations": durations.astype(np.float32),
        }


class DopHmm(CodebookHmm):
    """Discriminating observation probabilities: the speaker's state against the population's.

    The population's states are the cohort's frames as the speaker's HMM aligns them. Gives the
    mean log ratio of the two along the speaker's best path.
    """

    needs_impostors = True

    def enroll(self, enrolment: Enrolment) -> Arrays:
        part = super().enroll(enrolment)
        speakers = len({example.speaker for example in enrolment.impostors})
        return {**part, "bias": np.full(len(part["words"]), COHORT_BIAS / speakers, np.float32)}

    def learn(self, tokens: Sequence[Arrays], impostor_tokens: Sequence[Arrays]) -> Arrays:
        model = super().learn(tokens, ())
        paths = [self._align(token, model)[1] for token in impostor_tokens]
        return {**model, "population": self._estimate(impostor_tokens, paths)["ratios"]}

    def describe(self, token: Arrays, model: Arrays) -> Floats:
        _, states = self._align(token, model)
        own, others = (self._log_ratios(token, model[name]) for name in ("ratios", "population"))
        return (own - others)[np.arange(len(states)), states].mean(keepdims=True) - model["bias"]
