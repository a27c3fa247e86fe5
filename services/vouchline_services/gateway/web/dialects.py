"""The binary WebSocket: linear PCM in binary frames, and what each switch puts in text frames."""

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from vouchline.audio.spectrum import RATE
from vouchline.calls.events import Event, Prompt, as_json
from vouchline.calls.formats import LinearStream
from vouchline.errors import InvalidInput, LimitExceeded
from vouchline.inputs.documents import validated
from vouchline_services.gateway.metronome import FRAME_BYTES
from vouchline_services.gateway.session import Input, Keys, Signal

MAX_TEXT_CHARACTERS = 64 << 10
PIECE_BYTES = 50 * FRAME_BYTES  # Asterisk refuses a message over 65,500 bytes

Message = str | bytes


class Dialect:
    """The plain one, for programs and the page: each event as JSON, and no spoken prompts."""

    speaks = False
    is_ready = True
    """Whether the switch has said enough to be written to."""

    def __init__(self, audio: LinearStream) -> None:
        self._audio = audio

    def read(self, message: Message) -> Input | None:
        """Audio is left for `decode`. Text that means nothing here is a switch's own metadata."""
        if isinstance(message, bytes):
            return message
        match _json_object(message):
            case {"event": "dtmf", "dtmf": str(key)}:
                return Keys(key[:1])
            case {"event": "end_of_speech"}:
                return Signal.END_OF_SPEECH
        return None

    def decode(self, audio: bytes) -> bytes:
        """Of any number of messages."""
        return self._audio.convert(audio)

    def write(self, event: Event) -> list[Message]:
        return (
            self._play(event.pcm) if isinstance(event, Prompt) and event.pcm else self._tell(event)
        )

    def _tell(self, event: Event) -> list[Message]:
        return [] if self.speaks else [json.dumps(as_json(event))]

    def _play(self, pcm: bytes) -> list[Message]:
        """The messages that stop what is playing, and play this."""
        return []


class Jambonz(Dialect):
    """The `listen` verb, with streaming bidirectional audio at 8 kHz."""

    speaks = True

    def _play(self, pcm: bytes) -> list[Message]:
        return [json.dumps({"type": "killAudio"}), *_pieces(pcm)]


class AudioFork(Dialect):
    """FreeSWITCH's mod_audio_fork."""

    speaks = True

    def _play(self, pcm: bytes) -> list[Message]:
        data = {"audioContentType": "raw", "sampleRate": RATE, "audioContent": _base64(pcm)}
        return [json.dumps({"type": "killAudio"}), json.dumps({"type": "playAudio", "data": data})]


class AudioStream(Dialect):
    """FreeSWITCH's mod_audio_stream."""

    speaks = True

    def _play(self, pcm: bytes) -> list[Message]:
        data = {"audioDataType": "raw", "sampleRate": RATE, "audioData": _base64(pcm)}
        return [json.dumps({"type": "streamAudio", "data": data})]


class Asterisk(Dialect):
    """chan_websocket, with the codec `slin` and either format of control message."""

    speaks = True
    is_ready = False
    _uses_json = False

    def read(self, message: Message) -> Input | None:
        if isinstance(message, bytes):
            return message
        if not (fields := _json_object(message)):
            event, *pairs = message.split() or [""]
            fields = {"event": event, **dict(pair.partition(":")[::2] for pair in pairs)}
        match fields:
            case {"event": "DTMF_END", "digit": str(key)}:
                return Keys(key[:1])
            case {"event": "MEDIA_START"}:
                self.is_ready, self._uses_json = True, message.lstrip().startswith("{")
                if fields.get("format") != "slin" or self._audio.rate != RATE:
                    return InvalidInput("dial the WebSocket channel with the option c(slin)")
        return None

    def _play(self, pcm: bytes) -> list[Message]:
        flush = json.dumps({"command": "FLUSH_MEDIA"}) if self._uses_json else "FLUSH_MEDIA"
        return [flush, *_pieces(pcm)]


_DIALECTS = {
    "events": Dialect,
    "jambonz": Jambonz,
    "audio_fork": AudioFork,
    "audio_stream": AudioStream,
    "asterisk": Asterisk,
}


@dataclass(frozen=True)
class _Query:
    dialect: Literal["events", "jambonz", "audio_fork", "audio_stream", "asterisk"] = "events"
    rate: int = RATE
    channels: int = 1
    channel: int = 1


def dialect_for(query: Mapping[str, str]) -> Dialect:
    chosen = validated(_Query, dict(query), "the URL")
    return _DIALECTS[chosen.dialect](LinearStream(chosen.rate, chosen.channels, chosen.channel))


def _json_object(text: str) -> dict[str, Any]:
    if len(text) > MAX_TEXT_CHARACTERS:
        raise LimitExceeded(f"a text frame is limited to {MAX_TEXT_CHARACTERS} characters")
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}


def _pieces(pcm: bytes) -> list[bytes]:
    """Of whole frames, as a switch drops a part of one."""
    pcm += bytes(-len(pcm) % FRAME_BYTES)
    return [pcm[start : start + PIECE_BYTES] for start in range(0, len(pcm), PIECE_BYTES)]


def _base64(pcm: bytes) -> str:
    return base64.b64encode(pcm).decode()
