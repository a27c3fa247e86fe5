from importlib.resources import files

import numpy as np
import pytest

from tests.voices import DEMO
from vouchline.errors import InvalidInput
from vouchline.progress import quietly
from vouchline.training.corpus import read_corpus
from vouchline.training.crops import Crops
from vouchline.training.schedule import Schedule

torch = pytest.importorskip("torch")
export = pytest.importorskip("vouchline.training.export")
loop = pytest.importorskip("vouchline.training.loop")
network = pytest.importorskip("vouchline.training.network")

SHORT = Schedule(steps=4, from_scratch=True, batch=4)


@pytest.fixture(scope="module")
def crops():
    return Crops(read_corpus(DEMO / "enroll.csv"))


def train(crops, checkpoint, schedule=SHORT, progress=quietly, device="cpu"):
    return loop.train_network(
        loop.new_network(schedule), crops, schedule, checkpoint, progress, device
    )


def test_an_interrupted_run_ends_with_the_weights_of_an_unbroken_one(crops, tmp_path, monkeypatch):
    def interrupted(steps, _):
        yield from steps[:3]
        raise KeyboardInterrupt

    def watched(steps, _):
        assert list(steps) == [2, 3]
        return iter(steps)

    monkeypatch.setattr(loop, "_CHECKPOINT_STEPS", 2)
    unbroken = train(crops, tmp_path / "a.pt").state_dict()
    with pytest.raises(KeyboardInterrupt):
        train(crops, tmp_path / "b.pt", progress=interrupted)
    resumed = train(crops, tmp_path / "b.pt", progress=watched).state_dict()
    assert all(torch.equal(unbroken[name], resumed[name]) for name in unbroken)


def test_a_checkpoint_of_other_settings_is_not_resumed(crops, tmp_path):
    train(crops, tmp_path / "a.pt", Schedule(1, batch=2))
    with pytest.raises(InvalidInput, match="other audio or settings"):
        train(crops, tmp_path / "a.pt", Schedule(1, seed=1, batch=2))


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_training_draws_a_voice_together(crops, tmp_path, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    schedule = Schedule(steps=50, from_scratch=True, batch=12)
    trained = train(crops, tmp_path / "a.pt", schedule, device=device).cpu().eval()
    bands, labels = crops.batch(60, 160, np.random.default_rng(99))
    with torch.no_grad():
        embeddings = torch.nn.functional.normalize(trained(torch.from_numpy(bands)))
    cosines = (embeddings @ embeddings.T).fill_diagonal_(-1).numpy()
    speakers = labels // 5
    assert np.mean(speakers[cosines.argmax(axis=1)] == speakers) > 0.6  # a third by chance


def test_tuning_starts_each_class_where_the_network_puts_it(crops, tmp_path):
    bundled = export.load_weights(files("vouchline_plugins") / "models" / "embedding-weights.npz")
    loop.train_network(bundled, crops, Schedule(1, batch=2), tmp_path / "a.pt", quietly)
    centres = torch.load(tmp_path / "a.pt")["loss"]["centres"]
    bands, labels = crops.batch(60, 240, np.random.default_rng(99))
    with torch.no_grad():
        nearest = (bundled.eval()(torch.from_numpy(bands)) @ centres.T).argmax(1).numpy()
    assert np.mean(nearest == labels) > 0.6  # a fifteenth by chance


@pytest.mark.parametrize("widths", [network.FULL_WIDTHS, (8, 16, 32, 48)])
def test_weights_of_any_width_are_read_back(widths, tmp_path):
    torch.manual_seed(0)
    saved, bands = network.Network(widths).eval(), torch.randn(1, 50, 56)
    export.save_weights(saved, tmp_path / "weights.npz")
    loaded = export.load_weights(tmp_path / "weights.npz").eval()
    torch.testing.assert_close(loaded(bands), saved(bands), atol=1e-3, rtol=0)


def test_a_file_of_other_arrays_is_not_taken_for_weights(tmp_path):
    np.savez(tmp_path / "weights.npz", centre=np.zeros(3))
    with pytest.raises(InvalidInput, match="does not hold weights"):
        export.load_weights(tmp_path / "weights.npz")


def test_the_margin_loss_agrees_with_a_hand_worked_case():
    loss_of = network.MarginLoss(2)
    loss_of.centres.data = 3 * torch.eye(2, network.DIMS)
    embedding = torch.zeros(1, network.DIMS)
    embedding[0, :2] = torch.tensor([4.0, 3.0])
    # Cosines of 0.8 and 0.6: a margin of 0.2 makes it a toss-up.
    assert loss_of(embedding, torch.tensor([0]), 0.2).item() == pytest.approx(np.log(2), abs=1e-4)
