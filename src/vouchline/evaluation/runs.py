"""Puts one system through a dataset, in temporary stores."""

import random
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from numpy.typing import NDArray

from vouchline.audio.cutting import word_edges
from vouchline.audio.pcm import from_pcm, to_pcm
from vouchline.errors import InvalidInput, NotConfigured
from vouchline.evaluation.datasets import Dataset, Fold, Probe
from vouchline.evaluation.outcomes import Examiner, Outcome
from vouchline.evaluation.temporary import temporary_verifier
from vouchline.inputs.utterances import Utterance, read_utterance
from vouchline.progress import Progress, quietly
from vouchline.settings import Settings
from vouchline.stages.arrays import unpack_all
from vouchline.systems.recipe import Recipe
from vouchline.verifier import Verifier

# The studies beside the trial list take samples of these sizes from each fold.
TIMED_TRIALS = 40
SHORTENED_RECORDINGS = 200
SHORTENED_FALSE_CLAIMS = 3
IDENTIFIED_SPEAKERS = 20
IDENTIFIED_RECORDINGS = 10
WORD_COUNTS = (1, 2, 3, 5, 8, 12)

T = TypeVar("T")


@dataclass(frozen=True)
class Barcode:
    speaker: str
    words: list[str]
    values: NDArray[Any]
    """`(words, length, 2)`: the winning codeword and its distortion."""


@dataclass
class Run:
    """All that was observed of one system on one dataset."""

    system: str
    outcomes: list[Outcome] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)
    """Why each of those speakers could not be enrolled."""
    enroll_cpu_seconds: list[float] = field(default_factory=list)
    verify_cpu_seconds: list[float] = field(default_factory=list)
    voiceprint_bytes: list[int] = field(default_factory=list)
    by_word_count: dict[int, list[Outcome]] = field(default_factory=lambda: defaultdict(list))
    identified: list[tuple[str, str]] = field(default_factory=list)
    """Who spoke, and who scored best among the enrolled."""
    barcode: Barcode | None = None
    recipe: Recipe | None = None


def run_system(
    dataset: Dataset,
    system: str,
    settings: Settings,
    *,
    studies: bool = True,
    progress: Progress = quietly,
) -> Run:
    """Without `studies`, only the listed trials are scored: no shortening, no identification."""
    run = Run(system)
    for number, fold in enumerate(dataset.folds, 1):
        step = f"Fold {number} of {len(dataset.folds)}:"
        with temporary_verifier(settings) as verifier:
            enrolled = _enroll(run, verifier, fold, progress, f"{step} enrolling")
            examiner = Examiner(verifier.desk)
            for probe in progress(fold.probes, f"{step} scoring"):
                run.outcomes += examiner.examine_probe(probe)
            _time_verification(run, verifier, fold.probes, enrolled)
            if studies and enrolled:
                prompted = _sample([p for p in fold.probes if p.text], SHORTENED_RECORDINGS)
                for probe in progress(prompted, f"{step} shortening"):
                    _shorten(run, examiner, probe)
                for probe in progress(_lineup(fold.probes, enrolled), f"{step} identifying"):
                    _identify(run, examiner, probe)
    return run


def _enroll(
    run: Run, verifier: Verifier, fold: Fold, progress: Progress, description: str
) -> list[str]:
    desk = verifier.desk
    run.recipe = desk.shelf.system(run.system).recipe
    if run.recipe.cohort != "none":
        verifier.seed_cohort(fold.enrolments)
    enrolled = []
    for name in progress(list(fold.enrolments), description):
        start = time.process_time()
        try:
            verifier.enroll(name, fold.enrolments[name], system=run.system)
        except (InvalidInput, NotConfigured) as error:
            run.refused[name] = str(error)
            continue
        run.enroll_cpu_seconds.append(time.process_time() - start)
        enrolled.append(name)
        voiceprint = desk.store.voiceprints.load(desk.speaker(name).ref)
        run.voiceprint_bytes.append(voiceprint.ByteSize())
        for part in unpack_all(voiceprint.parts).values():
            if run.barcode is None and {"barcode", "words"} <= part.keys():
                run.barcode = Barcode(name, part["words"].tolist(), part["barcode"])
    return enrolled


def _time_verification(
    run: Run, verifier: Verifier, probes: Sequence[Probe], enrolled: Sequence[str]
) -> None:
    """The whole of `verify`, from the file to the audited decision, with everything warm."""
    for probe in _sample(probes, TIMED_TRIALS):
        if probe.claims[0] in enrolled:
            with suppress(InvalidInput):
                start = time.process_time()
                result = verifier.verify(
                    probe.claims[0], probe.audio, probe.text, free_speech=not probe.text
                )
                if result.score is not None:
                    run.verify_cpu_seconds.append(time.process_time() - start)


def _shorten(run: Run, examiner: Examiner, probe: Probe) -> None:
    """Score the recording's first word, its first two, and so on up to the whole."""
    whole = read_utterance(probe.audio, probe.text)
    samples, words = from_pcm(whole.pcm), whole.words
    edges = word_edges(samples, len(words)) if words else None
    if edges is None:
        return
    false = [claim for claim in probe.claims if claim != probe.speaker]
    claims = _sample(false, SHORTENED_FALSE_CLAIMS, seed=probe.audio.name)
    claims += [claim for claim in probe.claims if claim == probe.speaker]
    for count in {len(words), *(count for count in WORD_COUNTS if count < len(words))}:
        opening = Utterance(to_pcm(samples[: edges[count]]), words[:count])
        run.by_word_count[count] += examiner.examine(opening, probe.speaker or "", claims)


def _lineup(probes: Sequence[Probe], enrolled: Sequence[str]) -> list[Probe]:
    """Some recordings of some enrolled speakers, each claiming to be all of those speakers."""
    speakers = tuple(_sample(enrolled, IDENTIFIED_SPEAKERS))
    return [
        Probe(probe.audio, probe.text, speaker, speakers)
        for speaker in speakers
        for probe in _sample(
            [p for p in probes if p.speaker == speaker], IDENTIFIED_RECORDINGS, seed=speaker
        )
    ]


def _identify(run: Run, examiner: Examiner, probe: Probe) -> None:
    results = [outcome.result for outcome in examiner.examine_probe(probe)]
    scores = {result.speaker: result.score for result in results if result.score is not None}
    if scores and probe.speaker:
        run.identified.append((probe.speaker, max(scores, key=scores.__getitem__)))


def _sample(items: Sequence[T], count: int, seed: str = "") -> list[T]:
    """The same for every system, so that they are compared on the same recordings."""
    return random.Random(seed).sample(list(items), min(count, len(items)))
