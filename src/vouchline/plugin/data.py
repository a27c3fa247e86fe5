"""What plugins are handed, and what they hand back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from vouchline.audio.spectrum import Floats

Arrays = Mapping[str, NDArray[Any]]
"""A step's output, a voiceprint part or a background model: numeric or unicode arrays by name.

Treat them as read-only. Frame-level outputs hold `frames`, `(frames, dims)`, and `ms`,
`(frames,)`: when each frame starts in the recording. A word alignment holds `bounds_ms`,
`(words, 2)`: when each word of the text starts and ends.
"""


@dataclass(frozen=True)
class Example:
    """One utterance, as a preprocessor or a classifier sees it."""

    inputs: tuple[Arrays, ...]
    """The outputs of the steps that the recipe lists under `inputs`, in that order."""
    words: tuple[str, ...] = ()
    """The text; empty for free speech."""
    speaker: int = 0
    """Tells apart the speakers of a corpus or a cohort."""
    source: int = 0
    """Which recording this is. Augmented copies share the number and the timing of theirs."""
    augmented: bool = False
    weight: float = 1.0
    """A recording and its augmented copies weigh 1 together."""

    @property
    def frames(self) -> Floats:
        """The first input's `(frames, dims)`."""
        return self.inputs[0]["frames"]


@dataclass(frozen=True)
class Enrolment:
    """What a speaker's part of a voiceprint is learnt from."""

    examples: Sequence[Example]
    impostors: Sequence[Example] = ()
    """The cohort's utterances, passed through this speaker's earlier steps as a claim would be.

    Empty unless the recipe asks for a cohort.
    """
