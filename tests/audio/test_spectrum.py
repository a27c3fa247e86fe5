import numpy as np
import pytest
import scipy.signal

from vouchline.audio.pcm import from_pcm
from vouchline.audio.power import pcm_spectrum, power_spectrum
from vouchline.audio.spectrum import mel_bank


def test_the_spectrum_is_a_hann_windowed_dft_of_each_frame():
    samples = np.random.default_rng(0).normal(0.3, 0.1, 40_037).astype(np.float32)
    window = scipy.signal.windows.hann(202)[1:-1]
    centred = samples.astype(float) - samples.mean()
    frames = [centred[start : start + 200] for start in range(0, len(samples) - 199, 80)]
    expected = np.abs(np.fft.rfft(frames * window, 256)) ** 2
    np.testing.assert_allclose(power_spectrum(samples), expected, rtol=1e-3, atol=1e-4)


def test_pcm_gives_the_spectrum_of_its_samples():
    pcm = np.random.default_rng(0).integers(-32768, 20000, 40_037).astype("<i2").tobytes()
    np.testing.assert_allclose(pcm_spectrum(pcm), power_spectrum(from_pcm(pcm)), 1e-3, 1e-4)


@pytest.mark.parametrize(("samples", "frames"), [(0, 0), (199, 0), (200, 1), (279, 1), (280, 2)])
def test_only_whole_frames_are_given(samples, frames):
    assert power_spectrum(np.ones(samples, np.float32)).shape == (frames, 129)


def test_filters_peak_at_even_steps_of_the_mel_scale():
    mels = np.linspace(*(2595 * np.log10(1 + np.array([100, 3800]) / 700)), 14)[1:-1]
    centres_hz = 700 * (10 ** (mels / 2595) - 1)
    peaks_hz = mel_bank(12, 100, 3800).argmax(axis=0) * 31.25
    np.testing.assert_allclose(peaks_hz, centres_hz, atol=20)
