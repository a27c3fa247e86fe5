"""The shape of the one short-time spectrum that speech detection and the features share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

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


@dataclass(frozen=True)
class Speech:
    """One utterance, as a features plugin sees it."""

    sound: Floats | Callable[[], Floats]
    """The `samples`, or how to get them: most plugins read only the spectrum."""
    power: Floats
    """`(frames, 129)`: the power spectrum of 25 ms frames, one every 10 ms."""
    active: NDArray[np.bool_]
    """`(frames,)`: true where somebody speaks."""

    @cached_property
    def samples(self) -> Floats:
        """`(samples,)` at 8 kHz, full scale 1."""
        return self.sound() if callable(self.sound) else self.sound


@cache
def mel_bank(bands: int, low_hz: float, high_hz: float, knee_hz: float = 700) -> Floats:
    """Triangular filters, `(129, bands)`, evenly spaced below the knee and widening above it."""
    low, high = np.log1p(np.array([low_hz, high_hz]) / knee_hz)
    edges = knee_hz * np.expm1(np.linspace(low, high, bands + 2))
    hz = np.linspace(0, RATE / 2, BINS)[:, None]
    rising = (hz - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - hz) / (edges[2:] - edges[1:-1])
    return np.maximum(0, np.minimum(rising, falling)).astype(np.float32)
