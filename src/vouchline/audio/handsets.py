"""Random rooms, handsets, noise and codecs, for augmenting enrolments and training."""

import io

import numpy as np
import soundfile
from numpy.typing import NDArray

from vouchline.audio.fourier import fast_size, irfft, rfft
from vouchline.audio.power import power_spectrum
from vouchline.audio.spectrum import RATE, Floats, Speech

Gain = NDArray[np.float64]

_GRID_HZ = np.linspace(1, RATE / 2, 129)
_RIPPLES = np.cos(np.pi * np.outer(np.sqrt(_GRID_HZ / _GRID_HZ[-1]), np.arange(1, 9)))
_ECHO_SAMPLES = RATE * 3 // 10


def degrade(speech: Speech, rng: np.random.Generator) -> Speech:
    """The same utterance, with the same timing, as another telephone might have carried it."""
    samples = transmit(speech.samples, rng, snr_db=rng.uniform(12, 30))
    if rng.random() < 0.5:
        samples = through_gsm(samples)
    return Speech(samples, power_spectrum(samples), speech.active)


def transmit(
    samples: Floats, rng: np.random.Generator, snr_db: float, noise: Floats | None = None
) -> Floats:
    """Pass `(samples,)` through a random channel. Without `noise`, a random hiss is used."""
    size = fast_size(len(samples) + _ECHO_SAMPLES)
    handset = _on_bins(_ripple(rng, 5.0) * _band(rng), size)
    mixed = _voice(samples, handset, size, rng)
    mixed += 10 ** (-snr_db / 20) * _noise(noise, len(samples), handset, size, rng)
    mixed *= rng.uniform(0.1, 0.9) / (np.abs(mixed).max() + 1e-9)
    return mixed


def _voice(samples: Floats, handset: Floats, size: int, rng: np.random.Generator) -> Floats:
    spectrum = rfft(samples, size)
    spectrum *= handset
    if rng.random() < 0.35:
        spectrum *= rfft(_room(rng), size)
    voice = _unit_power(irfft(spectrum, size)[: len(samples)])
    if rng.random() < 0.2:
        voice /= rng.uniform(1.5, 5)
        voice = _unit_power(np.tanh(voice, out=voice))
    return voice


def _noise(
    noise: Floats | None, length: int, handset: Floats, size: int, rng: np.random.Generator
) -> Floats:
    colour = _on_bins(_ripple(rng, 6.0), size)
    if noise is None:
        noise = rng.standard_normal(length, np.float32)
        colour *= _on_bins((_GRID_HZ + 100) ** -rng.uniform(0, 1), size)
    if rng.random() < 0.6:  # noise from the room passes through the handset; the line's does not
        colour *= handset
    spectrum = rfft(noise, size)
    del noise  # for two minutes of audio, each array here is 4 MB
    spectrum *= colour
    return _unit_power(irfft(spectrum, size)[:length])


def _ripple(rng: np.random.Generator, depth_db: float) -> Gain:
    """A smooth random gain on the frequency grid."""
    decibels = _RIPPLES @ (rng.normal(0, depth_db, 8) / np.sqrt(np.arange(1, 9)))
    return 10 ** (decibels / 20)


def _band(rng: np.random.Generator) -> Gain:
    """Butterworth band edges on the frequency grid, from wide open to a narrow telephone's."""
    low = (rng.uniform(30, 420) / _GRID_HZ) ** (2 * rng.integers(2, 7))
    high = (_GRID_HZ / rng.uniform(3000, 4300)) ** (2 * rng.integers(4, 20))
    return ((1 + low) * (1 + high)) ** -0.5


def _on_bins(gain: Gain, fft_size: int) -> Floats:
    return np.interp(np.fft.rfftfreq(fft_size, 1 / RATE), _GRID_HZ, gain).astype(np.float32)


def _room(rng: np.random.Generator) -> Floats:
    """An impulse response: the direct sound, then echoes that die away exponentially."""
    decay_seconds, direct_db = rng.uniform(0.08, 0.6), rng.uniform(0, 18)
    envelope = np.exp(-6.9 * np.arange(_ECHO_SAMPLES) / (RATE * decay_seconds))
    response = rng.standard_normal(_ECHO_SAMPLES) * envelope
    response *= 10 ** (-direct_db / 20) / np.linalg.norm(response)
    response[0] = 1
    return response.astype(np.float32)


def _unit_power(samples: Floats) -> Floats:
    """In place."""
    samples /= samples.std() + np.float32(1e-12)
    return samples


def through_gsm(samples: Floats) -> Floats:
    """Encode and decode with GSM full rate, the mobile codec."""
    encoded = io.BytesIO()
    soundfile.write(encoded, samples, RATE, "GSM610", format="WAV")
    encoded.seek(0)
    return soundfile.read(encoded, len(samples), dtype="float32")[0]
