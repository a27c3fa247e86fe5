"""From samples to the power spectrum that `spectrum` describes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vouchline.audio.pcm import FULL_SCALE
from vouchline.audio.spectrum import BINS, FFT_SIZE, FRAME_SAMPLES, HOP_SAMPLES, Floats
from vouchline.compiling import compiled

_WINDOW = (FFT_SIZE * np.hanning(FRAME_SAMPLES + 2)[1:-1]).astype(np.float32)
"""It undoes the transform's scaling beforehand, which spares `fourier.rfft`'s pass afterwards."""
_PCM_WINDOW = _WINDOW / np.float32(FULL_SCALE)
_BLOCK_FRAMES = 128
"""Transformed at once: bounds the memory, and keeps it in the processor's cache."""


def power_spectrum(samples: Floats) -> Floats:
    """`(samples,)` at 8 kHz to `(frames, 129)`. Frame i starts at i * HOP_MS."""
    return _power(np.ascontiguousarray(samples, np.float32), _WINDOW)


def pcm_spectrum(pcm: bytes) -> Floats:
    """As `power_spectrum(from_pcm(pcm))`, without holding the samples twice."""
    return _power(np.frombuffer(pcm, "<i2"), _PCM_WINDOW)


def _power(samples: NDArray[Any], window: Floats) -> Floats:
    if len(samples) < FRAME_SAMPLES:
        return np.zeros((0, BINS), np.float32)
    count = 1 + (len(samples) - FRAME_SAMPLES) // HOP_SAMPLES
    offset = np.float32(samples.sum(dtype=np.float32) / len(samples))
    power = np.empty((count, BINS), np.float32)
    frames = np.zeros((min(count, _BLOCK_FRAMES), FFT_SIZE), np.float32)
    spectra = np.empty((len(frames), BINS), np.complex64)
    for start in range(0, count, _BLOCK_FRAMES):
        size = min(_BLOCK_FRAMES, count - start)
        _cut_frames(samples[start * HOP_SAMPLES :], offset, window, frames[:size])
        np.fft.rfft(frames[:size], norm="forward", out=spectra[:size])  # type: ignore[arg-type]
        _square(spectra, power[start : start + size])
    return power


@compiled()
def _cut_frames(samples: NDArray[Any], offset: np.float32, window: Floats, frames: Floats) -> None:
    for frame in range(len(frames)):
        piece, row = samples[frame * HOP_SAMPLES :], frames[frame]
        for index in range(FRAME_SAMPLES):
            row[index] = (np.float32(piece[index]) - offset) * window[index]


@compiled()
def _square(spectra: NDArray[np.complex64], power: Floats) -> None:
    for frame in range(len(power)):
        for index in range(BINS):
            value = spectra[frame, index]
            power[frame, index] = value.real * value.real + value.imag * value.imag
