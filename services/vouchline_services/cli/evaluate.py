from collections import defaultdict
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vouchline.errors import InvalidInput, missing_extra
from vouchline_services.cli import session

if TYPE_CHECKING:
    from vouchline.evaluation.comparison import Comparison
    from vouchline.evaluation.datasets import Dataset
    from vouchline.evaluation.runs import Run


def evaluate(
    folders: Annotated[
        list[Path] | None,
        typer.Argument(help="Each holds a folder per speaker, or enroll*.csv and trials*.csv."),
    ] = None,
    system: Annotated[
        list[str] | None, typer.Option(help="A name or a recipe file. Repeat it to compare.")
    ] = None,
    enroll: Annotated[
        list[Path] | None, typer.Option(help="A manifest. Repeat it for several folds.")
    ] = None,
    trials: Annotated[
        list[Path] | None, typer.Option(help="A trial list for each manifest.")
    ] = None,
    truth: session.Truth = None,
    out: Annotated[Path, typer.Option(help="The folder for the results.")] = Path("evaluation"),
    quick: Annotated[
        bool, typer.Option("--quick", help="Only the table and the JSON, in half the time.")
    ] = False,
    calibrate: Annotated[
        bool, typer.Option("--calibrate", help="Also write each system as a calibrated recipe.")
    ] = False,
    false_accept_rate: session.FalseAcceptRate = None,
) -> None:
    """Measure and compare systems on labelled recordings, in temporary stores.

    Exits with 3 if some system could not be measured or calibrated.
    """
    from vouchline.evaluation.comparison import as_json, compare_runs
    from vouchline.evaluation.runs import run_system
    from vouchline.systems.library import load_system

    if not quick and not (find_spec("jinja2") and find_spec("matplotlib")):
        raise missing_extra("the report, which --quick leaves out,", "report")
    settings = session.settings(false_accept_rate=false_accept_rate)
    systems = list(dict.fromkeys(system or [settings.system]))
    for name in systems:
        # A misspelt name or a missing model should fail now, not after the others have run.
        load_system(name, settings.embedding_model)
    datasets = _datasets(folders or [], enroll or [], trials or [], truth)
    out.mkdir(parents=True, exist_ok=True)

    comparisons = []
    for dataset in datasets:
        runs = [
            run_system(dataset, name, settings, studies=not quick, progress=session.progress)
            for name in systems
        ]
        comparisons.append(compare_runs(dataset.name, runs))
        _print(comparisons[-1])

    _write(out / "evaluation.json", as_json(comparisons, settings.false_accept_rate))
    if not any(comparison.measured for comparison in comparisons):
        raise InvalidInput("no system could be measured")
    if not quick:
        from vouchline.evaluation.report import render_report

        _write(out / "report.html", render_report(comparisons, settings.false_accept_rate))
    calibrated = not calibrate or _write_recipes(comparisons, out)
    if not calibrated or any(comparison.unmeasured for comparison in comparisons):
        raise typer.Exit(3)


def _datasets(
    folders: list[Path], manifests: list[Path], trials: list[Path], truth: Path | None
) -> list["Dataset"]:
    from vouchline.evaluation.datasets import from_folder, from_lists

    if bool(folders) == bool(manifests or trials or truth) or not (folders or manifests):
        raise InvalidInput("give either FOLDER..., or --enroll FILE --trials FILE")
    return [from_folder(folder) for folder in folders] or [from_lists(manifests, trials, truth)]


def _print(comparison: "Comparison") -> None:
    from vouchline.evaluation.comparison import HEADINGS, table_row

    summaries = [summary for _, summary in comparison.measured]
    if summaries:
        counts = f"{summaries[0].true_trials} true and {summaries[0].false_trials} impostor trials"
        typer.echo(session.inert(f"{comparison.dataset}: {counts}"))
        session.print_table(HEADINGS, map(table_row, summaries))
        typer.echo()
    for summary in summaries:
        for speaker, cause in summary.refused_enrolments.items():
            session.complain(f"{summary.system} refused to enrol {speaker!r}: {cause}")
    for failed in comparison.unmeasured:
        session.complain(f"{failed.system} on {comparison.dataset}: {failed.error}")


def _write_recipes(comparisons: Sequence["Comparison"], out: Path) -> bool:
    """One calibration serves all the datasets. True if every system could be given one."""
    from vouchline.evaluation.fitting import calibrated_recipe

    pooled: dict[str, list[Run]] = defaultdict(list)
    for comparison in comparisons:
        for run, _ in comparison.measured:
            pooled[run.system].append(run)
    done = True
    for system, runs in pooled.items():
        assert runs[0].recipe
        outcomes = [outcome for run in runs for outcome in run.outcomes]
        try:
            text = calibrated_recipe(system, runs[0].recipe, outcomes)
            _write(out / f"{Path(system).name.removesuffix('.toml')}-calibrated.toml", text)
        except InvalidInput as error:
            session.complain(f"{system}: {error}")
            done = False
    return done


def _write(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8")
    typer.echo(session.inert(f"Wrote {path}"))
