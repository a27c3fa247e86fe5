from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from vouchline_services.cli import session


class Device(StrEnum):
    CPU = "cpu"
    CUDA = "cuda"


def train(
    manifest: Annotated[
        Path, typer.Argument(help="Columns: speaker, audio; optionally start, end, session, text.")
    ],
    out: Annotated[Path, typer.Option(help="The folder for the new recipe and its models.")],
    system: session.System = None,
    only: Annotated[
        list[str] | None, typer.Option(help="Train just this model file, and copy the others.")
    ] = None,
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Start the network from random weights.")
    ] = False,
    steps: Annotated[
        int | None, typer.Option(min=1, help="For the network. [default: 1000; from scratch 9500]")
    ] = None,
    learning_rate: Annotated[
        float | None,
        typer.Option(min=1e-6, max=0.1, help="At its peak. [default: 0.0005; from scratch 0.003]"),
    ] = None,
    noise: Annotated[Path | None, typer.Option(help="A folder of noise recordings.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="Decides every random choice.")] = 0,
    device: Annotated[Device, typer.Option(help="Where the network trains.")] = Device.CPU,
) -> None:
    """Fine-tune a system's network, and refit its background models, on your own speech.

    If it is interrupted, the same command goes on from its last checkpoint.
    """
    from vouchline.training.retraining import Order, retrain
    from vouchline.training.schedule import SCRATCH_STEPS, TUNING_STEPS, Schedule

    settings = session.settings()
    steps = steps or (SCRATCH_STEPS if from_scratch else TUNING_STEPS)
    order = Order(
        system or settings.system,
        manifest,
        out,
        Schedule(steps, seed, from_scratch, learning_rate=learning_rate),
        only or (),
        noise,
        device.value,
        settings.embedding_model,
    )
    recipe = session.inert(retrain(order, session.progress))
    typer.echo(
        f"Wrote {recipe}. It accepts nobody until it is calibrated, on other speakers than these:\n"
        f"  vouchline evaluate DATASET --system {recipe} --calibrate --out REPORT"
    )
