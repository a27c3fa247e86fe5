"""The best path through a hidden Markov model, compiled. All probabilities are natural logs."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vouchline.plugin import Floats, compiled

Indices = NDArray[np.intp]
NEVER = -np.inf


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
        trace,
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
    trace: bool,
) -> tuple[float, NDArray[Any]]:
    """Keeps scores and no back-pointers, which leaves the forward pass free of branches."""
    frames, states = len(emissions), len(columns)
    for column in columns:
        if column >= emissions.shape[1]:
            raise IndexError("a state reads a column that the emissions lack")
    rows = frames if trace else 2
    trellis = np.empty((rows, states), np.float32)
    for state in range(states):
        trellis[0, state] = start[state]
    for frame in range(frames):
        now = trellis[frame % rows]
        if frame > 0:
            before = trellis[(frame - 1) % rows]
            now[0] = before[0] + stay[0]
            for state in range(states - 1):
                stayed = before[state + 1] + stay[state + 1]
                entered = before[state] + enter[state + 1]
                now[state + 1] = stayed if stayed > entered else entered
            for jump in range(len(jumps)):
                target = jumps[jump, 1]
                jumped = before[jumps[jump, 0]] + jump_weights[jump]
                now[target] = jumped if jumped > now[target] else now[target]
        for state in range(states):
            now[state] += emissions[frame, columns[state]]

    score, path = NEVER, np.zeros(frames if trace else 1, np.intp)
    for state in range(states):
        if trellis[(frames - 1) % rows, state] + end[state] > score:
            score, path[-1] = trellis[(frames - 1) % rows, state] + end[state], state
    for frame in range(len(path) - 1, 0, -1):
        before, here = trellis[frame - 1], path[frame]
        source, best = here, before[here] + stay[here]
        if here > 0 and before[here - 1] + enter[here] > best:
            source, best = here - 1, before[here - 1] + enter[here]
        for jump in range(len(jumps)):
            if jumps[jump, 1] == here and before[jumps[jump, 0]] + jump_weights[jump] > best:
                source = np.intp(jumps[jump, 0])
                best = before[source] + jump_weights[jump]
        path[frame - 1] = source
    return score, path
