"""Marks where one enrolled speaker talks in a long recording."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from vouchline.audio.pcm import to_pcm
from vouchline.audio.reading import AudioSource, read_audio
from vouchline.audio.segmenting import STEP_SAMPLES, Span, segment
from vouchline.audio.spectrum import RATE
from vouchline.errors import NotConfigured
from vouchline.inputs.utterances import Utterance
from vouchline.verifier.desk import Desk

MAX_SECONDS = 2 * 3600
MAX_PAIR_STEPS = 20
"""Two short segments may be one turn, with too little speech in either: they get a second try."""
MAX_PAUSE_STEPS = 3
"""Shorter than any segment, so that nobody else's is joined over."""


@dataclass(frozen=True)
class Turn:
    start_seconds: float
    end_seconds: float


def track(
    desk: Desk,
    name: str,
    audio: AudioSource,
    *,
    rate: int | None = None,
    channel: int | None = None,
    progress: Callable[[Sequence[Span]], Iterable[Span]] = iter,
) -> list[Turn]:
    """The recording is split where the voice changes, and each piece is verified as free speech."""
    desk.require_admin("track a speaker")
    speaker = desk.speaker(name)
    system = desk.store.systems.get(speaker.system_id)
    fusion = system.recipe.fusion.get("free")
    if not (fusion and (fusion.calibration or speaker.site_calibrations["free"])):
        raise NotConfigured(
            f"tracking needs a system that is calibrated for free speech, and {name!r} is "
            f"enrolled with {system.name!r}, which is not"
        )
    samples = read_audio(audio, rate=rate, channel=channel, max_seconds=MAX_SECONDS)
    segmentation = segment(samples)
    theirs = np.zeros_like(segmentation.spoken)

    def mark_if_accepted(first: int, last: int) -> None:
        utterance = Utterance(to_pcm(samples[first * STEP_SAMPLES : last * STEP_SAMPLES]), ())
        [scored] = desk.pipeline.score([speaker], desk.pipeline.trial(utterance))
        if scored.result:
            theirs[first:last] = True

    for first, last in progress(segmentation.segments):
        mark_if_accepted(first, last)
    alone = theirs.copy()
    for (first, _), (_, last) in pairwise(segmentation.segments):
        if last - first <= MAX_PAIR_STEPS and not alone[first:last].any():
            mark_if_accepted(first, last)
    desk.audit("track", name, system_id=system.id)
    return [
        Turn(first * STEP_SAMPLES / RATE, min(last * STEP_SAMPLES, len(samples)) / RATE)
        for first, last in _turns(theirs & segmentation.spoken)
    ]


def as_rttm(recording: str, speaker: str, turns: Iterable[Turn]) -> str:
    """RTTM separates its fields by spaces, so those in a name are percent-encoded."""
    recording, speaker = (
        re.sub(r"[\s%\x00-\x1f\x7f-\x9f]", lambda found: quote(found[0]), name)
        for name in (recording, speaker)
    )
    return "".join(
        f"SPEAKER {recording} 1 {turn.start_seconds:.2f} "
        f"{turn.end_seconds - turn.start_seconds:.2f} <NA> <NA> {speaker} <NA> <NA>\n"
        for turn in turns
    )


def _turns(theirs: NDArray[np.bool_]) -> list[Span]:
    """The runs of true steps, joined over short pauses."""
    edges = np.flatnonzero(np.diff(theirs, prepend=False, append=False))
    turns: list[Span] = []
    for first, last in edges.reshape(-1, 2).tolist():
        if turns and first - turns[-1][1] <= MAX_PAUSE_STEPS:
            first, _ = turns.pop()
        turns.append((first, last))
    return turns
