"""How long work tells its caller how far it has come."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")

Progress = Callable[[Sequence[Any], str], Iterator[Any]]
"""Yields the items, showing how far the described work has come."""


def quietly(items: Sequence[T], _: str) -> Iterator[T]:
    return iter(items)
