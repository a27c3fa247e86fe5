"""The shipped systems on real speech. bench/fit_default.py measures them in full."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from tests.voices import ENROLMENTS, spoken
from vouchline import Verifier
from vouchline.audio.power import power_spectrum
from vouchline.audio.reading import read_audio
from vouchline.errors import NotConfigured, RefusedUtterance
from vouchline.evaluation.datasets import from_folder
from vouchline.plugin import NoSettings, Speech
from vouchline.systems.library import read_recipe
from vouchline_plugins.features.embedding import Embedding

PRETRAINED = Path.home() / ".cache/vouchline-peer/campplus.onnx"
NETWORK = read_recipe("default").features["embedding"].model


@pytest.mark.parametrize(
    ("name", "least_accepted"), [("calls", 0.9), ("arabic", 0.9), ("talk", 0.6)]
)
def test_the_shipped_threshold_admits_callers_and_holds_off_impostors(
    speech, tmp_path, name, least_accepted
):
    fold = from_folder(speech / name).folds[0]
    speakers = list(fold.enrolments)[::3]
    accepted = {True: [], False: []}
    with Verifier.open(tmp_path) as verifier:
        for speaker in speakers:
            verifier.enroll(speaker, fold.enrolments[speaker])
        for probe in fold.probes:
            if claims := [claim for claim in probe.claims if claim in speakers]:
                for result in verifier.compare(claims, probe.audio, probe.text):
                    accepted[result.speaker == probe.speaker].append(result.decision == "accept")
    assert np.mean(accepted[True]) >= least_accepted
    assert np.mean(accepted[False]) <= 0.02


def test_free_speech_half_by_another_person_is_refused(tmp_path):
    recordings = [(path, "") for voice in ("cori", "john") for path, _ in ENROLMENTS[voice][:2]]
    with Verifier.open(tmp_path) as verifier, pytest.raises(RefusedUtterance, match="john-enroll1"):
        verifier.enroll("pair", recordings)


def test_ten_minutes_are_embedded_in_pieces_that_agree_with_one():
    def embed(samples):
        power = power_spectrum(samples)
        tracemalloc.start()
        arrays = plugin.extract(Speech(samples, power, np.ones(len(power), bool)))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return arrays["embedding"], peak / power.nbytes

    plugin = Embedding(NoSettings(), {"onnx": np.fromfile(NETWORK, np.uint8)})
    samples = read_audio(ENROLMENTS["john"][0][0])
    (short, _), (long, memory) = embed(samples), embed(np.resize(samples, 600 * 8000))
    assert short @ long > 0.9
    assert memory < 1.5


@pytest.mark.skipif(not PRETRAINED.exists(), reason="needs CAM++ as ONNX: see docs/models.md")
def test_strong_accepts_the_speaker_and_nobody_else(tmp_path):
    with Verifier.open(tmp_path, embedding_model=str(PRETRAINED)) as verifier:
        verifier.enroll("cori", ENROLMENTS["cori"][:3], system="strong")
    with Verifier.open(tmp_path) as verifier:  # the store has kept the model
        for voice in ENROLMENTS:
            audio, text = spoken(voice)
            for terms in ({"text": text}, {"free_speech": True}):
                result = verifier.verify("cori", audio, **terms)
                assert result.decision == ("accept" if voice == "cori" else "reject")


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (None, "VOUCHLINE_EMBEDDING_MODEL"),
        (__file__, "not usable ONNX"),
        (NETWORK, "any frames, 80"),
    ],
)
def test_strong_says_what_is_wrong_with_its_model(tmp_path, model, cause):
    pytest.importorskip("kaldi_native_fbank")
    with (
        Verifier.open(tmp_path, embedding_model=model) as verifier,
        pytest.raises(NotConfigured, match=cause),
    ):
        verifier.enroll("cori", ENROLMENTS["cori"], system="strong")
