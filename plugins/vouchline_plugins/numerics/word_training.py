"""Learn a speaker's word HMMs from strings of words, with no recogniser and no time marks.

Words are first cut evenly, at pauses where there are any, and then re-aligned with ever more
states. Each recording is aligned by models made mostly from the others, or it would only confirm
its own mistakes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from vouchline.plugin import HOP_MS, Floats
from vouchline_plugins.numerics.state_statistics import StateMoments, state_sums
from vouchline_plugins.numerics.viterbi import NEVER, Indices, best_path
from vouchline_plugins.numerics.word_graphs import place_in_text, text_graph
from vouchline_plugins.numerics.word_models import StateEmissions, WordModels, shared_precision

_STATE_SHARES = ((0.25, 0.5, 1), (0.5, 1), (0.3, 0.6, 1))
"""For each try: the shares of a word's states that it is aligned with in turn."""
_GOOD_MARGIN = -0.02
"""Six enrolments in ten reach it at the first try. Higher would spend more time on the others."""
_ROUNDS = 4
"""Re-alignments at each number of states."""
_OWN_SHARE = 0.1
"""What a recording weighs in the models that align it: enough for words that it alone holds."""
_PAUSE_MS = 150
"""Longer than the closure of a stop consonant."""
_PAUSE_IN_WORD = -10.0
"""Keeps a fixed password's words apart, where no change of order can."""
_CUTS_PER_WORD = 12
_REACH = 100
"""The most cuts that one word spans at first: four words' worth at least."""
_FOLDS = 9
"""Keeps the check of the texts linear. Ten would put each lone digit in a fold of its own."""
_DOUBT = 0.5
"""Variance added for a word heard once, whose frames show nothing of how it varies."""


@dataclass(frozen=True)
class Recording:
    """One enrolment utterance. It needs at least as many frames as its words have states."""

    copies: Floats
    """`(copies, frames, dims)`: the recording and any augmented copies."""
    ms: NDArray[np.int32]
    text: Indices

    @cached_property
    def frames(self) -> Floats:
        return self.copies.mean(axis=0)


def align_recordings(
    recordings: Sequence[Recording], words: int, states: int
) -> tuple[list[Indices], dict[int, float]]:
    """The state of each frame of each recording, and the `_held_out_margins` that they give.

    Re-alignment can settle with a word's edge in the wrong place, which the margins show. It then
    starts again from other numbers of states, and the best outcome is kept.
    """
    cuts, outcomes = [_first_cut(r.ms, len(r.text)) for r in recordings], []
    for shares in _STATE_SHARES:
        sizes = sorted({max(2, int(share * states)) for share in shares})
        columns = _refined(recordings, cuts, words, sizes)
        margins = _held_out_margins(recordings, columns, words, states)
        fit = fmean(margins.values()) if margins else 0
        if fit > _GOOD_MARGIN:
            return columns, margins
        outcomes.append((fit, columns, margins))
    return max(outcomes, key=lambda outcome: outcome[0])[1:]


def _refined(
    recordings: Sequence[Recording], places: Sequence[Indices], words: int, sizes: Sequence[int]
) -> list[Indices]:
    for size in sizes:
        columns = [
            _even_states(place, recording.text, words, size)
            for place, recording in zip(places, recordings, strict=True)
        ]
        for _ in range(_ROUNDS):
            places, columns = _realign(recordings, columns, words, size)
    return columns


def estimate(
    recordings: Sequence[Recording], columns: Sequence[Indices], words: int, states: int
) -> WordModels:
    """The models that best fit aligned recordings."""
    aligned = ((copy, own) for r, own in zip(recordings, columns, strict=True) for copy in r.copies)
    moments = StateMoments.of(aligned, words * states + 1)
    means = moments.sums / (moments.counts[:, None] + 1)
    repetitions = sum(len(r.text) for r in recordings) / words
    doubt = _DOUBT / repetitions**2 * moments.variance
    return WordModels(means, shared_precision(moments, means, doubt), states)


def _held_out_margins(
    recordings: Sequence[Recording], columns: Sequence[Indices], words: int, states: int
) -> dict[int, float]:
    """How well each recording fits its text, for those whose words the others all hold."""
    margins = {}
    for fold in range(min(_FOLDS, len(recordings))):
        others = [i for i in range(len(recordings)) if i % _FOLDS != fold]
        known = {word for i in others for word in recordings[i].text}
        held = [i for i in range(fold, len(recordings), _FOLDS) if set(recordings[i].text) <= known]
        if held:
            models = estimate(
                [recordings[i] for i in others], [columns[i] for i in others], words, states
            )
            for index in held:
                if alignment := models.align(recordings[index].copies[0], recordings[index].text):
                    margins[index] = alignment.margin
    return margins


def _first_cut(ms: NDArray[np.int32], length: int) -> Indices:
    """Each frame's place among `length` words of about even duration, best cut at pauses."""
    count = len(ms)
    gaps_ms = np.diff(ms, prepend=ms[0] - HOP_MS, append=ms[-1] + HOP_MS) - HOP_MS
    grid = np.linspace(0, count, _CUTS_PER_WORD * length + 1).astype(np.intp)
    longest = np.argsort(-gaps_ms, kind="stable")[: _CUTS_PER_WORD * length]
    cuts = np.union1d(grid, longest[gaps_ms[longest] > 0])
    starts = np.maximum(0, np.arange(len(cuts))[:, None] + np.arange(-_REACH, 0))
    spans = (cuts[:, None] - cuts[starts]) * (length / count)
    unevenness = 2 * np.log(np.maximum(spans, 1e-9)) ** 2
    pauses = np.sqrt(np.clip(gaps_ms[cuts, None] / 300, 0, 1))
    worth = np.where(spans > 0, pauses - unevenness, NEVER)
    best, pointers, rows = np.where(cuts == 0, 0, NEVER), [], np.arange(len(cuts))
    for _ in range(length):
        totals = best[starts] + worth
        chosen = totals.argmax(axis=1)
        pointers.append(starts[rows, chosen])
        best = totals[rows, chosen]
    ends = [len(cuts) - 1]
    for previous in reversed(pointers[1:]):
        ends.append(previous[ends[-1]])
    return np.searchsorted(cuts[ends[::-1]], np.arange(count), "right")


def _even_states(places: Indices, text: Indices, words: int, states: int) -> Indices:
    columns = np.full(len(places), words * states)
    for place, word in enumerate(text):
        inside = np.flatnonzero(places == place)
        columns[inside] = word * states + np.arange(len(inside)) * states // max(len(inside), 1)
    return columns


def _realign(
    recordings: Sequence[Recording], columns: Sequence[Indices], words: int, states: int
) -> tuple[list[Indices], list[Indices]]:
    """One round: each frame's new place in the text, and its new state.

    Recordings move one at a time, or two of them would only trade alignments.
    """
    size = words * states + 1
    moments = StateMoments.of(zip((r.frames for r in recordings), columns, strict=True), size)
    counts, sums = moments.counts, moments.sums
    precision = shared_precision(moments, sums / (counts[:, None] + 1))
    new_places, new_columns = [], []
    for recording, own in zip(recordings, columns, strict=True):
        own_counts, own_sums = state_sums(recording.frames, own, size)
        mass = counts - (1 - _OWN_SHARE) * own_counts + _OWN_SHARE
        means = np.divide(sums - (1 - _OWN_SHARE) * own_sums, mass[:, None], dtype=np.float32)
        emissions = _PausesBetweenWords(WordModels(means, precision, states), recording)
        graph = text_graph(recording.text, words, states)
        _, path = best_path(emissions, graph)
        new_places.append(place_in_text(path, len(recording.text), states))
        new_columns.append(graph.columns[path])
        new_counts, new_sums = state_sums(recording.frames, new_columns[-1], size)
        counts, sums = counts + new_counts - own_counts, sums + new_sums - own_sums
    return new_places, new_columns


class _PausesBetweenWords(StateEmissions):
    """Favours a word's last state before each long pause, and its first state after one."""

    def __init__(self, models: WordModels, recording: Recording) -> None:
        super().__init__(models, recording.frames)
        self._pauses = np.flatnonzero(np.diff(recording.ms) > _PAUSE_MS)
        state = np.arange(len(models.means) - 1) % models.states
        self._misplaced = state < models.states - 1, state > 0

    def _work_out(self, block: slice) -> Floats:
        emissions = super()._work_out(block)
        for after, misplaced in enumerate(self._misplaced):
            rows = self._pauses + after - block.start
            emissions[rows[(rows >= 0) & (rows < len(emissions))], :-1] += (
                _PAUSE_IN_WORD * misplaced
            )
        return emissions
