import sys

import numpy as np
import pytest

from vouchline.errors import NotConfigured
from vouchline_plugins.numerics.perceptrons import Training, log_odds, train


def corners(points, seed):
    """Far from the origin and unevenly scaled, which the folded standardisation must undo."""
    noise = np.random.default_rng(seed).normal(0, 0.05, (40, 2))
    return ((np.resize(points, (40, 2)) + noise) * [100, 0.01] + 50).astype(np.float32)


def test_networks_trained_together_learn_opposite_exclusive_ors():
    odd, even = [[0, 1], [1, 0]], [[0, 0], [1, 1]]
    networks = train(
        [corners(odd, 0), corners(even, 1)],
        [corners(even, 2), corners(odd, 3)],
        Training(rate=0.5, steps=800, pairs=8, decay=0),
    )
    for network, (client, impostor) in enumerate([(odd, even), (even, odd)]):
        chosen = np.full(40, network)
        assert log_odds(networks, chosen, corners(client, 4)).min() > 0
        assert log_odds(networks, chosen, corners(impostor, 5)).max() < 0


def test_training_without_torch_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(NotConfigured, match=r"pip install.*\[train\]"):
        train([corners([[0, 0]], 0)], [corners([[1, 1]], 1)], Training())
