from pathlib import Path
from typing import Annotated

import typer

from vouchline_services.cli import session
from vouchline_services.gateway import addresses


def serve(
    listen: Annotated[str, typer.Option(help="HOST:PORT for gRPC.")] = addresses.GRPC,
    http: Annotated[
        str | None, typer.Option(help="HOST:PORT for the HTTP API, the WebSockets and the page.")
    ] = None,
    audiosocket: Annotated[
        str | None, typer.Option(help="HOST:PORT for Asterisk's AudioSocket.")
    ] = None,
    prompts: Annotated[Path | None, typer.Option(help="A folder of spoken prompts.")] = None,
    metrics: Annotated[str | None, typer.Option(help="HOST:PORT for Prometheus.")] = None,
    system: session.System = None,
    false_accept_rate: session.FalseAcceptRate = None,
    allow_plaintext: session.AllowPlaintext = False,
    store: session.Store = None,
) -> None:
    """Answer switches and clients: embedded, or as a mesh's gateway if a broker is set."""
    import uvloop

    from vouchline import Verifier
    from vouchline.store import Store
    from vouchline_services.gateway.server import run_gateway
    from vouchline_services.serving import memory, telemetry, warm_up

    settings = session.settings(
        store=store,
        system=system,
        prompts=prompts,
        false_accept_rate=false_accept_rate,
        allow_plaintext=allow_plaintext,
    )
    settings = memory.conserve_memory(settings)
    telemetry.start_logging()
    with memory.restarting_after_first_start():
        warm_up.rehearse_replays()
        if not settings.broker:
            warm_up.rehearse(settings, "decide")
        if settings.store_folder:  # PostgreSQL may have to be waited for
            with Store(settings) as opened:
                opened.keys.check()
    telemetry.serve_metrics(settings, metrics)
    with Verifier.from_settings(settings) as verifier:
        uvloop.run(run_gateway(verifier, addresses.Addresses(listen, http, audiosocket)))
