"""Know audio that was heard before, also when it was cut into words and re-encoded.

A fingerprint holds 128 bits for each 10 ms, in the manner of Haitsma and Kalker (2002): the signs
of the fine spectrum's slope along frequency, differenced twice along time. What a speaker repeats,
the word and its tune, cancels out, and so does a handset's response. What is left is the jitter
of one utterance. No level, spectral envelope or phase is kept.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from vouchline.audio.fourier import rfft
from vouchline.audio.power import power_spectrum
from vouchline.audio.spectrum import FRAME_SAMPLES, HOP_SAMPLES, Floats
from vouchline.audio.speech import detect_speech, widen
from vouchline.compiling import compiled

Codes = NDArray[np.uint64]

REPLAY_LIKENESS = 7.5
"""Fresh speech reaches about 5 by chance. Lower catches noisier replays, and flags true callers."""

_BITS = 128
_WINDOW = np.hanning(800).astype(np.float32)
_BINS = slice(15, 15 + _BITS + 1)
"""150 to 1,430 Hz, where a codec keeps the harmonics best."""
_LAG_FRAMES = 2
_RANGE_DB = 30.0
"""Quieter frames are mostly the line's noise, and are left blank."""
_KEPT_FRAMES = 3000
_TRANSFORMED_FRAMES = 64
"""At once: bounds the memory, and keeps it in the processor's cache."""
_COMPARED_FRAMES = 1000
_BLOCK_FRAMES = 7
_STRETCH_BLOCKS = 4
"""A stretch is sought whole: 280 ms, which a spliced word still contains."""
_MATCHING_SHARE = 0.35
"""Of the stretches. Two words in five are enough to make a replay."""


def fingerprint(samples: Floats) -> bytes:
    """Of the first 30 s of speech in `(samples,)` at 8 kHz: 1.6 KB a second. Empty if none."""
    power = power_spectrum(samples)
    active = detect_speech(power).active
    if not active.any():
        return b""
    energy = power[:, 5:46].sum(axis=1)
    strong = active & (energy > energy[active].max() * 10 ** (-_RANGE_DB / 10))
    kept = np.flatnonzero(widen(strong, 2 * _BLOCK_FRAMES))[:_KEPT_FRAMES]

    margin = (len(_WINDOW) - FRAME_SAMPLES) // 2
    padded = np.pad(samples - samples.mean(), margin)
    frames = sliding_window_view(padded, len(_WINDOW))[::HOP_SAMPLES]
    blocks = np.array_split(kept, 1 + len(kept) // _TRANSFORMED_FRAMES)
    magnitudes = [np.abs(rfft(frames[block] * _WINDOW)[:, _BINS]) for block in blocks]
    levels = np.log(np.concatenate(magnitudes) + 1e-9)
    slopes = np.pad(np.diff(levels, axis=1), [(_LAG_FRAMES, _LAG_FRAMES), (0, 0)], "edge")
    earlier, later = slopes[: -2 * _LAG_FRAMES], slopes[2 * _LAG_FRAMES :]
    signs = 2 * slopes[_LAG_FRAMES:-_LAG_FRAMES] > earlier + later
    return np.packbits(signs & strong[kept, None]).tobytes()


def is_replay(fingerprint: bytes, heard: Sequence[bytes]) -> bool:
    """Whether a good part of an utterance occurs, in any order, in those `heard` before."""
    return likeness(fingerprint, heard) > REPLAY_LIKENESS


def likeness(fingerprint: bytes, heard: Sequence[bytes]) -> float:
    """How far above chance, in standard deviations, the best-matching stretches agree."""
    blank = bytes(_STRETCH_BLOCKS * _BLOCK_FRAMES * _BITS // 8)
    memory = np.ascontiguousarray(_codes(blank.join([b"", *heard, b""])).T)
    query = _codes(fingerprint + blank)[:_COMPARED_FRAMES]
    agreements = _best_agreements(query, memory)
    return float(np.quantile(agreements, 1 - _MATCHING_SHARE)) if agreements else 0.0


def _codes(fingerprint: bytes) -> Codes:
    return np.frombuffer(fingerprint, np.uint64).reshape(-1, _BITS // 64)


@compiled()
def _best_agreements(query: Codes, memory: Codes) -> list[float]:
    """For each stretch of `(frames, 2)`: the z-score of its best match in `(2, frames)`."""
    places = memory.shape[1] - _BLOCK_FRAMES + 1
    starts = places - (_STRETCH_BLOCKS - 1) * _BLOCK_FRAMES
    errors = np.zeros((_STRETCH_BLOCKS, places), np.uint32)
    bits = np.zeros(_STRETCH_BLOCKS, np.int64)
    totals = np.empty(starts, np.uint32)
    agreements = []
    for block in range(len(query) // _BLOCK_FRAMES):
        slot = block % _STRETCH_BLOCKS
        errors[slot], bits[slot] = 0, 0
        for frame in range(_BLOCK_FRAMES):
            for half, code in enumerate(query[block * _BLOCK_FRAMES + frame]):
                if code:
                    bits[slot] += 64
                    _add_errors(errors[slot], code, memory[half, frame:])
        if bits.sum() >= _STRETCH_BLOCKS * _BLOCK_FRAMES * _BITS // 4:
            totals[:] = 0
            for age in range(_STRETCH_BLOCKS):
                part = errors[(slot + 1 + age) % _STRETCH_BLOCKS, age * _BLOCK_FRAMES :]
                for start in range(starts):
                    totals[start] += part[start]
            fewest = totals[0]
            for start in range(starts):
                fewest = min(fewest, totals[start])
            agreements.append((bits.sum() - 2.0 * fewest) / np.sqrt(bits.sum()))
    return agreements


@compiled()
def _add_errors(errors: NDArray[np.uint32], code: np.uint64, memory: Codes) -> None:
    """Count the differing bits, in the form that the compiler turns into one instruction."""
    twos, fours = np.uint64(0x5555555555555555), np.uint64(0x3333333333333333)
    eights, ones = np.uint64(0x0F0F0F0F0F0F0F0F), np.uint64(0x0101010101010101)
    for place in range(len(errors)):
        count = code ^ memory[place]
        count -= (count >> np.uint64(1)) & twos
        count = (count & fours) + ((count >> np.uint64(2)) & fours)
        errors[place] += (((count + (count >> np.uint64(4))) & eights) * ones) >> np.uint64(56)
