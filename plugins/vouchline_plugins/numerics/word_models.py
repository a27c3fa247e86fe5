"""One speaker's word HMMs, and how an utterance is laid against a text with them.

Each state is one Gaussian. All share one full covariance, which learns from the repetitions and
the augmented copies which directions say nothing about the words.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vouchline.plugin import Floats, compiled
from vouchline_plugins.numerics.state_statistics import StateMoments
from vouchline_plugins.numerics.viterbi import NEVER, Indices, best_path, best_score
from vouchline_plugins.numerics.word_graphs import loop_graph, place_in_text, text_graph

_WORST_FRAME = -20.0
"""No frame counts for more than this against a state, so a click cannot bend the path."""
_STRAY_FRAME = -10.0
"""The pause takes any frame at this price: a cough or an "um" costs little, a whole word much."""
_SHRINKAGE = 0.1
"""Added to the covariance's diagonal, in proportion, for enrolments of few frames."""


@dataclass(frozen=True)
class Alignment:
    """An utterance laid against a text."""

    columns: Indices
    """`(frames,)`: each frame's state; the last state is the pause."""
    places: Indices
    """`(frames,)`: each frame's word, counted along the text; -1 in a pause."""
    margin: float
    """The text's best path less the best through any words, in nats a frame: near 0 if said."""


@dataclass(frozen=True)
class WordModels:
    """`means` is `(words * states + 1, dims)`; `precision` is `(dims, dims)`."""

    means: Floats
    precision: Floats
    states: int

    @property
    def words(self) -> int:
        return len(self.means) // self.states

    def align(self, frames: Floats, text: Indices) -> Alignment | None:
        """None if the frames are too few for so many words."""
        emissions = StateEmissions(self, frames)
        graph = text_graph(text, self.words, self.states)
        score, path = best_path(emissions, graph)
        if score == NEVER:
            return None
        rival = best_score(emissions, loop_graph(self.words, self.states))
        places = place_in_text(path, len(text), self.states)
        return Alignment(graph.columns[path], places, (score - rival) / len(frames))


class StateEmissions:
    """`(frames, columns)` log likelihoods, relative to each frame's best state.

    They come a block at a time: whole, minutes of speech in a large vocabulary take gigabytes.
    """

    def __init__(self, models: WordModels, frames: Floats) -> None:
        self.shape = len(frames), len(models.means)
        self._frames = frames
        self._slopes = models.means @ models.precision
        self._squares = np.vecdot(self._slopes, models.means)
        self._latest: tuple[slice, Floats] | None = None

    def __getitem__(self, block: slice) -> Floats:
        if self._latest is None or self._latest[0] != block:
            self._latest = block, self._work_out(block)
        return self._latest[1]

    def _work_out(self, block: slice) -> Floats:
        return _relative(self._frames[block] @ self._slopes.T, self._squares)


@compiled(fastmath=True)
def _relative(products: Floats, squares: Floats) -> Floats:
    """Turn `(frames, columns)` products with the means into floored emissions, in place."""
    for frame in range(len(products)):
        row, best = products[frame], np.float32(-1e30)
        for column in range(len(row)):
            row[column] -= np.float32(0.5) * squares[column]
            best = max(best, row[column])
        for column in range(len(row)):
            row[column] = max(row[column] - best, np.float32(_WORST_FRAME))
        row[-1] = max(row[-1], _STRAY_FRAME)
    return products


def shared_precision(
    moments: StateMoments, means: Floats, added_variance: NDArray[np.float64] | float = 0
) -> Floats:
    """The inverse covariance of the frames about their states' means."""
    covariance = moments.scatter(means) / moments.frames
    covariance += np.diag(_SHRINKAGE * np.diag(covariance) + added_variance + 1e-6)
    return np.linalg.inv(covariance).astype(np.float32)
