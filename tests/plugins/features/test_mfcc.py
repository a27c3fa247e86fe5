import numpy as np
import pytest
import scipy.fft
import scipy.signal

from tests.voices import spoken
from vouchline.audio.power import power_spectrum
from vouchline.audio.reading import read_audio
from vouchline.audio.speech import detect_speech
from vouchline.plugin import Speech, mel_bank
from vouchline_plugins.features.mfcc import Mfcc, MfccSettings

SAMPLES = read_audio(spoken("cori")[0])
POWER = power_spectrum(SAMPLES)
SPEECH = Speech(SAMPLES, POWER, detect_speech(POWER).active)
PLAIN = scipy.fft.dct(np.log(POWER @ mel_bank(32, 150, 3700) + 1e-30), norm="ortho")[:, 1:21]
RAW = {"energy": False, "normalize": "none", "range_db": 200}


def extract(speech=SPEECH, **settings):
    return Mfcc(MfccSettings(**settings), {}).extract(speech)


def slopes(rows):
    return scipy.signal.savgol_filter(rows, 5, 1, deriv=1, axis=0, mode="nearest")


def test_cepstra_and_their_deltas_match_scipy():
    output = extract(deltas=2, **RAW)
    expected = np.hstack([PLAIN, slopes(PLAIN), slopes(slopes(PLAIN))])[SPEECH.active]
    np.testing.assert_allclose(output["frames"], expected, atol=2e-3)
    np.testing.assert_array_equal(output["ms"], 10 * np.flatnonzero(SPEECH.active))


def test_rasta_is_a_slope_followed_by_one_pole():
    expected = scipy.signal.lfilter([1], [1, -0.94], slopes(PLAIN), axis=0)[SPEECH.active]
    np.testing.assert_allclose(extract(deltas=0, rasta=True, **RAW)["frames"], expected, atol=5e-3)


def test_normalised_frames_are_standard_and_ignore_the_level():
    frames = extract()["frames"]
    np.testing.assert_allclose(frames.mean(axis=0), 0, atol=1e-4)
    np.testing.assert_allclose(frames.std(axis=0), 1, atol=1e-4)
    quiet = Speech(SAMPLES / 100, POWER / 10_000, SPEECH.active)
    np.testing.assert_allclose(extract(quiet)["frames"], frames, atol=1e-3)


@pytest.mark.parametrize(
    "settings", [{"cepstra": 33}, {"cepstra": 0}, {"high_hz": 5000}, {"knee_hz": 0}]
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        MfccSettings(**settings)
