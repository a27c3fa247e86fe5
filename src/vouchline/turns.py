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
    patience = 1


_thread = _Thread()
_guard = threading.Lock()
_turn = threading.Lock()
_waiting: "dict[threading.Lock, int]" = {}
"""A held lock for each thread to wait on, in the order of their coming, and its patience."""


def in_turn(work: Callable[..., T], *arguments: object, patience: int = 1) -> T:
    """Run work that computes, and waits for nothing.

    `patience` multiplies `PATIENCE_SECONDS`, and the least patient thread goes first.
    """
    _thread.patience = patience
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


@contextmanager
def giving_way() -> Iterator[None]:
    """Around native code that runs for about a millisecond or more without Python's lock."""
    had_turn = _give()
    try:
        yield
    finally:
        if had_turn:
            _take()


def _end_turn() -> None:
    _thread.has_asked = False
    _give()


def _take() -> None:
    with _guard:
        _thread.has_turn = _turn.acquire(blocking=False)
        if _thread.has_turn:
            return
        (call := threading.Lock()).acquire()
        _waiting[call] = _thread.patience
    call.acquire(timeout=_thread.patience * PATIENCE_SECONDS)
    with _guard:
        _thread.has_turn = _waiting.pop(call, None) is None


def _give() -> bool:
    had_turn, _thread.has_turn = _thread.has_turn, False
    if had_turn:
        with _guard:
            if _waiting:
                del _waiting[call := min(_waiting, key=_waiting.__getitem__)]
                call.release()
            else:
                _turn.release()
    return had_turn
