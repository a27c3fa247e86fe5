"""Asks which workers are there."""

import time
from contextlib import closing, suppress

import pika

from vouchline.errors import NotConfigured, Unavailable
from vouchline.mesh.link import Head, Link, broker_parameters
from vouchline.mesh.wire import Wire
from vouchline.settings import Settings
from vouchline.store import Store
from vouchline.v1.workers_pb2 import Notice, Presence

ANSWER_SECONDS = 1


class _Caller(Link):
    def __init__(self, parameters: pika.URLParameters, wire: Wire) -> None:
        super().__init__(parameters, wire, "roll-call")
        self.answers: list[Presence] = []

    def on_letter(self, head: Head, body: bytes) -> None:
        with suppress(NotConfigured):
            self.answers.append(self.wire.open(Presence, [body]))


def call_roll(settings: Settings, store: Store) -> list[Presence]:
    """One answer for each worker and lane."""
    with closing(_Caller(broker_parameters(settings), Wire(store.keys))) as caller:
        caller.start()
        caller.settled.wait()
        if not caller.ready:
            raise Unavailable(caller.unreachable)
        caller.soon(caller.tell_workers, Notice(roll_call=True))
        time.sleep(ANSWER_SECONDS)
    return caller.answers
