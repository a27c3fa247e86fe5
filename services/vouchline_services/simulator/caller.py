"""A person on a simulated line: they listen to each prompt, and answer it."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vouchline.audio.spectrum import RATE
from vouchline.calls.events import Event, Prompt, Verdict
from vouchline.calls.listener import HESITATION_SECONDS
from vouchline.errors import Unavailable
from vouchline_services.gateway.metronome import FRAME_BYTES, FRAME_SECONDS, Metronome
from vouchline_services.simulator.line import Line
from vouchline_services.simulator.voice import Voice

REACTION_SECONDS = 0.3
FREE_SPEECH_SECONDS = 40


@dataclass(frozen=True)
class Habits:
    keys: str = ""
    """The id to key in when asked for one."""
    echo: float = 0.0
    """The share of each prompt's amplitude that the line sends back."""
    answers: int | None = None
    """How many prompts to answer before hanging up."""
    chunk_bytes: int = FRAME_BYTES
    """When not in real time."""
    frames: int = 1
    """To a message, in real time."""


@dataclass(frozen=True)
class Report:
    verdict: Verdict
    seconds: float
    delay_seconds: float | None
    """From sending the audio that ended the speech to hearing back, on a call in real time."""


class Caller:
    """With a `metronome` they speak in real time; without, as fast as the line takes it."""

    def __init__(
        self, line: Line, voice: Voice, habits: Habits, metronome: Metronome | None = None
    ) -> None:
        self._line = line
        self._voice = voice
        self._habits = habits
        self._metronome = metronome
        self._unsent = bytearray()
        self._sent_at: list[float] = []
        self._answers = self._beats = 0

    async def call(self, tell: Callable[[Event], None] = lambda _: None) -> Report:
        started = time.monotonic()
        await self._line.open()
        if self._metronome:
            self._metronome.add(self._send_frame)
        verdict = None
        try:
            async for received in self._line.received():
                if isinstance(received, bytes):
                    self._emit(self._echo_of(received))
                    continue
                tell(received)
                if isinstance(received, Prompt):
                    self._respond(received)
                elif isinstance(received, Verdict):
                    verdict = received
        finally:
            if self._metronome:
                self._metronome.remove(self._send_frame)
            await self._line.close()
        if verdict is None:
            raise Unavailable("the call ended with no verdict")
        return Report(verdict, time.monotonic() - started, self._delay(verdict))

    def _respond(self, prompt: Prompt) -> None:
        if prompt.cue == "thanks":
            return
        if self._answers == self._habits.answers:
            self._line.hang_up()
            return
        self._answers += 1
        if prompt.cue == "claim":
            for key in f"{self._habits.keys}#":
                self._line.press(key)
        elif prompt.cue == "talk":
            self._talk()
        else:
            self._emit(_silence(REACTION_SECONDS) + self._voice.say(prompt.words))
            if not self._metronome:
                self._emit(_silence(HESITATION_SECONDS + REACTION_SECONDS))

    def _talk(self) -> None:
        speech = bytearray()
        while len(speech) < 2 * RATE * FREE_SPEECH_SECONDS:
            speech += self._voice.say(()) + _silence(1)
        self._emit(bytes(speech))

    def _echo_of(self, pcm: bytes) -> bytes:
        if not self._habits.echo:
            return bytes(len(pcm))
        return (np.frombuffer(pcm, "<i2") * self._habits.echo).astype("<i2").tobytes()

    def _emit(self, pcm: bytes) -> None:
        if self._metronome:
            self._unsent += pcm
            return
        size = self._habits.chunk_bytes
        for start in range(0, len(pcm), size):
            self._line.send(pcm[start : start + size])

    def _send_frame(self) -> None:
        self._beats, frames = self._beats + 1, self._habits.frames
        if self._beats % frames == 0:
            size = frames * FRAME_BYTES
            audio = bytes(self._unsent[:size]).ljust(size, b"\0")
            del self._unsent[:size]
            self._sent_at += [time.monotonic()] * frames
            self._line.send(audio)

    def _delay(self, verdict: Verdict) -> float | None:
        last = math.ceil(round(verdict.audio_seconds / FRAME_SECONDS, 6)) - 1
        if not (verdict.speech_seconds and 0 <= last < len(self._sent_at)):
            return None
        delay = self._line.prompted_at - self._sent_at[last]
        return delay if delay >= 0 else None  # free speech ends with no farewell


def _silence(seconds: float) -> bytes:
    return bytes(2 * round(seconds * RATE))
