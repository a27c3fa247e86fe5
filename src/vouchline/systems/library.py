"""Finds recipes and their models on disk, and pins them together as a system."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from importlib.resources import files
from pathlib import Path
from typing import Any

from vouchline.errors import InvalidInput, NotConfigured, NotFound
from vouchline.inputs.documents import read_toml, validated
from vouchline.systems.recipe import READS, Recipe

OPERATORS_MODEL = "$EMBEDDING_MODEL"

_BESIDE_THE_SCORES = {"description", "fitted_to", "fusion", "prompt_check", "shortlist"}


@dataclass(frozen=True)
class System:
    """A recipe whose `model` keys are content hashes, so that it means one thing for ever."""

    name: str
    recipe: Recipe
    id: str
    """The hash of the recipe when it was pinned."""


def content_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def is_recipe_file(system: str) -> bool:
    return system.lower().endswith(".toml")


def installed_recipes() -> dict[str, Path]:
    """By name. One that starts with "_" is only a base for others."""
    paths = (path for package in _packages() for path in package.glob("recipes/*.toml"))
    return {path.stem: path for path in sorted(paths)}


def read_recipe(system: str) -> Recipe:
    """By name or path. Each `model` becomes a full path, and unused steps are left out."""
    path = _locate(system, Path())
    recipe = validated(Recipe, _read_extended(path, ()), str(path))
    used = recipe.steps_for(recipe.fusion)
    return recipe.model_copy(
        update={
            table: {name: step for name, step in recipe.table(table).items() if name in used}
            for table in READS
        }
    )


def load_system(system: str, embedding_model: str | None = None) -> tuple[System, dict[str, bytes]]:
    """The pinned system, and the content of its models by hash."""
    recipe = read_recipe(system)
    models: dict[str, bytes] = {}
    for table in READS:
        steps = recipe.table(table)
        for name, step in steps.items():
            if step.model:
                content = read_model(step.model, embedding_model)
                digest = content_hash(content)
                models[digest] = content
                steps[name] = step.model_copy(update={"model": digest})
    if recipe.fitted_to not in (None, scoring_hash(recipe)):
        raise NotConfigured(
            f"the calibration in {system} was fitted to other steps or models than it now has, "
            "so its thresholds would not hold: make it again with `vouchline evaluate --calibrate`"
        )
    name = Path(system).stem if is_recipe_file(system) else system
    return System(name, recipe, content_hash((name + recipe.model_dump_json()).encode())), models


def scoring_hash(pinned: Recipe) -> str:
    """Of all in a pinned recipe that decides its fused scores."""
    needed = pinned.steps_for(pinned.fusion, shortlist=False)
    steps = {
        name: [step.plugin, step.inputs, step.model, step.settings]
        for table in READS
        for name, step in pinned.table(table).items()
        if name in needed
    }
    weights = {mode: fusion.terms for mode, fusion in pinned.fusion.items()}
    facts = [pinned.augment, pinned.cohort, steps, weights]
    return content_hash(json.dumps(facts, sort_keys=True, default=str).encode())[:16]


@cache
def _packages() -> list[Path]:
    return [Path(str(files(point.module))) for point in entry_points(group="vouchline.systems")]


def _locate(system: str, folder: Path) -> Path:
    if is_recipe_file(system):
        return (folder / system).resolve()
    recipes = installed_recipes()
    if system not in recipes:
        raise NotFound(f"no system is named {system!r}; `vouchline systems` lists them")
    return recipes[system]


def _read_extended(path: Path, extenders: tuple[Path, ...]) -> dict[str, Any]:
    if path in extenders:
        raise InvalidInput(f"{path} extends itself")
    document = read_toml(path)
    for table in READS:
        for step in _subtables(document, table):
            if isinstance(step.get("model"), str) and step["model"] != OPERATORS_MODEL:
                step["model"] = _locate_model(step["model"], path.parent)
    if "extends" not in document:
        return document
    base = _read_extended(_locate(str(document.pop("extends")), path.parent), (*extenders, path))
    reweighted = any("weights" in fusion for fusion in _subtables(document, "fusion"))
    if reweighted or document.keys() - _BESIDE_THE_SCORES:
        # The base's calibration describes the base's scores, and would be unsafe for others.
        for fusion in _subtables(base, "fusion"):
            fusion.pop("calibration", None)
        base = {key: base[key] for key in base if key not in ("description", "fitted_to")}
    return _merge(base, document)


def _subtables(document: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    """Anything misshapen is passed over here, and reported when the recipe is validated."""
    table = document.get(key)
    values = table.values() if isinstance(table, dict) else ()
    return [value for value in values if isinstance(value, dict)]


def _merge(base: Any, changes: Any) -> Any:
    """Key by key, but a step with another plugin, and a calibration, start afresh."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    if changes.get("plugin", base.get("plugin")) != base.get("plugin"):
        return changes
    return base | {
        key: value if key == "calibration" else _merge(base.get(key), value)
        for key, value in changes.items()
    }


def _locate_model(name: str, folder: Path) -> str:
    """Beside the recipe, else among the installed models."""
    places = [folder / name, *(package / "models" / name for package in _packages())]
    return str(next((place for place in places if place.is_file()), places[0]))


def read_model(model: str, embedding_model: str | None) -> bytes:
    path = Path(model)
    if model == OPERATORS_MODEL:
        if not embedding_model:
            raise NotConfigured(
                "this system needs a pretrained model: set VOUCHLINE_EMBEDDING_MODEL to an ONNX "
                "file or a Hugging Face name"
            )
        from vouchline.systems.hub import fetch_model

        path = fetch_model(embedding_model)
    try:
        return path.read_bytes()
    except OSError as error:
        raise NotConfigured(f"cannot read the model {path}: {error.strerror}") from error
