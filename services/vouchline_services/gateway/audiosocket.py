"""The adapter for Asterisk's AudioSocket. The event loop sets `TCP_NODELAY`."""

import asyncio
import logging
import uuid
from collections.abc import Iterable
from contextlib import suppress
from typing import cast

from vouchline.calls.events import Prompt
from vouchline.calls.formats import LinearStream
from vouchline.errors import InvalidInput, VouchlineError
from vouchline_services.gateway import audiosocket_frames as frames
from vouchline_services.gateway.metronome import FRAME_BYTES, Metronome
from vouchline_services.gateway.rest import rest
from vouchline_services.gateway.session import Input, Keys, Session, Signal
from vouchline_services.gateway.switchboard import Switchboard

log = logging.getLogger(__name__)

UUID_SECONDS = 5  # for a new connection to name its call
MAX_STRANGER_BYTES = 64 << 10  # before it does
CLOSE_SECONDS = 1
MAX_STRANGERS = 1000  # connections that have named no call yet; the oldest gives way
KEEP_ALIVE_SECONDS = 0.5  # Asterisk gives up after two seconds with no frame either way
FAREWELL_SECONDS = 30  # for the last prompt, which a peer that stopped reading would hold up

_SILENCE = frames.frame(frames.AUDIO, bytes(FRAME_BYTES))


class Decoder:
    """From the frames after the UUID to a call's inputs. Unknown types are skipped."""

    def __init__(self) -> None:
        self._audio: LinearStream | None = None

    def decode(self, kind: int, payload: bytes) -> Input | None:
        if rate := frames.AUDIO_RATES.get(kind):
            self._audio = self._audio or LinearStream(rate)
            if rate != self._audio.rate:
                return InvalidInput("the sample rate changed during the call")
            return self._audio.convert(payload)
        if kind == frames.DTMF:
            return Keys(payload[:1].decode("latin-1"))
        if kind in (frames.HANG_UP, frames.ERROR):
            return Signal.HANG_UP
        return InvalidInput("a connection carries one call") if kind == frames.UUID else None


class AudioSocketServer:
    """Calling it makes the protocol for one connection."""

    def __init__(self, switchboard: Switchboard) -> None:
        self.switchboard = switchboard
        self.metronome = Metronome()
        self.strangers: dict[_Connection, None] = {}
        self.tasks: set[asyncio.Task[None]] = set()

    def __call__(self) -> asyncio.Protocol:
        return _Connection(self)


class _Connection(asyncio.Protocol):
    def __init__(self, server: AudioSocketServer) -> None:
        self._server = server
        self._reader = frames.FrameReader()
        self._decoder = Decoder()
        self._early: list[tuple[int, bytes]] | None = None
        self._session: Session | None = None
        self._stranger_bytes = 0
        self._is_over = False
        self._speech = memoryview(b"")
        self._has_spoken = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._timer = asyncio.get_running_loop().call_later(UUID_SECONDS, self._transport.abort)
        strangers = self._server.strangers
        strangers[self] = None
        if len(strangers) > MAX_STRANGERS:
            oldest = next(iter(strangers))
            del strangers[oldest]
            oldest._transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        self._server.strangers.pop(self, None)
        self._say(b"")
        if self._session:
            self._session.take(Signal.HANG_UP)

    def data_received(self, data: bytes) -> None:
        if not self._is_over:
            self._take(frames.joining_audio(self._reader.feed(data)))
        if self._session:
            rest(self._transport, self._session)
        elif self._early is None:
            self._stranger_bytes += len(data)
            if self._stranger_bytes > MAX_STRANGER_BYTES:
                self._transport.abort()

    def pause_writing(self) -> None:
        """The peer has stopped reading, and would never hear a prompt."""
        self._transport.abort()

    def _take(self, received: Iterable[tuple[int, bytes]]) -> None:
        for kind, payload in received:
            if self._session:
                if (happening := self._decoder.decode(kind, payload)) is not None:
                    self._session.take(happening)
            elif self._early is not None:
                self._early.append((kind, payload))
            elif kind == frames.UUID and len(payload) == 16:
                self._begin(str(uuid.UUID(bytes=payload)))
            elif kind not in frames.AUDIO_RATES:  # early audio answers no prompt, and is dropped
                self._transport.abort()
                return

    def _begin(self, call_id: str) -> None:
        self._timer.cancel()
        self._server.strangers.pop(self, None)
        self._early = []
        self._transport.pause_reading()
        task = asyncio.create_task(self._serve(call_id))
        self._server.tasks.add(task)
        task.add_done_callback(self._server.tasks.discard)

    async def _serve(self, call_id: str) -> None:
        switchboard = self._server.switchboard
        try:
            booking = await switchboard.redeem(call_id)
            with switchboard.guard.place("stream"):
                await self._converse(switchboard.answer(booking))
        except VouchlineError as error:
            log.info("refused an AudioSocket connection: %s", error)
        finally:
            self._hang_up()

    def _hang_up(self) -> None:
        """The peer closes first: closing on unread audio is a reset, a failure to Asterisk."""
        self._timer.cancel()
        self._say(b"")
        self._is_over = True
        self._write(frames.frame(frames.HANG_UP))
        self._transport.resume_reading()
        self._timer = asyncio.get_running_loop().call_later(CLOSE_SECONDS, self._transport.abort)

    async def _converse(self, session: Session) -> None:
        self._session = session
        self._take(self._early or [])
        if self._transport.is_closing():
            session.take(Signal.HANG_UP)
        self._transport.resume_reading()
        self._keep_alive()
        async for event in session.events():
            if isinstance(event, Prompt) and event.pcm:
                self._say(event.pcm)
            del event
        if self._speech:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_spoken.wait(), FAREWELL_SECONDS)

    def _say(self, pcm: bytes) -> None:
        """It displaces whatever is still being said."""
        if pcm and not self._transport.is_closing():
            self._speech = memoryview(pcm)
            self._has_spoken.clear()
            self._server.metronome.add(self._play_frame)
            self._play_frame()
        else:
            self._speech = memoryview(b"")
            self._has_spoken.set()
            self._server.metronome.remove(self._play_frame)

    def _play_frame(self) -> None:
        piece, self._speech = bytes(self._speech[:FRAME_BYTES]), self._speech[FRAME_BYTES:]
        self._write(frames.frame(frames.AUDIO, piece.ljust(FRAME_BYTES, b"\0")))
        if not self._speech:
            self._say(b"")

    def _keep_alive(self) -> None:
        if not self._transport.is_closing():
            if not self._speech:
                self._write(_SILENCE)
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(KEEP_ALIVE_SECONDS, self._keep_alive)

    def _write(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)
