import numpy as np
import pytest
import scipy.signal

from tests.voices import spoken
from vouchline.audio.bands import network_bands
from vouchline.audio.handsets import degrade, through_gsm, transmit
from vouchline.audio.power import power_spectrum
from vouchline.audio.reading import read_audio
from vouchline.audio.speech import detect_speech
from vouchline.plugin import Speech


@pytest.fixture(scope="module")
def clean():
    samples = read_audio(spoken("john")[0])
    power = power_spectrum(samples)
    return Speech(samples, power, detect_speech(power).active)


@pytest.mark.parametrize("seed", range(8))
def test_a_degraded_copy_keeps_its_timing(clean, seed):
    copy = degrade(clean, np.random.default_rng(seed))
    assert copy.samples.shape == clean.samples.shape
    assert copy.samples.dtype == np.float32
    assert np.abs(copy.samples).max() <= 1
    loudness = [np.sqrt(speech.power.sum(axis=1)) for speech in (clean, copy)]
    assert abs(scipy.signal.correlate(*loudness).argmax() - (len(clean.power) - 1)) <= 1


def test_the_seed_decides_the_handset(clean):
    first, again, other = (degrade(clean, np.random.default_rng(s)).samples for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other, atol=0.01)


@pytest.mark.parametrize("snr_db", [10, 30])
def test_noise_is_added_at_the_given_ratio(clean, snr_db):
    padded = np.concatenate([clean.samples, np.zeros(24_000, np.float32)])
    heard = transmit(padded, np.random.default_rng(0), snr_db)
    noise = heard[-16_000:].var()
    assert 10 * np.log10(heard.var() / noise - 1) == pytest.approx(snr_db, abs=1)


def test_gsm_loses_detail_but_not_the_waveform(clean):
    assert 0.8 < np.corrcoef(clean.samples, through_gsm(clean.samples))[0, 1] < 0.999


def test_the_network_does_not_hear_the_level_of_the_line(clean):
    assert network_bands(clean.power * 1e-3) == pytest.approx(network_bands(clean.power), abs=1e-3)
