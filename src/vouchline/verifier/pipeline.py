"""Builds the jobs that score, enrol and adapt, and sends them through the stages."""

import copy
import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from vouchline.errors import InvalidInput, NotConfigured, RefusedUtterance, UnknownWord
from vouchline.inputs.utterances import Utterance
from vouchline.results import Result
from vouchline.settings import Settings
from vouchline.stages.arrays import unpack
from vouchline.stages.seam import STAGES, Seam
from vouchline.store import Store
from vouchline.store.records import Derived, Enrolled, Owner, new_id
from vouchline.systems.library import System
from vouchline.v1.stages_pb2 import TASK_ADAPT, TASK_EMBED, TASK_ENROLL, TASK_VERIFY, Job, Task
from vouchline.v1.voiceprint_pb2 import Arrays, VoiceprintSummary
from vouchline.verifier.pieces import in_pieces

CLAIMS_PER_JOB = 256  # bounds a message's size, at the cost of extracting the features again


@dataclass(frozen=True)
class Trial:
    """One utterance, and the terms on which it is judged."""

    utterance: Utterance
    false_accept_rate: float
    deadline: float
    request_id: str = field(default_factory=new_id)


@dataclass(frozen=True)
class Scored:
    result: Result
    adaptable: bool
    step_scores: Mapping[str, float]
    snr_db: float


def check_text(speaker: Enrolled, words: Sequence[str], free_speech: bool) -> None:
    """A speaker enrolled with text is verified with text, unless the caller chooses otherwise."""
    vocabulary = speaker.summary.vocabulary
    if words and free_speech:
        raise InvalidInput("give a text or choose free speech, not both")
    if vocabulary and not words and not free_speech:
        raise InvalidInput(
            f"{speaker.name!r} enrolled with text: give the text that was spoken, or choose "
            "--free-speech, which any recording of them would pass"
        )
    for word in words:
        if word not in vocabulary:
            hint = "" if vocabulary else ": they enrolled on free speech, so give no text"
            raise UnknownWord(f"{speaker.name!r} never enrolled the word {word!r}{hint}")


class Pipeline:
    """It applies no policy and writes no audit entry: those are the verifier's."""

    def __init__(self, store: Store, seam: Seam, settings: Settings) -> None:
        self._store = store
        self.seam = seam
        self._settings = settings

    def trial(self, utterance: Utterance, timeout: float | None = None) -> Trial:
        """On the operator's terms.

        In process nothing is waited for, and the first call may have to compile the plugins'
        loops, so only the caller's own `timeout` applies.
        """
        limit = self._settings.verify_timeout_seconds if self._settings.broker else math.inf
        seconds = limit if timeout is None else min(timeout, limit)
        return Trial(utterance, self._settings.false_accept_rate, time.time() + seconds)

    def score(self, speakers: Sequence[Enrolled], trial: Trial) -> list[Scored]:
        """Against each speaker, in order. Those made alike share a job, and so its features."""
        alike: dict[tuple[str, str | None], list[Enrolled]] = defaultdict(list)
        for speaker in speakers:
            alike[speaker.system_id, speaker.cohort_id].append(speaker)
        scored: dict[str, Scored] = {}
        for group in alike.values():
            for start in range(0, len(group), CLAIMS_PER_JOB):
                scored |= self._score_alike(group[start : start + CLAIMS_PER_JOB], trial)
        return [scored[speaker.voiceprint_id] for speaker in speakers]

    def embed(self, system_id: str, trial: Trial) -> bytes:
        """The utterance's side of the system's shortlist; empty if it holds too little speech."""
        job = _job(TASK_EMBED, system_id, [trial.utterance], trial.request_id)
        job = self._run(job, trial.deadline, ("features", "preprocess"))
        recipe = self._store.systems.get(system_id).recipe
        return _embedding(job.takes[0].outputs, recipe.score[recipe.shortlist or ""].inputs[0])

    def derive(self, system: System, name: str, utterances: Sequence[Utterance]) -> Derived:
        """A new voiceprint. `name` keeps the speaker's own copy out of their impostors."""
        cohort_id = None
        if system.recipe.cohort != "none":
            cohort_id = self._store.cohorts.current()
            if cohort_id is None:
                raise NotConfigured(
                    f"the system {system.name!r} learns from a cohort of other speakers, and this "
                    "store has none: enrol three or more at once with `vouchline enroll "
                    "--manifest`, or enrol them with the default system and run `vouchline "
                    "calibrate`"
                )
        members = self._store.cohorts.members(cohort_id) if cohort_id else []
        cohort = {member: self._store.speakers.audio(member) for member in members}
        if cohort_id and system.recipe.cohort == "rivals":
            self._derive_rivals(system, cohort_id, cohort)
        return self._derive(system, name, utterances, cohort_id, cohort)

    def adapt(self, speaker: Enrolled, utterances: Sequence[Utterance], score: float) -> Derived:
        job = _job(TASK_ADAPT, speaker.system_id, utterances)
        job.accepted_score = score
        job.claims.add(voiceprint=speaker.ref)
        system = self._store.systems.get(speaker.system_id)
        return self._learn(job, system, speaker.summary.vocabulary, speaker.cohort_id)

    def _score_alike(self, speakers: Sequence[Enrolled], trial: Trial) -> dict[str, Scored]:
        job = self._run(self._claims(speakers, trial), trial.deadline)
        system = self._store.systems.get(job.system).name
        scored = {}
        for speaker, claim in zip(speakers, job.claims, strict=False):  # the rivals come last
            result = claim.result
            result.speaker, result.system, result.request_id = speaker.name, system, job.request_id
            scored[speaker.voiceprint_id] = Scored(
                Result.from_message(result), claim.adaptable, claim.scores, job.takes[0].snr_db
            )
        return scored

    def _claims(self, speakers: Sequence[Enrolled], trial: Trial) -> Job:
        first = speakers[0]
        recipe = self._store.systems.get(first.system_id).recipe
        job = _job(TASK_VERIFY, first.system_id, [trial.utterance], trial.request_id)
        job.false_accept_rate = trial.false_accept_rate
        mode = recipe.mode(bool(trial.utterance.words))
        job.site_calibration = first.site_calibrations[mode] or ""
        rivals: list[Enrolled] = []
        if first.cohort_id and recipe.cohort == "rivals":
            rivals = self._store.cohorts.rivals(first.cohort_id, first.system_id)
        twins = {rival.name: rival.voiceprint_id for rival in rivals}
        for speaker in speakers:
            job.claims.add(voiceprint=speaker.ref, twin=twins.get(speaker.name, ""))
        for rival in rivals:
            if mode == "free" or set(trial.utterance.words) <= set(rival.summary.vocabulary):
                job.claims.add(voiceprint=rival.ref, rival=True)
        return job

    def _derive(
        self,
        system: System,
        name: str,
        utterances: Sequence[Utterance],
        cohort_id: str | None,
        cohort: dict[Owner, list[Utterance]],
    ) -> Derived:
        vocabulary = {word for utterance in utterances for word in utterance.words}
        by_words = system.recipe.mode(bool(vocabulary)) == "text"
        job, recordings = _job(TASK_ENROLL, system.id, ()), []
        for index, piece in in_pieces(utterances):
            job.takes.add(pcm=piece.pcm, words=piece.words, source=len(job.takes))
            recordings.append(index)
        for number, (member, audio) in enumerate(cohort.items(), 1):
            for _, utterance in in_pieces(audio):
                words = utterance.words if by_words else ()
                usable = not by_words or (words and vocabulary.issuperset(words))
                if usable and member.name != name:
                    source = len(job.takes)
                    job.takes.add(pcm=utterance.pcm, words=words, speaker=number, source=source)
        try:
            return self._learn(job, system, sorted(vocabulary), cohort_id)
        except RefusedUtterance as error:
            index = recordings[error.index]
            cause = f"in one part of it, {error}" if recordings.count(index) > 1 else str(error)
            raise RefusedUtterance(cause, index) from error

    def _derive_rivals(
        self, system: System, cohort_id: str, cohort: dict[Owner, list[Utterance]]
    ) -> None:
        """Once per cohort and system, give each member a voiceprint to be a rival with."""
        if self._store.cohorts.rivals(cohort_id, system.id):
            return
        rivals = {}
        for member, audio in cohort.items():
            try:
                rivals[member] = self._derive(system, member.name, audio, cohort_id, cohort)
            except RefusedUtterance:
                continue
        with self._store.database.writing():
            for member, derived in rivals.items():
                self._store.voiceprints.add(member, derived)

    def _learn(
        self, job: Job, system: System, vocabulary: Sequence[str], cohort_id: str | None
    ) -> Derived:
        job = self._run(job, time.time() + self._settings.enroll_timeout_seconds)
        embedding = _embedding(job.voiceprint.parts, system.recipe.shortlist or "")
        summary = VoiceprintSummary(vocabulary=vocabulary, embedding=embedding)
        # A part of a message would keep all of the job's memory in use.
        return Derived(copy.deepcopy(job.voiceprint), summary, system.id, cohort_id)

    def _run(self, job: Job, deadline: float, stages: Sequence[str] = tuple(STAGES)) -> Job:
        return self.seam.run(stages, job, deadline)


def _job(
    task: Task.ValueType, system_id: str, utterances: Sequence[Utterance], request_id: str = ""
) -> Job:
    job = Job(task=task, system=system_id, request_id=request_id or new_id())
    for source, utterance in enumerate(utterances):
        job.takes.add(pcm=utterance.pcm, words=utterance.words, source=source)
    return job


def _embedding(by_step: Mapping[str, Arrays], step: str) -> bytes:
    arrays = unpack(by_step[step]) if step in by_step else {}
    return arrays["embedding"].astype("<f4").tobytes() if "embedding" in arrays else b""
