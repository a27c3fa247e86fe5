"""Lets a line's frames pile up while none can decide anything: a read costs more than its audio."""

import asyncio

from vouchline_services.gateway.metronome import FRAME_SECONDS
from vouchline_services.gateway.session import Session

MAX_REST_SECONDS = 0.2  # a hang-up is noticed that much later


def rest(transport: asyncio.Transport, session: Session) -> None:
    """Call it once the session has taken all that was read."""
    seconds = min(session.seconds_to_spare - 2 * FRAME_SECONDS, MAX_REST_SECONDS)
    if seconds > FRAME_SECONDS and transport.is_reading():
        transport.pause_reading()
        asyncio.get_running_loop().call_later(seconds, _wake, transport)


def _wake(transport: asyncio.Transport) -> None:
    if not transport.is_closing():
        transport.resume_reading()
