from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from vouchline.errors import InvalidInput
from vouchline.evaluation import fitting
from vouchline.evaluation.outcomes import Evidence, Outcome
from vouchline.results import Decision, Result
from vouchline.systems.calibration import Calibration, Quality
from vouchline.systems.library import load_system

QUALITY = Quality(2, 20)


def gaussian_trials(speakers):
    """True scores are N(4, 1) and false ones N(0, 1), so the true ratio is 4 * score - 8."""
    rng = np.random.default_rng(0)
    return [
        Outcome(
            Result(f"s{claimed}", Decision.UNSURE, "", score),
            f"s{actual}",
            evidence=Evidence("id", "text", score, QUALITY),
        )
        for claimed in range(speakers)
        for actual in range(speakers)
        for score in (rng.normal(4, 1, 40) if claimed == actual else rng.normal(0, 1, 4))
    ]


def false_accepts(calibration, rate):
    zero, one = (calibration.llr(score, QUALITY) for score in (0, 1))
    return norm.sf((calibration.threshold(rate) - zero) / (one - zero))


def cautious(trials, shipped=None):
    return fitting.fit_cautiously(trials, fitting.checked_support(trials), shipped)


@pytest.mark.parametrize(("rate", "slack"), [(0.05, 1.1), (0.01, 1.1), (0.001, 3), (1e-5, 3)])
def test_a_cautious_fit_keeps_to_a_supported_rate_and_stays_near_a_lower_one(rate, slack):
    measured = false_accepts(cautious(gaussian_trials(40)), rate)
    assert rate / 20 < measured < rate * slack


def test_pairs_of_speakers_limit_the_supported_rate():
    assert fitting.checked_support(gaussian_trials(25)).lowest_rate == pytest.approx(3 / 300)


def test_only_a_supported_rate_may_be_looser_than_the_recipes():
    strict = Calibration(scale=2, offset=0, thresholds=((0.2, 7.0), (0.01, 8.0)))
    few, many = cautious(gaussian_trials(12), strict), cautious(gaussian_trials(40), strict)
    assert false_accepts(few, 0.01) == pytest.approx(norm.sf(4))
    assert false_accepts(many, 0.01) > 0.005


def test_thin_data_is_refused_with_what_it_lacks():
    with pytest.raises(InvalidInput, match="10 claimed speakers and has 9"):
        fitting.checked_support(gaussian_trials(9))


def test_a_calibrated_recipe_loads_and_gives_the_true_ratio(tmp_path):
    text = fitting.calibrated_recipe(
        "gmm-hmm", load_system("gmm-hmm")[0].recipe, gaussian_trials(40)
    )
    (tmp_path / "mine.toml").write_text(text)
    calibration = load_system(str(tmp_path / "mine.toml"))[0].recipe.fusion["text"].calibration
    assert [calibration.llr(s, QUALITY) for s in (1, 2, 3)] == pytest.approx([-4, 0, 4], abs=0.5)


def test_talking_for_longer_than_any_trial_earns_nothing():
    trials = [
        replace(o, evidence=replace(o.evidence, quality=Quality(2 + o.target * (n % 2), 20)))
        for n, o in enumerate(gaussian_trials(12))
    ]
    short, longest, longer = (cautious(trials).llr(0, Quality(s, 20)) for s in (2, 3, 9))
    assert short < longest == longer
