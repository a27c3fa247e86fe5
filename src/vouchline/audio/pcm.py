"""Float samples as 16-bit little-endian bytes, and back."""

import numpy as np

from vouchline.audio.spectrum import Floats

FULL_SCALE = 32768


def to_pcm(samples: Floats) -> bytes:
    """16-bit samples. Every interface rounds here, once, so all give the same score."""
    peak = max(1.0, float(np.abs(samples).max(initial=0)))
    scaled = np.rint(samples * np.float32(FULL_SCALE / peak))
    return np.minimum(scaled, FULL_SCALE - 1).astype("<i2").tobytes()


def from_pcm(pcm: bytes) -> Floats:
    return np.frombuffer(pcm, "<i2") * np.float32(1 / FULL_SCALE)
