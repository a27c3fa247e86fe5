"""G.711 by table look-up, with libsndfile's own levels."""

import io
from functools import cache
from typing import Literal

import numpy as np
import soundfile
from numpy.typing import NDArray

from vouchline.audio.spectrum import RATE

Law = Literal["ULAW", "ALAW"]


def expand(codes: bytes, law: Law) -> bytes:
    """One byte a sample to 16-bit little-endian samples."""
    return _levels(law).take(np.frombuffer(codes, np.uint8)).tobytes()


def from_ulaw(data: bytes) -> bytes:
    return expand(data, "ULAW")


def to_ulaw(pcm: bytes) -> bytes:
    return _ulaw_codes().take(np.frombuffer(pcm, "<u2")).tobytes()


@cache
def _levels(law: Law) -> NDArray[np.int16]:
    every_code = io.BytesIO(bytes(range(256)))
    levels, _ = soundfile.read(
        every_code, dtype="int16", samplerate=RATE, channels=1, format="RAW", subtype=law
    )
    return levels.astype("<i2")


@cache
def _ulaw_codes() -> NDArray[np.uint8]:
    codes, samples = io.BytesIO(), np.arange(1 << 16, dtype=np.uint16).view(np.int16)
    soundfile.write(codes, samples, RATE, "ULAW", format="RAW")
    return np.frombuffer(codes.getvalue(), np.uint8)
