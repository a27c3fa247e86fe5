"""The state machine of one call. It does no I/O, and its only clock is the audio.

Each method takes one thing that happened, and returns what is now to be done: events to send,
at most one piece of work, whose outcome goes to `answer` or `fail`, and notice of work to come.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from random import Random, SystemRandom

from vouchline.audio.spectrum import HOP_SAMPLES, RATE
from vouchline.calls.announcer import Announcement, Announcer
from vouchline.calls.dialogues import CollectKeys, Listen, converse
from vouchline.calls.events import Event, Evidence, Outcome, Progress, Prompt, Verdict
from vouchline.calls.keypad import Keypad
from vouchline.calls.listener import Draft, Listener
from vouchline.calls.request import CallRequest
from vouchline.calls.tape import Tape
from vouchline.calls.work import Conclude, Foresee, Judge, Work
from vouchline.errors import LimitExceeded, VouchlineError

MAX_CALL_SECONDS = 600
MAX_BACKLOG_SECONDS = 120
"""Audio that is waiting to be examined."""
MAX_WAITING_ENDS = 16

Output = Event | Work | Foresee


class Call:
    """Audio is mono 16-bit little-endian at 8 kHz. With an `announcer`, prompts are spoken.

    With `switch_ends_speech`, an answer with a text lasts until `end_speech`.
    """

    def __init__(
        self,
        request: CallRequest,
        announcer: Announcer | None = None,
        *,
        switch_ends_speech: bool = False,
        rng: Random | None = None,
    ) -> None:
        self._finds_end = request.mode == "free" or not switch_ends_speech
        self._request = request
        self._announcer = announcer
        self._dialogue = converse(request, rng or SystemRandom())
        self._tape = Tape()
        self._ends: deque[int] = deque(maxlen=MAX_WAITING_ENDS)
        self._waiting: Listener | Keypad | Work | None = None
        self._judging: Callable[[bytes], Judge] | None = None
        self._outputs: list[Output] = []
        self._answered_at = 0
        self._input_is_over = False
        self._broken: Verdict | None = None

    def start(self) -> list[Output]:
        self._resume(None)
        return self._drain()

    def hear(self, pcm: bytes) -> list[Output]:
        if not self._takes_input:
            return []
        tape = self._tape
        if tape.end + len(pcm) // 2 - tape.start > MAX_BACKLOG_SECONDS * RATE:
            return self.abort(_over_limit(f"{MAX_BACKLOG_SECONDS} seconds of audio at once"))
        if tape.end > MAX_CALL_SECONDS * RATE:
            return self.abort(_over_limit(f"{MAX_CALL_SECONDS} seconds"))
        tape.append(pcm)
        return self._drain()

    def press(self, key: str) -> list[Output]:
        keypad = self._waiting
        if isinstance(keypad, Keypad) and keypad.press(key, self._tape.end):
            self._take_claim(keypad)
        return self._drain()

    def end_speech(self) -> list[Output]:
        """The switch knows that the caller has finished, so no pause need be waited for."""
        if self._takes_input:
            self._ends.append(self._tape.end)
        return self._drain()

    def end_input(self) -> list[Output]:
        """Nothing more will come. Unless it follows `end_speech`, that is a hang-up."""
        if max([self._answered_at, *self._ends]) < self._tape.end or not self._tape.end:
            return self.hang_up()
        self._input_is_over = True
        return self._drain()

    def hang_up(self) -> list[Output]:
        self._break_off("hung_up")
        return self._drain()

    def abort(self, error: VouchlineError) -> list[Output]:
        self._break_off(error.reason, str(error))
        return self._drain()

    def answer(self, value: object) -> list[Output]:
        """The work is done."""
        if isinstance(self._waiting, Conclude):
            assert isinstance(value, Verdict)
            self._end(value)
        elif self._broken is not None:
            self._conclude(self._broken)
        else:
            self._resume(value)
        return self._drain()

    def fail(self, error: VouchlineError) -> list[Output]:
        """The work failed."""
        work, failure = self._waiting, self._failure(error.reason, str(error))
        if isinstance(work, Conclude) and self._broken is not None:
            self._end(self._broken)
        elif isinstance(work, Conclude) or self._broken is not None:
            self._broken = failure if self._broken is None else self._broken
            self._conclude(self._broken)
        else:
            self._resume(None, error)
        return self._drain()

    @property
    def seconds_to_spare(self) -> float:
        """Of audio, that must still come before anything can be decided."""
        waiting = self._waiting
        return (waiting.due - self._tape.end) / RATE if isinstance(waiting, Listener) else 0

    @property
    def _takes_input(self) -> bool:
        is_ending = self._waiting is None or isinstance(self._waiting, Conclude)
        return not (is_ending or self._input_is_over) and self._broken is None

    def _drain(self) -> list[Output]:
        while isinstance(self._waiting, Listener | Keypad) and self._attend(self._waiting):
            pass
        outputs, self._outputs = self._outputs, []
        return outputs

    def _attend(self, waiting: Listener | Keypad) -> bool:
        """Take the next step that the input so far allows, if there is one."""
        if isinstance(waiting, Listener) and self._ends and self._ends[0] < waiting.due:
            self._answered_at = self._ends.popleft()
            self._resume(waiting.finish(self._answered_at))
        elif self._tape.end < waiting.due:
            if self._input_is_over:
                self._break_off("hung_up")
            return False
        elif isinstance(waiting, Keypad):
            self._take_claim(waiting)
        else:
            now, heard = waiting.due, waiting.examine()
            if isinstance(heard, Draft):
                assert self._judging
                self._outputs.append(Foresee(self._judging(heard.pcm)))
            elif heard is not None:
                self._answered_at = now
                self._resume(heard)
        return True

    def _take_claim(self, keypad: Keypad) -> None:
        self._skip_to_now()
        self._resume(keypad.digits)

    def _resume(self, value: object, error: VouchlineError | None = None) -> None:
        """Run the dialogue until it has to wait."""
        try:
            step = self._dialogue.throw(error) if error else self._dialogue.send(value)
            while isinstance(step, Evidence | Progress):
                self._outputs.append(step)
                step = next(self._dialogue)
        except StopIteration as stop:
            self._conclude(stop.value)
            return
        except VouchlineError as uncaught:
            self._broken = self._failure(uncaught.reason, str(uncaught))
            self._conclude(self._broken)
            return
        if isinstance(step, Listen):
            announcement = self._announce(step.prompt) if step.prompt else Announcement()
            self._waiting = Listener(self._tape, step.expected, announcement, self._finds_end)
            self._judging = step.judging
        elif isinstance(step, CollectKeys):
            self._waiting = Keypad(self._tape.end + len(self._announce(step.prompt).pcm) // 2)
        else:
            self._waiting = step
            self._outputs.append(step)

    def _announce(self, prompt: Prompt) -> Announcement:
        """What came before random digits or a spoken prompt cannot be the answer to them."""
        announcement = self._announcer.speak(prompt) if self._announcer else Announcement()
        if prompt.words or announcement.pcm:
            self._skip_to_now()
        self._outputs.append(replace(prompt, pcm=announcement.pcm))
        return announcement

    def _skip_to_now(self) -> None:
        """In whole frames, so that how much had arrived by then does not shift the next ones."""
        tape = self._tape
        tape.discard(self._ends[-1] if self._ends else tape.start)
        tape.discard(tape.end - max(0, tape.end - tape.start) % HOP_SAMPLES)
        self._ends.clear()

    def _break_off(self, reason: str, message: str = "") -> None:
        """Work in progress is awaited and its outcome ignored, unless it is the conclusion."""
        if self._waiting is None or isinstance(self._waiting, Conclude) or self._broken is not None:
            return
        self._broken = self._failure(reason, message)
        if isinstance(self._waiting, Listener | Keypad):
            self._conclude(self._broken)

    def _failure(self, reason: str, message: str) -> Verdict:
        is_enrolment = self._request.action == "enroll"
        return Verdict(Outcome.NOT_ENROLLED if is_enrolment else Outcome.UNSURE, reason, message)

    def _conclude(self, verdict: Verdict) -> None:
        self._dialogue.close()
        self._tape = Tape()
        self._waiting = Conclude(replace(verdict, audio_seconds=self._answered_at / RATE))
        self._outputs.append(self._waiting)

    def _end(self, verdict: Verdict) -> None:
        """Every outcome is thanked alike: telling the caller is the dialplan's choice."""
        if self._announcer and self._request.mode != "free":
            self._announce(Prompt("thanks"))
        self._waiting = None
        self._outputs.append(verdict)


def _over_limit(limit: str) -> LimitExceeded:
    return LimitExceeded(f"a call is limited to {limit}")
