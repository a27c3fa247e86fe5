from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from vouchline_services.cli import session

EXIT_CODES = {"accept": 0, "reject": 1, "unsure": 3}


def verify(
    speaker: Annotated[str, typer.Argument(help="Who the caller claims to be.")],
    audio: Annotated[Path, typer.Argument(help="What they said.")],
    text: session.Text = None,
    free_speech: session.FreeSpeech = False,
    false_accept_rate: session.FalseAcceptRate = None,
    rate: session.Rate = None,
    channel: session.Channel = None,
    json: session.Json = False,
    store: session.Store = None,
    server: session.Server = None,
) -> None:
    """Say whether a recording is the claimed speaker's.

    Exits with 0 on accept, 1 on reject, 3 on unsure and 2 on any error.
    """
    with (
        session.one_request(),
        session.open_verifier_or_client(
            store=store, server=server, false_accept_rate=false_accept_rate
        ) as verifier,
    ):
        result = verifier.verify(
            speaker, audio, text, free_speech=free_speech, rate=rate, channel=channel
        )
    if json:
        session.print_json(asdict(result))
    else:
        facts = [f"{result.decision} ({result.reason})"]
        if result.score is not None:
            facts.append(f"score {result.score:.1f}")
        if result.threshold is not None:
            facts.append(f"threshold {result.threshold:.1f}")
        typer.echo(", ".join([*facts, f"{result.speech_seconds:.1f} s of speech"]))
    raise typer.Exit(EXIT_CODES[result.decision])
