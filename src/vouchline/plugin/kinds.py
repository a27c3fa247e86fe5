"""The four kinds of plugin. One instance serves every speaker, from many threads at once."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from vouchline.audio.spectrum import Floats, Speech
from vouchline.plugin.data import Arrays, Enrolment, Example

SettingsT = TypeVar("SettingsT")


@dataclass(frozen=True)
class NoSettings:
    """For a plugin that has none."""


class Plugin(ABC, Generic[SettingsT]):
    """Settings from the recipe's step, and the background model that the step names, if any."""

    Settings: ClassVar[type[Any]] = NoSettings
    """A frozen dataclass. Its fields are the keys that a recipe may set."""
    needs_text: ClassVar[bool] = False
    """If true, this step and those that read it are skipped for free speech."""

    def __init__(self, settings: SettingsT, background: Arrays) -> None:
        self.settings = settings
        self.background = background

    @classmethod
    def fit(cls, settings: SettingsT, corpus: Sequence[Example]) -> Arrays:
        """Learn the background model from many speakers. `vouchline train` calls this."""
        return {}


class Features(Plugin[SettingsT]):
    """Audio to arrays. Entry-point group: `vouchline.features`."""

    @abstractmethod
    def extract(self, speech: Speech) -> Arrays:
        """Describe one utterance."""


class Enrollable(Plugin[SettingsT]):
    """A plugin that may keep a part of each speaker's voiceprint."""

    needs_impostors: ClassVar[bool] = False
    """If true, `enroll` is called only with impostors."""

    def enroll(self, enrolment: Enrolment) -> Arrays:
        """Learn this step's part, deterministically. Raise `RefusedUtterance` for a bad one.

        A step that returns no part is the same for every speaker, and runs once per utterance.
        """
        return {}

    def prepare(self, part: Arrays) -> Arrays:
        """Expand a stored part into the form that `apply` or `score` gets. It is cached."""
        return part

    def adapt(self, examples: Sequence[Example], part: Arrays) -> Arrays:
        """Return the stored part, moved a bounded step towards one confirmed call."""
        return part


class Preprocessor(Enrollable[SettingsT]):
    """Arrays to arrays. Entry-point group: `vouchline.preprocessors`."""

    @abstractmethod
    def apply(self, example: Example, part: Arrays) -> Arrays:
        """Transform one utterance. Raise `Unscorable` if it holds too little to work on."""


class Classifier(Enrollable[SettingsT]):
    """Arrays to a score. Entry-point group: `vouchline.classifiers`."""

    @abstractmethod
    def score(self, example: Example, part: Arrays) -> float:
        """Higher means more like the speaker. Any scale will do: the recipe calibrates it."""


class Normalizer(Plugin[SettingsT]):
    """A score to a steadier score. Entry-point group: `vouchline.normalizers`."""

    needs_impostors: ClassVar[bool] = False
    """If true, `enroll` is called only with impostor scores."""
    needs_rivals: ClassVar[bool] = False
    """If true, `normalize` is called only with rival scores."""

    def enroll(self, own_scores: Floats, impostor_scores: Floats) -> Arrays:
        """Learn a part from what the enrolment's and the cohort's utterances score against it."""
        return {}

    @abstractmethod
    def normalize(self, score: float, part: Arrays, rival_scores: Floats) -> float:
        """`rival_scores` is what the same utterance scores against the cohort's voiceprints."""
