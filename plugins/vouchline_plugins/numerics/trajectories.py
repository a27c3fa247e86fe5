"""What is done to any `(frames, dims)` features along time: RASTA, deltas and normalisation."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vouchline.plugin import HOP_MS, Arrays, Floats, Speech, Unscorable, compiled

_RASTA_POLE = 0.94


@dataclass(frozen=True)
class TrajectorySettings:
    """The settings that frame-level features share. Subclass it to add a plugin's own."""

    deltas: Literal[0, 1, 2] = 1
    """1 appends slopes; 2 appends their slopes too."""
    normalize: Literal["none", "mean", "variance"] = "variance"
    """Over each utterance's speech. "variance" removes the mean too."""
    rasta: bool = False
    statics: bool = True
    """If false, only the deltas are kept."""


def speech_frames(features: Floats, speech: Speech, settings: TrajectorySettings) -> Arrays:
    """A features plugin's output, `frames` and `ms`, from one row per frame of `speech`."""
    kept = speech.active.nonzero()[0]
    if len(kept) == 0:
        raise Unscorable("the audio holds no speech")
    if kept[-1] >= len(features):  # compiled loops check no bounds
        raise IndexError("the features have fewer rows than the speech has frames")
    orders = [np.ascontiguousarray(features, np.float32)]
    if settings.rasta:
        orders = [rasta(orders[0])]
    for _ in range(settings.deltas):
        orders.append(deltas(orders[-1]))
    orders, dims = orders if settings.statics else orders[1:], features.shape[1]
    frames = np.empty((len(kept), len(orders) * dims), np.float32)
    for number, order in enumerate(orders):
        _gather(order, kept, frames, number * dims)
    if settings.normalize != "none":
        _standardise(frames, settings.normalize == "variance")
    return {"frames": frames, "ms": (kept * HOP_MS).astype(np.int32)}


@compiled()
def deltas(features: Floats) -> Floats:
    """The least-squares slope over five frames, with the first and last frames repeated."""
    slopes, last = np.empty(features.shape, np.float32), len(features) - 1
    for frame in range(len(features)):
        before, after = features[max(frame - 1, 0)], features[min(frame + 1, last)]
        earlier, later = features[max(frame - 2, 0)], features[min(frame + 2, last)]
        for dim in range(features.shape[1]):
            slopes[frame, dim] = (after[dim] - before[dim] + 2 * (later[dim] - earlier[dim])) * 0.1
    return slopes


def rasta(features: Floats) -> Floats:
    """Hermansky and Morgan's band-pass filter: a five-frame slope, then a leaky sum."""
    return _leaky_sum(deltas(features), _RASTA_POLE)


@compiled()
def _gather(rows: Floats, kept: NDArray[np.intp], frames: Floats, first_dim: int) -> None:
    for frame in range(len(kept)):
        row, place = rows[kept[frame]], frames[frame, first_dim:]
        for dim in range(len(row)):
            place[dim] = row[dim]


@compiled()
def _standardise(frames: Floats, variance: bool) -> None:
    count, dims = frames.shape
    means, scales = np.zeros(dims), np.zeros(dims)
    for frame in range(count):
        for dim in range(dims):
            means[dim] += frames[frame, dim]
            scales[dim] += np.float64(frames[frame, dim]) ** 2
    for dim in range(dims):
        means[dim] /= count
        spread = max(scales[dim] / count - means[dim] ** 2, 0.0)
        scales[dim] = (spread + 1e-10) ** -0.5 if variance else 1.0
    for frame in range(count):
        for dim in range(dims):
            frames[frame, dim] = (frames[frame, dim] - means[dim]) * scales[dim]


@compiled()
def _leaky_sum(rows: Floats, pole: float) -> Floats:
    for frame in range(1, len(rows)):
        for dim in range(rows.shape[1]):
            rows[frame, dim] += pole * rows[frame - 1, dim]
    return rows
