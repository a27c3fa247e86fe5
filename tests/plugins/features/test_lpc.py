import numpy as np
import pytest
import scipy.signal

from vouchline.audio.power import power_spectrum
from vouchline.plugin import Speech
from vouchline_plugins.features.lpc import Lpc, LpcSettings


def frames_of(samples, **settings):
    power = power_spectrum(samples.astype(np.float32))
    speech = Speech(samples, power, np.ones(len(power), bool))
    settings = LpcSettings(deltas=0, normalize="none", preemphasis=0, **settings)
    return Lpc(settings, {}).extract(speech)["frames"]


@pytest.mark.parametrize(
    ("kind", "expected"), [("reflection", [0.7, 0, 0]), ("cepstra", [0.7, 0.7**2 / 2, 0.7**3 / 3])]
)
def test_a_one_pole_filter_is_recovered_from_its_output(kind, expected):
    samples = scipy.signal.lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=40_000))
    assert frames_of(samples, kind=kind, order=3).mean(axis=0) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("samples", [np.zeros(800), np.sin(np.arange(800))], ids=["zeros", "tone"])
def test_the_filter_stays_stable_on_signals_that_are_perfectly_predictable(samples):
    assert np.abs(frames_of(samples, kind="reflection", order=29)).max() < 1
