from typing import Annotated, Literal

import typer

from vouchline_services.cli import session


def worker(
    stage: Literal["features", "preprocess", "score", "decide"],
    plugin: Annotated[
        list[str] | None, typer.Option(help="Offer only this plugin. May be repeated.")
    ] = None,
    lane: Annotated[
        Literal["live", "bulk"] | None,
        typer.Option(help="Take only verifications (live), or only enrolments and such (bulk)."),
    ] = None,
    listen: Annotated[str, typer.Option(help="HOST:PORT for gRPC.")] = "127.0.0.1:0",
    metrics: Annotated[str | None, typer.Option(help="HOST:PORT for Prometheus.")] = None,
    allow_plaintext: session.AllowPlaintext = False,
    store: session.Store = None,
) -> None:
    """Run one stage of the mesh. Start as many of each as its load needs."""
    import asyncio

    from vouchline.mesh.routes import LANES
    from vouchline.mesh.worker import Worker
    from vouchline.store import Store
    from vouchline_services.serving import memory, telemetry, warm_up
    from vouchline_services.worker.server import run_worker

    settings = session.settings(store=store, allow_plaintext=allow_plaintext)
    lanes = [LANES[lane]] if lane else list(LANES.values())
    settings = memory.conserve_memory(settings)
    telemetry.start_logging()
    if stage != "decide" and not plugin:  # `decide` has nothing compiled
        with memory.restarting_after_first_start():
            warm_up.rehearse(settings, stage)
    with Store(settings) as opened:
        hand = Worker(stage, plugin or (), settings, opened)
        telemetry.serve_metrics(settings, metrics)
        asyncio.run(run_worker(hand, lanes, listen, settings, opened))
