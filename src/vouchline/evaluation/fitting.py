"""Calibrations fitted to labelled outcomes, and how far those outcomes can be trusted."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tomli_w

from vouchline.errors import InvalidInput
from vouchline.evaluation import metrics
from vouchline.evaluation.outcomes import Columns, Evidence, Outcome
from vouchline.systems.calibration import (
    ERRORS_NEEDED,
    FITTED_RATES,
    SECONDS_RANGE,
    Calibration,
    fit_calibration,
)
from vouchline.systems.library import is_recipe_file, scoring_hash
from vouchline.systems.recipe import Mode, Recipe

MIN_SPEAKERS = 10
MIN_TRUE_TRIALS = 30
MIN_FALSE_TRIALS = 200
# The rule of three: no error among n independent trials shows a rate under 3 / n, at 95%.
_PAIRS_PER_RATE = 3
# Higher would keep false accepts under the setting more surely, and turn more callers away.
_CONFIDENCE = 0.8
# True callers on another day score lower than any trial at hand, so "reject" is kept for
# scores that most impostors stay under.
_REJECT_RATE = 0.5


@dataclass(frozen=True)
class Support:
    """How much a set of trials can show."""

    speakers: int
    impostors: int
    true_trials: int
    false_trials: int
    pairs: int
    """Of different people. Their trials are far from independent, so pairs limit the rate too."""

    @property
    def lowest_rate(self) -> float:
        return max(ERRORS_NEEDED / self.false_trials, _PAIRS_PER_RATE / self.pairs)


def by_system_and_mode(outcomes: Iterable[Outcome]) -> dict[tuple[str, Mode], list[Outcome]]:
    """Those with a score, in the groups that each get a calibration."""
    groups = defaultdict(list)
    for outcome in outcomes:
        if outcome.evidence:
            groups[outcome.evidence.system_id, outcome.evidence.mode].append(outcome)
    return groups


def checked_support(outcomes: Sequence[Outcome]) -> Support:
    """Refuses trials too few for a safe threshold."""
    false = [outcome for outcome in outcomes if not outcome.target]
    support = Support(
        speakers=len({outcome.result.speaker for outcome in outcomes}),
        impostors=len({outcome.actual for outcome in false}),
        true_trials=len(outcomes) - len(false),
        false_trials=len(false),
        pairs=len({frozenset((outcome.result.speaker, outcome.actual)) for outcome in false}),
    )
    shortfalls = [
        f"{needed} {what} and has {count}"
        for what, count, needed in (
            ("claimed speakers", support.speakers, MIN_SPEAKERS),
            ("impostors", support.impostors, MIN_SPEAKERS),
            ("true trials", support.true_trials, MIN_TRUE_TRIALS),
            ("impostor trials", support.false_trials, MIN_FALSE_TRIALS),
        )
        if count < needed
    ]
    if shortfalls:
        raise InvalidInput(f"too little data to calibrate safely: it needs {'; '.join(shortfalls)}")
    return support


def fit_outcomes(outcomes: Sequence[Outcome]) -> Calibration:
    evidence = _evidence(outcomes)
    fitted = fit_calibration(
        np.array([each.fused for each in evidence]),
        np.array([outcome.target for outcome in outcomes]),
        [each.quality for each in evidence],
    )
    # Past the longest trial the duration term is a guess, and would reward an impostor for talking.
    longest = max(each.quality.speech_seconds for each in evidence)
    return fitted.model_copy(update={"enough_seconds": float(np.clip(longest, *SECONDS_RANGE))})


def fit_cautiously(
    outcomes: Sequence[Outcome], support: Support, shipped: Calibration | None
) -> Calibration:
    """A fit whose thresholds allow for how few speakers it saw.

    Each is an upper bound from resampling the speakers. Under the rate that the trials support,
    it is also no looser than the recipe's own.
    """
    fitted, columns = fit_outcomes(outcomes), Columns.of(outcomes)
    ratios = _ratios(fitted, outcomes)
    measurable = np.maximum(FITTED_RATES, ERRORS_NEEDED / support.false_trials)
    false = ~columns.target
    bounds = metrics.threshold_bounds(
        ratios[false], columns.claimed[false], columns.actual[false], measurable, _CONFIDENCE
    )
    thresholds = bounds + np.log(measurable / FITTED_RATES)
    if shipped:
        to_site_scale = np.polyfit(_ratios(shipped, outcomes), ratios, 1)
        floors = np.polyval(to_site_scale, [shipped.threshold(rate) for rate in FITTED_RATES])
        unsupported = np.array(FITTED_RATES) < support.lowest_rate
        thresholds = np.where(unsupported, np.maximum(thresholds, floors), thresholds)
    rising = np.maximum.accumulate(thresholds).tolist()
    reject_below = min(fitted.reject_below, float(np.quantile(ratios[false], 1 - _REJECT_RATE)))
    return fitted.model_copy(
        update={
            "thresholds": tuple(zip(FITTED_RATES, rising, strict=True)),
            "reject_below": reject_below,
        }
    )


def share_accepted(calibration: Calibration, outcomes: Sequence[Outcome], rate: float) -> float:
    """Of those outcomes, on the voice alone, at a false-accept setting."""
    return float(np.mean(_ratios(calibration, outcomes) >= calibration.threshold(rate)))


def calibrated_recipe(system: str, pinned: Recipe, outcomes: Iterable[Outcome]) -> str:
    """The TOML of a recipe that extends `system` with a calibration for each mode in the trials."""
    fitted: dict[Mode, Calibration] = {}
    for (_, mode), group in by_system_and_mode(outcomes).items():
        checked_support(group)
        fitted[mode] = fit_outcomes(group)
    if not fitted:
        raise InvalidInput("no trial has a score")
    base = str(Path(system).resolve()) if is_recipe_file(system) else system
    heading = tomli_w.dumps({"extends": base, "fitted_to": scoring_hash(pinned)})
    return heading + calibration_tables(fitted)


def calibration_tables(fitted: Mapping[Mode, Calibration]) -> str:
    """Not through tomli_w, which gives each number of the thresholds a line of its own."""
    lines = []
    for mode, calibration in fitted.items():
        lines += ["", f"[fusion.{mode}.calibration]"]
        for key, value in calibration.model_dump(exclude_defaults=True).items():
            lines.append(f"{key} = {np.vectorize(_rounded, [float])(value).tolist()}")
    return "\n".join(lines) + "\n"


def _rounded(value: float) -> float:
    return float(f"{value:.5g}")


def _ratios(calibration: Calibration, outcomes: Sequence[Outcome]) -> metrics.Scores:
    return np.array([calibration.llr(each.fused, each.quality) for each in _evidence(outcomes)])


def _evidence(outcomes: Sequence[Outcome]) -> list[Evidence]:
    return [outcome.evidence for outcome in outcomes if outcome.evidence]
