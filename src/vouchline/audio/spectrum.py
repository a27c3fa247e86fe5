"""The one short-time spectrum that speech detection and the features share."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

RATE = 8000
FRAME_MS = 25
HOP_MS = 10
FRAME_SAMPLES = RATE * FRAME_MS // 1000
HOP_SAMPLES = RATE * HOP_MS // 1000
FFT_SIZE = 256
BINS = FFT_SIZE // 2 + 1

_WINDOW = np.zeros(FFT_SIZE, np.float32)
_WINDOW[:FRAME_SAMPLES] = FFT_SIZE * np.hanning(FRAME_SAMPLES + 2)[1:-1]
"""It undoes the transform's scaling beforehand, which spares `fourier.rfft`'s pass afterwards."""
_BLOCK_FRAMES = 192
"""Transformed at once: bounds the memory, and keeps it in the processor's cache."""


@dataclass(frozen=True)
class Speech:
    """One utterance, as a features plugin sees it."""

    samples: Floats
    """`(samples,)` at 8 kHz, full scale 1."""
    power: Floats
    """`(frames, 129)`: the power spectrum of 25 ms frames, one every 10 ms."""
    active: NDArray[np.bool_]
    """`(frames,)`: true where somebody speaks."""


def power_spectrum(samples: Floats) -> Floats:
    """`(samples,)` at 8 kHz to `(frames, 129)`. Frame i starts at i * HOP_MS."""
    if len(samples) < FRAME_SAMPLES:
        return np.zeros((0, BINS), np.float32)
    count = 1 + (len(samples) - FRAME_SAMPLES) // HOP_SAMPLES
    centred = np.zeros(len(samples) + FFT_SIZE, np.float32)
    np.subtract(samples, samples.sum() / len(samples), out=centred[: len(samples)])
    strides = HOP_SAMPLES * centred.itemsize, centred.itemsize
    frames = np.ndarray((count, FFT_SIZE), np.float32, centred, strides=strides)
    power = np.empty((count, BINS), np.float32)
    for start in range(0, count, _BLOCK_FRAMES):
        block = slice(start, start + _BLOCK_FRAMES)
        parts = np.fft.rfft(frames[block] * _WINDOW, norm="forward").view(np.float32)
        parts *= parts
        np.add(parts[:, ::2], parts[:, 1::2], out=power[block])
    return power


@cache
def mel_bank(bands: int, low_hz: float, high_hz: float, knee_hz: float = 700) -> Floats:
    """Triangular filters, `(129, bands)`, evenly spaced below the knee and widening above it."""
    low, high = np.log1p(np.array([low_hz, high_hz]) / knee_hz)
    edges = knee_hz * np.expm1(np.linspace(low, high, bands + 2))
    hz = np.linspace(0, RATE / 2, BINS)[:, None]
    rising = (hz - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - hz) / (edges[2:] - edges[1:-1])
    return np.maximum(0, np.minimum(rising, falling)).astype(np.float32)
