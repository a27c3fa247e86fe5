"""The state machine alone, on real speech, with the verifier's answers scripted."""

from collections import Counter
from importlib.resources import files
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.callers import Conversation, recordings, silence, voice
from vouchline.audio.handsets import through_gsm
from vouchline.audio.pcm import from_pcm, to_pcm
from vouchline.calls.announcer import DIGITS, Announcer
from vouchline.calls.events import Evidence, Outcome, Progress, Verdict
from vouchline.calls.listener import HEAD_START_SECONDS, MAX_DRAFTS
from vouchline.calls.machine import Call
from vouchline.calls.request import CallRequest
from vouchline.calls.work import Admit, Conclude, Derive, Foresee, Judge, Open, Work
from vouchline.errors import InvalidInput, RefusedUtterance, Unavailable
from vouchline.results import Decision, Result

RESULTS = {
    "match": Result("", Decision.ACCEPT, "match", 9.0, 3.0),
    "inconclusive": Result("", Decision.UNSURE, "inconclusive", 1.0, 3.0),
    "mismatch": Result("", Decision.REJECT, "mismatch", -9.0, 3.0),
    "wrong_text": Result("", Decision.REJECT, "wrong_text", 9.0, 3.0),
    "not_enough_speech": Result("", Decision.UNSURE, "not_enough_speech"),
}
SPEECH = recordings("cori")[0].utterance.pcm
ANNOUNCER = Announcer.from_folder(files("vouchline_services") / "prompts" / "en")


def scripted(*answers, speaker="ada", announcer=None, seed=0, **fields):
    """Each answer is the reason of the next look, or an error for the next look or derivation."""
    waiting = list(answers)

    def do(work):
        if isinstance(work, Judge | Derive) and waiting:
            if isinstance(answer := waiting.pop(0), Exception):
                raise answer
            return RESULTS[answer]
        return {Open: DIGITS, Conclude: getattr(work, "verdict", None)}.get(type(work))

    rng = None if seed is None else Random(seed)
    return Conversation(Call(CallRequest(speaker, **fields), announcer, rng=rng), do)


def done(conversation, kind):
    return [work for work in conversation.work if isinstance(work, kind)]


def tone(seconds, *hz):
    time = np.arange(round(8000 * seconds)) / 8000
    return to_pcm(sum(0.3 * np.sin(2 * np.pi * each * time) for each in hz))


@pytest.mark.parametrize(
    ("looks", "outcome", "cues"),
    [
        (["match"], "accept", "say"),
        (["mismatch"], "reject", "say"),
        (["inconclusive", "match"], "accept", "say more"),
        (["inconclusive"] * 2, "unsure", "say more"),
        (["wrong_text", "match"], "accept", "say again"),
        (["wrong_text", "wrong_text"], "reject", "say again"),
        (["inconclusive", "wrong_text"], "reject", "say more"),
        (["not_enough_speech"] * 3, "unsure", "say again again"),
    ],
)
def test_it_asks_for_more_until_the_evidence_or_the_limit_decides(looks, outcome, cues):
    call = scripted(*looks)
    verdict = call.answer_with(voice("cori"))
    assert (verdict.outcome, verdict.reason) == (outcome, looks[-1])
    assert [prompt.cue for prompt in call.prompts] == cues.split()
    assert len({prompt.words for prompt in call.prompts}) == len(looks)


@pytest.mark.parametrize("opening", ["inconclusive", "wrong_text"])
def test_the_looks_share_one_false_accept_rate_and_a_wrong_answer_is_no_evidence(opening):
    call = scripted(opening, "match")
    call.answer_with(voice("cori"))
    first, last = looks = done(call, Judge)
    assert sum(look.share for look in looks) == pytest.approx(1)
    assert last.earlier == (() if opening == "wrong_text" else (first.latest,))
    assert [look.latest.words for look in looks] == [prompt.words for prompt in call.prompts]
    assert [event.look for event in call.events if isinstance(event, Evidence)] == [1, 2]


@pytest.mark.parametrize("announcer", [None, ANNOUNCER])
def test_nothing_is_decided_in_the_seconds_that_it_has_to_spare(announcer):
    call = Call(CallRequest("ada"), announcer, rng=Random(0))
    call.start()
    assert call.seconds_to_spare == 0
    prompt = call.answer(DIGITS)[0]
    line, outputs = bytes(len(prompt.pcm)) + SPEECH + silence(3), []
    while len(outputs) < 2:
        spare = 2 * round(8000 * call.seconds_to_spare)
        assert 0 < spare < len(line)
        assert call.hear(line[: spare - 2]) == []
        outputs, line = outputs + call.hear(line[spare - 2 : spare]), line[spare:]
    assert [type(output) for output in outputs] == [Foresee, Judge]
    assert call.seconds_to_spare == 0


def test_prompts_are_unpredictable():
    prompts = [scripted(seed=None).prompts[0].words for _ in range(300)]
    assert len(set(prompts)) > 280
    assert all(len({words[place] for words in prompts}) == 10 for place in range(5))


@pytest.mark.parametrize("chunk_bytes", [1, 7, 320, 4001])
def test_the_answer_is_the_same_in_any_chunk_size(chunk_bytes):
    whole, pieces = scripted("match"), scripted("match")
    audio = silence(1.234) + SPEECH + silence(3)
    whole.hear(audio)
    pieces.hear(audio, chunk_bytes)
    assert done(pieces, Judge) == done(whole, Judge)
    assert SPEECH[3200:-3200] in done(whole, Judge)[0].latest.pcm
    assert pieces.verdict == whole.verdict


def test_the_end_of_speech_is_found_within_a_second():
    call = scripted("match")
    call.hear(SPEECH + silence(3))
    assert 0 < call.verdict.audio_seconds - len(SPEECH) / 16000 < 1


@pytest.mark.parametrize("looks", [["match"], ["inconclusive", "match"], ["wrong_text", "match"]])
def test_each_look_is_foreseen_as_it_comes(looks):
    call = scripted(*looks)
    call.answer_with(voice("cori"))
    assert [judge in call.foreseen for judge in done(call, Judge)] == [True] * len(looks)


def test_a_look_is_foreseen_with_time_to_spare():
    head_starts = []
    for recording in recordings("cori") + recordings("john") + recordings("ljspeech"):
        call, hundredths = scripted("match"), 0
        call.hear(recording.utterance.pcm)
        while call.verdict is None:
            hundredths += bool(call.foreseen)
            call.hear(silence(0.01))
        head_starts.append(hundredths / 100)
    assert min(head_starts) > 0
    assert np.median(head_starts) == pytest.approx(HEAD_START_SECONDS, abs=0.02)


def test_a_halting_caller_is_foreseen_only_a_few_times_and_judged_whole():
    call = scripted("match")
    call.hear(SPEECH[:40000] + (silence(0.62) + SPEECH[34000:40000]) * 5 + silence(3))
    [judge] = done(call, Judge)
    assert len(call.foreseen) == MAX_DRAFTS
    assert all(len(each.latest.pcm) < len(judge.latest.pcm) for each in call.foreseen)


def test_nothing_is_foreseen_of_an_enrolment_or_of_free_speech():
    enrolling, talking = scripted(action="enroll"), scripted("match", mode="free")
    enrolling.answer_with(voice("cori"))
    talking.hear((SPEECH + silence(2)) * 3)
    assert (talking.verdict.outcome, enrolling.foreseen, talking.foreseen) == ("accept", [], [])


def test_a_caller_who_hesitates_after_two_digits_is_not_cut_off():
    call, cori = scripted("match"), voice("cori")
    end = cori.say("719")
    call.hear(cori.say("40") + silence(1.3) + end + silence(3))
    assert end[:-3200] in done(call, Judge)[0].latest.pcm


@pytest.mark.parametrize(
    "sound",
    [
        silence(1),
        tone(0.1, 697, 1209) + silence(0.1),
        tone(2, 440, 480) + silence(1),
        np.random.default_rng(0).normal(0, 900, 8000).astype("<i2").tobytes(),
        SPEECH[8000:10400] + silence(2.5),
    ],
    ids=["silence", "keys", "ringing", "hiss", "coughs"],
)
def test_what_is_not_speech_is_never_scored(sound):
    call = scripted("match")
    while call.verdict is None:
        call.hear(sound)
    assert (call.verdict.outcome, call.verdict.reason) == ("unsure", "no_speech")
    assert not done(call, Judge)


def test_speech_that_came_before_the_prompt_is_not_its_answer():
    call = Call(CallRequest("ada"))
    assert call.start() == [Open("ada")]
    assert call.hear(SPEECH) == []
    call.answer(DIGITS)
    assert call.hear(silence(3)) == []


@pytest.mark.parametrize("delay_seconds", [0, 0.15, 0.6, 1.7])
@pytest.mark.parametrize("gain", [1, 0.03])
def test_the_echo_of_a_prompt_is_no_part_of_the_answer(delay_seconds, gain):
    call = scripted("match", announcer=ANNOUNCER)
    echo = to_pcm(through_gsm(from_pcm(call.prompts[0].pcm)) * gain)
    call.hear(silence(delay_seconds) + echo + silence(2.5))
    assert not done(call, Judge)
    call.hear(SPEECH + silence(2))
    answer = done(call, Judge)[0].latest.pcm
    assert SPEECH[3200:-3200] in answer
    assert len(answer) < len(SPEECH) + len(silence(1))


def test_a_caller_may_speak_over_the_end_of_the_prompt():
    call = scripted("match", announcer=ANNOUNCER)
    call.hear(bytes(len(call.prompts[0].pcm) - len(silence(0.7))) + SPEECH + silence(2))
    assert SPEECH[3200:-3200] in done(call, Judge)[0].latest.pcm


@pytest.mark.parametrize(
    ("keys", "claim"), [("007#", "007"), ("#12*34#", "34"), ("5A6", "56"), ("9" * 40, "9" * 32)]
)
def test_a_claim_can_be_keyed_in(keys, claim):
    call = scripted(speaker=None)
    for key in keys:
        call.act(call.call.press(key))
    call.hear(silence(6))
    assert call.prompts[0].cue == "claim"
    assert call.work == [Open(claim)]


def test_a_caller_who_keys_nothing_is_unsure():
    call = scripted(speaker=None)
    call.hear(silence(11))
    assert (call.verdict.outcome, call.verdict.reason) == ("unsure", "no_claim")


def test_free_speech_is_gathered_across_a_conversations_silences():
    call = scripted("inconclusive", "match", mode="free", announcer=ANNOUNCER)
    while call.verdict is None:
        call.hear(SPEECH + silence(20))
    first, second = done(call, Judge)
    assert call.verdict.outcome == "accept"
    assert second.earlier == (first.latest,)
    assert len(first.latest.pcm) < len(silence(10))
    assert not any(prompt.pcm for prompt in call.prompts)


@pytest.mark.parametrize("turns", [2, 12])
def test_free_speech_spends_the_false_accept_rate_once_however_soon_it_ends(turns):
    call = scripted(*["inconclusive"] * 3, mode="free")
    call.hear((SPEECH + silence(1)) * turns + SPEECH)
    call.act(call.call.end_speech())
    assert call.verdict.outcome == "unsure"
    assert sum(look.share for look in done(call, Judge)) == pytest.approx(1)


def test_an_enrolment_covers_every_digit_four_times_and_reports_its_progress():
    call = scripted(action="enroll")
    assert call.answer_with(voice("cori")).outcome == "enrolled"
    [derive] = done(call, Derive)
    assert Counter(w for each in derive.utterances for w in each.words) == Counter(DIGITS * 4)
    progress = [event for event in call.events if isinstance(event, Progress)]
    assert progress == [Progress(count, 8) for count in range(1, 9)]


def test_an_enrolment_repeats_just_the_bad_utterances():
    call = scripted(RefusedUtterance("wrong text", 2), action="enroll")
    call.reply(b"")
    assert call.answer_with(voice("cori")).outcome == "enrolled"
    first, silent, *_, refused = call.prompts
    assert (silent.cue, silent.reason, silent.words) == ("again", "no_speech", first.words)
    assert (refused.cue, refused.words) == ("again", call.prompts[3].words)
    assert len(call.prompts) == 10


def test_an_enrolment_gives_up_after_a_few_repeats():
    call = scripted(*[RefusedUtterance("two people", 0)] * 9, action="enroll")
    verdict = call.answer_with(voice("cori"))
    assert (verdict.outcome, verdict.reason) == ("not_enrolled", "refused_utterance")


def test_a_hang_up_while_the_voice_is_scored_is_not_an_accept():
    call = Call(CallRequest("ada"))
    call.start()
    call.answer(DIGITS)
    *_, judge = call.hear(SPEECH + silence(2))
    assert isinstance(judge, Judge)
    assert call.hang_up() == []
    [conclude] = call.answer(RESULTS["match"])
    assert (conclude.verdict.outcome, conclude.verdict.reason) == ("unsure", "hung_up")


@pytest.mark.parametrize(("declared", "outcome"), [(True, "accept"), (False, "unsure")])
def test_input_that_stops_is_a_hang_up_unless_the_speech_was_declared_over(declared, outcome):
    call = scripted("match")
    call.hear(SPEECH)
    waiting = call.call.end_speech() if declared else []
    call.act(waiting + call.call.end_input())
    assert call.verdict.outcome == outcome


def test_an_accept_that_cannot_be_recorded_is_not_given():
    def do(work):
        if isinstance(work, Conclude):
            raise Unavailable("the disk is full")
        return DIGITS if isinstance(work, Open) else RESULTS["match"]

    verdict = Conversation(Call(CallRequest("ada")), do).answer_with(voice("cori"))
    assert (verdict.outcome, verdict.reason) == ("unsure", "unavailable")


def test_endless_or_flooding_audio_is_refused():
    endless, flooding = scripted(mode="free"), scripted()
    endless.hear(silence(700))
    flooding.hear(silence(121), 1 << 30)
    assert endless.verdict.reason == flooding.verdict.reason == "limit_exceeded"


@pytest.mark.parametrize(
    "fields",
    [
        {"speaker": ""},
        {"action": "enroll"},
        {"speaker": "a", "text": "1 2"},
        {"speaker": "a", "action": "enroll", "mode": "password"},
        {"speaker": "a", "mode": "password", "text": "1" * 21},
        {"speaker": "a", "grant": "vg_x"},
    ],
)
def test_a_request_that_makes_no_sense_is_refused(fields):
    with pytest.raises(InvalidInput):
        CallRequest(**fields)


REQUESTS = [
    CallRequest(),
    CallRequest("ada"),
    CallRequest("ada", mode="password"),
    CallRequest("ada", mode="free"),
    CallRequest("ada", "enroll", "password", "4 0 7"),
    CallRequest("ada", "enroll", "free"),
]
SOUNDS = st.sampled_from([SPEECH, SPEECH + silence(2), silence(1), silence(9), SPEECH[:9001]])
HAPPENINGS = st.one_of(
    st.tuples(st.just("hear"), SOUNDS | st.binary(max_size=400)),
    st.tuples(st.just("hear"), SOUNDS),
    st.tuples(st.just("work"), st.sampled_from([*RESULTS, "match", "error"])),
    st.tuples(st.just("work"), st.just("match")),
    st.tuples(st.just("press"), st.sampled_from(["1", "#", "*", "", "\N{DIGIT ONE}x"])),
    st.tuples(st.sampled_from(["end_speech", "end_speech", "end_input", "hang_up"])),
)


@given(st.sampled_from(REQUESTS), st.booleans(), st.booleans(), st.lists(HAPPENINGS, max_size=40))
def test_any_call_ends_once_and_succeeds_only_if_earned(request, spoken, ends_speech, happenings):
    call = Call(request, ANNOUNCER if spoken else None, switch_ends_speech=ends_speech)
    pending, verdicts, hung_up, earned = [], [], False, False

    def note(outputs):
        for output in outputs:
            assert not verdicts
            if isinstance(output, Conclude) and output.verdict.outcome in ("accept", "enrolled"):
                assert earned
                assert not hung_up
            pending.extend([output] if isinstance(output, Work) else [])
            verdicts.extend([output] if isinstance(output, Verdict) else [])
        assert len(pending) <= 1

    note(call.start())
    for kind, *arguments in [*happenings, ("hang_up",), *[("work", "match")] * 3]:
        hung_up |= kind == "hang_up"
        if kind != "work":
            note(getattr(call, kind)(*arguments))
        elif pending and arguments == ["error"]:
            pending.pop()
            earned = False
            note(call.fail(Unavailable("no worker")))
        elif pending:
            work = pending.pop()
            if not isinstance(work, Conclude):
                earned = isinstance(work, Derive) or (type(work), *arguments) == (Judge, "match")
            answers = {Open: DIGITS, Judge: RESULTS[arguments[0]], Admit: None, Derive: None}
            note(call.answer(work.verdict if isinstance(work, Conclude) else answers[type(work)]))
    [verdict] = verdicts
    assert earned or verdict.outcome not in (Outcome.ACCEPT, Outcome.ENROLLED)
