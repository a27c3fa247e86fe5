"""The `vouchline` command. Each command imports what it needs when it runs, to start quickly."""

import atexit
import gc
import os
import sys
import traceback
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from vouchline.errors import VouchlineError
from vouchline_services.cli import session

# Each is a module here, with a function or a typer app of the same name.
COMMANDS = (
    *("demo", "enroll", "verify", "score", "identify", "track", "speakers", "watchlist"),
    *("systems", "evaluate", "calibrate", "train", "rebuild"),
    *("serve", "worker", "call", "status"),
    *("tokens", "keygen", "rekey", "audit", "backup", "restore"),
)
ERROR_EXIT = 2

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"vouchline {version('vouchline')}")
        raise typer.Exit


@app.callback()
def vouchline(
    config: Annotated[Path | None, typer.Option(help="A TOML file of settings.")] = None,
    store: session.Store = None,
    key_file: Annotated[Path | None, typer.Option(help="The operator's key.")] = None,
    broker: Annotated[str | None, typer.Option(help="RabbitMQ's URL, for the mesh.")] = None,
    cache: Annotated[str | None, typer.Option(help="Redis's URL, for the mesh.")] = None,
    server: session.Server = None,
    token: Annotated[str | None, typer.Option(help="The token for --server.")] = None,
    embedding_model: Annotated[
        str | None, typer.Option(help="The `strong` system's ONNX file or Hugging Face name.")
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Speaker verification for telephone calls. Try `vouchline demo`."""
    session.flags.clear()
    session.flags.update(
        config=config,
        store=store,
        key_file=key_file,
        broker=broker,
        cache=cache,
        server=server,
        token=token,
        embedding_model=embedding_model,
    )


for _name in COMMANDS:
    _command = getattr(import_module(f"{__name__}.{_name}"), _name)
    if isinstance(_command, typer.Typer):
        app.add_typer(_command, name=_name)
    else:
        app.command(_name)(_command)


def main() -> None:
    """Any failure exits with 2, because `verify` exits with 1 to say `reject`."""
    # One request is too small to share among threads, and idle ones spin.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        if "train" not in sys.argv:
            os.environ.setdefault(variable, "1")
    atexit.register(gc.freeze)  # the last garbage collections are a seventh of `verify`'s time
    try:
        app()
    except (VouchlineError, OSError) as error:
        session.complain(f"Error: {error}")
        sys.exit(ERROR_EXIT)
    except Exception:
        traceback.print_exc()
        sys.exit(ERROR_EXIT)


# CPython maps its frame stack in pieces of 16 KB, and unmaps each on return. Deep in an import, a
# loop that calls across an edge can cost 0.2 s. One large frame gets a piece that holds them all.
main.__code__ = main.__code__.replace(co_stacksize=1 << 15)
