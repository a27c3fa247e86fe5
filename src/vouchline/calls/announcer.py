"""Speaks prompts, from one recording for each digit and phrase."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources.abc import Traversable
from typing import Self

from vouchline.audio.pcm import to_pcm
from vouchline.audio.reading import EncodedAudio, read_audio
from vouchline.audio.spectrum import RATE
from vouchline.calls.events import Cue, Prompt
from vouchline.errors import NotConfigured

DIGITS = tuple("0123456789")
MAX_CLIP_SECONDS = 20
PAUSE = bytes(2 * RATE // 10)

_PHRASES: dict[Cue, tuple[str, ...]] = {
    "claim": ("claim",),
    "say": ("say",),
    "more": ("more",),
    "again": ("again",),
    "enrol": ("enrol",),
    "next": (),
    "password": ("password",),
    "talk": (),
    "thanks": ("thanks",),
}
CLIPS = (*DIGITS, *(name for names in _PHRASES.values() for name in names), "beep")


@dataclass(frozen=True)
class Announcement:
    pcm: bytes = field(default=b"", repr=False)
    answer_from: int = 0
    """The sample at which a caller knows enough to begin: where the last digit starts."""
    words_end: int = 0
    """The sample after which only the tone is left."""


@dataclass(frozen=True)
class Announcer:
    clips: Mapping[str, bytes] = field(repr=False)

    @classmethod
    def from_folder(cls, folder: Traversable) -> Self:
        """It holds NAME.wav for each of `CLIPS`, at any rate."""
        clips = {}
        for name in CLIPS:
            file = folder / f"{name}.wav"
            if not file.is_file():
                raise NotConfigured(f"the prompts in {folder} lack {name}.wav")
            audio = EncodedAudio(file.read_bytes(), str(file))
            clips[name] = to_pcm(read_audio(audio, max_seconds=MAX_CLIP_SECONDS))
        return cls(clips)

    def speak(self, prompt: Prompt) -> Announcement:
        """Free speech belongs to a conversation, which is not interrupted."""
        names = [*_PHRASES[prompt.cue], *prompt.words]
        if prompt.cue == "again" and not prompt.words:
            names.append("password")
        if not names:
            return Announcement()
        pcm = PAUSE.join(self.clips[name] for name in names)
        words_end = len(pcm) // 2
        last_digit = len(self.clips[names[-1]]) // 2 if prompt.words else 0
        if prompt.cue not in ("claim", "thanks"):
            pcm += PAUSE + self.clips["beep"]
        return Announcement(pcm, words_end - last_digit, words_end)
