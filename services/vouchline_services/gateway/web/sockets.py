"""Carries a call over a WebSocket, in any dialect."""

import asyncio
from contextlib import suppress

from aiohttp import WSMsgType, web

from vouchline.audio.spectrum import RATE
from vouchline.calls.events import Prompt
from vouchline.errors import InvalidInput, VouchlineError
from vouchline_services.gateway.rest import rest
from vouchline_services.gateway.session import MAX_AUDIO_MESSAGE_BYTES, Input, Session, Signal
from vouchline_services.gateway.switchboard import Switchboard
from vouchline_services.gateway.web.dialects import Dialect, Message, dialect_for
from vouchline_services.gateway.web.gate import BOOKING
from vouchline_services.gateway.web.twilio import Twilio
from vouchline_services.serving.grpc_server import IDLE_SECONDS

SUBPROTOCOLS = ("audio.jambonz.org", "audio.drachtio.org", "audiostream.drachtio.org", "media")
CLOSE_SECONDS = 2
PLAYOUT_SECONDS = 0.2  # a switch's own delay in playing the last prompt


class Sockets:
    def __init__(self, switchboard: Switchboard) -> None:
        self._switchboard = switchboard

    async def binary(self, request: web.Request) -> web.StreamResponse:
        return await self._carry(request, dialect_for(request.query))

    async def twilio(self, request: web.Request) -> web.StreamResponse:
        return await self._carry(request, Twilio())

    async def _carry(self, request: web.Request, dialect: Dialect) -> web.StreamResponse:
        socket = web.WebSocketResponse(
            timeout=CLOSE_SECONDS,
            protocols=SUBPROTOCOLS,
            compress=False,
            max_msg_size=MAX_AUDIO_MESSAGE_BYTES,
        )
        if not socket.can_prepare(request):
            raise InvalidInput("this route is a WebSocket")
        session = self._switchboard.answer(request[BOOKING], spoken=dialect.speaks)
        try:
            await socket.prepare(request)
            with suppress(ConnectionError, TimeoutError):
                await _Line(socket, request.transport, dialect, session).run()
        finally:
            session.take(Signal.HANG_UP)
            if socket.prepared and not socket.closed and request.transport:
                request.transport.abort()
        return socket


class _Line:
    def __init__(
        self,
        socket: web.WebSocketResponse,
        transport: asyncio.Transport | None,
        dialect: Dialect,
        session: Session,
    ) -> None:
        self._socket = socket
        self._transport = transport
        self._audio: list[bytes] = []
        self._dialect = dialect
        self._session = session
        self._is_ready = asyncio.Event()

    async def run(self) -> None:
        """Each wait on the peer is bounded, so one that stalls cannot keep its place."""
        reader = asyncio.create_task(self._read())
        try:
            if not self._dialect.is_ready:
                await asyncio.wait_for(self._is_ready.wait(), IDLE_SECONDS)
            farewell_seconds = await self._write()
            await asyncio.wait([reader], timeout=farewell_seconds)
        finally:
            reader.cancel()
        await asyncio.wait([reader])
        await asyncio.wait_for(self._socket.close(), 2 * CLOSE_SECONDS)

    async def _read(self) -> None:
        dialect, loop = self._dialect, asyncio.get_running_loop()
        try:
            async for message in self._socket:
                if message.type not in (WSMsgType.BINARY, WSMsgType.TEXT):
                    raise InvalidInput(f"a frame is malformed or too long: {message.data}")
                if isinstance(happening := dialect.read(message.data), bytes):
                    if not self._audio:  # this loop gives way only when no message is waiting
                        loop.call_soon(self._catch_up)
                    self._audio.append(happening)
                elif happening is not None:
                    self._pass_on(happening)
                if dialect.is_ready:
                    self._is_ready.set()
        except VouchlineError as error:
            self._pass_on(error)
        finally:
            self._pass_on(Signal.HANG_UP)
            self._is_ready.set()

    def _catch_up(self) -> None:
        self._pass_on()
        if self._transport:
            rest(self._transport, self._session)

    def _pass_on(self, happening: Input | None = None) -> None:
        """After the audio that came before it, all at once."""
        if audio := b"".join(self._audio):
            self._session.take(self._dialect.decode(audio))
        self._audio.clear()
        if happening is not None:
            self._session.take(happening)

    async def _write(self) -> float:
        """Up to the verdict. Returns how long the farewell takes to play."""
        seconds = 0.0
        async for event in self._session.events():
            await self._send(self._dialect.write(event))
            if isinstance(event, Prompt) and event.cue == "thanks":
                seconds = len(event.pcm) / 2 / RATE + PLAYOUT_SECONDS
            del event
        return seconds

    async def _send(self, messages: list[Message]) -> None:
        async with asyncio.timeout(IDLE_SECONDS):
            for message in messages:
                if isinstance(message, str):
                    await self._socket.send_str(message)
                else:
                    await self._socket.send_bytes(message)
