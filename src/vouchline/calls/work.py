"""What a call needs from the store and the stages. `verifier.live` does it, and answers."""

from dataclasses import dataclass, field

from vouchline.calls.events import Verdict
from vouchline.inputs.utterances import Utterance


@dataclass(frozen=True)
class Open:
    """Look up the claim and count the attempt.

    Answered with the digits to draw prompts from, or the password, or nothing for free speech.
    """

    speaker: str


@dataclass(frozen=True)
class Judge:
    """Check the latest utterance, and score it with the earlier ones. Answered with a `Result`."""

    latest: Utterance
    earlier: tuple[Utterance, ...]
    share: float
    """Of the operator's false-accept rate."""


@dataclass(frozen=True)
class Foresee:
    """That work will come if the caller says no more. It has no answer, and may be ignored."""

    judge: Judge


@dataclass(frozen=True)
class Admit:
    """Refuse an enrolment that no audio could make good."""


@dataclass(frozen=True)
class Derive:
    """Make a voiceprint, without storing it. Raises `RefusedUtterance` for one to repeat."""

    utterances: tuple[Utterance, ...] = field(repr=False)


@dataclass(frozen=True)
class Conclude:
    """The point of no return: record the verdict or store the enrolment. Answered with it."""

    verdict: Verdict


Work = Open | Judge | Admit | Derive | Conclude
