"""Live calls against the real store and stages."""

from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from threading import Barrier

import pytest

from tests.callers import Scripted, live, recordings, silence, voice
from tests.voices import ENROLMENTS, TEXTS, spoken
from vouchline import Verifier
from vouchline.audio.handsets import through_gsm
from vouchline.audio.pcm import from_pcm, to_pcm
from vouchline.calls.announcer import Announcer
from vouchline.calls.events import Evidence
from vouchline.calls.request import CallRequest
from vouchline.calls.work import Judge, Open
from vouchline.errors import Unavailable, UnknownSpeaker
from vouchline.inputs.utterances import PcmAudio, Utterance
from vouchline.roles import Actor, Role
from vouchline.verifier.live import LiveCall


@pytest.fixture
def pbx(verifier):
    return verifier.acting_as(Actor("pbx", Role.SWITCH))


def said(name, number=1):
    return recordings(name)[number - 1].utterance


def call_saying(verifier, claim, name, number=1, **options):
    call = live(verifier, claim, Scripted(TEXTS[number], *TEXTS.values()), **options)
    call.reply(said(name, number).pcm)
    return call


def ending(verdict):
    return verdict.outcome, verdict.reason


def opened(verifier, speaker="cori"):
    side = LiveCall(verifier.desk, CallRequest(speaker))
    side.do(Open(speaker))
    return side


def test_the_true_caller_is_accepted_and_audited_and_an_impostor_rejected(verifier):
    verdict = call_saying(verifier, "cori", "cori").verdict
    assert ending(verdict) == ("accept", "match")
    assert verdict.checks == ("prompt", "replay")
    entry = list(verifier.desk.store.audit.entries("cori"))[-1]
    assert (entry["action"], entry["outcome"]) == ("call", "accept")
    assert (entry["request_id"], entry["score"]) == (verdict.request_id, verdict.score)
    assert ending(call_saying(verifier, "cori", "john").verdict) == ("reject", "mismatch")


@pytest.mark.parametrize("chunk_bytes", [33, 1 << 20])
def test_a_streamed_recording_scores_as_verify_does_at_a_stricter_threshold(verifier, chunk_bytes):
    call = live(verifier, "cori", Scripted(TEXTS[1]), switch_ends_speech=True)
    call.hear(said("cori").pcm, chunk_bytes)
    call.act(call.call.end_speech())
    whole = verifier.verify("cori", *spoken("cori"))
    assert call.verdict.score == whole.score
    assert call.verdict.threshold > whole.threshold


def test_the_right_voice_saying_other_digits_is_rejected(verifier):
    call = live(verifier, "cori", Scripted(TEXTS[2], TEXTS[1]))
    call.reply(said("cori", 1).pcm)
    call.reply(said("cori", 2).pcm)
    assert call.verdict.outcome == "reject"


def test_good_answers_do_not_carry_a_wrong_one(verifier):
    wrong = Utterance(said("cori", 3).pcm, tuple("27463"))
    result = opened(verifier).do(Judge(wrong, (said("cori", 1), said("cori", 2)), 0.3))
    assert result.decision == "reject"


def test_a_later_look_scores_all_that_was_said(verifier):
    first, second = said("cori", 1), said("cori", 2)
    result = opened(verifier).do(Judge(second, (first,), 0.3))
    both = PcmAudio(first.pcm + second.pcm), f"{TEXTS[1]} {TEXTS[2]}"
    assert result.score == verifier.verify("cori", *both).score


def test_a_look_that_was_foreseen_is_the_same_and_is_not_scored_again(verifier, monkeypatch):
    work, side = Judge(said("cori"), (), 0.4), opened(verifier)
    side.foresee(work)
    with monkeypatch.context() as patched:
        patched.delattr(type(verifier.desk.pipeline), "score")
        foreseen = side.do(work)
    unforeseen = opened(verifier).do(work)
    assert (foreseen.reason, unforeseen.reason) == ("match", "replay")
    assert (foreseen.score, foreseen.threshold) == (unforeseen.score, unforeseen.threshold)


def test_what_was_foreseen_but_did_not_come_counts_for_nothing(verifier):
    side = opened(verifier)
    side.foresee(Judge(said("cori"), (), 0.4))
    assert side.do(Judge(said("john"), (), 0.4)).reason == "mismatch"
    assert opened(verifier).do(Judge(said("cori"), (), 0.4)).reason == "match"


def test_audio_heard_after_it_was_foreseen_is_still_a_replay(verifier):
    work, side = Judge(said("cori"), (), 0.4), opened(verifier)
    side.foresee(work)
    assert opened(verifier).do(work)
    assert side.do(work).reason == "replay"


def test_a_failure_to_foresee_a_look_is_that_looks_failure(verifier, monkeypatch):
    def fail(*_):
        raise Unavailable("no worker")

    work, side = Judge(said("cori"), (), 0.4), opened(verifier)
    with monkeypatch.context() as patched:
        patched.setattr(verifier.desk.pipeline, "score", fail)
        side.foresee(work)
    with pytest.raises(Unavailable, match="no worker"):
        side.do(work)


def test_a_speaker_erased_after_their_look_was_foreseen_is_not_accepted(verifier):
    call = live(verifier, "cori", Scripted(TEXTS[1]))
    call.hear(said("cori").pcm)
    while not call.foreseen:
        call.hear(silence(0.01))
    verifier.delete("cori")
    call.hear(silence(1))
    assert call.verdict.outcome == "unsure"


def test_digits_spliced_from_the_enrolment_and_recoded_are_a_replay(verifier):
    call = live(verifier, "cori")
    spliced = voice("cori", to_enrol=True).say(call.prompts[0].words)
    call.reply(to_pcm(through_gsm(from_pcm(spliced))))
    assert ending(call.verdict) == ("reject", "replay")


def test_digits_spliced_from_an_earlier_call_are_a_replay(verifier):
    assert call_saying(verifier, "cori", "cori").verdict
    later = live(verifier, "cori", Scripted("9 7 0 1 4"))
    assert ending(later.answer_with(voice("cori"))) == ("reject", "replay")
    assert call_saying(verifier, "cori", "cori", 2).verdict


def test_audio_from_earlier_in_the_same_call_is_a_replay(verifier):
    side, answer = opened(verifier), said("cori")
    assert side.do(Judge(answer, (), 0.4))
    assert side.do(Judge(answer, (answer,), 0.3)).reason == "replay"


def test_of_parallel_calls_with_the_same_audio_only_one_passes(verifier, monkeypatch):
    fingerprints, all_have_checked = verifier.desk.store.fingerprints, Barrier(3)
    heard = fingerprints.heard

    def heard_together(speaker):
        found = heard(speaker)
        if len(found) == len(ENROLMENTS["cori"]):
            all_have_checked.wait(60)
        return found

    sides = [opened(verifier) for _ in range(3)]
    monkeypatch.setattr(fingerprints, "heard", heard_together)
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(lambda side: side.do(Judge(said("cori"), (), 0.4)), sides)
    assert sorted(result.reason for result in results) == ["match", "replay", "replay"]


def test_other_voices_cannot_flush_the_replay_memory(verifier):
    call_saying(verifier, "cori", "john")
    heard = verifier.desk.store.fingerprints.heard(verifier.desk.speaker("cori"))
    assert len(heard) == len(ENROLMENTS["cori"])


def test_the_prompts_own_voice_is_not_accepted_by_its_echo(verifier):
    announcer = Announcer.from_folder(files("vouchline_services") / "prompts" / "en")
    call = live(verifier, "ljspeech", announcer=announcer)
    while call.verdict is None:
        call.reply(silence(0.4) + call.prompts[-1].pcm)
    assert ending(call.verdict) == ("unsure", "no_speech")


def test_an_attempt_counts_once_and_from_its_start(verifier, pbx):
    def attempts():
        return verifier.desk.store.lockout.recent_attempts(verifier.desk.speaker("cori"))

    silent = live(pbx, "cori")
    assert attempts() == 1
    silent.hear(silence(30), 3200)
    assert (len(silent.prompts), attempts()) == (3, 1)
    assert call_saying(pbx, "cori", "cori").verdict
    assert attempts() == 0
    for _ in range(5):
        live(pbx, "cori")
    locked = live(pbx, "cori")
    assert (*ending(locked.verdict), locked.prompts) == ("unsure", "locked_out", [])


@pytest.mark.parametrize("allowed", [False, True])
def test_a_switch_sees_scores_only_if_the_operator_allows(store_folder, allowed):
    with Verifier.open(store_folder, switch_sees_scores=allowed) as verifier:
        call = call_saying(verifier.acting_as(Actor("pbx", Role.SWITCH)), "cori", "cori")
    evidence, verdict = map(call.live.disclosed, call.events[1:])
    assert isinstance(evidence, Evidence)
    assert verdict.outcome == "accept"
    for number in (evidence.score, evidence.threshold, verdict.score, verdict.threshold):
        assert (number is not None) == allowed


def test_a_watchlisted_voice_is_rejected(verifier):
    verifier.watchlist.add("fraudster", [audio for audio, _ in ENROLMENTS["john"]])
    assert ending(call_saying(verifier, "john", "john").verdict) == ("reject", "watchlisted")


def test_an_unknown_or_erased_speaker_is_unsure(verifier):
    assert ending(live(verifier, "nobody").verdict) == ("unsure", "unknown_speaker")
    call = live(verifier, "cori", Scripted(TEXTS[1]))
    verifier.delete("cori")
    call.reply(said("cori").pcm)
    assert call.verdict.outcome == "unsure"


def test_a_voiceprint_adapts_once_and_only_when_the_call_is_confirmed(verifier):
    call = call_saying(verifier, "cori", "cori")
    call.live.propose_adaptation()
    assert verifier.speaker("cori").revision == 1
    assert [verifier.confirm(call.verdict.request_id) for _ in range(2)] == [True, False]
    assert verifier.speaker("cori").revision == 2
    assert not call_saying(verifier, "cori", "cori").live.may_adapt


def test_an_adapted_speaker_has_a_higher_threshold_until_it_is_rolled_back(verifier):
    common = verifier.verify("cori", *spoken("cori")).threshold
    call = call_saying(verifier, "cori", "cori")
    call.live.propose_adaptation()
    verifier.confirm(call.verdict.request_id)
    assert verifier.verify("cori", *spoken("cori")).threshold > common
    verifier.roll_back("cori")
    assert verifier.verify("cori", *spoken("cori")).threshold == common


def test_a_password_is_enrolled_and_verified_without_being_disclosed(verifier):
    enrolling, cori = voice("cori", to_enrol=True), voice("cori")
    call = live(verifier, "ada", action="enroll", mode="password", text=TEXTS[1])
    while call.verdict is None:
        call.reply(enrolling.say(TEXTS[1].split()))
    assert call.verdict.outcome == "enrolled"
    first, again = (live(verifier, "ada", mode="password") for _ in range(2))
    assert ending(first.answer_with(cori)) == ("accept", "match")
    assert not first.live.may_adapt
    assert not any(prompt.words for prompt in call.prompts + first.prompts)
    assert ending(again.answer_with(voice("cori"))) == ("reject", "replay")
    assert "too few digits" in live(verifier, "ada").verdict.message


def test_free_speech_is_enrolled_and_verified_and_never_a_fallback(verifier):
    def talk(claim, speaker, **fields):
        call = live(verifier, claim, mode="free", **fields)
        while call.verdict is None:
            call.hear(speaker.say(()) + silence(1))
        return call.verdict

    assert talk("ada", voice("ljspeech", to_enrol=True), action="enroll").outcome == "enrolled"
    assert talk("ada", voice("ljspeech")).outcome == "accept"
    assert talk("ada", voice("john")).outcome == "reject"
    assert "use the mode `free`" in live(verifier, "ada").verdict.message


def test_a_switch_enrols_only_with_a_grant_which_a_hang_up_does_not_use(verifier, pbx):
    assert ending(live(pbx, "ada", action="enroll").verdict) == ("not_enrolled", "forbidden")
    grant = verifier.grant("ada", consent="form 7")
    broken = live(pbx, "ada", action="enroll", grant=grant)
    broken.act(broken.call.hang_up())
    whole = live(pbx, "ada", action="enroll", grant=grant)
    assert whole.answer_with(voice("cori", to_enrol=True)).outcome == "enrolled"
    assert (verifier.speaker("ada").consent, verifier.speaker("ada").enrolled_by) == (
        "form 7",
        "pbx",
    )
    assert verifier.verify("ada", *spoken("cori"))


def test_a_hang_up_while_the_voiceprint_is_made_stores_nothing(verifier, monkeypatch):
    call, derive = live(verifier, "ada", action="enroll"), verifier.desk.pipeline.derive

    def derive_and_hang_up(*arguments):
        derived = derive(*arguments)
        call.act(call.call.hang_up())
        return derived

    monkeypatch.setattr(verifier.desk.pipeline, "derive", derive_and_hang_up)
    assert ending(call.answer_with(voice("cori", to_enrol=True))) == ("not_enrolled", "hung_up")
    with pytest.raises(UnknownSpeaker):
        verifier.speaker("ada")


def test_a_second_person_in_a_live_enrolment_is_asked_to_repeat(verifier):
    call = live(verifier, "ada", action="enroll")
    intruded = call.prompts[0].words
    call.reply(voice("john", to_enrol=True).say(intruded))
    assert call.answer_with(voice("cori", to_enrol=True)).outcome == "enrolled"
    assert (call.prompts[8].reason, call.prompts[8].words) == ("refused_utterance", intruded)
