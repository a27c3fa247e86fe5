"""Compiles the loops that NumPy cannot run as whole arrays."""

import sys
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def _numba_without_scipy() -> ModuleType:
    """numba would load 25 MB of scipy, just to learn whether its `np.convolve` can use BLAS.

    A loop that needs BLAS, as `np.dot` does, still loads it when it is compiled.
    """
    if "scipy" not in sys.modules:
        sys.modules["scipy"] = None  # type: ignore[assignment]
        try:
            import_module("numba.np.arraymath")
        finally:
            del sys.modules["scipy"]
    return import_module("numba")


_njit = _numba_without_scipy().njit


def compiled(*, fastmath: bool | set[str] = False) -> Callable[[F], F]:
    """`numba.njit`, kept on disk between runs, and leaving other threads free to run."""
    return cast(Callable[[F], F], _njit(cache=True, nogil=True, fastmath=fastmath))
