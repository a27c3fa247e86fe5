"""The embedding network, and the margin loss that trains it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from vouchline.audio.bands import NETWORK_BANDS

DIMS = 192
BLOCKS = ("spectral.1", "spectral.3", "temporal.1", "temporal.2")
FULL_WIDTHS = (32, 64, 256, 256)
"""The channels inside each of those residual blocks, where a trained network can spare many."""
_COLUMN, _FRAME, _HEADS = 96 * NETWORK_BANDS // 8, 640, 8

Pair = tuple[int, int]


def _convolution(
    inputs: int, outputs: int, kernel: Pair = (3, 3), stride: Pair = (1, 1), dilation: int = 1
) -> nn.Sequential:
    """Over (time, frequency), with batch normalisation, which the export folds away."""
    padding = (kernel[0] // 2 * dilation, kernel[1] // 2)
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, (dilation, 1), bias=False),
        nn.BatchNorm2d(outputs),
    )


def _layer(inputs: int, outputs: int, kernel: Pair, stride: Pair = (1, 1)) -> nn.Sequential:
    return _convolution(inputs, outputs, kernel, stride).append(nn.ReLU(inplace=True))


class _Residual(nn.Module):
    def __init__(self, channels: int, width: int, first: Pair, second: Pair) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            _layer(channels, width, first), _convolution(width, channels, second)
        )

    def forward(self, maps: Tensor) -> Tensor:
        return self.branch(maps).add_(maps).relu_()


class Network(nn.Module):
    """Log mel bands, `(batch, frames, NETWORK_BANDS)`, to embeddings, `(batch, DIMS)`.

    A thin 2-D residual network finds harmonics and formants, time-delay layers at 25 frames a
    second add context, and attentive statistics pool over time.
    """

    def __init__(self, widths: Sequence[int] = FULL_WIDTHS) -> None:
        super().__init__()
        self.spectral = nn.Sequential(
            _layer(1, 32, (5, 5), (2, 2)),
            _Residual(32, widths[0], (3, 3), (3, 3)),
            _layer(32, 64, (3, 3), (2, 2)),
            _Residual(64, widths[1], (3, 3), (3, 3)),
            _layer(64, 96, (3, 3), (1, 2)),
        )
        self.temporal = nn.Sequential(
            _layer(_COLUMN, 256, (1, 1)),
            _Residual(256, widths[2], (3, 1), (1, 1)),
            _Residual(256, widths[3], (3, 1), (1, 1)),
            _layer(256, _FRAME, (1, 1)),
        )
        self.attention = nn.Sequential(nn.Linear(_FRAME, 32), nn.Tanh(), nn.Linear(32, _HEADS))
        self.projection = nn.Sequential(
            nn.BatchNorm1d(2 * _FRAME),
            nn.Linear(2 * _FRAME, DIMS, bias=False),
            nn.BatchNorm1d(DIMS),
        )

    def forward(self, bands: Tensor) -> Tensor:
        batch = bands.shape[0]  # asking a later tensor's shape makes the export dequantise it
        maps = self.spectral(bands.unsqueeze(3).permute(0, 3, 1, 2))
        columns = maps.permute(0, 2, 3, 1).reshape(batch, -1, 1, _COLUMN).permute(0, 3, 1, 2)
        frames = self.temporal(columns).permute(0, 2, 3, 1).reshape(batch, -1, _FRAME)
        weights = self.attention(frames).float().softmax(1).transpose(1, 2)
        with torch.autocast(bands.device.type, enabled=False):
            mean = _pooled(weights, frames.float())
            variance = _pooled(weights, frames.float() * frames) - mean * mean
        return self.projection(torch.cat([mean, variance.clamp(min=1e-4).sqrt()], 1))


def _pooled(weights: Tensor, frames: Tensor) -> Tensor:
    """Each head sums its own share of the channels. One whole product is the quickest way."""
    own = torch.eye(_HEADS, device=frames.device).repeat_interleave(_FRAME // _HEADS, 1)
    return (weights @ frames * own).sum(1)


class MarginLoss(nn.Module):
    """Additive-margin softmax over one centre for each class."""

    SCALE = 30.0

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.centres = nn.Parameter(0.05 * torch.randn(classes, DIMS))

    def forward(self, embeddings: Tensor, labels: Tensor, margin: float) -> Tensor:
        cosines = functional.normalize(embeddings) @ self.centres.T
        logits = cosines.float() * (self.SCALE / self.centres.norm(dim=1))
        rows = torch.arange(len(labels), device=labels.device)
        logits[rows, labels] -= self.SCALE * margin
        return functional.cross_entropy(logits, labels)
