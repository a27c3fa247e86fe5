"""The two searches over word models: through one text, and through any words at all.

The emissions hold `states` columns for each word in turn, then one for the pause.
"""

from functools import lru_cache

import numpy as np

from vouchline_plugins.numerics.viterbi import NEVER, Graph, Indices

_SKIP = -6.0
"""The weight of skipping a state, which fast speech and consonants lost in noise need."""


def text_graph(text: Indices, words: int, states: int) -> Graph:
    """The words numbered in `text`, in order, with an optional pause around each."""
    columns = np.array([*text.tolist(), 0])[:, None] * states + np.arange(-1, states)
    columns[:, 0] = words * states
    return _text_plan(len(text), states)._replace(columns=columns.ravel()[:-states])


def place_in_text(path: Indices, length: int, states: int) -> Indices:
    """For a path through `text_graph`: which of the `length` words each frame is in, or -1."""
    return _text_plan(length, states).columns[path]


@lru_cache(64)
def loop_graph(words: int, states: int) -> Graph:
    """Any words in any order. They meet in the pause, so the arcs grow linearly with the words."""
    pause = words * states
    firsts = np.arange(words) * states
    lasts = firsts + states - 1
    stay, enter = np.zeros((2, pause + 1), np.float32)
    start, end = np.full((2, pause + 1), NEVER, np.float32)
    enter[firsts] = NEVER
    start[firsts] = end[lasts] = start[pause] = end[pause] = 0
    links = [(last, pause) for last in lasts] + [(pause, first) for first in firsts]
    columns, free = np.arange(pause + 1), np.zeros(len(links), np.float32)
    skip = np.where(columns % states < 2, NEVER, _SKIP).astype(np.float32)
    return Graph(columns, stay, enter, start, end, np.array(links), free, skip)


@lru_cache(64)
def _text_plan(length: int, states: int) -> Graph:
    """A `text_graph` whose columns are each state's place in the text, or -1 for a pause."""
    size = length * (states + 1) + 1
    stay, enter = np.zeros((2, size), np.float32)
    start, end = np.full((2, size), NEVER, np.float32)
    start[:2] = end[-2:] = 0
    place, state = np.divmod(np.arange(size), states + 1)
    skip = np.where(state == 1, 0, _SKIP).astype(np.float32)  # skipping a pause is free
    return Graph(np.where(state > 0, place, -1), stay, enter, start, end, skip=skip)
