"""Choosing the one channel that holds the caller. Channels are never mixed."""

import numpy as np

from vouchline.audio.fourier import fast_size, rfft
from vouchline.audio.spectrum import RATE, Floats
from vouchline.errors import InvalidInput

# Lower admits more lossy copies of one voice, and also more of a second voice beside it.
_MIN_LIKENESS = 0.9
_MAX_LAG_SAMPLES = RATE // 100
_BLOCK_SAMPLES = 8 * RATE


def only_voice(channels: Floats) -> Floats:
    """`(samples, channels)` to `(samples,)`, if all channels with speech hold the same sound."""
    tracks = sorted(channels.T, key=lambda track: -float(track.std()))
    if all(_alike(tracks[0], track) for track in tracks[1:]):
        return tracks[0]
    voices = [track for track in tracks if _has_speech(track)] or tracks[:1]
    if all(_alike(voices[0], voice) for voice in voices[1:]):
        return voices[0]
    raise InvalidInput(
        f"its {len(tracks)} channels hold different speech: "
        "choose the caller's with --channel (1 is left, 2 is right)"
    )


def _has_speech(track: Floats) -> bool:
    from vouchline.audio.power import power_spectrum  # a client need not load the compiler
    from vouchline.audio.speech import detect_speech

    return not detect_speech(power_spectrum(track)).reason


def _alike(first: Floats, second: Floats) -> bool:
    """Whether one is the other but for gain, polarity and the delay between two microphones."""
    first, second = first - first.mean(), second - second.mean()
    size = fast_size(_BLOCK_SAMPLES + _MAX_LAG_SAMPLES)
    cross_spectrum = np.zeros(size // 2 + 1, np.complex128)
    for start in range(0, len(first), _BLOCK_SAMPLES):
        block = slice(start, start + _BLOCK_SAMPLES)
        left, right = rfft(first[block], size), rfft(second[block], size)
        cross_spectrum += left * right.conj()
    lags = np.arange(-_MAX_LAG_SAMPLES, _MAX_LAG_SAMPLES + 1)
    peak = np.abs(np.fft.irfft(cross_spectrum, size)[lags]).max()
    return bool(peak >= _MIN_LIKENESS * np.linalg.norm(first) * np.linalg.norm(second))
