"""TOML files, and checking what they hold against a type."""

import tomllib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from vouchline.errors import InvalidInput

T = TypeVar("T")

_adapter: Callable[..., TypeAdapter[Any]] = cache(TypeAdapter)  # one takes 0.5 ms to build


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InvalidInput(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InvalidInput(f"{path}: not UTF-8 text, as TOML must be") from error
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{path}: {error}") from error


def validated(kind: type[T], values: object, where: str) -> T:
    """Build a `kind`, or name each key at fault. Values are left out: some are secret."""
    try:
        return _adapter(kind).validate_python(values)
    except ValidationError as error:
        faults = [
            f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ")
            for fault in error.errors()
        ]
        raise InvalidInput(f"{where}: {'; '.join(faults)}") from None
