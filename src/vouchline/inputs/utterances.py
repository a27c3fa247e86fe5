"""From what a caller hands over to checked utterances."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from vouchline.audio.pcm import to_pcm
from vouchline.audio.plain_wav import plain_pcm
from vouchline.audio.reading import MAX_SECONDS, AudioSource, EncodedAudio, read_audio, source_name
from vouchline.errors import InvalidInput, LimitExceeded, RefusedUtterance
from vouchline.inputs.text import parse_text

MAX_ENROLMENT_SECONDS = 600
MAX_ENROLMENT_UTTERANCES = 200
MAX_RECITAL_SECONDS = 120  # for a recording with a text, which cannot be enrolled in pieces
OPENING_SECONDS = 30


@dataclass(frozen=True)
class PcmAudio:
    """Audio that is decoded already: mono 16-bit little-endian samples at 8 kHz."""

    pcm: bytes = field(repr=False)
    name: str = "audio"


Audio = AudioSource | PcmAudio
Recording = Audio | tuple[Audio, str | None]
"""Audio with its text, or audio alone for free speech."""


@dataclass(frozen=True)
class Utterance:
    """16-bit samples at 8 kHz, and what was said."""

    pcm: bytes = field(repr=False)
    words: tuple[str, ...]

    @property
    def seconds(self) -> float:
        return len(self.pcm) / 16000


def read_utterance(
    audio: Audio, text: str | None, rate: int | None = None, channel: int | None = None
) -> Utterance:
    words = parse_text(text)
    if not isinstance(audio, PcmAudio):
        pcm = plain_pcm(audio) if channel in (None, 1) else None
        return Utterance(pcm or to_pcm(read_audio(audio, rate=rate, channel=channel)), words)
    utterance = Utterance(audio.pcm, words)
    if not audio.pcm or len(audio.pcm) % 2:
        raise InvalidInput(f"{audio.name!r}: expected 16-bit samples, not {len(audio.pcm)} bytes")
    if utterance.seconds > MAX_SECONDS:
        raise LimitExceeded(f"{audio.name!r}: longer than the limit of {MAX_SECONDS:g} seconds")
    return utterance


def read_enrolment(
    recordings: Iterable[Recording], rate: int | None = None, channel: int | None = None
) -> tuple[list[Utterance], list[str]]:
    """The utterances, and what to call each in a message."""
    if isinstance(recordings, str | os.PathLike | EncodedAudio | np.ndarray):
        raise InvalidInput("give a list of recordings, each an (audio, text) pair or audio alone")
    utterances: list[Utterance] = []
    names: list[str] = []
    for recording in recordings:
        audio, text = recording if isinstance(recording, tuple | list) else (recording, None)
        utterances.append(read_utterance(audio, text, rate, channel))
        names.append(audio.name if isinstance(audio, PcmAudio) else source_name(audio))
        if utterances[-1].words and utterances[-1].seconds > MAX_RECITAL_SECONDS:
            raise LimitExceeded(
                f"{names[-1]!r}: with a text, a recording to enrol is limited to "
                f"{MAX_RECITAL_SECONDS} seconds: cut it into several"
            )
        seconds = sum(utterance.seconds for utterance in utterances)
        if len(utterances) > MAX_ENROLMENT_UTTERANCES or seconds > MAX_ENROLMENT_SECONDS:
            raise LimitExceeded(
                f"an enrolment is limited to {MAX_ENROLMENT_UTTERANCES} recordings and "
                f"{MAX_ENROLMENT_SECONDS} seconds"
            )
    if not utterances:
        raise InvalidInput("an enrolment needs at least one recording")
    first_seen: dict[bytes, int] = {}
    with naming_refusals(names):
        for index, utterance in enumerate(utterances):
            if bool(utterance.words) != bool(utterances[0].words):
                raise RefusedUtterance("give a text for every recording, or for none", index)
            if (earlier := first_seen.setdefault(utterance.pcm, index)) != index:
                raise RefusedUtterance(f"it repeats utterance {earlier + 1}", index)
    return utterances, names


def opening(audio: Sequence[Utterance]) -> list[Utterance]:
    """A cohort's share of an enrolment: the utterances that fit in half a minute, or the first."""
    kept = list(audio[:1])
    for utterance in audio[1:]:
        if sum(other.seconds for other in kept) + utterance.seconds <= OPENING_SECONDS:
            kept.append(utterance)
    return kept


@contextmanager
def naming_refusals(names: Sequence[str]) -> Iterator[None]:
    """The stages know a refused utterance by its number; people know it by its file."""
    try:
        yield
    except RefusedUtterance as error:
        which = f"utterance {error.index + 1} ({names[error.index]})"
        raise RefusedUtterance(f"{which} is refused: {error}", error.index) from error
