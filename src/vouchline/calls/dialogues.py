"""What is said to a caller and in which order, for each kind of call.

A dialogue is a generator. It yields an event, a step that waits for the caller, or work for the
verifier; it is sent what came of that, and returns the verdict. `machine.Call` runs it.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from random import Random
from typing import Any

from vouchline.calls.announcer import DIGITS
from vouchline.calls.events import Cue, Evidence, Outcome, Progress, Prompt, Verdict
from vouchline.calls.listener import MAX_DRAFTS, PAUSE_SECONDS, Answer, Expectation
from vouchline.calls.request import CallRequest
from vouchline.calls.work import Admit, Derive, Judge, Open, Work
from vouchline.errors import RefusedUtterance
from vouchline.inputs.utterances import Utterance
from vouchline.results import Decision, Result

PROMPT_DIGITS = 5
SHARES = (0.25, 0.75)
"""Each look's part of the false-accept rate. They sum to 1, so the rate holds for the call.

More for the first shortens calls and turns more true callers away. So would a third look: it adds
less evidence than its part of the rate costs.
"""
FREE_LOOKS = ((3.0, 0.2), (7.0, 0.2), (15.0, 0.6))
"""How many seconds of free speech each look waits for, and its share."""
MAX_MISSES = 3
"""Answers with nothing to score."""
PATIENT_PAUSE_SECONDS = 1.5
"""After a failed answer, which may have been cut off."""

ENROLMENT_PASSES = 4
"""Through all ten digits, or through the password."""
ENROLMENT_FREE_PIECES = 6
FREE_PIECE_SECONDS = 3.0
MAX_ENROLMENT_REPEATS = 4
MIN_ENROLMENT_SNR_DB = 10.0


@dataclass(frozen=True)
class Listen:
    """Answered with an `Answer`. With no prompt, the caller just goes on talking."""

    prompt: Prompt | None
    expected: Expectation
    judging: Callable[[bytes], Judge] | None = None
    """The work that follows from an answer's audio, if it is known beforehand."""


@dataclass(frozen=True)
class CollectKeys:
    """Answered with the digits that were keyed."""

    prompt: Prompt


Step = Listen | CollectKeys | Work | Evidence | Progress
Dialogue = Generator[Step, Any, Verdict]


def converse(request: CallRequest, rng: Random) -> Dialogue:
    if request.action == "enroll":
        return (yield from _enrol(request, rng))
    speaker = request.speaker or (yield CollectKeys(Prompt("claim")))
    if not speaker:
        return Verdict(Outcome.UNSURE, "no_claim")
    words = yield Open(speaker)
    if request.mode == "free":
        return (yield from _verify_free_speech())
    return (yield from _verify_text(words, rng if request.mode == "digits" else None))


def _verify_text(vocabulary: Sequence[str], rng: Random | None) -> Dialogue:
    """Digits are drawn afresh for each answer; with no `rng`, the vocabulary is the password."""
    kept: list[Utterance] = []
    cue: Cue = "say"
    fault, looks, misses = "", 0, 0
    while True:
        words = tuple(rng.sample(vocabulary, PROMPT_DIGITS) if rng else vocabulary)
        judging = partial(_judge, words, tuple(kept), SHARES[looks])
        answer: Answer = yield _ask(cue, words, fault, judging, secret=rng is None)
        result = Result("", Decision.UNSURE, "no_speech")
        if answer.pcm:
            result = yield judging(answer.pcm)
        if result.score is None:
            misses += 1
            if misses == MAX_MISSES:
                return Verdict.from_result(result)
            cue, fault = "again", result.reason
            continue
        looks += 1
        yield Evidence(looks, result.speech_seconds, result.score, result.threshold)
        if looks < len(SHARES) and result.reason == "inconclusive":
            kept.append(Utterance(answer.pcm, words))
            cue, fault = "more", ""
        elif looks < len(SHARES) and result.reason == "wrong_text":
            cue, fault = "again", result.reason
        else:
            return Verdict.from_result(result)


def _judge(words: tuple[str, ...], kept: tuple[Utterance, ...], share: float, pcm: bytes) -> Judge:
    return Judge(Utterance(pcm, words), kept, share)


def _verify_free_speech() -> Dialogue:
    kept: list[Utterance] = []
    prompt: Prompt | None = Prompt("talk")
    result, seconds = Result("", Decision.UNSURE, "no_speech"), 0.0
    unspent = 1.0
    for look, (wanted, share) in enumerate(FREE_LOOKS, 1):
        answer = yield from _gather(prompt, wanted - seconds)
        prompt, seconds = None, seconds + answer.speech_seconds
        if answer.pcm:
            utterance = Utterance(answer.pcm, ())
            result = yield Judge(utterance, tuple(kept), unspent if answer.declared else share)
            unspent -= share
            yield Evidence(look, result.speech_seconds, result.score, result.threshold)
            kept.append(utterance)
        if answer.declared or result.decision != Decision.UNSURE:
            break
    return Verdict.from_result(result)


def _enrol(request: CallRequest, rng: Random) -> Dialogue:
    yield Admit()
    texts = _enrolment_texts(request, rng)
    heard: dict[int, Utterance] = {}
    cue: Cue = "enrol"
    fault, repeats = "", 0
    while repeats <= MAX_ENROLMENT_REPEATS:
        if missing := [index for index in range(len(texts)) if index not in heard]:
            words = texts[missing[0]]
            if words:
                answer = yield _ask(cue, words, fault, secret=request.mode == "password")
            else:
                answer = yield from _gather(None if heard else Prompt("talk"), FREE_PIECE_SECONDS)
            if not (fault := _unfit_to_enrol(answer)):
                heard[missing[0]] = Utterance(answer.pcm, words)
        else:
            try:
                yield Derive(tuple(heard[index] for index in range(len(texts))))
                return Verdict(Outcome.ENROLLED, "enrolled")
            except RefusedUtterance as refusal:
                fault = refusal.reason
                del heard[refusal.index]
        yield Progress(len(heard), len(texts))
        cue, repeats = ("again" if fault else "next"), repeats + bool(fault)
    return Verdict(Outcome.NOT_ENROLLED, fault)


def _enrolment_texts(request: CallRequest, rng: Random) -> list[tuple[str, ...]]:
    if request.mode == "free":
        return [()] * ENROLMENT_FREE_PIECES
    if request.mode == "password":
        return [request.password] * ENROLMENT_PASSES
    orders = [rng.sample(DIGITS, len(DIGITS)) for _ in range(ENROLMENT_PASSES)]
    starts = range(0, len(DIGITS), PROMPT_DIGITS)
    return [tuple(order[start : start + PROMPT_DIGITS]) for order in orders for start in starts]


def _unfit_to_enrol(answer: Answer) -> str:
    if not answer.pcm:
        return "no_speech"
    return "too_noisy" if answer.snr_db < MIN_ENROLMENT_SNR_DB else ""


def _ask(
    cue: Cue,
    words: tuple[str, ...],
    fault: str,
    judging: Callable[[bytes], Judge] | None = None,
    *,
    secret: bool,
) -> Listen:
    prompt = Prompt(cue, words, fault)
    if secret:
        prompt = Prompt("again" if fault else "password", reason=fault)
    pause_seconds = PATIENT_PAUSE_SECONDS if fault else PAUSE_SECONDS
    drafts = MAX_DRAFTS if judging else 0
    return Listen(prompt, Expectation(len(words), pause_seconds, drafts), judging)


def _gather(prompt: Prompt | None, speech_seconds: float) -> Generator[Step, Any, Answer]:
    """A conversation's turns, joined, until they hold that much speech or are declared over."""
    turns: list[Answer] = []
    while True:
        turn: Answer = yield Listen(prompt, Expectation())
        prompt = None
        turns += [turn] if turn.pcm else []
        seconds = sum(each.speech_seconds for each in turns)
        if turn.declared or (turns and seconds >= speech_seconds):
            pcm = b"".join(each.pcm for each in turns)
            snr_db = max((each.snr_db for each in turns), default=0.0)
            return replace(turn, pcm=pcm, speech_seconds=seconds, snr_db=snr_db)
