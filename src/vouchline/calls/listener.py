"""Cuts one answer out of a call's audio.

The audio is examined only at positions that the audio itself decides, so the answer is the same
in any chunk size. Between those positions, hearing costs an append. Positions count samples from
the start of the call.
"""

from dataclasses import dataclass, field

import numpy as np

from vouchline.audio.pcm import from_pcm
from vouchline.audio.power import pcm_spectrum
from vouchline.audio.spectrum import HOP_SAMPLES, RATE, Floats
from vouchline.audio.speech import MIN_SPEECH_SECONDS, TOTAL, Activity, outline, speech_in
from vouchline.calls.announcer import Announcement
from vouchline.calls.echo import echo_delay
from vouchline.calls.tape import Tape

PAUSE_SECONDS = 0.8
"""The silence that ends an answer. Shorter answers sooner, and cuts off more slow callers."""
HESITATION_SECONDS = 2.0
"""The same, while there is too little speech for the words that were asked for."""
WAIT_SECONDS = 7.0
"""For an answer to begin."""
HEAD_START_SECONDS = 0.2
"""How long before its end an answer is drafted. With more, more pauses would pass for the end."""
MAX_DRAFTS = 3
"""Of one answer. Each is scored, so with more a halting caller would cost more."""

_FULL_WORD_SECONDS = 0.28
_LEAST_WORD_SECONDS = 0.12
"""With less speech for each word, the sound was a cough or a click."""
_LEAD = RATE // 2
_TAIL = RATE * 2 // 5
_ECHO_SMEAR = RATE // 25
_VOICE_RANGE_DB = 25.0
"""Sound further under the answer's peak is the room's, and does not prolong the answer."""


@dataclass(frozen=True)
class Expectation:
    words: int = 0
    """0 for free speech."""
    pause_seconds: float = PAUSE_SECONDS
    drafts: int = 0

    @property
    def longest_seconds(self) -> float:
        return 4 + 1.5 * self.words


@dataclass(frozen=True)
class Answer:
    """With no speech, it is empty."""

    pcm: bytes = field(default=b"", repr=False)
    speech_seconds: float = 0.0
    snr_db: float = 0.0
    declared: bool = False
    """Whether the switch said that the speech was over."""


@dataclass(frozen=True)
class Draft:
    """What the answer will be if the pause goes on: an answer keeps only the start of its pause."""

    pcm: bytes = field(repr=False)


class Listener:
    """Listens from the start of the tape, where the announcement begins to play."""

    def __init__(
        self, tape: Tape, expected: Expectation, announcement: Announcement, finds_end: bool
    ) -> None:
        """Unless it `finds_end` by itself, it waits for `finish`, however long the pauses."""
        self._tape = tape
        self._finds_end = finds_end
        self._expected = expected
        self._playing = announcement if announcement.pcm else None
        self._outline: Floats = np.zeros(0, np.float32)
        self._drafted: set[tuple[int, int]] = set()
        played = tape.start + len(announcement.pcm) // 2
        self._deadline = played + _samples(WAIT_SECONDS)
        self.due = played if self._playing else played + _samples(expected.pause_seconds)
        """The next position at which anything can be decided."""

    def examine(self) -> Answer | Draft | None:
        """Call it once the tape reaches `due`. An answer uses up the tape to there."""
        now, tape, expected = self.due, self._tape, self._expected
        self.due += _samples(expected.pause_seconds)
        if self._playing:
            self._skip_prompt(self._playing, now)
            return None
        if not self._finds_end:
            return None
        activity = self._activity(now)
        if activity.active.any():
            first, last = self._span(activity)
            start, end = max(tape.start, first - _LEAD), last + _TAIL
            is_full = activity.speech_seconds >= _FULL_WORD_SECONDS * expected.words
            over = last + _samples(expected.pause_seconds if is_full else HESITATION_SECONDS)
            over = min(over, first + _samples(expected.longest_seconds))
            if now < over:
                return self._wait(now, over, (start, end))
            if self._is_speech(activity):
                pcm = tape.cut(start, min(now, end))
                tape.discard(now)
                return Answer(pcm, activity.speech_seconds, activity.snr_db)
        if now >= self._deadline:
            tape.discard(now)
            return Answer()
        stale = max(0, (now - _LEAD - tape.start) // HOP_SAMPLES)
        self._outline = self._outline[stale:]
        tape.discard(tape.start + stale * HOP_SAMPLES)
        return None

    def finish(self, now: int) -> Answer:
        """The switch says that the speech ends here."""
        if self._playing:
            self._skip_prompt(self._playing, now)
        activity = self._activity(now)
        pcm = self._tape.cut(self._tape.start, now)
        self._tape.discard(now)
        if not self._is_speech(activity):
            return Answer(declared=True)
        return Answer(pcm, activity.speech_seconds, activity.snr_db, declared=True)

    def _wait(self, now: int, over: int, span: tuple[int, int]) -> Draft | None:
        """For the pause to last until `over`. Shortly before, the answer is drafted."""
        wake, draft = over, None
        if len(self._drafted) < self._expected.drafts and span not in self._drafted:
            if now < (ready := max(span[1], over - _samples(HEAD_START_SECONDS))):
                wake = min(wake, ready)
            else:
                self._drafted.add(span)
                draft = Draft(self._tape.cut(*span))
        self.due = min(self.due, max(wake, now + 5 * HOP_SAMPLES))
        return draft

    def _skip_prompt(self, prompt: Announcement, now: int) -> None:
        """On a line with no echo, the caller may speak over the end of the prompt."""
        start = self._tape.start
        delay = echo_delay(from_pcm(prompt.pcm), from_pcm(self._tape.cut(start, now)))
        skipped = prompt.answer_from if delay is None else prompt.words_end + delay + _ECHO_SMEAR
        self._playing = None
        self._tape.discard(start + skipped)
        self.due = max(self.due, start + skipped + _samples(self._expected.pause_seconds))

    def _activity(self, now: int) -> Activity:
        analysed = self._tape.start + len(self._outline) * HOP_SAMPLES
        fresh = outline(pcm_spectrum(self._tape.cut(analysed, now)))
        self._outline = np.concatenate([self._outline, fresh]) if len(self._outline) else fresh
        return speech_in(self._outline)

    def _span(self, activity: Activity) -> tuple[int, int]:
        frames = np.flatnonzero(activity.active)
        energy = self._outline[frames, TOTAL]
        last = frames[energy >= energy.max() * 10 ** (-_VOICE_RANGE_DB / 10)][-1]
        start = self._tape.start
        return start + int(frames[0]) * HOP_SAMPLES, start + int(last + 1) * HOP_SAMPLES

    def _is_speech(self, activity: Activity) -> bool:
        least = max(MIN_SPEECH_SECONDS, _LEAST_WORD_SECONDS * self._expected.words)
        return activity.speech_seconds >= least


def _samples(seconds: float) -> int:
    return round(seconds * RATE)
