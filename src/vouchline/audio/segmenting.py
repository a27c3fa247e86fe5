"""Splits a conversation where the voice changes, knowing none of the voices."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from vouchline.audio.power import power_spectrum
from vouchline.audio.spectrum import FRAME_SAMPLES, HOP_SAMPLES, RATE, Floats, mel_bank
from vouchline.audio.speech import detect_speech

STEP_SAMPLES = RATE // 4
MIN_STEPS = 4
MAX_STEPS = 48

# Nats that a cut must gain. Higher gives longer segments, which score better and mix more voices.
_CUT_PENALTY = 260.0
_CEPSTRA = 12
_PRIOR_FRAMES = 5  # of unit variance, so that a few frames still have a covariance
_STEP_FRAMES = STEP_SAMPLES // HOP_SAMPLES
_BLOCK_STEPS = 120  # bounds the memory, and lets speech detection follow the line's level

Span = tuple[int, int]
"""A first step, and the step after the last."""
Moments = NDArray[np.float64]
"""`(steps, 13, 13)`: each step's sum of outer products of (1, cepstra), over its speech frames."""


@dataclass(frozen=True)
class Segmentation:
    segments: list[Span]
    """Together they cover the recording."""
    spoken: NDArray[np.bool_]
    """`(steps,)`: true where somebody speaks."""


def segment(samples: Floats) -> Segmentation:
    """The partition with the best BIC, one Gaussian to a segment, found in linear time."""
    size = _BLOCK_STEPS * STEP_SAMPLES
    blocks = (samples[start : start + size] for start in range(0, len(samples), size))
    moments = np.concatenate([_moments(block) for block in blocks])
    return Segmentation(list(pairwise(_cuts(moments))), moments[:, 0, 0] > 0)


def _moments(samples: Floats) -> Moments:
    padding = -len(samples) % STEP_SAMPLES + FRAME_SAMPLES - HOP_SAMPLES
    power = power_spectrum(np.pad(samples, (0, padding), mode="edge"))
    bands = power @ mel_bank(24, 150, 3700)
    terms = scipy.fft.dct(np.log(bands + 1e-7 * bands.mean() + 1e-20), norm="ortho")
    terms = terms[:, : _CEPSTRA + 1].astype(np.float64)
    terms[:, 0] = 1  # the level is no sign of who speaks, and its place counts the frames
    steps = (terms * detect_speech(power).active[:, None]).reshape(-1, _STEP_FRAMES, _CEPSTRA + 1)
    return steps.transpose(0, 2, 1) @ steps


def _cuts(moments: Moments) -> list[int]:
    totals = np.concatenate([np.zeros_like(moments[:1]), moments.cumsum(axis=0)])
    best, origin = np.full(len(totals), np.inf), np.zeros(len(totals), np.intp)
    best[0] = 0
    for end in range(MIN_STEPS, len(totals)):
        starts = np.arange(max(0, end - MAX_STEPS), end - MIN_STEPS + 1)
        costs = best[starts] + _misfit(totals[end] - totals[starts]) + _CUT_PENALTY
        best[end], origin[end] = costs.min(), starts[costs.argmin()]
    cuts = [len(moments)]
    while cuts[-1]:
        cuts.append(int(origin[cuts[-1]]))
    return cuts[::-1]


def _misfit(moments: Moments) -> NDArray[np.float64]:
    """The negative log likelihood of each segment under its own Gaussian, up to a constant."""
    frames, sums = moments[:, :1, :1], moments[:, :1, 1:]
    scatter = moments[:, 1:, 1:] - sums.transpose(0, 2, 1) * sums / np.maximum(frames, 1)
    covariance = (scatter + _PRIOR_FRAMES * np.eye(_CEPSTRA)) / (frames + _PRIOR_FRAMES)
    return 0.5 * frames.ravel() * np.linalg.slogdet(covariance)[1]
