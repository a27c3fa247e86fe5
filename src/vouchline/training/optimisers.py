"""How a gradient moves the network's weights."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim import AdamW, Optimizer


def optimisers(network: torch.nn.Module) -> tuple[Optimizer, Optimizer]:
    """Muon for the matrices, and AdamW for the rest."""
    matrices = [p for p in network.parameters() if p.ndim > 1 and p.shape[1] > 1]
    others = [p for p in network.parameters() if p.ndim == 1 or p.shape[1] == 1]
    return _Muon(matrices), AdamW(others, betas=(0.9, 0.99), weight_decay=0.0, fused=True)


def descend(each: Iterable[Optimizer], learning_rate: float) -> None:
    """Take one step, and clear the gradients."""
    for optimiser in each:
        for group in optimiser.param_groups:
            group["lr"] = learning_rate
        optimiser.step()
        optimiser.zero_grad()


def has_bfloat16(device: str) -> bool:
    """Where it is emulated, it is many times slower than float32, not twice as fast."""
    return device == "cuda" or torch.cpu._is_avx512_bf16_supported()


class _Muon(Optimizer):
    """Nesterov momentum, orthogonalised (Jordan and others, 2024). torch's refuses convolutions."""

    def __init__(self, weights: list[torch.nn.Parameter]) -> None:
        super().__init__(weights, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 0.05)
            update = _orthogonalised(weight.grad.lerp(momentum, 0.95).flatten(1))
            like_adam = 0.2 * max(update.shape) ** 0.5
            weight.mul_(1 - 0.15 * group["lr"])
            weight.add_(update.reshape(weight.shape), alpha=-group["lr"] * like_adam)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value near 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    if has_bfloat16(matrix.device.type):
        matrix = matrix.bfloat16()
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
