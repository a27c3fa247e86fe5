"""Error rates and costs of the published systems, and of the variants that test papers' claims.

    python bench/systems.py                  # the table in docs/systems.md
    python bench/systems.py nnm-c vq         # some of its rows
    python bench/systems.py --calibrate vq   # fit the calibration again, and write it to the recipe
    python bench/systems.py --variants       # the figures in docs/papers.md, from variants.toml

Each fold of a set is enrolled into a new store, and is its own cohort.
"""

import argparse
import tempfile
import tomllib
from pathlib import Path
from statistics import fmean

import numpy as np
import tomli_w
from threadpoolctl import threadpool_limits

from vouchline.evaluation import metrics
from vouchline.evaluation.datasets import from_folder
from vouchline.evaluation.fitting import calibration_tables, share_accepted
from vouchline.evaluation.outcomes import Columns
from vouchline.evaluation.runs import Run, run_system
from vouchline.evaluation.summary import summarise
from vouchline.progress import quietly
from vouchline.settings import load_settings
from vouchline.systems.calibration import Calibration, fit_calibration
from vouchline.systems.library import installed_recipes, read_recipe
from vouchline.training.retraining import Order, retrain
from vouchline.training.schedule import Schedule

SPEECH = Path(__file__).resolve().parents[2] / "shared" / "speech"
PAIRED = ["nnm-c", "nnm-cm", "nnm-ci", "hmm-mlp", "dhmm", "schmm", "dop-hmm", "dtw", "vq"]
SYSTEMS = [*PAIRED, "gmm-ubm", "gmm-svm", "reflection", *(f"{name}-paper" for name in PAIRED)]
FALSE_ACCEPT_RATE = 0.01


def measure(system: str, speech: str, studies: bool = False) -> Run:
    run = run_system(from_folder(SPEECH / speech), system, load_settings(), studies=studies)
    for speaker, reason in run.refused.items():
        print(f"{system} refused {speaker}: {reason}")
    return run


def same_phone_eers(run: Run) -> tuple[float, float]:
    """In percent: with one threshold, and with one per speaker, as the thesis measures it."""
    same = Columns.of([each for each in run.outcomes if each.condition == "same-phone"])
    own = metrics.per_speaker(metrics.equal_error_rate, same.scores, same.target, same.claimed)
    return 100 * metrics.equal_error_rate(same.scores, same.target), 100 * fmean(own.values())


def fit(runs: list[Run]) -> Calibration:
    """One line through all the sets, with each threshold as high as the hardest set needs.

    It has no terms for duration or noise, so that calibrating changes no EER.
    """
    scored = [[each for each in run.outcomes if each.evidence] for run in runs]
    scores = [np.array([each.evidence.fused for each in outcomes]) for outcomes in scored]
    targets = [np.array([each.target for each in outcomes]) for outcomes in scored]
    pooled = fit_calibration(np.concatenate(scores), np.concatenate(targets))
    impostors = [pooled.scale * s[~t] + pooled.offset for s, t in zip(scores, targets, strict=True)]
    thresholds = tuple(
        (rate, max(np.quantile(ratios, 1 - rate) for ratios in impostors))
        for rate, _ in pooled.thresholds
    )
    return Calibration(
        scale=pooled.scale,
        offset=pooled.offset,
        thresholds=thresholds,
        reject_below=pooled.reject_below,
    )


def report_system(system: str, calibrate: bool) -> None:
    [(mode, fusion)] = read_recipe(system).fusion.items()
    sets = ["calls", "arabic", "talk"] if mode == "free" else ["calls", "arabic"]
    runs = [measure(system, speech) for speech in sets]
    calibration = fit(runs) if calibrate else fusion.calibration
    if calibrate:
        path = installed_recipes()[system]
        before, *_ = path.read_text().split(f"\n[fusion.{mode}.calibration]")
        path.write_text(before + calibration_tables({mode: calibration}))
    summaries = [summarise(run) for run in runs]
    eers = [100 * summary.common["eer"] for summary in summaries]
    true_calls = [each for each in runs[0].outcomes if each.target and each.evidence]
    print_row(
        f"`{system}`",
        *[*eers, ""][:3],
        *same_phone_eers(runs[0]),
        f"{100 * share_accepted(calibration, true_calls, FALSE_ACCEPT_RATE):.0f}",
        " / ".join(f"{summary.verify_cpu_ms:.1f}" for summary in summaries),
        f"{max(summary.enroll_cpu_seconds for summary in summaries):.2f}",
        f"{summaries[0].voiceprint_kb:.0f}",
    )


def report_variant(name: str, recipe: dict) -> None:
    sets, studies = recipe.pop("sets", ["calls"]), recipe.pop("studies", False)
    train = recipe.pop("train", False)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{name}.toml")
        path.write_text(tomli_w.dumps(recipe))
        if train:
            pool = SPEECH / "train" / "segments.csv"
            path = retrain(Order(str(path), pool, Path(folder, "trained"), Schedule(1)), quietly)
        for speech in sets:
            run = measure(str(path), speech, studies)
            summary = summarise(run)
            print_row(name, speech, 100 * summary.common["eer"], *same_phone_eers(run))
            if studies:
                by_words = {n: round(100 * eer, 1) for n, eer in summary.eer_by_word_count.items()}
                print(f"  EER by number of words: {by_words}")
                found = summary.identification
                print(f"  identified {found.accuracy:.1%}, success index {found.success_index:.1%}")


def print_row(*cells: float | str) -> None:
    print("|", " | ".join(c if isinstance(c, str) else f"{c:.1f}" for c in cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*")
    parser.add_argument("--calibrate", action="store_true")
    parser.add_argument("--variants", action="store_true")
    arguments = parser.parse_args()
    if arguments.variants:
        variants = tomllib.loads(Path(__file__).with_name("variants.toml").read_text())
        print_row("Variant", "Set", "Pooled", "Same phone", "Per speaker")
        for name in arguments.names or variants:
            report_variant(name, variants[name])
    else:
        errors = "calls", "arabic", "talk", "Same phone", "Per speaker", "Accepted"
        print_row("System", *errors, "Verify, ms", "Enrol, s", "KB")
        for name in arguments.names or SYSTEMS:
            report_system(name, arguments.calibrate)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
