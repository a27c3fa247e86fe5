import numpy as np
import pytest
import scipy.signal

from vouchline.audio.power import power_spectrum
from vouchline.training.delivery import shift_pitch


def vowel(period):
    """Pulses through one formant at 1 kHz."""
    pulses = (np.arange(4000) % period == 0) + np.random.default_rng(0).normal(0, 1e-3, 4000)
    samples = scipy.signal.lfilter([1], [1, -1.8 * np.cos(np.pi / 4), 0.81], pulses)
    return power_spectrum(samples.astype(np.float32))


@pytest.mark.parametrize(("percent", "period"), [(10, 40), (-12, 50), (0, 44)])
def test_a_pitch_shift_moves_the_period_and_leaves_the_formant(percent, period):
    shifted = shift_pitch(vowel(44), percent)
    cepstrum = np.fft.irfft(np.log(shifted).mean(axis=0))
    assert 25 + cepstrum[25:80].argmax() == period
    assert np.average(np.linspace(0, 4000, 129), weights=shifted.mean(axis=0)) == pytest.approx(
        1000, abs=70
    )
