"""Callers for tests of live calls: the demo voices, on a state machine or on real sockets."""

import functools
import inspect
from contextlib import asynccontextmanager
from functools import cache
from random import Random
from types import SimpleNamespace

import numpy as np
import soundfile
import uvloop

from vouchline.batch import by_speaker
from vouchline.calls.announcer import CLIPS
from vouchline.calls.events import Prompt, Verdict
from vouchline.calls.machine import Call
from vouchline.calls.request import CallRequest
from vouchline.calls.work import Foresee, Work
from vouchline.errors import VouchlineError
from vouchline.inputs.tables import read_table
from vouchline.roles import Role
from vouchline.settings import load_settings
from vouchline.verifier.live import LiveCall
from vouchline_services.gateway.addresses import Addresses
from vouchline_services.gateway.server import open_gateway
from vouchline_services.simulator.switch import switch
from vouchline_services.simulator.voice import Recording, Voice, demo_manifest


@cache
def recordings(name, to_enrol=False):
    rows = by_speaker(read_table(demo_manifest(to_enrol=to_enrol)))[name]
    return [Recording.from_row(row) for row in rows]


def voice(name, to_enrol=False):
    """With `to_enrol`, it speaks from the recordings that the demo store was enrolled with."""
    return Voice(recordings(name, to_enrol))


def silence(seconds):
    return bytes(2 * round(8000 * seconds))


class Scripted(Random):
    """Draws these prompts, in order."""

    def __new__(cls, *texts):
        return super().__new__(cls)

    def __init__(self, *texts):
        super().__init__(0)
        self._texts = iter(texts)

    def sample(self, population, count):
        return next(self._texts).split()


class Conversation:
    """A state machine whose work is done at once, by `do`."""

    def __init__(self, call, do, foresee=lambda work: None):
        self.call, self.events, self.work, self._do = call, [], [], do
        self.foreseen, self._foresee = [], foresee
        self.act(call.start())

    def act(self, outputs):
        for output in outputs:
            if isinstance(output, Foresee):
                self.foreseen.append(output.judge)
                self._foresee(output.judge)
                continue
            if not isinstance(output, Work):
                self.events.append(output)
                continue
            self.work.append(output)
            try:
                answer = self._do(output)
            except VouchlineError as error:
                self.act(self.call.fail(error))
            else:
                self.act(self.call.answer(answer))

    def hear(self, pcm, chunk_bytes=1 << 20):
        for start in range(0, len(pcm), chunk_bytes):
            self.act(self.call.hear(pcm[start : start + chunk_bytes]))

    def reply(self, pcm):
        """Speech, and then silence until it has been noticed."""
        told = len(self.events)
        self.hear(pcm)
        while len(self.events) == told and self.verdict is None:
            self.hear(silence(0.1))

    def answer_with(self, speaker):
        while self.verdict is None:
            self.reply(speaker.say(self.prompts[-1].words))
        return self.verdict

    @property
    def prompts(self):
        return [event for event in self.events if isinstance(event, Prompt)]

    @property
    def verdict(self):
        return next((event for event in self.events if isinstance(event, Verdict)), None)


def live(verifier, speaker, rng=None, announcer=None, switch_ends_speech=False, **fields):
    """A conversation with the real verifier. Its `live` is the I/O side."""
    request = CallRequest(speaker, **fields)
    side = LiveCall(verifier.desk, request)
    call = Call(request, announcer, switch_ends_speech=switch_ends_speech, rng=rng or Random(1))
    conversation = Conversation(call, side.do, side.foresee)
    conversation.live = side
    return conversation


def write_brief_prompts(folder):
    """An operator's own prompts, of 20 ms each, as AudioSocket plays them in real time."""
    rng = np.random.default_rng(0)
    for name in CLIPS:
        soundfile.write(folder / f"{name}.wav", rng.uniform(-0.3, 0.3, 160), 8000)
    return folder


def in_event_loop(test):
    """Lets pytest run a coroutine function."""

    @functools.wraps(test)
    def run(*arguments, **fixtures):
        uvloop.run(test(*arguments, **fixtures))

    run.__signature__ = inspect.signature(test)
    del run.__wrapped__
    return run


@asynccontextmanager
async def exchange(verifier, name="pbx", **client_settings):
    """A gateway on real sockets. `switch(protocol)` holds a new token of the role `switch`."""
    token = verifier.desk.store.tokens.create(name, Role.SWITCH)
    own = verifier.desk.settings
    shared = {"prompts": own.prompts, "twilio_auth_token": own.twilio_auth_token}
    settings = load_settings(token=token, **shared | client_settings)
    async with open_gateway(verifier, Addresses("127.0.0.1:0")) as bound:
        yield SimpleNamespace(
            addresses=bound,
            token=token,
            url=f"http://{bound.http}",
            switch=lambda protocol: switch(
                protocol, settings, bound.grpc if protocol == "grpc" else bound.http
            ),
        )
