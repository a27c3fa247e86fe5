"""Finds plugins by their entry points. The built-in ones have no other way in."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from vouchline.errors import NotConfigured, PluginFailure, VouchlineError
from vouchline.plugin.kinds import Classifier, Features, Normalizer, Plugin, Preprocessor

# By the recipe table that lists their steps.
KINDS: dict[str, tuple[str, type[Plugin[Any]]]] = {
    "features": ("vouchline.features", Features),
    "preprocess": ("vouchline.preprocessors", Preprocessor),
    "score": ("vouchline.classifiers", Classifier),
    "normalize": ("vouchline.normalizers", Normalizer),
}
_FAULTS = (Exception, SystemExit)


@cache
def installed(table: str) -> dict[str, EntryPoint]:
    """The plugins of one kind, by name. None is imported."""
    return {point.name: point for point in entry_points(group=KINDS[table][0])}


def load_plugin(table: str, name: str) -> type[Plugin[Any]]:
    group, kind = KINDS[table]
    if name not in installed(table):
        known = ", ".join(sorted(installed(table)))
        raise NotConfigured(f"no plugin {name!r} is installed in {group}; there are: {known}")
    with blaming(name):
        plugin = installed(table)[name].load()
        if not issubclass(plugin, kind):
            raise TypeError(f"it is not a vouchline.plugin.{kind.__name__}")
    return plugin


class blaming:  # a class, as a generator would cost each call several times more
    """Turn whatever goes wrong inside a plugin into an error that names it."""

    def __init__(self, plugin: str) -> None:
        self._plugin = plugin

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, _FAULTS) and not isinstance(error, VouchlineError):
            cause = f"{type(error).__name__}: {error}"
            raise PluginFailure(f"plugin {self._plugin!r} failed: {cause}") from error
