"""What crosses the broker. It is sealed, so the broker can read no voice and forge no score."""

import hashlib
import struct
from collections.abc import Iterator
from enum import StrEnum
from typing import Any, TypeVar, cast

from google.protobuf.message import Message

from vouchline.errors import RefusedUtterance, VouchlineError, error_for
from vouchline.store.keys import Keys
from vouchline.store.sealing import NONCE_BYTES, SEAL_BYTES, Key
from vouchline.v1.stages_pb2 import Job
from vouchline.v1.workers_pb2 import Failure

M = TypeVar("M", bound=Message)
Pieces = list[bytes]
"""A sealed message. Only a job can need more than one."""

# RabbitMQ 4 refuses a message over 16 MiB, and a long enrolment's features can be more.
PIECE_BYTES = 1 << 20
_PLAIN_BYTES = PIECE_BYTES - SEAL_BYTES
_LENGTH = struct.Struct(">I")

_NAME = "\0mesh"  # no speaker's id holds a NUL, so this digest is stored nowhere


class Kind(StrEnum):
    """A message's AMQP `type`."""

    WHOLE = "whole"  # an order or a reply, or the last piece of one
    PIECE = "piece"  # an earlier piece
    OFFER = "offer"  # queued in place of a large order, whose pieces must all reach one worker
    FETCH = "fetch"  # that worker's request for the pieces
    HELD = "held"  # its worker has left the queue, and will finish this order before it stops
    INTERRUPTED = "interrupted"  # the order is lost to the stage that the body names
    NOTICE = "notice"
    PRESENCE = "presence"


class Wire:
    """Its key and its names follow from the store's secret, so stores can share a broker."""

    def __init__(self, keys: Keys) -> None:
        keys.check()
        secret = keys.digests([_NAME])[_NAME][0]
        self._key = Key(secret)
        self.prefix = f"vouchline.{hashlib.sha256(secret).hexdigest()[:8]}"
        self.exchange = f"{self.prefix}.notices"

    def seal(self, message: Message, *purpose: str, job: Job | None = None) -> Pieces:
        """`purpose` ties it to its errand and stage, so that it passes for no other.

        `job` arrives as the message's field of that name. Given apart, it is never copied whole.
        """
        pieces: Pieces = []
        unsealed = bytearray()

        def seal_piece(is_last: bool) -> None:
            context = _context(message, purpose, pieces[-1] if pieces else b"", is_last)
            pieces.append(self._key.seal(bytes(unsealed[:_PLAIN_BYTES]), context))
            del unsealed[:_PLAIN_BYTES]

        for record in _records(message, job):
            unsealed += _LENGTH.pack(len(record))
            unsealed += record
            while len(unsealed) > _PLAIN_BYTES:
                seal_piece(is_last=False)
        seal_piece(is_last=True)
        return pieces

    def open(self, kind: type[M], pieces: Pieces, *purpose: str) -> M:
        """Raises `NotConfigured` unless this mesh sealed it, as that kind and for that purpose.

        It empties `pieces` as it goes.
        """
        records = self._opened_records(kind, pieces, purpose)
        message: Any = kind.FromString(next(records))
        for record in records:
            message.job.takes.add().MergeFromString(record)
        return cast(M, message)

    def _opened_records(
        self, kind: type[Message], pieces: Pieces, purpose: tuple[str, ...]
    ) -> Iterator[bytes]:
        unread, previous = bytearray(), b""
        while pieces:
            piece = pieces.pop(0)
            unread += self._key.open(piece, _context(kind, purpose, previous, not pieces))
            previous = piece
            while len(unread) >= _LENGTH.size:
                end = _LENGTH.size + _LENGTH.unpack_from(unread)[0]
                if len(unread) < end:
                    break
                record = bytes(memoryview(unread)[_LENGTH.size : end])
                del unread[:end]
                yield record


def _records(message: Any, job: Job | None) -> Iterator[bytes]:
    """The message, with all of its job but the takes; then each take."""
    if job is not None:
        rest = {field.name: value for field, value in job.ListFields() if field.name != "takes"}
        message.job.CopyFrom(Job(**rest))
    yield message.SerializeToString()
    for take in job.takes if job is not None else ():
        yield take.SerializeToString()


def _context(
    kind: Message | type[Message], purpose: tuple[str, ...], previous: bytes, is_last: bool
) -> str:
    """A piece is chained to the one before, so none can be dropped, moved or swapped in."""
    return " ".join((kind.DESCRIPTOR.name, *purpose, previous[:NONCE_BYTES].hex(), str(is_last)))


def failure_from(error: VouchlineError) -> Failure:
    index = error.index if isinstance(error, RefusedUtterance) else 0
    message = str(error).encode(errors="replace").decode()  # protobuf refuses lone surrogates
    return Failure(reason=error.reason, message=message, index=index)


def error_from(failure: Failure) -> VouchlineError:
    return error_for(failure.reason, failure.message, failure.index)
