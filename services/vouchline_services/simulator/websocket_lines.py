"""jambonz's `listen` verb for the binary WebSocket, and Twilio's `<Connect><Stream>`."""

import asyncio
import base64
import json
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from itertools import count
from typing import Any

from aiohttp import WSMsgType

from vouchline.audio.g711 import from_ulaw, to_ulaw
from vouchline.audio.spectrum import RATE
from vouchline_services.gateway.web import twilio
from vouchline_services.simulator.dialplan import BookedLine

STREAM_SID = "MZ" + "0" * 32
_MEDIA = json.dumps(  # filled in as text, which costs less than encoding each frame anew
    {
        "event": "media",
        "sequenceNumber": "%d",
        "streamSid": STREAM_SID,
        "media": {"track": "inbound", "timestamp": "%s", "payload": "%s"},
    }
)


class _WebSocketLine(BookedLine):
    async def _dial(self, path: str, **options: Any) -> None:
        self._socket = await self.trunk.http.ws_connect(self.trunk.url + path, **options)
        self._outbox: asyncio.Queue[str | bytes | None] = asyncio.Queue()
        self._writer = asyncio.create_task(self._write())

    def hang_up(self) -> None:
        self._outbox.put_nowait(None)

    async def close(self) -> None:
        self._writer.cancel()
        await self._socket.close()

    async def _write(self) -> None:
        with suppress(ConnectionError):
            while (message := await self._outbox.get()) is not None:
                if isinstance(message, str):
                    await self._socket.send_str(message)
                else:
                    await self._socket.send_bytes(message)
            await self._socket.close()


class JambonzLine(_WebSocketLine):
    async def _connect(self, booked: dict[str, Any]) -> None:
        path = f"/v1/websocket?dialect=jambonz&rate={RATE}&call={self.call_id}"
        await self._dial(path, protocols=["audio.jambonz.org"])
        self._outbox.put_nowait(json.dumps({"sampleRate": RATE, "mixType": "mono"}))

    def send(self, pcm: bytes) -> None:
        self._outbox.put_nowait(pcm)

    def press(self, key: str) -> None:
        self._outbox.put_nowait(json.dumps({"event": "dtmf", "dtmf": key, "duration": "1600"}))

    async def _sound(self) -> AsyncIterator[bytes]:
        async for message in self._socket:
            if message.type == WSMsgType.BINARY:
                yield message.data


class TwilioLine(_WebSocketLine):
    async def _connect(self, booked: dict[str, Any]) -> None:
        path, headers, settings = f"/v1/twilio/{self.call_id}", {}, self.trunk.settings
        if settings.twilio_auth_token:
            url = twilio.signed_url(settings, self.trunk.address, path)
            secret = settings.twilio_auth_token.get_secret_value()
            headers["X-Twilio-Signature"] = twilio.signature(url, secret)
        await self._dial(path, headers=headers)
        self._numbers, self._sent, self._odd_byte = count(1), 0, b""
        self._outbox.put_nowait('{"event": "connected", "protocol": "Call", "version": "1.0.0"}')
        encoding = {"encoding": twilio.ENCODING, "sampleRate": RATE, "channels": 1}
        self._post("start", streamSid=STREAM_SID, tracks=["inbound"], mediaFormat=encoding)

    def send(self, pcm: bytes) -> None:
        pcm = self._odd_byte + pcm
        whole = len(pcm) - len(pcm) % 2
        payload, self._odd_byte = base64.b64encode(to_ulaw(pcm[:whole])).decode(), pcm[whole:]
        timestamp = str(self._sent * 1000 // RATE)
        self._sent += whole // 2
        self._outbox.put_nowait(_MEDIA % (next(self._numbers), timestamp, payload))

    def press(self, key: str) -> None:
        self._post("dtmf", track="inbound_track", digit=key)

    def hang_up(self) -> None:
        self._post("stop")
        super().hang_up()

    def _clips_as_heard(self) -> Mapping[str, bytes]:
        return {name: from_ulaw(to_ulaw(clip)) for name, clip in self.trunk.clips.items()}

    async def _sound(self) -> AsyncIterator[bytes]:
        async for message in self._socket:
            if message.type == WSMsgType.TEXT and (event := message.json())["event"] == "media":
                yield from_ulaw(base64.b64decode(event["media"]["payload"]))

    def _post(self, event: str, **details: object) -> None:
        number = str(next(self._numbers))
        message = {"event": event, "sequenceNumber": number, "streamSid": STREAM_SID}
        self._outbox.put_nowait(json.dumps(message | {event: details}))
