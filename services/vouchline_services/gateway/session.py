"""Runs one call's state machine on the event loop, and its work on threads."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto

from prometheus_client import Histogram

from vouchline.audio.spectrum import RATE
from vouchline.calls.events import Event, Verdict
from vouchline.calls.machine import Call, Output
from vouchline.calls.work import Derive, Foresee, Judge, Work
from vouchline.errors import DeadlineExceeded, VouchlineError
from vouchline.metrics import LATENCY_BUCKETS, REGISTRY
from vouchline.verifier.live import LiveCall
from vouchline_services.serving.grpc_server import IDLE_SECONDS
from vouchline_services.serving.guard import Guard

log = logging.getLogger(__name__)

MAX_AUDIO_MESSAGE_BYTES = 1 << 20
MAX_WALL_SECONDS = 900
TICK_SECONDS = 0.25
GAP_TICKS = 4
"""A telephone line that sends nothing for this long is taken to be suppressing silence."""

_SILENT_TICK = bytes(2 * round(TICK_SECONDS * RATE))

VERDICT_SECONDS = Histogram(
    "vouchline_verdict_seconds",
    "From the end of a caller's speech to the verdict",
    buckets=LATENCY_BUCKETS,
    registry=REGISTRY,
)


@dataclass(frozen=True)
class Keys:
    keys: str


class Signal(Enum):
    END_OF_SPEECH = auto()
    END_OF_INPUT = auto()
    HANG_UP = auto()


Input = bytes | Keys | Signal | VouchlineError
"""What an adapter makes of its protocol. Bytes are mono 16-bit samples at 8 kHz."""


class Session:
    """It outlives its connection, so that a call is concluded however that ends."""

    def __init__(self, call: Call, live: LiveCall, guard: Guard, *, fills_gaps: bool) -> None:
        self.live = live
        self._call = call
        self._guard = guard
        self.fills_gaps = fills_gaps
        self._events: asyncio.Queue[Event] = asyncio.Queue()
        self._work: asyncio.Queue[Work | Foresee] = asyncio.Queue()
        self._is_over = False
        self._ticks = self._quiet_ticks = 0
        self._speech_ended_at: float | None = None
        self._clock = asyncio.get_running_loop().call_later(TICK_SECONDS, self._tick)
        self._post(call.start())

    def take(self, happening: Input) -> None:
        call = self._call
        self._guard.take_turn()
        match happening:
            case bytes():
                if happening:
                    self._quiet_ticks = 0
                    self._post(call.hear(happening))
            case Keys(keys):
                for key in keys:
                    self._post(call.press(key))
            case Signal.END_OF_SPEECH:
                self._post(call.end_speech())
            case Signal.END_OF_INPUT:
                self._post(call.end_input())
            case Signal.HANG_UP:
                self._post(call.hang_up())
            case VouchlineError():
                self._post(call.abort(happening))

    @property
    def seconds_to_spare(self) -> float:
        return self._call.seconds_to_spare

    async def events(self) -> AsyncIterator[Event]:
        """Up to the verdict, as far as the switch may see them.

        Let go of each before waiting for the next: a prompt's audio is half of a call's memory.
        """
        while not (self._is_over and self._events.empty()):
            yield await self._events.get()

    async def run(self) -> None:
        try:
            while not self._is_over:
                if not isinstance(work := await self._work.get(), Foresee):
                    await self._do(work)
                elif self._work.empty():  # or it is overtaken
                    await self._foresee(work.judge)
        finally:
            self._clock.cancel()

    async def _foresee(self, work: Judge) -> None:
        """If it cannot be done ahead, it is done when it is due, and a fault is reported then."""
        with suppress(Exception), self._guard.place("ahead"):
            await self._guard.run("ahead", self.live.foresee, work)

    async def _do(self, work: Work) -> None:
        try:
            lane = "slow" if isinstance(work, Derive) else "stream"
            answer = await self._guard.run(lane, self.live.do, work)
        except VouchlineError as error:
            self._post(self._call.fail(error))
        except Exception:
            log.exception("the call %s failed", self.live.request_id)
            self._post(self._call.fail(VouchlineError("the server's log has the cause")))
        else:
            self._post(self._call.answer(answer))

    def _post(self, outputs: list[Output]) -> None:
        for output in outputs:
            if isinstance(output, Judge):
                self._speech_ended_at = time.monotonic()
            if isinstance(output, Work | Foresee):
                self._work.put_nowait(output)
                continue
            self._events.put_nowait(self.live.disclosed(output))
            if isinstance(output, Verdict):
                self._is_over = True
                if output.score is not None and self._speech_ended_at:
                    VERDICT_SECONDS.observe(time.monotonic() - self._speech_ended_at)

    def _tick(self) -> None:
        """Counts ticks, not seconds: a stall of this process is not a silence of the line."""
        self._clock = asyncio.get_running_loop().call_later(TICK_SECONDS, self._tick)
        self._ticks += 1
        self._quiet_ticks += 1
        if self._ticks * TICK_SECONDS > MAX_WALL_SECONDS:
            self.take(DeadlineExceeded(f"a connection is limited to {MAX_WALL_SECONDS} seconds"))
        elif self._quiet_ticks * TICK_SECONDS > IDLE_SECONDS:
            self.take(DeadlineExceeded(f"no audio arrived for {IDLE_SECONDS} seconds"))
        elif self.fills_gaps and self._quiet_ticks > GAP_TICKS:
            missed = GAP_TICKS if self._quiet_ticks == GAP_TICKS + 1 else 1
            self._post(self._call.hear(_SILENT_TICK * missed))
