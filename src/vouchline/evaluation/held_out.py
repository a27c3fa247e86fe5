"""Trials made from the enrolled speakers' own kept audio, for a site with no labelled calls.

Such audio flatters: it is one session on one line, and most pairs of people are easy to tell
apart. So it is cut to the length of a call, each cut also passes through a simulated handset,
and only the nearer half of a speaker's impostors count.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean

import numpy as np

from vouchline.audio.cutting import word_edges
from vouchline.audio.handsets import degrade
from vouchline.audio.pcm import from_pcm, to_pcm
from vouchline.audio.power import power_spectrum
from vouchline.audio.spectrum import Speech
from vouchline.audio.speech import detect_speech
from vouchline.errors import InvalidInput
from vouchline.evaluation.outcomes import Examiner, Outcome
from vouchline.inputs.utterances import Utterance
from vouchline.progress import Progress
from vouchline.stages.catalog import Catalog
from vouchline.stages.seam import InProcess
from vouchline.store import Store
from vouchline.store.records import Enrolled, new_id
from vouchline.v1.voiceprint_pb2 import Voiceprint, VoiceprintRef
from vouchline.verifier.desk import Desk
from vouchline.verifier.pipeline import Pipeline

CALL_WORDS = 5
CALL_SECONDS = 4
CALLS_PER_IMPOSTOR = 4
HELD_OUT_UTTERANCES = 2


class _Drafts:
    """Voiceprints that exist only in memory, in front of the store's."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.held: dict[str, Voiceprint] = {}

    def load(self, ref: VoiceprintRef) -> Voiceprint:
        return self.held[ref.id] if ref.id in self.held else self._store.voiceprints.load(ref)


def held_out_outcomes(
    desk: Desk, speakers: Sequence[Enrolled], progress: Progress
) -> list[Outcome]:
    """`speakers` share a system. It runs in this process, and writes no voiceprint anywhere."""
    store, drafts = desk.store, _Drafts(desk.store)
    seam = InProcess(Catalog(store.systems, drafts, desk.settings.memory_cache_mb))
    desk = replace(desk, pipeline=Pipeline(store, seam, desk.settings))
    learnt = learnt_impostors(store, speakers)
    examiner, rng = Examiner(desk), np.random.default_rng(0)
    true, false = [], []
    for speaker in progress(speakers, "Scoring the kept audio"):
        audio = store.speakers.audio(speaker)
        true += _true_outcomes(desk, drafts, speaker, audio, rng)
        victims = [
            other.name
            for other in speakers
            if other is not speaker
            and bool(other.summary.vocabulary) == bool(speaker.summary.vocabulary)
            and speaker.name not in learnt[other.name]
        ]
        calls = [call for utterance in audio for call in _calls(utterance)]
        for index in rng.permutation(len(calls))[:CALLS_PER_IMPOSTOR]:
            for call in _on_two_handsets(calls[index], rng):
                false += examiner.examine(call, speaker.name, victims)
    return true + _nearer_half(false)


def learnt_impostors(store: Store, speakers: Sequence[Enrolled]) -> dict[str, set[str]]:
    """Whom each voiceprint was taught to reject. Their scores say nothing of strangers."""
    cohorts = {
        cohort_id: {member.name for member in store.cohorts.members(cohort_id)}
        for cohort_id in {speaker.cohort_id for speaker in speakers if speaker.cohort_id}
    }
    return {speaker.name: cohorts.get(speaker.cohort_id or "", set()) for speaker in speakers}


def _true_outcomes(
    desk: Desk, drafts: _Drafts, speaker: Enrolled, audio: list[Utterance], rng: np.random.Generator
) -> list[Outcome]:
    """Score a few utterances, each against a voiceprint made from the others."""
    if not audio[0].words and len(audio) == 1:
        audio = _calls(audio[0])
    system, outcomes = desk.store.systems.get(speaker.system_id), []
    for index in range(len(audio))[-HELD_OUT_UTTERANCES:] if len(audio) > 1 else ():
        try:
            derived = desk.pipeline.derive(system, speaker.name, audio[:index] + audio[index + 1 :])
        except InvalidInput:  # what is left is too little to enrol
            continue
        draft = replace(
            speaker, voiceprint_id=new_id(), summary=derived.summary, cohort_id=derived.cohort_id
        )
        drafts.held = {draft.voiceprint_id: derived.voiceprint}
        examiner = Examiner(desk)
        examiner.stand_in(draft)
        for whole in _calls(audio[index]):
            for call in _on_two_handsets(whole, rng):
                outcomes += examiner.examine(call, speaker.name, [speaker.name])
    return outcomes


def _calls(utterance: Utterance) -> list[Utterance]:
    """Pieces about as long as an answer to a prompt."""
    samples, words = from_pcm(utterance.pcm), utterance.words
    if not words:
        pieces = np.array_split(samples, max(1, round(utterance.seconds / CALL_SECONDS)))
        return [Utterance(to_pcm(piece), ()) for piece in pieces]
    count = round(len(words) / CALL_WORDS)
    edges = word_edges(samples, len(words)) if count > 1 else None
    if edges is None:
        return [utterance]
    return [
        Utterance(to_pcm(samples[edges[first] : edges[last]]), words[first:last])
        for first, last in pairwise(np.linspace(0, len(words), count + 1, dtype=int))
    ]


def _on_two_handsets(call: Utterance, rng: np.random.Generator) -> Iterator[Utterance]:
    samples = from_pcm(call.pcm)
    power = power_spectrum(samples)
    activity = detect_speech(power)
    if not activity.reason:
        yield call
        other = degrade(Speech(samples, power, activity.active), rng)
        yield Utterance(to_pcm(other.samples), call.words)


def _nearer_half(false: Sequence[Outcome]) -> list[Outcome]:
    """A fraudster picks a victim who sounds plausible: of the same sex, to begin with.

    Each impostor's likeliest victim is kept too, so that nobody drops out altogether.
    """
    scores: dict[tuple[str, str], list[float]] = defaultdict(list)
    for outcome in false:
        if outcome.evidence:
            scores[outcome.result.speaker, outcome.actual].append(outcome.evidence.fused)
    by_victim, likeliest = defaultdict(list), {}
    for pair in sorted(scores, key=lambda pair: fmean(scores[pair])):
        victim, impostor = pair
        by_victim[victim].append(pair)
        likeliest[impostor] = pair
    kept = set(likeliest.values()).union(*(own[len(own) // 2 :] for own in by_victim.values()))
    return [outcome for outcome in false if (outcome.result.speaker, outcome.actual) in kept]
