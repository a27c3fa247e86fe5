import numpy as np
import pytest
from typer.testing import CliRunner

from tests.voices import DEMO, ENROLMENTS, spoken
from vouchline import Verifier
from vouchline.audio.bands import network_bands
from vouchline.audio.power import power_spectrum
from vouchline.audio.reading import read_audio
from vouchline.errors import InvalidInput
from vouchline.progress import quietly
from vouchline.systems.library import read_recipe
from vouchline.training.retraining import Order, retrain
from vouchline.training.schedule import Schedule
from vouchline_services.cli import app

MANIFEST = DEMO / "enroll.csv"
BRIEF = Schedule(steps=2, batch=8)


def runtime_and_torch_embeddings(onnx, weights):
    import onnxruntime

    torch = pytest.importorskip("torch")
    from vouchline.training.export import load_weights

    bands = network_bands(power_spectrum(read_audio(spoken("cori")[0])))[None]
    exact = load_weights(weights).eval()(torch.from_numpy(bands)).detach().numpy()
    return onnxruntime.InferenceSession(onnx).run(None, {"bands": bands})[0][0], exact[0]


def test_the_bundled_weights_are_those_of_the_bundled_network():
    onnx = read_recipe("default").features["embedding"].model
    pair = runtime_and_torch_embeddings(onnx, onnx.replace(".onnx", "-weights.npz"))
    assert np.corrcoef(*pair)[0, 1] > 0.99


def test_a_fine_tuned_system_tells_voices_apart_but_accepts_nobody_uncalibrated(tmp_path):
    pytest.importorskip("torch")
    only = ["embedding.onnx", "embedding-whitening.npz"]
    recipe = retrain(Order("default", MANIFEST, tmp_path / "tuned", BRIEF, only), quietly)
    moved = (tmp_path / "tuned").rename(tmp_path / "elsewhere")
    pair = runtime_and_torch_embeddings(moved / "embedding.onnx", moved / "embedding-weights.npz")
    assert np.corrcoef(*pair)[0, 1] > 0.99
    with Verifier.open(tmp_path / "store") as verifier:
        verifier.enroll("cori", ENROLMENTS["cori"], system=moved / recipe.name)
        own, other = (verifier.verify("cori", *spoken(voice)) for voice in ("cori", "ljspeech"))
    assert own.score > other.score
    assert own.reason == "not_calibrated"


def test_the_command_fits_the_same_background_from_the_same_seed(tmp_path):
    def codebook(folder, seed):
        out = ["--out", str(tmp_path / folder), "--seed", seed]
        done = CliRunner().invoke(app, ["train", str(MANIFEST), "--system", "gmm-svm", *out])
        assert done.exit_code == 0, done.exception
        assert "gmm-svm-trained.toml" in done.stdout
        return np.load(tmp_path / folder / "gmm-svm.npz")["means"]

    first = codebook("a", "0")
    assert np.array_equal(first, codebook("b", "0"))
    assert not np.array_equal(first, codebook("c", "1"))


def test_an_unknown_model_is_refused_with_the_choices(tmp_path):
    with pytest.raises(InvalidInput, match=r"it has: embedding\.onnx"):
        retrain(Order("default", MANIFEST, tmp_path, BRIEF, ["typo.npz"]), quietly)


def test_a_system_without_models_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match="no model to train"):
        retrain(Order("reflection", MANIFEST, tmp_path, BRIEF), quietly)


def test_the_models_to_start_from_are_never_overwritten(tmp_path):
    recipe = retrain(Order("gmm-svm", MANIFEST, tmp_path, BRIEF), quietly)
    with pytest.raises(InvalidInput, match="choose another folder"):
        retrain(Order(str(recipe), MANIFEST, tmp_path, BRIEF), quietly)
