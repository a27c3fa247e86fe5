"""Every step's score for every trial of a speech set, from the real verifier."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from vouchline.audio.cutting import word_edges
from vouchline.audio.pcm import from_pcm, to_pcm
from vouchline.evaluation.datasets import Probe, from_folder
from vouchline.evaluation.temporary import temporary_verifier
from vouchline.inputs.utterances import Utterance, read_utterance
from vouchline.settings import load_settings

Trials = dict[str, np.ndarray]
"""Columns: one for each step, and `claimed`, `actual`, `short`, `seconds` and `snr_db`."""

SHORT_WORDS = 2
SHORT_SAMPLES = 14_000


def score_set(folder: Path, system: str, embedding_model: str | None) -> Trials:
    """The listed trials, and one recording in three again cut short, to show what length does."""
    settings = load_settings(embedding_model=embedding_model, verify_timeout_seconds=60)
    rows = []
    for fold in from_folder(folder).folds:
        with temporary_verifier(settings) as verifier:
            for name, recordings in fold.enrolments.items():
                verifier.enroll(name, recordings, system=system)
            speakers = {name: verifier.desk.speaker(name) for name in fold.enrolments}
            pipeline = verifier.desk.pipeline
            for number, probe in enumerate(fold.probes):
                claimed = [speakers[name] for name in probe.claims]
                for short, utterance in enumerate(_lengths(probe, also_short=number % 3 == 0)):
                    rows += [
                        {
                            **scored.step_scores,
                            "claimed": scored.result.speaker,
                            "actual": probe.speaker,
                            "short": bool(short),
                            "seconds": scored.result.speech_seconds,
                            "snr_db": scored.snr_db,
                        }
                        for scored in pipeline.score(claimed, pipeline.trial(utterance))
                        if scored.result.score is not None
                    ]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _lengths(probe: Probe, also_short: bool) -> Iterator[Utterance]:
    whole = read_utterance(probe.audio, probe.text)
    yield whole
    if also_short:
        samples = from_pcm(whole.pcm)
        if not whole.words:
            yield Utterance(to_pcm(samples[:SHORT_SAMPLES]), ())
        elif (edges := word_edges(samples, len(whole.words))) is not None:
            yield Utterance(to_pcm(samples[: edges[SHORT_WORDS]]), whole.words[:SHORT_WORDS])
