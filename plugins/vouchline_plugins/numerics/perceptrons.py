"""Many small three-layer perceptrons, trained side by side in torch and run in numpy."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vouchline.plugin import Arrays, Floats, missing_extra

CLIENT_TARGET, IMPOSTOR_TARGET = 0.99, 0.01


@dataclass(frozen=True)
class Training:
    """Back-propagation of the squared error, with momentum."""

    hidden: int = 8
    rate: float = 0.05
    momentum: float = 0.95
    steps: int = 150
    pairs: int = 16
    """Each step shows this many client tokens, and as many impostor tokens."""
    decay: float = 0.05
    """Weight decay. It trades fit for generalisation from a handful of tokens."""

    def __post_init__(self) -> None:
        if min(self.hidden, self.steps, self.pairs) < 1:
            raise ValueError("hidden, steps and pairs must be at least 1")


def train(clients: Sequence[Floats], impostors: Sequence[Floats], training: Training) -> Arrays:
    """Train network i to tell `clients[i]` from `impostors[i]`, each `(tokens, inputs)`.

    Inputs are standardised for training, and that scaling is folded into the weights.
    """
    rng = np.random.default_rng(0)
    pools, picks, centres, spreads = [], [], [], []
    first = 0
    for own, others in zip(clients, impostors, strict=True):
        pool = np.concatenate([own, others])
        centres.append(pool.mean(axis=0))
        spreads.append(np.where(pool.std(axis=0) > 1e-4, pool.std(axis=0), 1))
        pools.append((pool - centres[-1]) / spreads[-1])
        size = (training.steps, training.pairs)
        drawn = rng.integers(len(own), size=size), rng.integers(len(own), len(pool), size=size)
        picks.append(first + np.hstack(drawn))
        first += len(pool)

    networks, inputs = len(clients), clients[0].shape[1]
    start = [
        rng.normal(0, 0.1 / np.sqrt(inputs), (networks, inputs, training.hidden)),
        np.zeros((networks, 1, training.hidden)),
        rng.normal(0, 1 / np.sqrt(training.hidden), (networks, training.hidden, 1)),
        np.zeros((networks, 1, 1)),
    ]
    weights, bias, output_weights, output_bias = _back_propagate(
        start, np.concatenate(pools), np.stack(picks, axis=1), training
    )
    weights /= np.stack(spreads)[:, :, None]
    return {
        "hidden_weights": weights,
        "hidden_bias": bias - np.stack(centres)[:, None] @ weights,
        "output_weights": output_weights,
        "output_bias": output_bias,
    }


def log_odds(networks: Arrays, chosen: NDArray[np.intp], tokens: Floats) -> Floats:
    """Run network `chosen[i]` on `tokens[i]`, or one on all: the output before its sigmoid."""
    hidden = tokens[:, None] @ networks["hidden_weights"][chosen] + networks["hidden_bias"][chosen]
    output = sigmoid(hidden) @ networks["output_weights"][chosen] + networks["output_bias"][chosen]
    return output[:, 0, 0]


def sigmoid(values: Floats) -> Floats:
    """The logistic function, in a form that cannot overflow."""
    return (1 + np.tanh(values / 2)) / 2


def _back_propagate(
    start: Iterable[NDArray[np.float64]], pool: Floats, picks: NDArray[np.int64], training: Training
) -> list[Floats]:
    """`picks` is `(steps, networks, 2 * pairs)`: rows of `pool`, the clients' first."""
    try:
        import torch
    except ImportError as error:
        raise missing_extra("enrolling with an MLP system", "train") from error

    layers = [torch.tensor(layer, dtype=torch.float32, requires_grad=True) for layer in start]
    weights, bias, output_weights, output_bias = layers
    velocities = [torch.zeros_like(layer) for layer in layers]
    targets = torch.tensor([CLIENT_TARGET, IMPOSTOR_TARGET]).repeat_interleave(training.pairs)
    for rows in picks:
        hidden = torch.baddbmm(bias, torch.from_numpy(pool[rows]), weights).sigmoid()
        output = torch.baddbmm(output_bias, hidden, output_weights).sigmoid()
        loss = (output - targets[:, None]).square().sum() / (2 * training.pairs)
        gradients = torch.autograd.grad(loss, layers)
        # By hand, as importing torch.optim would take longer than all of the training.
        with torch.no_grad():
            for layer, velocity, gradient in zip(layers, velocities, gradients, strict=True):
                velocity.mul_(training.momentum).add_(gradient).add_(layer, alpha=training.decay)
                layer.sub_(velocity, alpha=training.rate)
    return [layer.detach().numpy() for layer in layers]
