"""Batches of short augmented crops, drawn from a corpus."""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vouchline.audio.bands import NETWORK_BANDS, network_bands
from vouchline.audio.fourier import fast_size, irfft, rfft
from vouchline.audio.handsets import through_gsm, transmit
from vouchline.audio.power import power_spectrum
from vouchline.audio.spectrum import FRAME_SAMPLES, HOP_SAMPLES, Floats
from vouchline.training.corpus import Segment, by_speaker_and_session
from vouchline.training.delivery import redeliver

SPEEDS = (1.0, 0.9, 1.1, 0.8, 1.2)
"""A voice played faster or slower counts as another speaker, which multiplies a small corpus."""
_SPEED_ODDS = (0.34, 0.22, 0.22, 0.1, 0.12)


class Crops:
    """Every crop gets a channel of its own, or the network would learn microphones, not voices."""

    def __init__(self, corpus: Sequence[Segment], noises: Sequence[Floats] = ()) -> None:
        self._speakers = [
            [[_without_pauses(segment.samples) for segment in session] for session in sessions]
            for sessions in by_speaker_and_session(corpus)
        ]
        self._noises = noises
        lengths = np.array([sum(len(s) for t in takes for s in t) for takes in self._speakers])
        # Between drawing each speaker equally often (0) and each second equally often (1).
        self._cumulative_odds = np.cumsum(lengths**0.65) / np.sum(lengths**0.65)
        self.fingerprint = zlib.crc32(
            np.append(lengths, [len(noise) for noise in noises]).tobytes()
        )
        """Tells this corpus from another, for resuming."""

    @property
    def speakers(self) -> int:
        return len(self._speakers)

    @property
    def classes(self) -> int:
        return self.speakers * len(SPEEDS)

    def batch(
        self, size: int, frames: int, rng: np.random.Generator, moody: bool = False
    ) -> tuple[Floats, NDArray[np.int64]]:
        """Bands, `(size, frames, NETWORK_BANDS)`, and their classes, `(size,)`.

        `moody` speakers also vary their pitch and their stress.
        """
        speakers = np.searchsorted(self._cumulative_odds[:-1], rng.random(size))
        speeds = rng.choice(len(SPEEDS), size, p=_SPEED_ODDS)
        labels = speakers * len(SPEEDS) + speeds
        return self.of_classes(labels, frames, rng, moody), labels

    def of_classes(
        self, labels: NDArray[np.int64], frames: int, rng: np.random.Generator, moody: bool = False
    ) -> Floats:
        """One crop for each label: `(labels, frames, NETWORK_BANDS)`."""
        bands = [
            _masked(self._crop(speaker, frames, rng, SPEEDS[speed], moody), rng)
            for speaker, speed in zip(*np.divmod(labels, len(SPEEDS)), strict=True)
        ]
        return np.stack(bands)

    def _crop(
        self, speaker: int, frames: int, rng: np.random.Generator, speed: float, moody: bool
    ) -> Floats:
        """`(frames, NETWORK_BANDS)` of one speaker through a random channel."""
        length = 10 * fast_size((frames * HOP_SAMPLES + FRAME_SAMPLES) // 10)
        samples = self._speech(speaker, round(length * speed), rng)
        if speed != 1:
            samples = irfft(rfft(samples), length)
        if rng.random() < 0.88:
            noise, snr_db = self._noise(length, rng)
            samples = transmit(samples, rng, snr_db, noise)
            if rng.random() < 0.15:  # the codec costs as much as the network's own step
                samples = through_gsm(samples)
        power = power_spectrum(samples)[:frames]
        return network_bands(redeliver(power, rng) if moody and rng.random() < 0.75 else power)

    def _speech(self, speaker: int, length: int, rng: np.random.Generator) -> Floats:
        """Join segments of one session, so that single words become something like a prompt."""
        sessions = self._speakers[speaker]
        segments = sessions[rng.integers(len(sessions))]
        pieces, missing = [], length
        while missing:
            for index in rng.permutation(len(segments)):
                segment = segments[index]
                taken = min(len(segment), missing, int(length * rng.uniform(0.4, 1.5)))
                start = rng.integers(len(segment) - taken + 1)
                pieces.append(segment[start : start + taken])
                missing -= taken
                if not missing:
                    break
        return np.concatenate(pieces)

    def _noise(self, length: int, rng: np.random.Generator) -> tuple[Floats | None, float]:
        """Babble, a recorded noise or the channel's own hiss, with a fitting SNR in dB."""
        kind = rng.random()
        if kind < 0.1:
            voices = [self._speech(s, length, rng) for s in rng.integers(self.speakers, size=3)]
            return np.sum([v / (v.std() + 1e-6) for v in voices], axis=0), rng.uniform(13, 28)
        if kind < 0.5 and self._noises:
            tape = self._noises[int(rng.integers(len(self._noises)))]
            start = rng.integers(max(1, len(tape) - length))
            return np.resize(tape[start : start + length], length), rng.uniform(6, 30)
        return None, rng.uniform(10, 42)


def _without_pauses(samples: Floats) -> Floats:
    """Drop what lies over 60 ms from any sound within 30 dB of the loudest."""
    hops = samples[: len(samples) // HOP_SAMPLES * HOP_SAMPLES].reshape(-1, HOP_SAMPLES)
    energy = hops.var(axis=1)
    near_sound = np.convolve(energy >= 1e-3 * energy.max(), np.ones(13))[6:-6] > 0
    return hops[near_sound].ravel()


def _masked(bands: Floats, rng: np.random.Generator) -> Floats:
    """SpecAugment: blank a few neighbouring bands and a few neighbouring frames."""
    if rng.random() < 0.5:
        band, frame = rng.integers(NETWORK_BANDS), rng.integers(len(bands))
        bands[:, band : band + rng.integers(7)] = 0
        bands[frame : frame + rng.integers(12)] = 0
    return bands
