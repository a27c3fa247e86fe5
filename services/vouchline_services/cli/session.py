"""What the commands share: their common options, the settings, and how they print."""

import gc
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from vouchline.errors import InvalidInput

if TYPE_CHECKING:
    import vouchline.store
    from vouchline import Client, Verifier
    from vouchline.settings import Settings

T = TypeVar("T")

Store = Annotated[str | None, typer.Option(help="A folder, or a PostgreSQL URL.")]
Server = Annotated[str | None, typer.Option(help="Ask the server at HOST:PORT instead.")]
System = Annotated[str | None, typer.Option(help="A system's name, or a recipe file.")]
Text = Annotated[str | None, typer.Option(help='What was said, such as "4 0 7 1 9".')]
Rate = Annotated[int | None, typer.Option(help="The sample rate of headerless audio, in Hz.")]
Channel = Annotated[int | None, typer.Option(help="The caller's channel, counted from 1.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]
FreeSpeech = Annotated[
    bool, typer.Option("--free-speech", help="Need no text of a speaker who enrolled with one.")
]
Truth = Annotated[
    Path | None, typer.Option(help="A CSV of who really speaks, for trials with no label column.")
]
FalseAcceptRate = Annotated[
    float | None, typer.Option(help="The share of impostors let in: 0.01 unless set.")
]
AllowPlaintext = Annotated[
    bool, typer.Option("--allow-plaintext", help="Go beyond loopback without TLS.")
]

flags: dict[str, Any] = {}
"""The settings given before the command's name."""


def settings(**given: Any) -> "Settings":
    from vouchline.settings import load_settings

    given = {
        name: value for name, value in given.items() if value is not None and value is not False
    }
    return load_settings(**flags | given)


def open_store(**given: Any) -> "vouchline.store.Store":
    from vouchline.store import Store

    return Store(_direct_settings(given))


def open_verifier(**given: Any) -> "Verifier":
    from vouchline import Verifier

    return Verifier.from_settings(_direct_settings(given))


def _direct_settings(given: dict[str, Any]) -> "Settings":
    """For a command that needs the store itself, and would otherwise open the wrong one."""
    chosen = settings(**given)
    if chosen.server and "store" not in chosen.model_fields_set:
        raise InvalidInput(
            "this command works on the store, not through VOUCHLINE_SERVER: set VOUCHLINE_STORE"
        )
    return chosen


def open_verifier_or_client(**given: Any) -> "Verifier | Client":
    import vouchline

    chosen = settings(**given)
    if not chosen.server:
        return vouchline.Verifier.from_settings(chosen)
    if given.get("false_accept_rate") is not None:
        raise InvalidInput("a server decides at its own false-accept rate")
    return vouchline.Client(chosen)


@contextmanager
def one_request() -> Iterator[None]:
    """Its objects are nearly all from imports, so looking for garbage would only cost time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def inert(text: object) -> str:
    """Users' text, with nothing in it that a terminal would act on."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def complain(message: str) -> None:
    typer.echo("\n".join(map(inert, message.splitlines())), err=True)


def print_json(value: object) -> None:
    typer.echo(json.dumps(value))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [list(header), *([inert(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        typer.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def progress(items: Iterable[T], doing: str, total: int | None = None) -> Iterator[T]:
    """Shows a bar while the items are consumed, if a person is watching."""
    if not sys.stderr.isatty():
        return iter(items)
    from rich.console import Console
    from rich.progress import track

    return iter(track(items, doing, total, console=Console(stderr=True), transient=True))


def report_each(outcomes: Iterable[tuple[str, Exception | None]], done: str, failed: str) -> None:
    """Count the speakers done, list those who were not, and exit with 3 if there are any."""
    count, failures = 0, 0
    for speaker, error in outcomes:
        if error:
            complain(f"{failed} {speaker!r}: {error}")
        count, failures = count + 1, failures + bool(error)
    typer.echo(f"{done} {count - failures} of {count} speakers.")
    if failures:
        raise typer.Exit(3)
