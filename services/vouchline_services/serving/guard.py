"""The check at every entrance, and the threads that blocking work runs on."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from vouchline.errors import Forbidden, Overloaded
from vouchline.roles import Actor, Role
from vouchline.settings import Settings
from vouchline.store.tokens import Tokens
from vouchline.turns import in_turn, take_turn_until

T = TypeVar("T")

# Threads for each kind of work, and how much of it may be in progress or waiting. Each kind has
# its own, so that enrolments and other slow requests never hold up a verification.
# Tokens are looked up at the "door", so that strangers take no place from those who have one.
# Answers are scored "ahead" of their end, so that no verdict queues behind one that is not due.
LANES = {
    "door": (4, 2000),
    "quick": (16, 128),
    "slow": (2, 8),
    "stream": (16, 1000),
    "ahead": (16, 64),
    "adapt": (2, 4),  # beyond them a call is not adapted to, as verdicts come first
}
EMBEDDED_THREADS = 2
PATIENCE = {"quick": 1, "stream": 1, "ahead": 5, "adapt": 50}  # of the lanes that take turns


class Guard:
    """Use it from the event loop's thread only."""

    def __init__(self, tokens: Tokens, settings: Settings) -> None:
        self._tokens = tokens
        self._rate = settings.requests_per_second
        self._allowances: dict[str, tuple[float, float]] = {}
        self._in_progress: Counter[str] = Counter()
        counts = {lane: threads for lane, (threads, _) in LANES.items()}
        # With nothing to wait for, more threads would only fight over the interpreter.
        embedded = settings.store_folder and not settings.broker
        self._taking_turns = PATIENCE if embedded else {}
        counts |= dict.fromkeys(self._taking_turns, EMBEDDED_THREADS)
        self._threads = {lane: ThreadPoolExecutor(counts[lane], lane) for lane in LANES}

    async def admit(self, authorization: str | None, role: Role = Role.SWITCH) -> Actor:
        """`authorization` is a token, with or without "Bearer " before it."""
        token = "".join((authorization or "").split()[-1:])
        if not (actor := self._tokens.recall(token)):
            with self.place("door"):
                actor = await self.run("door", self._tokens.authenticate, token)
        if actor.role not in (role, Role.ADMIN):
            raise Forbidden("this needs an admin token")
        self._spend(actor.name)
        return actor

    @contextmanager
    def place(self, lane: str) -> Iterator[None]:
        """Hold one of the lane's places, or be refused at once."""
        if self._in_progress[lane] >= LANES[lane][1]:
            raise Overloaded(f"the server has {LANES[lane][1]} such requests in progress already")
        self._in_progress[lane] += 1
        try:
            yield
        finally:
            self._in_progress[lane] -= 1

    async def run(self, lane: str, work: Callable[..., T], *arguments: object) -> T:
        if lane in self._taking_turns:
            work = partial(in_turn, work, patience=self._taking_turns[lane])
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._threads[lane], work, *arguments)

    def take_turn(self) -> None:
        """Before the event loop computes, for all that it has ready."""
        if self._taking_turns:
            take_turn_until(lambda end: asyncio.get_running_loop().call_soon(end))

    def close(self) -> None:
        for threads in self._threads.values():
            threads.shutdown()

    def _spend(self, holder: str) -> None:
        """A token bucket that holds one second's requests."""
        now, size = time.monotonic(), max(1.0, self._rate)
        left, then = self._allowances.get(holder, (size, now))
        left = min(size, left + (now - then) * self._rate)
        if left < 1:
            raise Overloaded(f"a token may make {self._rate:g} requests a second")
        self._allowances[holder] = left - 1, now
