"""Speech detection: which frames hold a voice, and whether there are enough of them to score.

Every threshold but the one for digital silence is relative, so the level of a line does not
matter. Tones are set aside first, so that however loud they are they cannot hide the speech.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vouchline.audio.spectrum import BINS, FFT_SIZE, HOP_MS, RATE, Floats
from vouchline.compiling import compiled

Mask = NDArray[np.bool_]

MIN_SPEECH_SECONDS = 0.2
"""About the shortest spoken digit."""

_SILENCE_DB = -64.0
"""Under the rounding noise of 16-bit audio. Such frames are padding, and say nothing of a line."""
_FAINTEST_PEAK_DB = -45.0
"""About two steps of 16-bit audio."""
_RANGE_DB = 35.0
"""Frames further under the peak are left out even on a clean line: no noisy one would have them."""
_OVER_NOISE_DB = 4.0
"""Lower keeps more weak consonants, and more noise."""
_MIN_CONTRAST_DB = 6.0
"""Speech rises at least this far over its own troughs; steady noise does not."""
_LOUD_DB = 15.0
"""Frames within this of the peak are surely not the background."""
_BODY_DB = 25.0
"""Frames within this of the peak decide whether the sound is a voice at all."""
_MIN_VARIETY_DB = 2.2
"""How much the spectrum's shape must change over the stronger of them. Hiss gives about 1.7."""
_BAND_FLOOR = np.float32(1e-4)
_WORD_FRAMES = 50
"""A single word is judged whole, as its vowel alone may hardly change."""
_MOSTLY_PURE = 0.93
"""If a greater share of the frames hold a single frequency, the sound is a run of beeps."""
_MIN_BURST_FRAMES = 5
"""Anything shorter is a click."""
_HANGOVER_FRAMES = 2
_CONTEXT_FRAMES = 30
"""The noise is measured this near to speech, so that padding a recording changes nothing."""
_TONE_SHARE = 0.9
"""The share of a frame's energy that a tone's frequencies hold."""
_PAIR_SHARE = 0.99
"""The same for two close tones: stricter, because a first formant is no wider."""
_WEAKER_TONE_SHARE = 0.08
"""Allows for the 8 dB of twist that a keypad may have."""
_BEAT_FRAMES = 4
"""Levels are compared this far apart, or one more: whole beats of 25, 40 or 50 Hz."""
_KEY_FRAMES = 2
_BEEP_FRAMES, _BEEP_DB = 4, 0.13
_STEADY_FRAMES, _STEADY_DB = 16, 1.74
"""Call-progress tones last longer than this; a voice seldom keeps one pure pitch as long."""
_SPLATTER_FRAMES = 4
"""Frames that overlap a tone's edge, and so do not look like one."""

_BIN_HZ = RATE / FFT_SIZE
_BAND_EDGES = np.ceil(np.array([180, 400, 650, 950, 1300, 1750, 2300, 2950, 3700]) / _BIN_HZ)
_DTMF_HZ = np.array([697, 770, 852, 941, 1209, 1336, 1477, 1633])
_BINS = np.arange(BINS)[:, None]
_BANDS = (_BAND_EDGES[:-1] <= _BINS) & (_BAND_EDGES[1:] > _BINS)
_KEYS = np.abs(_BINS * _BIN_HZ - _DTMF_HZ) < 62
_FILTERS = np.hstack([_BANDS, _KEYS, np.ones((BINS, 1)), np.zeros((BINS, 1))]).astype(np.float32)
"""`(129, 18)`: eight broad bands, the keypad's four rows and four columns, and these two:"""
TOTAL, _PURE = 16, 17
_TONE_BINS, _PAIR_BINS = 2, 6
"""To each side of the strongest bin."""


@dataclass(frozen=True)
class Activity:
    """What was heard in one recording."""

    active: Mask
    """`(frames,)`: true where somebody speaks."""
    speech_seconds: float
    snr_db: float
    """The speech's mean level over that of the pauses beside it."""
    reason: str
    """Empty if there is enough speech to score, else `no_speech` or `not_enough_speech`."""


def detect_speech(power: Floats) -> Activity:
    """Find the speech in a `(frames, 129)` power spectrum, in linear time."""
    return speech_in(outline(power))


def outline(power: Floats) -> Floats:
    """`(frames, 18)`: all that detection reads of each frame. Column `TOTAL` is its power."""
    power = np.ascontiguousarray(power, np.float32)
    return _marking_purity(power, power @ _FILTERS)


def speech_in(outlined: Floats) -> Activity:
    active, frames, snr_db = _detect(outlined)
    seconds = frames * HOP_MS / 1000
    if frames == 0:
        return Activity(active, seconds, snr_db, "no_speech")
    reason = "" if seconds >= MIN_SPEECH_SECONDS else "not_enough_speech"
    return Activity(active, seconds, snr_db, reason)


@compiled()
def widen(mask: Mask, frames: int) -> Mask:
    """True within `frames` of a true frame."""
    wide = np.zeros(len(mask), np.bool_)
    done = 0
    for frame in range(len(mask)):
        if mask[frame]:
            for near in range(max(done, frame - frames), min(frame + frames + 1, len(mask))):
                wide[near] = True
            done = frame + frames + 1
    return wide


@compiled()
def _marking_purity(power: Floats, filtered: Floats) -> Floats:
    for frame in range(len(power)):
        filtered[frame, _PURE] = _is_pure(power[frame], _energy(filtered, frame))
    return filtered


@compiled()
def _energy(filtered: Floats, frame: int) -> np.float32:
    energy = np.float32(1e-12)
    for band in range(8):
        energy += filtered[frame, band]
    return energy


@compiled()
def _detect(filtered: Floats) -> tuple[Mask, int, float]:
    """The active frames, their number, and their level over the noise."""
    count = len(filtered)
    level_db, pure, tones = _levels_and_tones(filtered)
    for frame in range(count):
        if tones[frame] or level_db[frame] <= _SILENCE_DB:
            level_db[frame] = -np.inf
    peak_db = _sustained_peak(level_db)
    nothing = np.zeros(count, np.bool_), 0, 0.0
    if peak_db < _FAINTEST_PEAK_DB:
        return nothing
    usable = _above(level_db, -np.inf)
    context = widen(_above(level_db, peak_db - _LOUD_DB), _CONTEXT_FRAMES)
    nearby = _where(level_db, context, -np.inf)
    noise_db = _ranked(nearby, len(nearby) // 10)
    if peak_db - noise_db < _MIN_CONTRAST_DB:
        return nothing
    threshold_db = max(noise_db + _OVER_NOISE_DB, peak_db - _RANGE_DB)
    heard = _runs(_above(level_db, threshold_db), _MIN_BURST_FRAMES)
    if not _is_voice(filtered, level_db, heard, pure, peak_db - _BODY_DB):
        return nothing
    active, frames, energy = widen(heard, _HANGOVER_FRAMES), 0, 0.0
    for frame in range(count):
        active[frame] &= usable[frame]
        if active[frame]:
            frames += 1
            energy += 10 ** (level_db[frame] / 10)
    return active, frames, 10 * np.log10(energy / frames) - noise_db


@compiled()
def _levels_and_tones(filtered: Floats) -> tuple[Floats, Mask, Mask]:
    """Each frame's level; whether it holds one frequency; whether it is part of a signal.

    A signal is DTMF, or a pure sound whose level holds as a vowel's never does: exactly, like a
    beep, or for long, like ringing.
    """
    count = len(filtered)
    level_db = np.empty(count, np.float32)
    flags = np.zeros((4, count), np.bool_)
    pure, keyed, holding, beeping = flags[0], flags[1], flags[2], flags[3]
    for frame in range(count):
        energy, row, column = _energy(filtered, frame), np.float32(0), np.float32(0)
        for key in range(4):
            row, column = max(row, filtered[frame, 8 + key]), max(column, filtered[frame, 12 + key])
        both = min(row, column) > _WEAKER_TONE_SHARE * energy
        keyed[frame] = both and row + column > _TONE_SHARE * energy
        level_db[frame] = 10 * np.log10(energy)
        pure[frame] = filtered[frame, _PURE] > 0
        if pure[frame] and frame > _BEAT_FRAMES:
            change_db = abs(level_db[frame] - level_db[frame - _BEAT_FRAMES])
            beeping[frame], holding[frame] = change_db < _BEEP_DB, change_db < _STEADY_DB
            next_beat_db = abs(level_db[frame] - level_db[frame - _BEAT_FRAMES - 1])
            holding[frame] |= next_beat_db < 3 * _BEEP_DB
            holding[frame - 1] |= holding[frame] and holding[frame - 2]  # the trough of a beat
    tones = widen(_runs(keyed, _KEY_FRAMES), _SPLATTER_FRAMES)
    beeps = widen(_runs(beeping, _BEEP_FRAMES), _SPLATTER_FRAMES + _BEAT_FRAMES)
    rings = widen(_runs(holding, _STEADY_FRAMES), _SPLATTER_FRAMES + _BEAT_FRAMES)
    for frame in range(count):
        tones[frame] |= beeps[frame] or rings[frame]
    return level_db, pure, tones


@compiled()
def _is_pure(spectrum: Floats, energy: np.float32) -> np.bool_:
    """One tone, or two close ones as in ringing and the busy signal."""
    bits = spectrum.view(np.int32)  # ordered as the powers are, and their maximum vectorises
    strongest = np.int32(0)
    for index in range(_PAIR_BINS, BINS - _PAIR_BINS):
        strongest = max(strongest, np.int32(bits[index] & ~0xFF | index))
    peak, one, pair = strongest & 0xFF, 0.0, 0.0
    for offset in range(-_PAIR_BINS, _PAIR_BINS + 1):
        pair += spectrum[peak + offset]
        one += spectrum[peak + offset] if abs(offset) <= _TONE_BINS else 0.0
    return one > _TONE_SHARE * energy or pair > _PAIR_SHARE * energy


@compiled()
def _is_voice(filtered: Floats, level_db: Floats, heard: Mask, pure: Mask, body_db: float) -> bool:
    """Whether the frames above `body_db` are neither beeps nor one unchanging sound."""
    body = _where(level_db, heard, body_db)
    beeps = 0
    for frame in range(len(heard)):
        beeps += heard[frame] and pure[frame] and level_db[frame] > body_db
    if len(body) == 0 or beeps > _MOSTLY_PURE * len(body):
        return False
    weaker = len(body) - max(_WORD_FRAMES, len(body) * 2 // 3)
    if weaker > 0:
        body_db = _ranked(body, weaker - 1)

    shapes, mean, count = np.empty((len(body), 8), np.float32), np.zeros(8), 0
    for frame in range(len(heard)):
        if heard[frame] and level_db[frame] > body_db:
            energy = np.float32(10 ** (level_db[frame] / 10))
            for band in range(8):
                shapes[count, band] = 10 * np.log10(filtered[frame, band] / energy + _BAND_FLOOR)
                mean[band] += shapes[count, band]
            count += 1
    unlike = 0
    for frame in range(count):
        distance = 0.0
        for band in range(8):
            distance += (shapes[frame, band] - mean[band] / count) ** 2
        unlike += distance >= 8 * _MIN_VARIETY_DB**2
    return 0 < count <= 2 * unlike


@compiled()
def _sustained_peak(level_db: Floats) -> float:
    """The highest level that lasts longer than a click."""
    peak = -np.inf
    for start in range(len(level_db) - _MIN_BURST_FRAMES + 1):
        held = np.inf
        for frame in range(start, start + _MIN_BURST_FRAMES):
            held = min(held, level_db[frame])
        peak = max(peak, held)
    return peak


@compiled()
def _ranked(level_db: Floats, rank: int) -> float:
    """The level that `rank` others are under, by bisection: a sort compiles and runs slower."""
    low, high = _SILENCE_DB, 200.0
    for _ in range(20):
        middle, under = (low + high) / 2, 0
        for frame in range(len(level_db)):
            under += level_db[frame] <= middle
        low, high = (low, middle) if under > rank else (middle, high)
    return high


@compiled()
def _above(level_db: Floats, threshold_db: float) -> Mask:
    mask = np.zeros(len(level_db), np.bool_)
    for frame in range(len(mask)):
        mask[frame] = level_db[frame] > threshold_db
    return mask


@compiled()
def _where(level_db: Floats, mask: Mask, threshold_db: float) -> Floats:
    """The masked levels above a threshold. Loops compile much faster than array expressions."""
    chosen, count = np.empty(len(mask), np.float32), 0
    for frame in range(len(mask)):
        chosen[count] = level_db[frame]
        count += mask[frame] and level_db[frame] > threshold_db
    return chosen[:count]


@compiled()
def _runs(mask: Mask, length: int) -> Mask:
    """Keep the runs of at least `length` true frames."""
    kept = np.zeros(len(mask), np.bool_)
    run = 0
    for frame in range(len(mask)):
        run = run + 1 if mask[frame] else 0
        kept[frame] = run >= length
        if run == length:
            for earlier in range(frame - length + 1, frame):
                kept[earlier] = True
    return kept
