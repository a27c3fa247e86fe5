"""The best path through a hidden Markov model, compiled. All probabilities are natural logs."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vouchline.plugin import Floats, compiled

Indices = NDArray[np.intp]
NEVER = -np.inf

_TRELLIS_CELLS = 500_000
"""Enough for 30 words. A longer search goes in blocks, which bounds its memory."""
_LEAST_SPAN = 16


class Graph(NamedTuple):
    """A row of states, each of which may repeat or pass to the next, plus any other arcs."""

    columns: Indices
    """`(states,)`: the column of the emissions that each state reads."""
    stay: Floats
    """`(states,)`: the weight of repeating a state."""
    enter: Floats
    """`(states,)`: the weight of reaching a state from the one before it."""
    start: Floats
    """`(states,)`: the weight of beginning in a state."""
    end: Floats
    """`(states,)`: the weight of finishing in a state."""
    jumps: Indices = np.zeros((0, 2), np.intp)
    """`(jumps, 2)`: the source and the target of each other arc."""
    jump_weights: Floats = np.zeros(0, np.float32)
    skip: Floats = np.zeros(0, np.float32)
    """`(states,)` if given: the weight of reaching a state from two before. Jumps are slower."""


def with_durations(columns: Indices, durations: Floats) -> Graph:
    """Visit every state in turn, where `durations[s, d]` weighs staying in `s` for `d + 1` frames.

    The last duration stands for all longer ones too. Each state is unrolled into a countdown, so
    the search is exact; `path // durations.shape[1]` gives the original states.
    """
    count, longest = durations.shape
    stay, start, end = np.full((3, count, longest), NEVER, np.float32)
    enter = np.zeros((count, longest), np.float32)
    on_entry = durations[:, ::-1].astype(np.float32)
    enter[:, 0], stay[:, 0], start[0], end[-1, -1] = NEVER, 0, on_entry[0], 0
    targets = np.arange(longest, count * longest)
    return Graph(
        np.repeat(columns, longest),
        stay.ravel(),
        enter.ravel(),
        start.ravel(),
        end.ravel(),
        np.stack([targets // longest * longest - 1, targets], axis=1),
        on_entry[1:].ravel(),
    )


def best_path(emissions: Floats, graph: Graph) -> tuple[float, Indices]:
    """The best score for `(frames, columns)`, and its `(frames,)` states.

    If no path fits, the score is minus infinity and the states mean nothing.
    """
    return _search(emissions, graph, trace=True)


def best_score(emissions: Floats, graph: Graph) -> float:
    """The score of `best_path`, in memory that does not grow with the frames."""
    return _search(emissions, graph, trace=False)[0]


def _search(emissions: Floats, graph: Graph, *, trace: bool) -> tuple[float, Indices]:
    if len(emissions) == 0:
        return NEVER, np.zeros(0, np.intp)
    return _viterbi(
        np.ascontiguousarray(emissions, np.float32),
        graph.columns.astype(np.uintp),
        graph.stay,
        graph.enter,
        graph.start,
        graph.end,
        graph.jumps.astype(np.uintp),
        graph.jump_weights,
        graph.skip,
        trace,
        max(_LEAST_SPAN, _TRELLIS_CELLS // len(graph.columns)) if trace else _LEAST_SPAN,
    )


@compiled()
def _viterbi(
    emissions: Floats,
    columns: NDArray[np.uintp],
    stay: Floats,
    enter: Floats,
    start: Floats,
    end: Floats,
    jumps: NDArray[np.uintp],
    jump_weights: Floats,
    skip: Floats,
    trace: bool,
    span: int,
) -> tuple[float, NDArray[Any]]:
    """Keeps scores and no back-pointers, which leaves the forward pass free of branches.

    It keeps them for `span` frames, and the first row of each such block to work the rest out from.
    """
    frames, states = len(emissions), len(columns)
    for column in columns:
        if column >= emissions.shape[1]:
            raise IndexError("a state reads a column that the emissions lack")
    blocks = max(1, (frames + span - 2) // span)
    trellis = np.empty((min(frames, span + 1), states), np.float32)
    openings = np.empty((blocks if trace else 1, states), np.float32)
    for state in range(states):
        trellis[-1, state] = start[state] + emissions[0, columns[state]]
    last = trellis[-1]
    for block in range(blocks):
        opening = openings[block if trace else 0]
        for state in range(states):
            opening[state] = last[state]
        ahead = emissions[block * span + 1 : (block + 1) * span + 1]
        last = _advance(trellis, opening, ahead, columns, stay, enter, skip, jumps, jump_weights)

    score, path = NEVER, np.zeros(frames if trace else 1, np.intp)
    for state in range(states):
        if last[state] + end[state] > score:
            score, path[-1] = last[state] + end[state], state
    block, low = blocks - 1, 0
    for frame in range(len(path) - 1, 0, -1):
        here = path[frame]
        if frame == block * span:
            # With no jumps, only the states just before this one can lead to it.
            low, high = (0, states) if len(jumps) else (max(0, here - 2 * span), here + 1)
            block -= 1
            ahead, opening = emissions[block * span + 1 : frame + 1], openings[block][low:high]
            row = columns[low:high], stay[low:high], enter[low:high], skip[low:high]
            _advance(trellis, opening, ahead, *row, jumps, jump_weights)
        before, at = trellis[frame - 1 - block * span], here - low
        source, best = here, before[at] + stay[here]
        if here > 0 and before[at - 1] + enter[here] > best:
            source, best = here - 1, before[at - 1] + enter[here]
        if 2 <= here < len(skip) and before[at - 2] + skip[here] > best:
            source, best = here - 2, before[at - 2] + skip[here]
        for jump in range(len(jumps)):
            if jumps[jump, 1] == here and before[jumps[jump, 0]] + jump_weights[jump] > best:
                source = np.intp(jumps[jump, 0])
                best = before[source] + jump_weights[jump]
        path[frame - 1] = source
    return score, path


@compiled()
def _advance(
    trellis: Floats,
    opening: Floats,
    emissions: Floats,
    columns: NDArray[np.uintp],
    stay: Floats,
    enter: Floats,
    skip: Floats,
    jumps: NDArray[np.uintp],
    jump_weights: Floats,
) -> Floats:
    """Fill the trellis with the `opening` row and one for each frame after. Returns the last."""
    states = len(columns)
    for state in range(states):
        trellis[0, state] = opening[state]
    for frame in range(len(emissions)):
        before, now = trellis[frame], trellis[frame + 1]
        now[0] = before[0] + stay[0]
        for state in range(states - 1):
            stayed = before[state + 1] + stay[state + 1]
            entered = before[state] + enter[state + 1]
            now[state + 1] = stayed if stayed > entered else entered
        for state in range(min(states, len(skip)) - 2):
            skipped = before[state] + skip[state + 2]
            now[state + 2] = skipped if skipped > now[state + 2] else now[state + 2]
        for jump in range(len(jumps)):
            target = jumps[jump, 1]
            jumped = before[jumps[jump, 0]] + jump_weights[jump]
            now[target] = jumped if jumped > now[target] else now[target]
        for state in range(states):
            now[state] += emissions[frame, columns[state]]
    return trellis[len(emissions)]
