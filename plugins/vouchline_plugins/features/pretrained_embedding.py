"""A voice as one vector, from a 16 kHz model in WeSpeaker's or 3D-Speaker's ONNX format."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import soxr

from vouchline.plugin import RATE, Arrays, Features, Floats, Speech, missing_extra
from vouchline_plugins.numerics.speaker_networks import SpeakerNetwork, with_edges
from vouchline_plugins.numerics.viterbi import Indices

_MODEL_RATE = 16_000
_BANDS = 80


@dataclass(frozen=True)
class PretrainedSettings:
    window: Literal["povey", "hamming"] = "povey"
    """3D-Speaker trains with Kaldi's own window, and WeSpeaker with Hamming's."""


class PretrainedEmbedding(Features[PretrainedSettings]):
    """Gives `embedding`, of unit length, and `seconds`. Needs the `strong` extra."""

    Settings = PretrainedSettings

    def __init__(self, settings: PretrainedSettings, background: Arrays) -> None:
        super().__init__(settings, background)
        try:
            import kaldi_native_fbank
        except ImportError as error:
            raise missing_extra("a pretrained model", "strong") from error
        self._fbank = kaldi_native_fbank.OnlineFbank
        self._options = kaldi_native_fbank.FbankOptions()
        self._options.frame_opts.dither = 0
        self._options.frame_opts.window_type = settings.window
        self._options.mel_opts.num_bins = _BANDS
        self._network = SpeakerNetwork(background, _BANDS)

    def extract(self, speech: Speech) -> Arrays:
        # Kaldi floors its logarithm at a fixed level, so the line's gain must not get that far.
        samples = speech.samples * np.float32(0.5 / np.abs(speech.samples).max())
        fbank = self._fbank(self._options)
        wide = soxr.resample(samples, RATE, _MODEL_RATE)
        for start in range(0, len(wide), _MODEL_RATE):
            fbank.accept_waveform(_MODEL_RATE, wide[start : start + _MODEL_RATE].tolist())

        def bands_of(piece: Indices) -> Floats:
            bands = np.array([fbank.get_frame(frame) for frame in piece])
            return bands - bands.mean(axis=0)

        kept = with_edges(speech.active)
        return self._network.embed(kept[kept < fbank.num_frames_ready], bands_of)
