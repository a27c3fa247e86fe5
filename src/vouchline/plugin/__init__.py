"""The public plugin API: all that a plugin needs to import from vouchline."""

from vouchline.audio.bands import NETWORK_BANDS, network_bands
from vouchline.audio.spectrum import FRAME_MS, HOP_MS, RATE, Floats, Speech, mel_bank
from vouchline.audio.speech import widen
from vouchline.compiling import compiled
from vouchline.errors import NotConfigured, RefusedUtterance, Unscorable, missing_extra
from vouchline.plugin.data import Arrays, Enrolment, Example
from vouchline.plugin.kinds import (
    Classifier,
    Features,
    Normalizer,
    NoSettings,
    Preprocessor,
)
from vouchline.turns import giving_way

__all__ = [
    "FRAME_MS",
    "HOP_MS",
    "NETWORK_BANDS",
    "RATE",
    "Arrays",
    "Classifier",
    "Enrolment",
    "Example",
    "Features",
    "Floats",
    "NoSettings",
    "Normalizer",
    "NotConfigured",
    "Preprocessor",
    "RefusedUtterance",
    "Speech",
    "Unscorable",
    "compiled",
    "giving_way",
    "mel_bank",
    "missing_extra",
    "network_bands",
    "widen",
]
