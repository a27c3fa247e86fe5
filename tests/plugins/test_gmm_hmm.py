"""The whole recipe, on real callers."""

import csv

import numpy as np
import pytest

from tests.audio.test_speech import NOT_VOICES
from vouchline import Verifier
from vouchline.audio.reading import read_audio
from vouchline.errors import RefusedUtterance


def rows(path, speaker):
    with path.open() as file:
        found = [row for row in csv.DictReader(file) if row["speaker"] == speaker]
    return [(path.parent / row["audio"], row["text"]) for row in found]


def enrolment(folder, speaker):
    return rows(folder / "enroll-a.csv", speaker) + rows(folder / "enroll-b.csv", speaker)


@pytest.fixture(scope="module")
def verifier(speech, tmp_path_factory):
    with Verifier.open(tmp_path_factory.mktemp("gmm-hmm") / "store") as opened:
        opened.enroll("m62", enrolment(speech / "calls", "m62"), system="gmm-hmm")
        opened.enroll("m1089", enrolment(speech / "talk", "m1089"), system="gmm-hmm")
        yield opened


def results(verifier, claim, folder, speaker):
    return [verifier.verify(claim, *test) for test in rows(folder / "test.csv", speaker)]


def test_the_caller_is_accepted_and_another_man_is_not(verifier, speech):
    assert np.mean([bool(r) for r in results(verifier, "m62", speech / "calls", "m62")]) >= 0.8
    assert not any(results(verifier, "m62", speech / "calls", "m42"))


def test_free_speech_from_another_chapter_outscores_another_reader(verifier, speech):
    own, other = (results(verifier, "m1089", speech / "talk", who) for who in ("m1089", "m260"))
    assert np.median([r.score for r in own]) > max(r.score for r in other)


def test_the_right_voice_saying_other_digits_is_rejected(verifier, speech):
    for audio, text in rows(speech / "calls" / "test.csv", "m62"):
        other = " ".join(str((int(digit) + 3) % 10) for digit in text.split())
        assert verifier.verify("m62", audio, other).decision == "reject"


def test_a_caller_whose_words_first_align_badly_passes_his_own_prompts(verifier, speech):
    verifier.enroll("m78", enrolment(speech / "calls", "m78"), system="gmm-hmm")
    reasons = [result.reason for result in results(verifier, "m78", speech / "calls", "m78")]
    assert reasons
    assert "wrong_text" not in reasons


@pytest.mark.parametrize("name", ["silence", "slow DTMF", "American ringing"])
def test_tones_or_silence_around_quiet_speech_hardly_change_the_score(verifier, speech, name):
    audio, text = rows(speech / "calls" / "test.csv", "m62")[0]
    padded = np.concatenate([NOT_VOICES[name], read_audio(audio) / 31.6, NOT_VOICES[name]])
    result = verifier.verify("m62", padded, text, rate=8000)
    assert result.decision == "accept"
    assert result.score == pytest.approx(verifier.verify("m62", audio, text).score, abs=1.5)


@pytest.mark.parametrize(
    ("name", "woman", "man"), [("calls", "f06", "m62"), ("talk", "f121", "m61")]
)
def test_a_mans_recording_in_a_womans_enrolment_is_named(verifier, speech, name, woman, man):
    """Likelier mixtures are not always noticed: bench/replay.py gives the rates."""
    recordings = enrolment(speech / name, woman)
    recordings[1] = enrolment(speech / name, man)[0]
    with pytest.raises(RefusedUtterance, match=f"utterance 2 .*{man}"):
        verifier.enroll("mixed", recordings, system="gmm-hmm")
