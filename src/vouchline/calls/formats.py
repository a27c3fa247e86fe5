"""A line's audio, in chunks of any size, as mono 16-bit samples at 8 kHz."""

import numpy as np
import soxr

from vouchline.audio.reading import MAX_RATE
from vouchline.audio.spectrum import RATE
from vouchline.errors import InvalidInput


class LinearStream:
    """16-bit little-endian audio. `channel` holds the caller, and counts from 1."""

    def __init__(self, rate: int = RATE, channels: int = 1, channel: int = 1) -> None:
        if not RATE <= rate <= MAX_RATE:
            raise InvalidInput(f"the sample rate must be {RATE} to {MAX_RATE} Hz, not {rate}")
        if not 1 <= channel <= channels <= 2:
            raise InvalidInput("a call has 1 or 2 channels, and the caller's counts from 1")
        self.rate = rate
        self._channels = channels
        self._channel = channel
        self._resampler = None if rate == RATE else soxr.ResampleStream(rate, RATE, 1)
        self._remainder = b""

    def convert(self, data: bytes, *, last: bool = False) -> bytes:
        """With `last`, also what the resampler still holds."""
        if self._resampler is None and self._channels == 1:
            return data
        data = self._remainder + data
        whole = len(data) - len(data) % (2 * self._channels)
        self._remainder = data[whole:]
        samples = np.frombuffer(data[:whole], "<i2")[self._channel - 1 :: self._channels]
        if self._resampler is None:
            return samples.tobytes()
        resampled = self._resampler.resample_chunk(samples.astype(np.float32), last)
        if last:
            self._resampler.clear()
        return np.rint(resampled).clip(-32768, 32767).astype("<i2").tobytes()
