"""Sums over frames that are aligned to states."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
from numpy.typing import NDArray

from vouchline.plugin import Floats
from vouchline_plugins.numerics.gmm import statistics
from vouchline_plugins.numerics.viterbi import Indices


def state_sums(frames: Floats, states: Indices, size: int) -> tuple[Floats, Floats]:
    """How many `(frames, dims)` each state took, `(size,)`, and their sum, `(size, dims)`."""
    return statistics(frames, states[:, None], np.ones((len(frames), 1), np.float32), size)


@dataclass(frozen=True)
class StateMoments:
    """The `state_sums` of many utterances, and the sum of their frames' outer products."""

    counts: Floats
    sums: Floats
    products: NDArray[np.float64]

    @classmethod
    def of(cls, aligned: Iterable[tuple[Floats, Indices]], size: int) -> Self:
        """One utterance at a time: joined, an enrolment's would be the peak of its memory."""
        each = (
            cls(*state_sums(frames, states, size), (frames.T @ frames).astype(np.float64))
            for frames, states in aligned
        )
        return reduce(operator.add, each)

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.counts + other.counts, self.sums + other.sums, self.products + other.products
        )

    @property
    def frames(self) -> float:
        return float(self.counts.sum())

    @property
    def variance(self) -> NDArray[np.float64]:
        """`(dims,)`, whatever the states."""
        mean = self.sums.sum(axis=0, dtype=np.float64) / self.frames
        return np.maximum(np.diag(self.products) / self.frames - mean**2, 0)

    def scatter(self, means: Floats) -> NDArray[np.float64]:
        """`(dims, dims)`: the summed outer products of the frames less their states' means."""
        exact = means.astype(np.float64)
        cross = exact.T @ (self.sums - self.counts[:, None] * exact / 2)
        return self.products - cross - cross.T
