"""Cuts a long recording of free speech into pieces, to be enrolled as if they came apart.

That bounds the memory, and passes the voice through more simulated handsets.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from vouchline.audio.power import pcm_spectrum
from vouchline.audio.speech import detect_speech
from vouchline.inputs.utterances import Utterance

PIECE_SECONDS = 60
_LEAST_SPEECH_SECONDS = 3
_RANGE_DB = 20.0
"""A piece whose speech is further under the loudest's is taken for the room, or for crosstalk."""


def in_pieces(utterances: Sequence[Utterance]) -> Iterator[tuple[int, Utterance]]:
    """Each with its recording's position. Every recording gives at least one."""
    for index, utterance in enumerate(utterances):
        if utterance.words or utterance.seconds <= PIECE_SECONDS:
            yield index, utterance
        else:
            for start, end in _spoken_spans(utterance):
                yield index, Utterance(utterance.pcm[start:end], ())


def _spoken_spans(utterance: Utterance) -> list[tuple[int, int]]:
    """In bytes."""
    pcm, count = utterance.pcm, int(np.ceil(utterance.seconds / PIECE_SECONDS))
    spans = list(pairwise(2 * (len(pcm) // 2 * n // count) for n in range(count + 1)))
    seconds, levels = np.array([_speech_of(pcm[start:end]) for start, end in spans]).T
    long_enough = seconds >= min(_LEAST_SPEECH_SECONDS, seconds.max())
    kept = long_enough & (levels >= levels[long_enough].max() * 10 ** (-_RANGE_DB / 10))
    return [span for span, keep in zip(spans, kept, strict=True) if keep]


def _speech_of(pcm: bytes) -> tuple[float, float]:
    """Its seconds, and its mean power."""
    power = pcm_spectrum(pcm)
    activity = detect_speech(power)
    return activity.speech_seconds, float(power[activity.active].sum()) / max(
        1, activity.active.sum()
    )
