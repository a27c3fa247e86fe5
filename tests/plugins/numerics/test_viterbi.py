from itertools import product

import numpy as np
import pytest

from vouchline_plugins.numerics import viterbi
from vouchline_plugins.numerics.viterbi import (
    Graph,
    best_path,
    best_score,
    with_durations,
)


def normal(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("seed", range(8))
def test_the_path_is_the_best_of_all_paths(seed):
    rng = np.random.default_rng(seed)
    jumps = np.array([[3, 0], [0, 2], [2, 1]])
    graph = Graph(np.array([2, 0, 1, 2]), *normal(rng, 4, 4), jumps, normal(rng, 3))
    graph = graph._replace(skip=np.array([0, 0, -np.inf, rng.normal()], np.float32))
    emissions = normal(rng, 5, 3)
    arcs = np.full((4, 4), -np.inf)
    arcs[range(4), range(4)], arcs[range(3), range(1, 4)] = graph.stay, graph.enter[1:]
    arcs[*jumps.T], arcs[1, 3] = graph.jump_weights, graph.skip[3]

    def worth(path):
        heard = emissions[range(5), graph.columns[list(path)]].sum()
        return graph.start[path[0]] + arcs[path[:-1], path[1:]].sum() + heard + graph.end[path[-1]]

    expected = max(product(range(4), repeat=5), key=worth)
    score, path = best_path(emissions, graph)
    assert tuple(path) == expected
    assert score == best_score(emissions, graph) == pytest.approx(worth(expected), abs=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_durations_are_searched_exactly(seed):
    rng = np.random.default_rng(seed)
    emissions, durations = normal(rng, 9, 3), 2 * normal(rng, 3, 4)

    def worth(lengths):
        heard = emissions[range(9), np.repeat(range(3), lengths)].sum()
        return heard + durations[range(3), np.minimum(lengths, 4) - 1].sum()

    expected = max((c for c in product(range(1, 8), repeat=3) if sum(c) == 9), key=worth)
    score, path = best_path(emissions, with_durations(np.arange(3), durations))
    assert tuple(np.bincount(path // 4)) == expected
    assert score == pytest.approx(worth(expected), abs=1e-5)


@pytest.mark.parametrize("frames", [1, 2, 16, 17, 18, 32, 33, 34, 100])
@pytest.mark.parametrize("jumps", [0, 5])
def test_a_search_in_blocks_finds_the_same_path(frames, jumps, monkeypatch):
    rng = np.random.default_rng(frames)
    arcs = rng.integers(0, 250, (jumps, 2)), normal(rng, jumps), normal(rng, 250) + 2
    graph = Graph(np.arange(250) % 6, *normal(rng, 4, 250), *arcs)
    emissions = 3 * normal(rng, frames, 6)
    score, path = best_path(emissions, graph)
    monkeypatch.setattr(viterbi, "_BLOCK_CELLS", 0)
    score_in_blocks, path_in_blocks = best_path(emissions, graph)
    assert score == score_in_blocks == best_score(emissions, graph)
    assert path.tolist() == path_in_blocks.tolist()


@pytest.mark.parametrize("frames", [0, 2])
def test_too_few_frames_for_the_states_have_no_path(frames):
    graph = with_durations(np.arange(3), np.zeros((3, 1)))
    assert best_path(np.zeros((frames, 3), np.float32), graph)[0] == -np.inf


@pytest.mark.parametrize("column", [-1, 3])
def test_a_state_cannot_read_outside_the_emissions(column):
    graph = with_durations(np.array([0, column]), np.zeros((2, 1)))
    with pytest.raises(IndexError):
        best_score(np.zeros((4, 3), np.float32), graph)
