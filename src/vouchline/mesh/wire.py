"""What crosses the broker. It is sealed, so the broker can read no voice and forge no score."""

import hashlib
from enum import StrEnum
from typing import TypeVar

from google.protobuf.message import Message

from vouchline.errors import RefusedUtterance, VouchlineError, error_for
from vouchline.store.keys import Keys
from vouchline.store.sealing import Key
from vouchline.v1.workers_pb2 import Failure

M = TypeVar("M", bound=Message)

# RabbitMQ 4 refuses a message over 16 MiB, and a long enrolment's features are several times that.
PIECE_BYTES = 1 << 20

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

    def seal(self, message: Message, *purpose: str) -> bytes:
        """`purpose` ties it to its errand and stage, so that it passes for no other."""
        return self._key.seal(message.SerializeToString(), _context(message, purpose))

    def open(self, kind: type[M], sealed: bytes, *purpose: str) -> M:
        """Raises `NotConfigured` unless this mesh sealed it, as that kind and for that purpose."""
        return kind.FromString(self._key.open(sealed, _context(kind, purpose)))


def _context(kind: Message | type[Message], purpose: tuple[str, ...]) -> str:
    return " ".join((kind.DESCRIPTOR.name, *purpose))


def failure_from(error: VouchlineError) -> Failure:
    index = error.index if isinstance(error, RefusedUtterance) else 0
    message = str(error).encode(errors="replace").decode()  # protobuf refuses lone surrogates
    return Failure(reason=error.reason, message=message, index=index)


def error_from(failure: Failure) -> VouchlineError:
    return error_for(failure.reason, failure.message, failure.index)
