"""From a fused score to a log likelihood ratio, and from a false-accept rate to a threshold."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from vouchline.errors import InvalidInput

Values = NDArray[np.float64]

FITTED_RATES = (0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001, 0.0001)
ERRORS_NEEDED = 10  # impostor trials above a threshold before its rate is believed
REJECTED_SHARE = 0.005  # of true callers: what "almost never" means
SECONDS_RANGE = (1.0, 10.0)  # the quality terms are held constant outside these
SNR_RANGE_DB = (10.0, 40.0)


@dataclass(frozen=True)
class Quality:
    """What is known of a trial besides its score."""

    speech_seconds: float
    snr_db: float


class Calibration(BaseModel):
    """llr = scale * score + offset + per_log_second * ln(seconds) + per_snr_db * snr_db."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    scale: float
    offset: float
    per_log_second: float = 0
    per_snr_db: float = 0
    enough_seconds: float = Field(default=SECONDS_RANGE[1], ge=SECONDS_RANGE[0])
    """More speech than this counts as this much."""
    thresholds: tuple[tuple[float, float], ...] = ()
    """Measured pairs of a false-accept rate and the ratio that gives it."""
    reject_below: float = -math.log(1 / REJECTED_SHARE)

    def llr(self, score: float, quality: Quality) -> float:
        log_seconds, snr_db = quality_terms(quality, self.enough_seconds)
        shift = self.per_log_second * log_seconds + self.per_snr_db * snr_db
        return self.scale * score + self.offset + shift

    def threshold(self, false_accept_rate: float) -> float:
        """Interpolated in the log of the rate; below the measured rates, a nat for each nat.

        With nothing measured this is Markov's bound: P(llr > t | impostor) <= exp(-t).
        """
        return _threshold(self.thresholds or ((1.0, 0.0),), false_accept_rate)


@lru_cache(64)
def _threshold(measured: tuple[tuple[float, float], ...], rate: float) -> float:
    rates, thresholds = zip(*sorted(measured), strict=True)
    beyond = max(0.0, math.log(rates[0] / rate))
    return float(np.interp(math.log(rate), np.log(rates), thresholds)) + beyond


def fit_calibration(
    scores: Values, target: NDArray[np.bool_], qualities: list[Quality] | None = None
) -> Calibration:
    """Logistic regression at even odds on `(trials,)` fused scores."""
    if target.all() or not target.any():
        raise InvalidInput("calibration needs both true and impostor trials")
    terms = [quality_terms(quality) for quality in qualities] if qualities else [(0, 0)]
    design = np.column_stack([scores, np.broadcast_to(terms, (len(scores), 2))])
    slopes, offset = logistic_regression(design, target)
    if slopes[0] <= 0:
        raise InvalidInput("true callers do not score above impostors, so nothing can be fitted")
    ratios = design @ slopes + offset
    impostors = ratios[~target]
    return Calibration(
        scale=slopes[0],
        offset=offset,
        per_log_second=slopes[1],
        per_snr_db=slopes[2],
        thresholds=tuple(
            (rate, np.quantile(impostors, 1 - rate))
            for rate in FITTED_RATES
            if rate * len(impostors) >= ERRORS_NEEDED
        ),
        reject_below=min(0.0, np.quantile(ratios[target], REJECTED_SHARE)),
    )


def logistic_regression(design: Values, target: NDArray[np.bool_]) -> tuple[Values, float]:
    """Slopes for `(trials, terms)` and an offset, with both classes weighing the same."""
    from scipy.optimize import minimize
    from scipy.special import expit

    mean, spread = design.mean(0), design.std(0) + 1e-6
    standard = np.column_stack([(design - mean) / spread, np.ones(len(design))])
    sign = np.where(target, 1.0, -1.0)
    weight = 0.5 / np.where(target, target.sum(), (~target).sum())
    ridge = 0.05 / len(design)  # keeps the slopes finite when the classes do not overlap

    def cost(slopes: Values) -> tuple[Any, Values]:
        margin = sign * (standard @ slopes)
        loss = weight @ np.logaddexp(0, -margin) + ridge * slopes @ slopes
        return loss, 2 * ridge * slopes - (weight * sign * expit(-margin)) @ standard

    fitted = minimize(cost, np.zeros(standard.shape[1]), jac=True).x
    slopes = fitted[:-1] / spread
    return slopes, float(fitted[-1] - slopes @ mean)


def quality_terms(
    quality: Quality, enough_seconds: float = SECONDS_RANGE[1]
) -> tuple[float, float]:
    """The log of the seconds, and the SNR, each held within its range."""
    seconds = min(max(quality.speech_seconds, SECONDS_RANGE[0]), enough_seconds)
    return math.log(seconds), min(max(quality.snr_db, SNR_RANGE_DB[0]), SNR_RANGE_DB[1])
