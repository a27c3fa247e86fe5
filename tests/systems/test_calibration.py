import math

import numpy as np
import pytest
from scipy.stats import norm

from vouchline.errors import InvalidInput
from vouchline.systems.calibration import Calibration, Quality, fit_calibration

USUAL = Quality(speech_seconds=3, snr_db=25)
TARGET = np.arange(60_000) < 10_000


def test_gaussian_scores_get_their_known_ratio_and_thresholds():
    scores = np.random.default_rng(0).normal(3.0 * TARGET)
    fitted = fit_calibration(scores, TARGET)
    # ln N(x; 3, 1) - ln N(x; 0, 1) = 3x - 4.5
    assert (fitted.scale, fitted.offset) == pytest.approx((3, -4.5), rel=0.04)
    assert fitted.threshold(0.01) == pytest.approx(3 * norm.isf(0.01) - 4.5, abs=0.2)


def test_a_shift_that_noise_causes_is_taken_out():
    rng = np.random.default_rng(0)
    snr_db = rng.uniform(10, 40, len(TARGET))
    scores = rng.normal(3.0 * TARGET) + 0.1 * snr_db
    fitted = fit_calibration(scores, TARGET, [Quality(3, snr) for snr in snr_db])
    assert fitted.per_snr_db / fitted.scale == pytest.approx(-0.1, abs=0.01)


def test_a_stricter_rate_never_lowers_the_threshold():
    calibration = Calibration(scale=1, offset=0, thresholds=((0.1, -1), (0.001, 5)))
    assert calibration.threshold(0.01) == pytest.approx(2)
    assert calibration.threshold(0.0001) == pytest.approx(5 + math.log(10))
    assert calibration.threshold(0.5) == -1


def test_quality_far_outside_what_was_fitted_changes_nothing_more():
    calibration = Calibration(scale=1, offset=0, per_log_second=1, per_snr_db=0.1)
    assert calibration.llr(0, Quality(600, 90)) == calibration.llr(0, Quality(10, 40))
    assert calibration.llr(0, USUAL) == pytest.approx(math.log(3) + 2.5)


def test_scores_the_wrong_way_round_are_refused():
    with pytest.raises(InvalidInput, match="do not score above"):
        fit_calibration(np.random.default_rng(0).normal(-3.0 * TARGET), TARGET)
