"""Every adapter's way to a call: it starts them, follows them up, and ends them at shutdown."""

import asyncio
import logging
from importlib.resources import files

from prometheus_client import Gauge

from vouchline import Verifier
from vouchline.calls.announcer import Announcer
from vouchline.calls.machine import Call
from vouchline.calls.request import CallRequest
from vouchline.errors import Unavailable, VouchlineError
from vouchline.metrics import REGISTRY
from vouchline.roles import Actor
from vouchline.settings import Settings
from vouchline.verifier import bookings
from vouchline.verifier.bookings import Booking
from vouchline.verifier.live import LiveCall
from vouchline_services.gateway.session import Session
from vouchline_services.serving.guard import Guard

log = logging.getLogger(__name__)

LINGER_SECONDS = 2  # at shutdown, for the last calls to be thanked and their verdicts fetched

LIVE_CALLS = Gauge("vouchline_live_calls", "Calls in progress", registry=REGISTRY)


def load_announcer(settings: Settings) -> Announcer:
    return Announcer.from_folder(settings.prompts or files("vouchline_services") / "prompts" / "en")


class Switchboard:
    """Use it from the event loop's thread only."""

    def __init__(self, verifier: Verifier, guard: Guard) -> None:
        self.verifier = verifier
        self.guard = guard
        self.is_closing = False
        self._announcer = load_announcer(verifier.desk.settings)
        self._sessions: dict[Session, asyncio.Task[None]] = {}
        self._adapting: dict[str, asyncio.Task[None]] = {}

    async def redeem(self, call_id: str) -> Booking:
        with self.guard.place("door"):
            return await self.guard.run("door", bookings.redeem, self.verifier.desk.store, call_id)

    def answer(self, booking: Booking, *, spoken: bool = True) -> Session:
        """A call on a socket, which runs in real time."""
        call = self.machine(booking.request, spoken=spoken)
        return self.start(call, booking.request, booking.actor, booking.call_id)

    def machine(
        self, request: CallRequest, *, spoken: bool, switch_ends_speech: bool = False
    ) -> Call:
        announcer = self._announcer if spoken else None
        return Call(request, announcer, switch_ends_speech=switch_ends_speech)

    def start(
        self, call: Call, request: CallRequest, actor: Actor, call_id: str | None = None
    ) -> Session:
        if self.is_closing:
            raise _shutting_down()
        live = LiveCall(self.verifier.acting_as(actor).desk, request, call_id)
        session = Session(call, live, self.guard, fills_gaps=call_id is not None)
        self._sessions[session] = asyncio.create_task(self._run(session))
        return session

    async def until_confirmable(self, request_id: str) -> None:
        """An adaptation is proposed after its verdict, which a quick switch can overtake."""
        if adapting := self._adapting.get(request_id):
            await asyncio.wait([adapting])

    async def close(self, grace_seconds: float) -> None:
        self.is_closing = True
        has_sockets = any(session.fills_gaps for session in self._sessions)
        if self._sessions:
            await asyncio.wait(self._sessions.values(), timeout=grace_seconds)
        for session in self._sessions:
            session.take(_shutting_down())
        await asyncio.gather(*self._sessions.values())
        await asyncio.gather(*self._adapting.values())
        await asyncio.sleep(LINGER_SECONDS * has_sockets)

    async def _run(self, session: Session) -> None:
        try:
            with LIVE_CALLS.track_inprogress():
                await session.run()
        finally:
            del self._sessions[session]
        if session.live.may_adapt:
            self._adapting[session.live.request_id] = asyncio.create_task(self._adapt(session.live))

    async def _adapt(self, live: LiveCall) -> None:
        try:
            with self.guard.place("adapt"):
                await self.guard.run("adapt", live.propose_adaptation)
        except VouchlineError as error:
            log.warning("no adaptation to the call %s: %s", live.request_id, error.reason)
        finally:
            del self._adapting[live.request_id]


def _shutting_down() -> Unavailable:
    return Unavailable("the gateway is shutting down")
