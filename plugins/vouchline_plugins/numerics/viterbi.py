"""The best path through a hidden Markov model, compiled. All probabilities are natural logs."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from vouchline.plugin import Floats, compiled

Indices = NDArray[np.intp]
NEVER = -np.inf

_BLOCK_CELLS = 500_000
"""Enough for 30 words. A longer search goes in blocks, which bounds its memory."""
_LEAST_SPAN = 16


class Emissions(Protocol):
    """`(frames, columns)`: an array, or something that works out a block of frames on demand."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __getitem__(self, frames: slice, /) -> Floats: ...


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


def best_path(emissions: Emissions, graph: Graph) -> tuple[float, Indices]:
    """The best score, and its `(frames,)` states.

    If no path fits, the score is minus infinity and the states mean nothing.

    It keeps scores and no back-pointers, which leaves the forward pass free of branches. It keeps
    them for one block of frames, and the first row of each other block to work that out from again.
    """
    blocks = _blocks(emissions, graph)
    if not blocks:
        return NEVER, np.zeros(0, np.intp)
    path, moves = np.empty(blocks[-1].stop, np.intp), _moves(graph)
    trellis, openings = np.empty((blocks[0].stop, len(graph.columns)), np.float32), [graph.start]
    for block in blocks:
        rows = np.ascontiguousarray(emissions[block], np.float32)
        openings.append(_advance(trellis, openings[-1], block.start == 0, rows, *moves))
    score, path[-1] = _best_end(openings.pop(), graph.end)
    for block, opening in zip(blocks[::-1], openings[::-1], strict=True):
        low = 0
        if block is not blocks[-1]:
            here, high = int(path[block.stop - 1]), len(opening)
            if not len(graph.jumps):  # only the states just before this one can lead to it
                low, high = max(0, here - 2 * len(trellis)), here + 1
            rows = np.ascontiguousarray(emissions[block], np.float32)
            near = *(row[low:high] for row in moves[:4]), *moves[4:]
            _advance(trellis, opening[low:high], block.start == 0, rows, *near)
        _retrace(trellis, low, path[block], *moves[1:])
    return score, path


def best_score(emissions: Emissions, graph: Graph) -> float:
    """The score of `best_path`, in memory that does not grow with the frames."""
    blocks, last, moves = _blocks(emissions, graph), graph.start, _moves(graph)
    trellis = np.empty((2, len(last)), np.float32)
    for block in blocks:
        rows = np.ascontiguousarray(emissions[block], np.float32)
        last = _advance(trellis, last, block.start == 0, rows, *moves)
    return _best_end(last, graph.end)[0] if blocks else NEVER


def _blocks(emissions: Emissions, graph: Graph) -> list[slice]:
    """Each begins with the frame that the one before ends with."""
    frames, width = emissions.shape
    span = max(_LEAST_SPAN, _BLOCK_CELLS // max(width, len(graph.columns)))
    starts = range(0, frames - (frames > 1), span)
    return [slice(start, min(start + span + 1, frames)) for start in starts]


def _moves(graph: Graph) -> tuple[NDArray[Any], ...]:
    """Four arrays by state, then two by jump. Unsigned indices need no check for wrapping."""
    columns, jumps = graph.columns.astype(np.uintp), graph.jumps.astype(np.uintp)
    return columns, graph.stay, graph.enter, graph.skip, jumps, graph.jump_weights


@compiled()
def _advance(
    trellis: Floats,
    opening: Floats,
    is_first: bool,
    emissions: Floats,
    columns: NDArray[np.uintp],
    stay: Floats,
    enter: Floats,
    skip: Floats,
    jumps: NDArray[np.uintp],
    jump_weights: Floats,
) -> Floats:
    """Fill a row for each frame, going round if the trellis is short. Returns the last.

    `opening` is the first row, less its emissions if this is the first block.
    """
    states, now = len(columns), trellis[0]
    skipping = max(0, states - 2) if len(skip) >= states else 0
    for state in range(states):
        if columns[state] >= emissions.shape[1]:
            raise IndexError("a state reads a column that the emissions lack")
        now[state] = opening[state] + (emissions[0, columns[state]] if is_first else np.float32(0))
    for frame in range(1, len(emissions)):
        before, now = trellis[(frame - 1) % len(trellis)], trellis[frame % len(trellis)]
        now[0] = before[0] + stay[0]
        for state in range(states - 1 - skipping):
            stayed = before[state + 1] + stay[state + 1]
            entered = before[state] + enter[state + 1]
            now[state + 1] = stayed if stayed > entered else entered
        # A second pass just for the skips would compile to masked stores, which are far slower.
        for state in range(skipping):
            stayed = before[state + 2] + stay[state + 2]
            entered = before[state + 1] + enter[state + 2]
            skipped = before[state] + skip[state + 2]
            best = stayed if stayed > entered else entered
            now[state + 2] = skipped if skipped > best else best
        for jump in range(len(jumps)):
            target = jumps[jump, 1]
            jumped = before[jumps[jump, 0]] + jump_weights[jump]
            now[target] = jumped if jumped > now[target] else now[target]
        for state in range(states):
            now[state] += emissions[frame, columns[state]]
    return trellis[(len(emissions) - 1) % len(trellis)].copy()


@compiled()
def _best_end(last: Floats, end: Floats) -> tuple[float, int]:
    score, final = NEVER, 0
    for state in range(len(last)):
        if last[state] + end[state] > score:
            score, final = last[state] + end[state], state
    return score, final


@compiled()
def _retrace(
    trellis: Floats,
    low: int,
    path: Indices,
    stay: Floats,
    enter: Floats,
    skip: Floats,
    jumps: NDArray[np.uintp],
    jump_weights: Floats,
) -> None:
    """Fill a block's `path` back from its last state. The trellis starts at the state `low`."""
    for frame in range(len(path) - 1, 0, -1):
        here = path[frame]
        before, at = trellis[frame - 1], here - low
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
