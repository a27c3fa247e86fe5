"""The text-dependent score: does each state of each word sound as this speaker says it?

Each state has a mean, and all share one full covariance, under heavy (Student's t) tails. The
score is the log-likelihood ratio of the aligned frames against the background model.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vouchline.plugin import Arrays, Classifier, Enrolment, Example, Floats, compiled
from vouchline_plugins.numerics.gmm import step_towards
from vouchline_plugins.numerics.state_statistics import StateMoments, state_sums
from vouchline_plugins.numerics.strangers import refuse_stranger
from vouchline_plugins.numerics.viterbi import Indices

_FREEDOM = 20
"""Of the t distribution. Fewer forgives odd frames more."""
_INFLATION = 1.2
"""New speech strays further from the means than the speech that they came from."""
_COVARIANCE_PRIOR_FRAMES = 50
"""Keeps the covariance of a short enrolment well conditioned."""
_LOUDNESS_DB = 20.0
"""A frame this much quieter weighs 1/e, as noise and codecs spoil the quiet frames first."""
_PRIOR_FRAMES = 10.0
"""Frames of no evidence added to the mean, so a scrap of speech cannot score high by luck."""
_FOLDS = 5
_JUDGED_FRAMES = 150
"""A shorter recording says too little to be called somebody else's."""


@dataclass(frozen=True)
class WordGaussiansSettings:
    own_share: float = 0.3
    """How much of the speaker's own held-out score is taken off every score.

    A voice that the background model fits badly scores high, and so do voices that resemble it.
    """
    usual_own_score: float = 5.0
    """The held-out score from which that is counted, and which is assumed if none can be had."""


class WordGaussians(Classifier[WordGaussiansSettings]):
    """Reads a `ubm` step over `mfcc` features, then a `word-hmm` step."""

    Settings = WordGaussiansSettings
    needs_text = True

    def enroll(self, enrolment: Enrolment) -> Arrays:
        held_out = _held_out_scores(enrolment.examples)
        judged = {
            example.source: score
            for example, score in held_out
            if not example.augmented and len(example.frames) >= _JUDGED_FRAMES
        }
        refuse_stranger(judged, share=0.2, clear=3.0, hopeless=-2.5)
        own_scores = [score for _, score in held_out]
        excess = np.mean(own_scores) - self.settings.usual_own_score if own_scores else 0
        handicap = np.array(self.settings.own_share * excess, np.float32)
        return {**_fit(enrolment.examples), "handicap": handicap}

    def adapt(self, examples: Sequence[Example], part: Arrays) -> Arrays:
        frames, states = map(np.concatenate, zip(*_in_words(examples), strict=True))
        counts, sums = state_sums(frames, states, len(part["means"]))
        means = step_towards(part["means"], counts, sums, part["counts"] + 1)
        return {**part, "means": means, "counts": part["counts"] + counts}

    def score(self, example: Example, part: Arrays) -> float:
        return _log_ratio(example, part) - float(part["handicap"])


def _log_ratio(example: Example, model: Arrays) -> float:
    background, states = example.inputs[0], example.inputs[1]["states"]
    residuals = (example.frames - model["means"].take(states, axis=0)) @ model["whitening"]
    level_db = background["level_db"]
    loud_db = np.sort(level_db)[len(level_db) * 9 // 10]
    head_start = model["log_peak"] - background["likelihoods"]
    return _weighted_mean(residuals, head_start, level_db - loud_db, states)


@compiled(fastmath=True)
def _weighted_mean(
    residuals: Floats, head_start: Floats, relative_db: Floats, states: Indices
) -> float:
    """Of each frame's ratio: its `head_start`, less what its whitened `residuals` cost."""
    if not len(residuals) == len(head_start) == len(relative_db):
        raise ValueError("`frames`, `likelihoods` and `level_db` differ in length")
    total, weights = 0.0, _PRIOR_FRAMES
    for frame, residual in enumerate(residuals):
        if states[frame] >= 0:
            distance = np.float32(0)
            for dim in range(len(residual)):
                distance += residual[dim] * residual[dim]
            tail = math.log1p(distance / _FREEDOM) * (_FREEDOM + len(residual)) / 2
            weight = math.exp(min(relative_db[frame], 0) / _LOUDNESS_DB)
            total += weight * (head_start[frame] - tail)
            weights += weight
    return total / weights


def _fit(examples: Sequence[Example]) -> Arrays:
    weight = examples[0].weight
    moments = StateMoments.of(_in_words(examples), int(examples[0].inputs[1]["state_count"]))
    means = moments.sums / (moments.counts[:, None] + 1 / weight)
    prior = _COVARIANCE_PRIOR_FRAMES * np.diag(moments.variance / 2 + 1e-6)
    evidence = weight * moments.frames + _COVARIANCE_PRIOR_FRAMES
    covariance = _INFLATION * (weight * moments.scatter(means) + prior) / evidence
    whitening = np.linalg.cholesky(np.linalg.inv(covariance))
    dims = len(whitening)
    log_peak = math.lgamma((_FREEDOM + dims) / 2) - math.lgamma(_FREEDOM / 2)
    log_peak += np.log(np.diag(whitening)).sum() - dims / 2 * math.log(_FREEDOM * math.pi)
    return {
        "means": means,
        "counts": moments.counts * weight,
        "whitening": whitening.astype(np.float32),
        "log_peak": np.array(log_peak, np.float32),
    }


def _in_words(examples: Sequence[Example]) -> Iterator[tuple[Floats, Indices]]:
    """The frames inside words, and their states. A noisy copy borrows its recording's."""
    clean = {e.source: e.inputs[1]["states"].astype(np.intp) for e in examples if not e.augmented}
    for example in examples:
        states = clean[example.source]
        yield example.frames[states >= 0], states[states >= 0]


def _held_out_scores(examples: Sequence[Example]) -> list[tuple[Example, float]]:
    """What each example scores against the other recordings, if they hold its words."""
    scores = []
    for fold in range(_FOLDS):
        kept = [example for example in examples if example.source % _FOLDS != fold]
        known = {word for example in kept for word in example.words}
        tests = [e for e in examples if e.source % _FOLDS == fold and known.issuperset(e.words)]
        if tests:
            model = _fit(kept)
            scores += [(example, _log_ratio(example, model)) for example in tests]
    return scores
