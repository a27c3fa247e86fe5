"""Lets a server's threads take long turns at the interpreter, in place of many short ones.

A verification lets go of Python's lock about a hundred times, mostly for microseconds. If another
thread is waiting, each time costs a wake-up that is longer than the step, and two threads do less
than one. So one thread works at a time, and gives way only for a long step in native code.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

PATIENCE_SECONDS = 0.01
"""After this a thread goes on without its turn, so a slow request cannot hold up the others."""


class _Thread(threading.local):
    has_turn = False
    has_asked = False


_turn = threading.Lock()
_thread = _Thread()


def in_turn(work: Callable[..., T], *arguments: object) -> T:
    """Run work that computes, and waits for nothing."""
    _take()
    try:
        return work(*arguments)
    finally:
        _give()


def take_turn_until(schedule: Callable[[Callable[[], None]], object]) -> None:
    """For an event loop, whose `call_soon` ends the turn once what is ready now has run."""
    if not _thread.has_asked:
        _thread.has_asked = True
        _take()
        schedule(_end_turn)


def _end_turn() -> None:
    _thread.has_asked = False
    _give()


@contextmanager
def giving_way() -> Iterator[None]:
    """Around native code that runs for about a millisecond or more without Python's lock."""
    had_turn = _give()
    try:
        yield
    finally:
        if had_turn:
            _take()


def _take() -> None:
    _thread.has_turn = _turn.acquire(timeout=PATIENCE_SECONDS)


def _give() -> bool:
    had_turn, _thread.has_turn = _thread.has_turn, False
    if had_turn:
        _turn.release()
    return had_turn
