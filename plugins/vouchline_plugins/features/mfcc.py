"""Mel-frequency cepstral coefficients."""

from dataclasses import dataclass

import numpy as np

from vouchline.plugin import RATE, Arrays, Features, Speech, Unscorable, mel_bank
from vouchline_plugins.numerics.trajectories import TrajectorySettings, speech_frames


@dataclass(frozen=True)
class MfccSettings(TrajectorySettings):
    bands: int = 32
    cepstra: int = 20
    low_hz: float = 150.0
    high_hz: float = 3700.0
    knee_hz: float = 700.0
    """700 is the mel scale. Higher makes the low bands too wide to resolve a high voice's pitch."""
    energy: bool = True
    """Whether the cepstra start at c0, the frame's level, or at c1."""
    range_db: float = 50.0
    """A floor this far under the speech's mean band level hides what only clean lines carry."""

    def __post_init__(self) -> None:
        if not 0 < self.cepstra <= self.bands - (not self.energy):
            raise ValueError(f"{self.bands} bands cannot give {self.cepstra} cepstra")
        if not 0 <= self.low_hz < self.high_hz <= RATE / 2:
            raise ValueError(f"low_hz and high_hz must rise from 0 to at most {RATE // 2}")
        if self.knee_hz <= 0:
            raise ValueError("knee_hz must be above 0")


class Mfcc(Features[MfccSettings]):
    """Gives `frames`, `ms` and `level_db` for the frames that hold speech."""

    Settings = MfccSettings

    def __init__(self, settings: MfccSettings, background: Arrays) -> None:
        super().__init__(settings, background)
        self._bank = mel_bank(settings.bands, settings.low_hz, settings.high_hz, settings.knee_hz)
        self._average = np.full(settings.bands, 1 / settings.bands, np.float32)
        orders = np.arange(settings.cepstra) + (not settings.energy)
        angles = np.outer(np.arange(settings.bands) + 0.5, orders) * np.pi / settings.bands
        self._cosines = (np.sqrt(2 / settings.bands) * np.cos(angles)).astype(np.float32)

    def extract(self, speech: Speech) -> Arrays:
        if not speech.active.any():
            raise Unscorable("the audio holds no speech")
        bands = speech.power @ self._bank
        level = (bands @ self._average)[speech.active] + np.float32(1e-20)
        floor = float(level.mean()) * 10 ** (-self.settings.range_db / 10)
        bands += floor
        cepstra = np.log(bands, out=bands) @ self._cosines
        del bands  # ten minutes of them are 8 MB
        return {**speech_frames(cepstra, speech, self.settings), "level_db": 10 * np.log10(level)}
