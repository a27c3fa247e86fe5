"""AudioSocket's frames: a type byte, a big-endian 16-bit length, and a payload."""

import struct
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

HANG_UP = 0x00
UUID = 0x01
DTMF = 0x03
AUDIO = 0x10
ERROR = 0xFF
AUDIO_RATES = dict(
    enumerate((8000, 12000, 16000, 24000, 32000, 44100, 48000, 96000, 192000), AUDIO)
)

_HEADER = struct.Struct(">BH")


def frame(kind: int, payload: bytes = b"") -> bytes:
    return _HEADER.pack(kind, len(payload)) + payload


def joining_audio(frames: list[tuple[int, bytes]]) -> Iterator[tuple[int, bytes]]:
    """Each run of audio at one rate becomes one frame."""
    for kind, run in groupby(frames, itemgetter(0)):
        if kind in AUDIO_RATES:
            yield kind, b"".join(map(itemgetter(1), run))
        else:
            yield from run


class FrameReader:
    """Takes a stream that is split and joined at any byte. It holds at most one frame."""

    def __init__(self) -> None:
        self._held = b""

    def feed(self, data: bytes) -> list[tuple[int, bytes]]:
        data, frames, at = self._held + data, [], 0
        while at + _HEADER.size <= len(data):
            kind, length = _HEADER.unpack_from(data, at)
            end = at + _HEADER.size + length
            if end > len(data):
                break
            frames.append((kind, data[at + _HEADER.size : end]))
            at = end
        self._held = data[at:]
        return frames
