"""Long enrolments."""

import numpy as np
import pytest

from tests.callers import silence
from tests.voices import ENROLMENTS, spoken
from vouchline.audio import handsets
from vouchline.audio.pcm import from_pcm, to_pcm
from vouchline.errors import LimitExceeded, RefusedUtterance
from vouchline.inputs.utterances import PcmAudio, Utterance, read_utterance
from vouchline.stages import features
from vouchline.verifier.pieces import in_pieces


def talk(name, seconds, gain=1.0):
    pcm = b"".join(read_utterance(audio, None).pcm for audio, _ in ENROLMENTS[name])
    return to_pcm(np.resize(from_pcm(pcm), seconds * 8000) * gain)


def test_only_long_free_speech_is_cut_and_none_of_it_is_lost():
    short, recital = Utterance(talk("cori", 60), ()), Utterance(talk("cori", 90), ("1",))
    long = Utterance(talk("cori", 130) + b"\0\0", ())
    indices, pieces = zip(*in_pieces([short, long, recital]), strict=True)
    assert indices == (0, 1, 1, 1, 2)
    assert (pieces[0], pieces[-1]) == (short, recital)
    assert b"".join(piece.pcm for piece in pieces[1:-1]) == long.pcm
    assert not any(len(piece.pcm) % 2 for piece in pieces)


def test_a_long_recording_enrols_without_its_silences_and_crosstalk(verifier):
    speech, crosstalk = talk("cori", 60), talk("john", 60, gain=0.02)
    pcm = silence(60) + speech + crosstalk + talk("john", 2) + silence(58)
    assert list(in_pieces([Utterance(pcm, ())])) == [(0, Utterance(speech, ()))]
    verifier.enroll("ada", [PcmAudio(pcm)])
    assert verifier.verify("ada", spoken("cori")[0])
    assert not verifier.verify("ada", spoken("john")[0])


def test_a_long_silence_is_refused_by_name(verifier):
    with pytest.raises(RefusedUtterance, match=r"utterance 2 \(quiet\).*no speech"):
        verifier.enroll("ada", [PcmAudio(talk("cori", 70)), PcmAudio(silence(130), "quiet")])


def test_another_voice_in_a_part_of_a_recording_is_refused_by_its_name(verifier):
    mixed = PcmAudio(talk("cori", 31, gain=0.9) + talk("john", 31), "mixed")
    with pytest.raises(RefusedUtterance, match=r"utterance 2 \(mixed\).*one part") as refusal:
        verifier.enroll("ada", [PcmAudio(talk("cori", 62)), mixed])
    assert refusal.value.index == 1


def test_a_long_recording_with_a_text_is_refused_with_what_to_do(verifier):
    with pytest.raises(LimitExceeded, match="cut it into several"):
        verifier.enroll("ada", [(PcmAudio(talk("cori", 121)), "1 2 3")])


@pytest.mark.parametrize(("allowed_seconds", "copies"), [(600, 6), (25, 2), (5, 1)])
def test_a_longer_enrolment_gets_fewer_copies(verifier, monkeypatch, allowed_seconds, copies):
    made, degrade = [], handsets.degrade
    monkeypatch.setattr(handsets, "degrade", lambda *given: made.append(1) or degrade(*given))
    monkeypatch.setattr(features, "COPIED_SECONDS", allowed_seconds)
    verifier.enroll("ada", [PcmAudio(talk("cori", 10))])
    assert len(made) == copies
