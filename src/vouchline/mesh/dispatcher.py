"""The gateway's end of one lane: queues the orders, and sees that each is answered or failed."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from queue import SimpleQueue
from typing import Any

import pika

from vouchline.errors import Overloaded, Unavailable, VouchlineError
from vouchline.mesh.link import Head, Link
from vouchline.mesh.routes import Lane, Route
from vouchline.mesh.wire import Kind, Pieces, Wire
from vouchline.v1.workers_pb2 import Notice

TICK_SECONDS = 0.1
# How long the broker or a stage's last worker may be away before jobs fail instead of waiting.
GRACE_SECONDS = 3
REMINDER_SECONDS = 10  # between notices of all demands, for a worker that missed one


class Interrupted(Unavailable):
    """The worker that had the job is gone."""

    def __init__(self, route: Route) -> None:
        super().__init__(f"a {route.stage} worker died")
        self.route = route


@dataclass(eq=False)
class Errand:
    id: str
    routes: Sequence[Route]
    """The queue that it is sent to, and those that workers pass it on to."""
    sealed: Pieces
    deadline: float
    answer: SimpleQueue[Pieces | VouchlineError] = field(default_factory=SimpleQueue)
    """Gets the pieces of the sealed reply, or an error."""
    pieces: Pieces = field(default_factory=list)
    started: float = field(default_factory=time.monotonic)
    sent: bool = False
    held: bool = False


class Dispatcher(Link):
    """No voice is put in a queue that is not known to have a worker."""

    def __init__(self, parameters: pika.URLParameters, wire: Wire, lane: Lane) -> None:
        super().__init__(parameters, wire, lane.name)
        self._lane = lane
        self._errands: dict[str, Errand] = {}
        self._unconfirmed: dict[int, Errand] = {}
        self._published = 0
        self._demanded: set[Route] = set()
        self._served: set[Route] = set()
        self._clear: set[Route] = set()
        self._counting: set[Route] = set()
        self._deserted_at: dict[Route, float] = {}
        self._lost_at: float | None = None
        self.soon(self._tick)
        self.soon(self._remind)

    def submit(self, errand: Errand) -> None:
        self._errands[errand.id] = errand
        if not self.ready:
            self._fail_if_cut_off()
        elif self.blocked:
            self._end(
                errand, Overloaded("the broker is short of memory or disk, and takes no jobs")
            )
        else:
            if (first := errand.routes[0]) in self._served:
                self._publish(errand)
            if first not in self._clear:
                self._count_workers(first)

    def passable(self, routes: Sequence[Route]) -> list[Route]:
        """The first few that have a worker and ample room. Any thread may ask.

        To save time, workers pass jobs on unconfirmed, and so would not notice a full queue.
        """
        crowded = len(self._errands) > self._lane.max_waiting // 4
        return [] if crowded else list(takewhile(self._clear.__contains__, routes))

    def abandon(self, errand: Errand) -> None:
        self._errands.pop(errand.id, None)

    def demand(self, routes: list[Route]) -> None:
        if new := set(routes) - self._demanded:
            self._demanded |= new
            self._announce(new)

    def on_open(self) -> None:
        self._published, self._lost_at = 0, None
        self.sending.confirm_delivery(self._on_confirmation)

    def on_lost(self) -> None:
        self._lost_at = self._lost_at or time.monotonic()
        self._served, self._clear, self._counting = set(), set(), set()
        self._unconfirmed, self._deserted_at = {}, {}
        for errand in [errand for errand in self._errands.values() if errand.sent]:
            self._end(errand, Unavailable(self.unreachable))

    def on_letter(self, head: Head, body: bytes) -> None:
        errand = self._errands.get(head.id)
        if errand is None:
            return
        match head.kind:
            case Kind.WHOLE:
                errand.pieces.append(body)
                self._end(errand, errand.pieces)
            case Kind.PIECE:
                errand.pieces.append(body)
            case Kind.FETCH if head.reply_to:
                self.send_in_pieces(head.reply_to, errand.id, errand.sealed)
            case Kind.HELD:
                errand.held = True
            case Kind.INTERRUPTED:
                self._clear.difference_update(errand.routes)  # one of them may be gone
                named = (route for route in errand.routes if route.stage.encode() == body)
                self._end(errand, Interrupted(next(named, errand.routes[0])))

    def on_return(self, head: Head) -> None:
        """Counting the queue's workers declares it again."""
        if errand := self._errands.get(head.id):
            errand.sent = False
            self._served.discard(errand.routes[0])

    def _publish(self, errand: Errand) -> None:
        queue = errand.routes[0].queue(self.wire.prefix, self._lane)
        self.enqueue(queue, errand.id, self.inbox, errand.deadline, errand.sealed)
        errand.sent = True
        self._published += 1
        self._unconfirmed[self._published] = errand

    def _on_confirmation(self, frame: Any) -> None:
        last = frame.method.delivery_tag
        tags = (
            [tag for tag in self._unconfirmed if tag <= last] if frame.method.multiple else [last]
        )
        for tag in tags:
            errand = self._unconfirmed.pop(tag, None)
            if errand and isinstance(frame.method, pika.spec.Basic.Nack):
                self._end(errand, Overloaded(f"the {errand.routes[0].stage} stage's queue is full"))

    def _end(self, errand: Errand, answer: Pieces | VouchlineError) -> None:
        if self._errands.pop(errand.id, None):
            errand.answer.put(answer)

    def _tick(self) -> None:
        self.later(TICK_SECONDS, self._tick)
        if not self.ready:
            return self._fail_if_cut_off()
        cutoff = time.monotonic() - TICK_SECONDS
        late = (errand for errand in self._errands.values() if errand.started < cutoff)
        for route in {route for errand in late for route in errand.routes}:
            self._count_workers(route)
        return None

    def _fail_if_cut_off(self) -> None:
        if self._lost_at and time.monotonic() - self._lost_at > GRACE_SECONDS:
            for errand in list(self._errands.values()):
                self._end(errand, Unavailable(self.unreachable))

    def _count_workers(self, route: Route) -> None:
        if route not in self._counting:
            self._counting.add(route)
            self.receiving.queue_declare(
                route.queue(self.wire.prefix, self._lane),
                durable=True,
                arguments=self._lane.queue_arguments,
                callback=partial(self._on_count, route),
            )

    def _on_count(self, route: Route, frame: Any) -> None:
        self._counting.discard(route)
        errands = [errand for errand in self._errands.values() if route in errand.routes]
        self._clear.discard(route)
        if frame.method.consumer_count:
            self._served.add(route)
            self._deserted_at.pop(route, None)
            if frame.method.message_count < self._lane.max_waiting // 2:
                self._clear.add(route)
            for errand in errands:
                if route == errand.routes[0] and not errand.sent:
                    self._publish(errand)
            return
        self._served.discard(route)
        self._demanded.add(route)
        self._announce({route})
        now = time.monotonic()
        if now - self._deserted_at.setdefault(route, now) > GRACE_SECONDS:
            missing = (
                f"no {route.describe()} serves the {self._lane.name} lane: start one with "
                f"`vouchline worker {route.stage}`"
            )
            for errand in errands:
                if not errand.held:
                    self._end(errand, Unavailable(missing))

    def _remind(self) -> None:
        self.later(REMINDER_SECONDS, self._remind)
        if self._demanded:
            self._announce(self._demanded)

    def _announce(self, routes: set[Route]) -> None:
        self.tell_workers(Notice(demands=[route.to_message() for route in routes]))
