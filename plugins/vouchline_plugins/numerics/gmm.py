"""Gaussian mixtures with diagonal covariances: training, top-C selection and MAP adaptation."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from vouchline.plugin import Arrays, Floats, NotConfigured, compiled
from vouchline_plugins.numerics.kmeans import lbg, nearest

Components = NDArray[np.uint16]

LONGEST_STEP = 0.15
"""The share of the way that one call, however long, may pull a mean towards itself."""

_BLOCK_FRAMES = 256
"""Frames scored at once: bounds the memory, and keeps it in the processor's cache."""
_SEED_FRAMES = 30_000
"""Enough for k-means to place the first means."""
_VARIANCE_FLOOR = 0.01
"""As a share of each dimension's overall variance."""
_NEGLIGIBLE = np.float32(-30)
"""Relative log densities stop here, short of the denormal numbers that slow a processor down."""


@dataclass(frozen=True)
class Mixture:
    """`weights` is `(components,)`; `means` and `variances` are `(components, dims)`."""

    weights: Floats
    means: Floats
    variances: Floats

    @classmethod
    def from_model(cls, background: Arrays) -> Self:
        if "means" not in background:
            raise NotConfigured(
                "a ubm step needs a model, which `vouchline train` makes, and a step that reads it "
                "names the same one"
            )
        return cls(background["weights"], background["means"], background["variances"])

    @cached_property
    def scales(self) -> Floats:
        """The inverse deviations."""
        return self.variances**-0.5

    def log_densities(self, frames: Floats) -> Floats:
        """`(frames, components)`: the log of each component's weighted density."""
        return _moments(frames) @ self._coefficients

    def log_likelihoods(self, frames: Floats) -> Floats:
        """`(frames,)`."""
        return np.concatenate([softmax(self.log_densities(b))[1] for b in _blocks(frames)])

    def top(self, frames: Floats, count: int) -> tuple[Components, Floats]:
        """Each frame's best components, in order, and their log densities: `(frames, count)`."""
        count = min(count, len(self.weights))
        components = np.empty((len(frames), count), np.uint16)
        best = np.empty((len(frames), count), np.float32)
        for start in range(0, len(frames), _BLOCK_FRAMES):
            block = slice(start, start + _BLOCK_FRAMES)
            _top(self.log_densities(frames[block]), components[block], best[block])
        return components, best

    @cached_property
    def _coefficients(self) -> Floats:
        linear = self.means / self.variances
        spread = np.log(2 * np.pi * self.variances) + self.means * linear
        constant = np.log(self.weights) - spread.sum(axis=1) / 2
        return np.vstack([constant, linear.T, -0.5 / self.variances.T]).astype(np.float32, "C")


@compiled()
def softmax(logs: Floats) -> tuple[Floats, Floats]:
    """The rows of `(frames, choices)` as posteriors, and the log of each row's total."""
    shares, totals = np.empty(logs.shape, np.float32), np.empty(len(logs), np.float32)
    least = np.exp(_NEGLIGIBLE)
    for frame, row in enumerate(logs):
        peak, total = row[0], np.float32(0)
        for log in row:
            peak = max(peak, log)
        for choice, log in enumerate(row):
            shares[frame, choice] = least if log - peak < _NEGLIGIBLE else np.exp(log - peak)
            total += shares[frame, choice]
        for choice in range(len(row)):
            shares[frame, choice] /= total
        totals[frame] = peak + np.log(total)
    return shares, totals


def fit_mixture(
    frames: Floats, components: int, weights: Floats | None = None, iterations: int = 10
) -> Mixture:
    """Train on `(frames, dims)` by k-means and then EM. Nothing is random."""
    weights = np.ones(len(frames), np.float32) if weights is None else weights
    sample = np.ascontiguousarray(frames[:: 1 + len(frames) // _SEED_FRAMES])
    means = lbg(sample, components, iterations=4)
    cells, _ = nearest(sample, means)
    variance = np.maximum((sample - means[cells]).var(axis=0), _variance_floor(sample))
    shares = np.full(components, 1 / components, np.float32)
    mixture = Mixture(shares, means, np.tile(variance, (components, 1)))
    for _ in range(iterations):
        mixture = em_step(mixture, frames, weights)
    return mixture


def em_step(mixture: Mixture, frames: Floats, weights: Floats) -> Mixture:
    """One round of expectation-maximisation. `weights` is `(frames,)`."""
    sums = np.zeros((len(mixture.weights), 1 + 2 * frames.shape[1]))
    for block, block_weights in zip(_blocks(frames), _blocks(weights), strict=True):
        posteriors, _ = softmax(mixture.log_densities(block))
        sums += posteriors.T @ (_moments(block) * block_weights[:, None])
    counts = sums[:, 0]
    means, squares = np.hsplit(sums[:, 1:] / counts[:, None], 2)
    variances = np.maximum(squares - means**2, _variance_floor(frames[:_SEED_FRAMES]))
    return Mixture(*(a.astype(np.float32) for a in (counts / counts.sum(), means, variances)))


def map_means(mixture: Mixture, counts: Floats, sums: Floats, relevance: float) -> Floats:
    """Reynolds's MAP estimate of the means, from the output of `statistics`."""
    return (sums + relevance * mixture.means) / (counts[:, None] + relevance)


def step_towards(means: Floats, counts: Floats, sums: Floats, inertia: Floats | float) -> Floats:
    """Adapt `(size, dims)` means, each worth `inertia` frames, by at most `LONGEST_STEP`."""
    rates = 1 / np.maximum(counts + inertia, counts / LONGEST_STEP)
    return means + rates[:, None] * (sums - counts[:, None] * means)


@compiled(fastmath=True)
def statistics(
    frames: Floats, components: NDArray[np.integer], posteriors: Floats, size: int
) -> tuple[Floats, Floats]:
    """Baum-Welch counts `(size,)` and sums `(size, dims)`, from `(frames, top)` posteriors."""
    counts = np.zeros(size, np.float32)
    sums = np.zeros((size, frames.shape[1]), np.float32)
    for frame in range(len(frames)):
        for rank in range(components.shape[1]):
            component, posterior = components[frame, rank], posteriors[frame, rank]
            counts[component] += posterior
            for dim in range(frames.shape[1]):
                sums[component, dim] += posterior * frames[frame, dim]
    return counts, sums


@compiled(fastmath=True)
def shifted_log_ratios(
    frames: Floats,
    components: Components,
    posteriors: Floats,
    means: Floats,
    scales: Floats,
    shifts: Floats,
) -> Floats:
    """`(frames,)`: what each log likelihood gains when the means move by `shifts` deviations.

    `components` and `posteriors` are `(frames, top)`; `scales` are the inverse deviations.
    """
    ratios = np.empty(len(frames), np.float32)
    for frame in range(len(frames)):
        total = 1e-300
        for rank in range(components.shape[1]):
            c, gain = components[frame, rank], np.float32(0)
            for dim in range(frames.shape[1]):
                distance = (frames[frame, dim] - means[c, dim]) * scales[c, dim]
                gain += shifts[c, dim] * (distance - np.float32(0.5) * shifts[c, dim])
            total += posteriors[frame, rank] * np.exp(min(np.float64(gain), 600.0))
        ratios[frame] = np.log(total)
    return ratios


def _blocks(rows: NDArray[Any]) -> Iterator[NDArray[Any]]:
    return (rows[i : i + _BLOCK_FRAMES] for i in range(0, max(len(rows), 1), _BLOCK_FRAMES))


def _moments(frames: Floats) -> Floats:
    return np.concatenate([np.ones((len(frames), 1), np.float32), frames, frames * frames], axis=1)


def _variance_floor(frames: Floats) -> Floats:
    return _VARIANCE_FLOOR * frames.var(axis=0) + np.float32(1e-8)


@compiled()
def _top(densities: Floats, components: Components, best: Floats) -> None:
    """Packs each density and its index into one ordered integer, so that maxima vectorise."""
    frames, size = densities.shape
    index_mask = np.int32(1)
    while index_mask < size - 1:
        index_mask = np.int32(2 * index_mask + 1)
    bits = densities.view(np.int32)
    keys = np.empty(size, np.int32)
    lowest = np.int32(-(2**31))
    for frame in range(frames):
        for index in range(size):
            raw = bits[frame, index]
            keys[index] = (raw ^ ((raw >> 31) & 0x7FFFFFFF)) & ~index_mask | index
        ceiling = np.int32(2**31 - 1)
        for rank in range(best.shape[1]):
            key = lowest
            for index in range(size):
                key = max(key, keys[index] if keys[index] < ceiling else lowest)
            ceiling = key
            components[frame, rank] = key & index_mask
            best[frame, rank] = densities[frame, key & index_mask]
