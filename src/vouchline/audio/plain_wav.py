"""A short cut for what a switch records: a whole, mono 8 kHz WAV of PCM or G.711.

It gives the samples that `read_audio` would, in a fraction of the time. Whatever is at all
unusual is left to `read_audio`, which also words every error.
"""

import os
import stat
import struct

from vouchline.audio.g711 import Law, expand
from vouchline.audio.reading import MAX_SECONDS, AudioSource, EncodedAudio
from vouchline.audio.spectrum import RATE

_MAX_SAMPLES = round(MAX_SECONDS * RATE)
MAX_BYTES = 2 * _MAX_SAMPLES + 4096
_MAX_CHUNKS = 8
_CHUNK = struct.Struct("<4sI")


def _format_chunk(tag: int, width: int) -> bytes:
    return struct.pack("<HHIIHH", tag, 1, RATE, RATE * width, width, 8 * width)


_LINEAR = _format_chunk(1, 2)
_LAWS: dict[bytes, Law] = {_format_chunk(6, 1): "ALAW", _format_chunk(7, 1): "ULAW"}


def plain_pcm(source: AudioSource) -> bytes | None:
    """16-bit little-endian samples, or None if the source is not such a file."""
    wav = _contents(source)
    if wav[:4] != b"RIFF" or wav[8:16] != b"WAVEfmt ":
        return None
    encoding, data = wav[20:36], _data_chunk(wav)
    if encoding in _LAWS and 0 < len(data) <= _MAX_SAMPLES:
        return expand(data, _LAWS[encoding])
    is_whole = len(data) % 2 == 0 and 0 < len(data) <= 2 * _MAX_SAMPLES
    return data if encoding == _LINEAR and is_whole else None


def _contents(source: AudioSource) -> bytes:
    """Nothing for an array, a large file or a pipe, which can be read only once."""
    if isinstance(source, EncodedAudio):
        return source.data if len(source.data) <= MAX_BYTES else b""
    if not isinstance(source, str | os.PathLike):
        return b""
    try:
        status = os.stat(source)
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_BYTES:
            return b""
        descriptor = os.open(source, os.O_RDONLY)
        try:
            return os.read(descriptor, status.st_size)
        finally:
            os.close(descriptor)
    except (OSError, ValueError):
        return b""


def _data_chunk(wav: bytes) -> bytes:
    """Nothing unless the file holds all that the chunk promises."""
    at = 12
    for _ in range(_MAX_CHUNKS):
        if at + _CHUNK.size > len(wav):
            break
        kind, length = _CHUNK.unpack_from(wav, at)
        at += _CHUNK.size
        if kind == b"data":
            return wav[at : at + length] if at + length <= len(wav) else b""
        at += length + length % 2
    return b""
