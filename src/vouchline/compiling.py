"""Compiles the loops that NumPy cannot run as whole arrays."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

_SCIPY_BLAS = "scipy.linalg.cython_blas"


def compiled(*, fastmath: bool | set[str] = False) -> Callable[[F], F]:
    """`numba.njit`, kept on disk between runs, and leaving other threads free to run."""
    return cast(Callable[[F], F], numba.njit(cache=True, nogil=True, fastmath=fastmath))


def _load_numba_without_scipy() -> None:
    """numba would load 25 MB of scipy, just to learn whether its `np.convolve` can use BLAS."""
    if _SCIPY_BLAS not in sys.modules:
        sys.modules[_SCIPY_BLAS] = None  # type: ignore[assignment]
        try:
            import_module("numba.np.arraymath")
        finally:
            del sys.modules[_SCIPY_BLAS]


_load_numba_without_scipy()
