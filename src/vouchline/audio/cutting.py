"""Where to cut an utterance between its words, judged by its level alone."""

import numpy as np
from numpy.typing import NDArray

from vouchline.audio.power import power_spectrum
from vouchline.audio.spectrum import FRAME_SAMPLES, HOP_SAMPLES, RATE, Floats
from vouchline.audio.speech import detect_speech

MAX_SECONDS = 120  # the search is quadratic in the length

_SMOOTHING = np.hanning(21) / np.hanning(21).sum()
# Higher trusts that words are equally long; lower trusts the pauses.
_EVENNESS_DB = 12.0


def word_edges(samples: Floats, words: int) -> NDArray[np.intp] | None:
    """`(words + 1,)` sample positions from 0 to the end, or None if the words cannot be told apart.

    The cuts are the quietest moments that leave each word a fair share of the speech. That suits
    digit strings, and needs no model of the speaker or the language.
    """
    if len(samples) > MAX_SECONDS * RATE:
        return None
    power = power_spectrum(samples)
    activity = detect_speech(power)
    if activity.reason:
        return None
    level_db = 10 * np.log10(power.sum(axis=1) + 1e-9)
    level_db = np.maximum(level_db - level_db.max(), -40)
    smooth = np.convolve(level_db, _SMOOTHING)[len(_SMOOTHING) // 2 :][: len(level_db)]
    dips = 1 + np.flatnonzero((smooth[1:-1] < smooth[:-2]) & (smooth[1:-1] <= smooth[2:]))
    frames = np.concatenate([[0], dips, [len(power) - 1]])

    spoken = np.cumsum(activity.active)[frames]
    shares = (spoken - spoken[:, None]) * words / spoken[-1]
    with np.errstate(divide="ignore"):
        word_cost = _EVENNESS_DB * np.log(np.maximum(shares, 0)) ** 2 + smooth[frames]
    path = _cheapest_path(word_cost, words)
    if path is None:
        return None
    cuts = frames[path[1:-1]] * HOP_SAMPLES + FRAME_SAMPLES // 2
    return np.concatenate([[0], cuts, [len(samples)]])


def _cheapest_path(cost: NDArray[np.float64], steps: int) -> list[int] | None:
    """From the first node to the last in exactly `steps` arcs of a `(from, to)` cost matrix."""
    best = np.full(len(cost), np.inf)
    best[0] = 0
    origins = []
    for _ in range(steps):
        totals = best[:, None] + cost
        origins.append(totals.argmin(axis=0))
        best = totals.min(axis=0)
    if best[-1] == np.inf:
        return None
    path = [len(cost) - 1]
    for origin in reversed(origins):
        path.append(int(origin[path[-1]]))
    return path[::-1]
