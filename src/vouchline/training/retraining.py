"""A recipe, trained again on a corpus: a folder with its models and a recipe that names them."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tomli_w

from vouchline.errors import InvalidInput, NotConfigured, missing_extra
from vouchline.progress import Progress
from vouchline.systems.library import OPERATORS_MODEL, read_recipe
from vouchline.systems.recipe import READS, Recipe
from vouchline.training.backgrounds import fit_backgrounds, learning_steps
from vouchline.training.corpus import Segment, read_corpus, read_noises
from vouchline.training.schedule import Schedule

CHECKPOINT = "checkpoint.pt"


@dataclass(frozen=True)
class Order:
    """What to train, on what, and where to put it."""

    system: str
    manifest: Path
    folder: Path
    schedule: Schedule
    only: Sequence[str] = ()
    """The file names of the models to train; all of them, if empty."""
    noise: Path | None = None
    device: str = "cpu"
    embedding_model: str | None = None


def retrain(order: Order, progress: Progress) -> Path:
    """Returns the new recipe. It has no calibration, as the old one describes other models."""
    original = read_recipe(order.system)
    written = order.folder / f"{Path(order.system).stem}-trained.toml"
    models = _models(original)
    networks = [path for path in models if path.suffix == ".onnx" and _weights(path).is_file()]
    chosen = _chosen(order, [*networks, *learning_steps(original).values()])
    if any(path.parent == order.folder.resolve() for path in models):
        raise InvalidInput(f"{order.folder} holds the models to start from: choose another folder")
    if any(path in chosen for path in networks):
        _require_torch(order.device)
    corpus = read_corpus(order.manifest)

    order.folder.mkdir(parents=True, exist_ok=True)
    for path in models:
        if path not in chosen:
            shutil.copyfile(path, order.folder / path.name)
        if path in networks and path in chosen:
            _train_network(order, corpus, path, progress)
        elif path in networks:
            shutil.copyfile(_weights(path), order.folder / _weights(path).name)
    recipe = _moved(original, order.folder)
    fitting = learning_steps(original)
    if wanted := {name: order.folder / p.name for name, p in fitting.items() if p in chosen}:
        fit_backgrounds(
            recipe, wanted, corpus, order.schedule.seed, order.embedding_model, progress
        )
    without_calibration = {"fusion": {"__all__": {"calibration"}}}
    document = _moved(original, Path()).model_dump(
        exclude_defaults=True, exclude=without_calibration
    )
    written.write_text(tomli_w.dumps(document), encoding="utf-8")
    return written


def _models(recipe: Recipe) -> list[Path]:
    names = (step.model for table in READS for step in recipe.table(table).values())
    paths = list(dict.fromkeys(Path(name) for name in names if name and name != OPERATORS_MODEL))
    if len({path.name for path in paths}) < len(paths):
        raise InvalidInput("two of this recipe's models have the same file name: rename one")
    return paths


def _weights(network: Path) -> Path:
    """What makes an ONNX file one that can be trained further."""
    return network.with_name(f"{network.stem}-weights.npz")


def _chosen(order: Order, trainable: Sequence[Path]) -> list[Path]:
    names = [path.name for path in trainable]
    if not names:
        raise InvalidInput(f"the system {order.system!r} has no model to train")
    for name in set(order.only) - set(names):
        raise InvalidInput(f"the system has no model {name!r} to train; it has: {', '.join(names)}")
    return [path for path in trainable if path.name in (order.only or names)]


def _moved(recipe: Recipe, folder: Path) -> Recipe:
    """The same recipe, with its models in `folder`."""
    moved = recipe.model_copy(deep=True)
    for steps in map(moved.table, READS):
        for name, step in steps.items():
            if step.model and step.model != OPERATORS_MODEL:
                steps[name] = step.model_copy(update={"model": str(folder / Path(step.model).name)})
    return moved


def _require_torch(device: str) -> None:
    try:
        import onnx  # noqa: F401
        import torch
    except ImportError as error:
        raise missing_extra("training the network", "train") from error
    if device == "cuda" and not torch.cuda.is_available():
        raise NotConfigured("torch finds no GPU here: use --device cpu, or install a CUDA build")


def _train_network(
    order: Order, corpus: Sequence[Segment], start: Path, progress: Progress
) -> None:
    from vouchline.training.crops import Crops
    from vouchline.training.export import export_onnx, load_weights, save_weights
    from vouchline.training.loop import new_network, train_network

    schedule, folder = order.schedule, order.folder
    crops = Crops(corpus, read_noises(order.noise) if order.noise else ())
    network = new_network(schedule) if schedule.from_scratch else load_weights(_weights(start))
    network = train_network(network, crops, schedule, folder / CHECKPOINT, progress, order.device)
    save_weights(network, folder / _weights(start).name)
    export_onnx(network, crops, folder / start.name)
