"""Fit the fusion weights and calibration of `default` and `strong`, and check that they travel.

    python bench/fit_default.py ../shared/speech [--embedding-model FILE.onnx] [--write]

Each set is judged twice: by the constants that ship, and by constants fitted without it. The digit
sets also stand for free speech, with their text withheld. `strong` needs --embedding-model.
"""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from step_scores import Trials, score_set

from vouchline.evaluation.fitting import calibration_tables
from vouchline.evaluation.metrics import equal_error_rate
from vouchline.systems.calibration import (
    ERRORS_NEEDED,
    FITTED_RATES,
    REJECTED_SHARE,
    Calibration,
    Quality,
    logistic_regression,
    quality_terms,
)
from vouchline.systems.library import installed_recipes, read_recipe
from vouchline.systems.recipe import Fusion, Mode

SETS = ("calls", "arabic", "talk")
MARKER = "# From here on, bench/fit_default.py writes the file.\n"
RATE = 0.01
# They may be the same people, so they teach nothing. They do count in every figure printed.
ALIKE = ({"f26", "f32"}, {"m72", "m74"})
# Callers not yet met may be more alike than these. So thresholds go up by a margin: as far as
# leaves this share of true callers accepted in each set, and by this many nats at least.
# `strong` keeps fewer: at 0.97 it lets in just over 2% of impostors when `calls` is left out.
KEPT_CALLERS = {"default": 0.97, "strong": 0.965}
LEAST_MARGIN = 0.4
# On another day true callers score lower than in these sets, so `reject` starts this much lower.
REJECT_MARGIN = 1.0
# Scores shrink for a word or two. Beyond that, a term for length would only punish slow talkers.
ENOUGH_SECONDS = 1.5


def fit(steps: Sequence[str], sets: Sequence[Trials], kept_callers: float) -> Fusion:
    """Logistic regression for the weights; then thresholds that hold in the hardest set."""
    sets = [_rows(trials, ~_alike(trials)) for trials in sets]
    design = np.vstack([_design(steps, trials) for trials in sets])
    slopes, offset = logistic_regression(design, np.concatenate([_target(t) for t in sets]))
    *weights, per_log_second, per_snr_db = slopes.round(3).tolist()

    whole = [_rows(trials, ~trials["short"]) for trials in sets]
    ratios = [(_design(steps, t) @ slopes.round(3) + offset, _target(t)) for t in whole]
    impostors = [llrs[~target] for llrs, target in ratios]
    clients = [llrs[target] for llrs, target in ratios]
    rates = [rate for rate in FITTED_RATES if rate * min(map(len, impostors)) >= ERRORS_NEEDED]
    measured = {rate: max(np.quantile(llrs, 1 - rate) for llrs in impostors) for rate in rates}
    affordable = min(np.quantile(llrs, 1 - kept_callers) for llrs in clients)
    margin = max(LEAST_MARGIN, affordable - measured[RATE])
    lowest = min(0.0, *(np.quantile(llrs, REJECTED_SHARE) for llrs in clients))
    calibration = Calibration(
        scale=1,
        offset=offset,
        per_log_second=per_log_second,
        per_snr_db=per_snr_db,
        enough_seconds=ENOUGH_SECONDS,
        thresholds=tuple((rate, round(value + margin, 2)) for rate, value in measured.items()),
        reject_below=round(lowest - REJECT_MARGIN, 2),
    )
    return Fusion(weights=dict(zip(steps, weights, strict=True)), calibration=calibration)


def judge(fusion: Fusion, trials: Trials) -> str:
    """EER, impostors accepted and true callers accepted, on the voice alone."""
    calibration, target = fusion.calibration, _target(trials)
    assert calibration
    fused = sum(weight * trials[step] for step, weight in fusion.weights.items())
    llrs = np.array(list(map(calibration.llr, fused, _qualities(trials))))
    accepted = llrs >= calibration.threshold(RATE)
    eer = equal_error_rate(llrs, target)
    return f"{eer:6.2%} {accepted[~target].mean():6.2%} {accepted[target].mean():6.1%}"


def write(system: str, fusions: Mapping[Mode, Fusion]) -> None:
    path, inherited = installed_recipes()[system], read_recipe(system).fusion
    text = path.read_text().partition(MARKER)[0] + MARKER
    for mode, fusion in fusions.items():
        assert fusion.calibration
        fitted = dict.fromkeys(inherited[mode].weights, 0) | fusion.weights  # a 0 drops a step
        weights = ", ".join(f"{step} = {weight}" for step, weight in fitted.items())
        text += f"\n[fusion.{mode}]\nweights = {{ {weights} }}\n"
        text += calibration_tables({mode: fusion.calibration})
    path.write_text(text)


def _rows(trials: Trials, kept: np.ndarray) -> Trials:
    return {name: column[kept] for name, column in trials.items()}


def _target(trials: Trials) -> np.ndarray:
    return trials["claimed"] == trials["actual"]


def _alike(trials: Trials) -> np.ndarray:
    pairs = zip(trials["claimed"], trials["actual"], strict=True)
    return np.array([set(pair) in ALIKE for pair in pairs])


def _qualities(trials: Trials) -> list[Quality]:
    return [Quality(*each) for each in zip(trials["seconds"], trials["snr_db"], strict=True)]


def _design(steps: Sequence[str], trials: Trials) -> np.ndarray:
    terms = np.array([quality_terms(quality, ENOUGH_SECONDS) for quality in _qualities(trials)])
    return np.column_stack([*(trials[step] for step in steps), terms])


def _scored(folder: Path, system: str, model: str | None, cache: Path | None) -> Trials:
    if cache is None:
        return score_set(folder, system, model)
    path = cache / f"{folder.name}-{system}.npz"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        np.savez(path, **score_set(folder, system, model))
    return dict(np.load(path))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--embedding-model")
    parser.add_argument("--cache", type=Path, help="keep the scores here, to refit without scoring")
    parser.add_argument("--write", action="store_true", help="put the constants in the recipes")
    given = parser.parse_args()

    # `strong` has all of the default's steps, so one pass serves both.
    systems = ["default", "strong"] if given.embedding_model else ["default"]
    scored = {
        name: _scored(given.speech / name, systems[-1], given.embedding_model, given.cache)
        for name in SETS
    }
    print("Each: EER, impostors accepted, true callers accepted")
    print(f"{'':22}{'as shipped':>20} | {'set left out':>20} | {'cut short':>20}")
    for system in systems:
        fusions = {}
        for mode, inherited in read_recipe(system).fusion.items():
            steps = list(inherited.terms)
            sets = {name: trials for name, trials in scored.items() if trials.keys() >= set(steps)}
            fusions[mode] = fit(steps, list(sets.values()), KEPT_CALLERS[system])
            for name, trials in sets.items():
                others = [other for other in sets.values() if other is not trials]
                without = fit(steps, others, KEPT_CALLERS[system])
                whole, short = _rows(trials, ~trials["short"]), _rows(trials, trials["short"])
                cells = [(fusions[mode], whole), (without, whole), (fusions[mode], short)]
                print(f"{system:8}{mode:6}{name:8}" + " | ".join(judge(*cell) for cell in cells))
        if given.write:
            write(system, fusions)


if __name__ == "__main__":
    main()
