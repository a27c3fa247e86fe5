"""A simulated caller's speech, from recordings."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import pairwise
from pathlib import Path
from typing import Self

from vouchline.audio.cutting import word_edges
from vouchline.audio.pcm import from_pcm
from vouchline.audio.spectrum import RATE
from vouchline.errors import InvalidInput
from vouchline.inputs.tables import Row
from vouchline.inputs.utterances import Utterance, read_utterance


@dataclass(frozen=True)
class Recording:
    utterance: Utterance
    cuts: Sequence[int] = ()
    """The samples at which its words meet. Without them, it is cut where it is quietest."""

    @classmethod
    def from_row(cls, row: Row) -> Self:
        """A manifest may have a column `cuts`, in seconds."""
        utterance = read_utterance(row.audio, row.text)
        try:
            cuts = [round(float(seconds) * RATE) for seconds in row.cells.get("cuts", "").split()]
        except (ValueError, OverflowError) as error:
            raise InvalidInput(f"{row.where}: `cuts` holds seconds, between spaces") from error
        if cuts and len(cuts) != len(utterance.words) - 1:
            raise InvalidInput(f"{row.where}: give one cut between each two words")
        return cls(utterance, cuts)

    def takes(self) -> Iterator[tuple[str, bytes]]:
        """Each word, and its audio."""
        pcm, words = self.utterance.pcm, self.utterance.words
        if not words:
            return
        edges = [0, *self.cuts, len(pcm)] if self.cuts else word_edges(from_pcm(pcm), len(words))
        if edges is not None:
            for word, (start, end) in zip(words, pairwise(edges), strict=True):
                yield word, pcm[2 * start : 2 * end]


def demo_manifest(*, to_enrol: bool) -> Path:
    """The demo's recordings, with their cuts."""
    return Path(str(files(__package__) / f"demo-{'enroll' if to_enrol else 'test'}.csv"))


class Voice:
    """It uses every take of a word before any again, as the gateway takes that for a replay."""

    def __init__(self, recordings: Iterable[Recording]) -> None:
        self._whole: deque[Utterance] = deque()
        self._takes: dict[str, deque[bytes]] = defaultdict(deque)
        for recording in recordings:
            self._whole.append(recording.utterance)
            for word, pcm in recording.takes():
                self._takes[word].append(pcm)
        self.first_text = " ".join(self._whole[0].words)

    @property
    def vocabulary(self) -> set[str]:
        return set(self._takes)

    def say(self, words: Sequence[str]) -> bytes:
        """Those words, cut from the recordings. With none, the next recording whole."""
        if not words:
            self._whole.rotate(-1)
            return self._whole[-1].pcm
        if missing := set(words) - self.vocabulary:
            raise InvalidInput(
                f"the prompt asks for {min(missing)!r}, which is in none of the recordings' texts"
            )
        return b"".join(self._take(word) for word in words)

    def _take(self, word: str) -> bytes:
        self._takes[word].rotate(-1)
        return self._takes[word][-1]
