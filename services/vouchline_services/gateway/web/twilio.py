"""Twilio's Media Streams: JSON events, with mu-law in base64."""

import base64
import hmac
import json

from aiohttp import web
from pydantic import BaseModel, Field, ValidationError

from vouchline.audio.g711 import from_ulaw, to_ulaw
from vouchline.audio.spectrum import RATE
from vouchline.calls.formats import LinearStream
from vouchline.errors import InvalidInput, Unauthenticated
from vouchline.settings import Settings
from vouchline_services.gateway.session import Input, Keys, Signal
from vouchline_services.gateway.web.dialects import Dialect, Message

ENCODING = "audio/x-mulaw"


class _Format(BaseModel):
    encoding: str = ENCODING
    sampleRate: int = RATE


class _Start(BaseModel):
    streamSid: str = Field(max_length=200)
    mediaFormat: _Format = _Format()


class _Media(BaseModel, val_json_bytes="base64"):
    track: str = "inbound"
    payload: bytes


class _Dtmf(BaseModel):
    digit: str


class _Event(BaseModel):
    event: str
    start: _Start | None = None
    media: _Media | None = None
    dtmf: _Dtmf | None = None


class Twilio(Dialect):
    speaks = True
    is_ready = False

    def __init__(self) -> None:
        super().__init__(LinearStream())
        self._stream_sid = ""

    def read(self, message: Message) -> Input | None:
        """The outbound track is the prompts or the agent, never the caller."""
        try:
            event = _Event.model_validate_json(message)
        except ValidationError:
            return InvalidInput("a frame is not an event of Twilio's Media Streams")
        if event.media:
            return event.media.payload if "inbound" in event.media.track else None
        if event.dtmf:
            return Keys(event.dtmf.digit[:1])
        if event.start:
            self.is_ready, self._stream_sid = True, event.start.streamSid
            if event.start.mediaFormat != _Format(encoding=ENCODING, sampleRate=RATE):
                return InvalidInput(f"a media stream must be {ENCODING} at {RATE} Hz")
        return Signal.HANG_UP if event.event == "stop" else None

    def decode(self, audio: bytes) -> bytes:
        return from_ulaw(audio)

    def _play(self, pcm: bytes) -> list[Message]:
        stream = {"streamSid": self._stream_sid}
        media = {"payload": base64.b64encode(to_ulaw(pcm)).decode()}
        return [
            json.dumps({"event": "clear", **stream}),
            json.dumps({"event": "media", **stream, "media": media}),
        ]


def signature(url: str, auth_token: str) -> str:
    digest = hmac.digest(auth_token.encode(), url.encode(errors="replace"), "sha1")
    return base64.b64encode(digest).decode()


def signed_url(settings: Settings, host: str, path: str) -> str:
    public = settings.public_url
    return f"wss://{public.rpartition('://')[2].rstrip('/') if public else host}{path}"


def check_signature(request: web.Request, settings: Settings) -> None:
    """Twilio signs the wss:// URL that it was given, at times with a slash added."""
    if not settings.twilio_auth_token:
        return
    auth_token = settings.twilio_auth_token.get_secret_value()
    url = signed_url(settings, request.host, request.raw_path)
    given = request.headers.get("X-Twilio-Signature", "").encode(errors="replace")
    expected = (signature(signed, auth_token).encode() for signed in (url, f"{url}/"))
    if not any(hmac.compare_digest(given, each) for each in expected):
        raise Unauthenticated("X-Twilio-Signature is missing, or is not for this URL and account")
