"""One connection to RabbitMQ and its inbox, kept open by a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import pika
from pika.adapters.select_connection import IOLoop
from pika.channel import Channel

from vouchline.errors import NotConfigured
from vouchline.inputs.urls import parsing_url
from vouchline.mesh.wire import Kind, Pieces, Wire
from vouchline.metrics import BROKER_CONNECTED
from vouchline.rpc import check_plaintext
from vouchline.settings import Settings
from vouchline.store.records import new_id
from vouchline.v1.workers_pb2 import Notice

log = logging.getLogger(__name__)

RETRY_SECONDS = 0.5
CLOSE_SECONDS = 5
HEARTBEAT_SECONDS = 10  # the jobs of a machine that vanished move on after two or three of these
BLOCKED_SECONDS = 30


def broker_parameters(settings: Settings) -> pika.URLParameters:
    if not settings.broker:
        raise NotConfigured("the mesh needs a broker: set VOUCHLINE_BROKER to RabbitMQ's URL")
    with parsing_url("the broker", settings.broker, ("amqp", "amqps")):
        parameters = pika.URLParameters(settings.broker)
    if parameters.ssl_options is None:
        check_plaintext("the broker", parameters.host, settings)
    if parameters.heartbeat is None:
        parameters.heartbeat = HEARTBEAT_SECONDS
    if parameters.blocked_connection_timeout is None:
        parameters.blocked_connection_timeout = BLOCKED_SECONDS
    return parameters


class Head(NamedTuple):
    """What a message says of itself. Whatever is missing, or is not text, is empty."""

    kind: str
    id: str
    reply_to: str

    @classmethod
    def of(cls, properties: pika.BasicProperties) -> "Head":
        values = properties.type, properties.correlation_id, properties.reply_to
        return cls(*(value if isinstance(value, str) else "" for value in values))


class Link:
    """Other threads may call `start`, `soon` and `close`. All else runs on the link's thread."""

    def __init__(self, parameters: pika.URLParameters, wire: Wire, name: str) -> None:
        self.wire = wire
        self.ready = False
        self.blocked = False
        """Whether the broker has stopped reading, for want of memory or disk."""
        self.trouble = ""
        """Why the last connection failed or ended."""
        self.settled = threading.Event()
        """Set once the first attempt to connect has ended, either way."""
        self._parameters = parameters
        self._connected = BROKER_CONNECTED.labels(name)
        self._connection: pika.SelectConnection | None = None
        self._closing = False
        self._loop = IOLoop()
        self._thread = threading.Thread(target=self._run, name=f"broker-{name}", daemon=True)
        self.inbox: str
        self.receiving: Channel
        self.sending: Channel

    def start(self) -> None:
        self.soon(self._connect)
        self._thread.start()

    def soon(self, work: Callable[..., object], *arguments: object) -> None:
        self._loop.add_callback_threadsafe(partial(work, *arguments))  # type: ignore[arg-type]

    def close(self) -> None:
        self.soon(self._close)
        self._thread.join(CLOSE_SECONDS)

    def on_open(self) -> None:
        """The channels and the inbox are new: declare again whatever else is needed."""

    def on_lost(self) -> None:
        """The inbox is gone, with all that was on its way there."""

    def on_letter(self, head: Head, body: bytes) -> None:
        """A message came to the inbox."""

    def on_return(self, head: Head) -> None:
        """An order came back, as its queue was deleted."""

    def later(self, seconds: float, work: Callable[[], None]) -> None:
        self._loop.call_later(seconds, work)

    def send(self, inbox: str, kind: Kind, correlation_id: str | None, body: bytes = b"") -> None:
        reply_to = self.inbox if kind == Kind.FETCH else None
        properties = pika.BasicProperties(
            type=kind, correlation_id=correlation_id, reply_to=reply_to
        )
        self.receiving.basic_publish("", inbox, body, properties)

    def send_in_pieces(self, inbox: str, correlation_id: str, pieces: Pieces) -> None:
        """It empties `pieces` as it goes, since pika keeps a copy of each."""
        while pieces:
            piece = pieces.pop(0)
            self.send(inbox, Kind.PIECE if pieces else Kind.WHOLE, correlation_id, piece)

    def enqueue(
        self, queue: str, correlation_id: str, reply_to: str, deadline: float, sealed: Pieces
    ) -> None:
        """Queue an order, or the offer of a large one. `on_return` gets it if there is no queue."""
        large = len(sealed) > 1
        properties = pika.BasicProperties(
            type=Kind.OFFER if large else Kind.WHOLE,
            correlation_id=correlation_id,
            reply_to=reply_to,
            expiration=str(max(1, round(1000 * (deadline - time.time())))),
        )
        body = b"" if large else sealed[0]
        self.sending.basic_publish("", queue, body, properties, mandatory=True)

    def tell_workers(self, notice: Notice) -> None:
        if self.ready:
            properties = pika.BasicProperties(type=Kind.NOTICE, reply_to=self.inbox)
            [sealed] = self.wire.seal(notice)
            self.receiving.basic_publish(self.wire.exchange, "", sealed, properties)

    @property
    def unreachable(self) -> str:
        place = f"{self._parameters.host}:{self._parameters.port}"
        return f"the broker at {place} is unavailable: {self.trouble or 'it has not answered'}"

    def _run(self) -> None:
        while True:
            try:
                self._loop.start()
            except Exception:
                log.exception("the link to the broker failed")
                self._drop("an internal error")
                self.later(RETRY_SECONDS, self._connect)
            else:
                return self._loop.close()

    def _connect(self) -> None:
        if not (self._closing or self._connection):
            self.blocked = False
            self._connection = pika.SelectConnection(
                self._parameters, self._on_connection, self._on_end, self._on_end, self._loop
            )

    def _on_connection(self, connection: Any) -> None:
        connection.add_on_connection_blocked_callback(lambda *_: setattr(self, "blocked", True))
        connection.add_on_connection_unblocked_callback(lambda *_: setattr(self, "blocked", False))
        self.sending = connection.channel(on_open_callback=self._on_sending_channel)
        self.sending.add_on_close_callback(self._on_channel_end)
        self.sending.add_on_return_callback(lambda _, __, head, ___: self.on_return(Head.of(head)))

    def _on_sending_channel(self, channel: Channel) -> None:
        self.receiving = channel.connection.channel(on_open_callback=self._on_receiving_channel)
        self.receiving.add_on_close_callback(self._on_channel_end)

    def _on_receiving_channel(self, channel: Channel) -> None:
        self.inbox = f"{self.wire.prefix}.inbox.{new_id()}"
        channel.add_on_cancel_callback(lambda _: self._drop("one of its queues was deleted"))
        channel.exchange_declare(self.wire.exchange, "fanout", durable=True, callback=proceed)
        classic = {"x-queue-type": "classic"}
        channel.queue_declare(self.inbox, exclusive=True, arguments=classic, callback=proceed)
        self.on_open()
        # A channel takes its requests in order, so once this is answered they all are.
        channel.basic_consume(self.inbox, self._on_delivery, auto_ack=True, callback=self._on_ready)

    def _on_ready(self, _: object) -> None:
        if self.trouble:
            log.info("connected to the broker")
        self.ready, self.trouble = True, ""
        self._connected.set(1)
        self.settled.set()

    def _on_delivery(self, _: Channel, __: object, properties: Any, body: bytes) -> None:
        self.on_letter(Head.of(properties), body)

    def _on_channel_end(self, _: Channel, reason: Exception) -> None:
        self._drop(repr(reason))

    def _drop(self, why: str) -> None:
        """Starting afresh is the one way to recover."""
        self.ready = False
        if self._connection and not (self._connection.is_closing or self._connection.is_closed):
            self._connection.close(reply_text=why[:200])

    def _on_end(self, _: object, reason: BaseException) -> None:
        known, self._connection = self.trouble, None
        self.ready, self.trouble = False, _root_cause(reason)
        self._connected.set(0)
        self.on_lost()
        self.settled.set()
        if self._closing:
            return self._loop.stop()
        if self.trouble != known:
            log.warning("%s", self.unreachable)
        return self.later(RETRY_SECONDS, self._connect)

    def _close(self) -> None:
        self._closing = True
        if self._connection:
            self._drop("closing")
        else:
            self.on_lost()
            self._loop.stop()


def proceed(_: object) -> None:
    """As a callback, makes pika wait for the broker's answer before the channel's next request."""


def _root_cause(error: BaseException) -> str:
    """pika wraps a failure to connect in up to three errors that say little."""
    inner = [*error.args, *getattr(error, "exceptions", ()), getattr(error, "exception", None)]
    causes = [each for each in inner if isinstance(each, BaseException)]
    return _root_cause(causes[-1]) if causes else str(error) or repr(error)
