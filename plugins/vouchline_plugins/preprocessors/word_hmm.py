"""Align an utterance with its text, by word HMMs learnt from the speaker's own enrolment."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vouchline.plugin import (
    HOP_MS,
    Arrays,
    Enrolment,
    Example,
    Preprocessor,
    RefusedUtterance,
    Unscorable,
    compiled,
)
from vouchline_plugins.numerics.gmm import step_towards
from vouchline_plugins.numerics.state_statistics import state_sums
from vouchline_plugins.numerics.viterbi import Indices
from vouchline_plugins.numerics.word_models import Alignment, WordModels
from vouchline_plugins.numerics.word_training import Recording, align_recordings, estimate

Ints = NDArray[np.int32]

_ADAPTATION_FRAMES = 20.0
"""What a state's mean weighs against a new call's frames."""


@dataclass(frozen=True)
class WordHmmSettings:
    states: int = 10
    """For each word."""
    refuse_below: float = -1.9
    """An enrolment utterance whose margin is lower, by the others' models, has the wrong text."""

    def __post_init__(self) -> None:
        if self.states < 3:
            raise ValueError("a word needs at least 3 states")


class WordHmm(Preprocessor[WordHmmSettings]):
    """Reads `frames` and `ms`.

    Gives `bounds_ms`; `states`, `(frames,)`, each under `state_count` and -1 in a pause; and
    `margin`, which is near 0 if the text was said and negative if other words fit better.
    """

    Settings = WordHmmSettings
    needs_text = True

    def enroll(self, enrolment: Enrolment) -> Arrays:
        vocabulary = sorted({word for example in enrolment.examples for word in example.words})
        by_source = self._recordings(enrolment.examples, vocabulary)
        recordings = list(by_source.values())
        shape = len(vocabulary), self.settings.states
        columns, margins = align_recordings(recordings, *shape)
        worst = min(margins, key=margins.__getitem__, default=None)
        if worst is not None and margins[worst] < self.settings.refuse_below:
            raise RefusedUtterance(
                "its words do not sound like the same words in the other utterances: "
                "check its text, and that the same person speaks",
                list(by_source)[worst],
            )
        models = estimate(recordings, columns, *shape)
        return {"words": np.array(vocabulary), "means": models.means, "precision": models.precision}

    def adapt(self, examples: Sequence[Example], part: Arrays) -> Arrays:
        frames = np.concatenate([example.frames for example in examples])
        columns = np.concatenate([self._align(example, part).columns for example in examples])
        counts, sums = state_sums(frames, columns, len(part["means"]))
        return {**part, "means": step_towards(part["means"], counts, sums, _ADAPTATION_FRAMES)}

    def apply(self, example: Example, part: Arrays) -> Arrays:
        alignment = self._align(example, part)
        ms, count = example.inputs[0]["ms"], len(example.words)
        bounds_ms, states = _in_words(alignment.places, alignment.columns, ms, count)
        return {
            "bounds_ms": bounds_ms,
            "states": states,
            "state_count": np.array(len(part["means"]) - 1, np.int32),
            "margin": np.array(alignment.margin, np.float32),
        }

    def _align(self, example: Example, part: Arrays) -> Alignment:
        models = WordModels(part["means"], part["precision"], self.settings.states)
        alignment = models.align(example.frames, _numbered(example.words, part["words"].tolist()))
        if alignment is None:
            raise Unscorable(f"there is too little speech for {len(example.words)} words")
        return alignment

    def _recordings(
        self, examples: Sequence[Example], vocabulary: list[str]
    ) -> dict[int, Recording]:
        copies: dict[int, list[Example]] = defaultdict(list)
        for example in sorted(examples, key=lambda example: example.augmented):
            copies[example.source].append(example)
        recordings = {}
        for source, (first, *rest) in copies.items():
            if len(first.frames) < len(first.words) * self.settings.states:
                raise RefusedUtterance(f"too little speech for {len(first.words)} words", source)
            recordings[source] = Recording(
                np.stack([example.frames for example in (first, *rest)]),
                first.inputs[0]["ms"],
                _numbered(first.words, vocabulary),
            )
        return recordings


def _numbered(words: Sequence[str], vocabulary: list[str]) -> Indices:
    return np.array([vocabulary.index(word) for word in words], np.intp)


@compiled()
def _in_words(places: Indices, columns: Indices, ms: Ints, words: int) -> tuple[Ints, Ints]:
    """Each word's start and end, `(words, 2)`, and each frame's state, or -1 in a pause."""
    if len(ms) != len(places):
        raise ValueError("`ms` and `frames` differ in length")
    bounds, states = np.empty((words, 2), np.int32), np.empty(len(places), np.int32)
    previous = -1
    for frame, place in enumerate(places):
        states[frame] = columns[frame] if place >= 0 else -1
        if place >= 0:
            if place != previous:
                bounds[place, 0], previous = ms[frame], place
            bounds[place, 1] = ms[frame] + HOP_MS
    return bounds, states
