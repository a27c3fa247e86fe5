"""A worker's end of one lane: takes orders from the queues that it can serve, and answers them."""

import logging
import threading
import time
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue
from typing import Any, NamedTuple

import pika
from pika.channel import Channel

from vouchline.errors import NotConfigured, VouchlineError
from vouchline.mesh.link import Head, Link, proceed
from vouchline.mesh.routes import LIVE, Lane, Route
from vouchline.mesh.wire import Kind, Pieces, Wire, failure_from
from vouchline.mesh.worker import Worker
from vouchline.metrics import QUEUE_WAIT_SECONDS, SPOILT_MESSAGES
from vouchline.v1.workers_pb2 import Notice, Order, Presence, Reply

log = logging.getLogger(__name__)

FETCH_SECONDS = 30  # for a large order's pieces: its gateway may have gone


@dataclass(eq=False)
class Delivery:
    channel: Channel
    tag: int
    id: str
    reply_to: str
    bench: "SimpleQueue[Delivery]"
    pieces: Pieces = field(default_factory=list)


class Answer(NamedTuple):
    """A reply for the gateway or, with a queue, an order for the next stage."""

    sealed: Pieces
    queue: str = ""
    deadline: float = 0


class Consumer(Link):
    """Each queue has a thread, so a plugin that hangs stops only the systems that use it."""

    def __init__(self, parameters: pika.URLParameters, wire: Wire, lane: Lane, worker: Worker):
        super().__init__(parameters, wire, lane.name)
        self.drained = threading.Event()
        self._lane = lane
        self._worker = worker
        self._queue_wait = QUEUE_WAIT_SECONDS.labels(worker.stage, lane.name)
        self._benches: dict[str, SimpleQueue[Delivery]] = {}
        self._subscriptions: set[str] = set()
        self._in_hand: set[Delivery] = set()
        self._fetching: dict[str, Delivery] = {}
        self._open = False
        self._draining = False

    def join(self, route: Route) -> None:
        queue = route.queue(self.wire.prefix, self._lane)
        if queue not in self._benches and self._worker.serves(route):
            bench = self._benches[queue] = SimpleQueue()
            threading.Thread(target=self._work, args=[bench], name=queue, daemon=True).start()
            self._subscribe(queue)

    def drain(self) -> None:
        """Take no more orders, and set `drained` when those in hand are answered."""
        self._draining = True
        for tag in self._subscriptions:
            self.receiving.basic_cancel(tag, partial(self._on_unsubscribed, tag))
        self._check_drained()

    def on_open(self) -> None:
        self._open = True
        self.receiving.basic_qos(prefetch_count=self._lane.prefetch, callback=proceed)
        self.receiving.queue_bind(self.inbox, self.wire.exchange, callback=proceed)
        for queue in self._benches:
            self._subscribe(queue)

    def on_lost(self) -> None:
        self._open = False
        for held in (self._subscriptions, self._in_hand, self._fetching):
            held.clear()
        self._check_drained()

    def on_letter(self, head: Head, body: bytes) -> None:
        if head.kind == Kind.NOTICE:
            self._on_notice(head.reply_to, body)
        elif delivery := self._fetching.get(head.id):
            delivery.pieces.append(body)
            if head.kind == Kind.WHOLE:
                delivery.bench.put(self._fetching.pop(delivery.id))

    def on_return(self, head: Head) -> None:
        self._give_up(head.reply_to, head.id)

    def _give_up(self, gateway: str, correlation_id: str) -> None:
        self.send(gateway, Kind.INTERRUPTED, correlation_id, self._worker.stage.encode())

    def _subscribe(self, queue: str) -> None:
        if self._open and self.receiving.is_open and not self._draining:
            arguments = self._lane.queue_arguments
            self.receiving.queue_declare(queue, durable=True, arguments=arguments, callback=proceed)
            on_order = partial(self._on_order, self._benches[queue])
            self._subscriptions.add(self.receiving.basic_consume(queue, on_order))

    def _on_unsubscribed(self, tag: str, _: object) -> None:
        self._subscriptions.discard(tag)
        for delivery in self._in_hand:
            self.send(delivery.reply_to, Kind.HELD, delivery.id)
        self._check_drained()

    def _check_drained(self) -> None:
        if self._draining and not (self._subscriptions or self._in_hand):
            self.drained.set()

    def _on_notice(self, reply_to: str, sealed: bytes) -> None:
        try:
            notice = self.wire.open(Notice, [sealed])
        except NotConfigured:
            return self._note_malformed()
        worker = self._worker
        worker.catalog.forget(list(notice.erased))
        for route in map(Route.from_message, notice.demands):
            self.join(route)
            worker.prepare_soon(route)
        if notice.roll_call and not self._draining:
            presence = Presence(
                worker=worker.name, stage=worker.stage, plugins=worker.plugins, lane=self._lane.name
            )
            self.send(reply_to, Kind.PRESENCE, None, self.wire.seal(presence)[0])
        return None

    def _on_order(
        self,
        bench: SimpleQueue[Delivery],
        channel: Channel,
        method: Any,
        properties: Any,
        body: bytes,
    ) -> None:
        head = Head.of(properties)
        delivery = Delivery(channel, method.delivery_tag, head.id, head.reply_to, bench)
        self._in_hand.add(delivery)
        if not (delivery.id and delivery.reply_to):
            self._note_malformed()
            self._finish(delivery)
        elif method.redelivered:
            # It may have killed the last worker. Only its gateway can count how often.
            SPOILT_MESSAGES.labels("interrupted").inc()
            self._give_up(delivery.reply_to, delivery.id)
            self._finish(delivery)
        elif head.kind == Kind.OFFER:
            self._fetching[delivery.id] = delivery
            self.send(delivery.reply_to, Kind.FETCH, delivery.id)
            self.later(FETCH_SECONDS, partial(self._stop_fetching, delivery))
        else:
            delivery.pieces.append(body)
            bench.put(delivery)

    def _stop_fetching(self, delivery: Delivery) -> None:
        if self._fetching.get(delivery.id) is delivery:
            self._give_up(delivery.reply_to, delivery.id)
            self._finish(self._fetching.pop(delivery.id))

    def _finish(self, delivery: Delivery, answer: Answer | None = None) -> None:
        """Over a new connection there is nothing to do: the broker has redelivered the order."""
        if delivery.channel.is_open:
            if answer and answer.queue:
                self.enqueue(
                    answer.queue, delivery.id, delivery.reply_to, answer.deadline, answer.sealed
                )
            elif answer:
                self.send_in_pieces(delivery.reply_to, delivery.id, answer.sealed)
            delivery.channel.basic_ack(delivery.tag)
        self._in_hand.discard(delivery)
        self._check_drained()

    def _work(self, bench: SimpleQueue[Delivery]) -> None:
        while True:
            delivery = bench.get()
            try:
                self.soon(self._finish, delivery, self._answer(delivery))
            except Exception:
                log.exception("an order could not be answered")
                self.soon(self._finish, delivery)

    def _answer(self, delivery: Delivery) -> Answer | None:
        wire = self.wire
        try:
            order = wire.open(Order, delivery.pieces, delivery.id, self._worker.stage)
        except NotConfigured:
            self._note_malformed()
            return None
        self._queue_wait.observe(max(0, time.time() - order.sent_at))
        try:
            job = self._worker.run(order.job, order.deadline)
        except VouchlineError as error:
            return Answer(wire.seal(Reply(failure=failure_from(error)), delivery.id))
        if order.onward and self._lane == LIVE:
            route, now = Route.from_message(order.onward[0]), time.time()
            passed = Order(deadline=order.deadline, sent_at=now, onward=order.onward[1:])
            if len(sealed := wire.seal(passed, delivery.id, route.stage, job=job)) == 1:
                return Answer(sealed, route.queue(wire.prefix, LIVE), order.deadline)
        return Answer(wire.seal(Reply(stages_left=len(order.onward)), delivery.id, job=job))

    def _note_malformed(self) -> None:
        SPOILT_MESSAGES.labels("malformed").inc()
        log.warning("dropped a message that this mesh did not send")
