"""A recipe: named steps, each a plugin with settings, and how their scores are fused."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from vouchline.systems.calibration import Calibration

Mode = Literal["text", "free"]

# Each table of steps, in the order they run, and the tables that its steps may read.
READS = {
    "features": (),
    "preprocess": ("features", "preprocess"),
    "score": ("features", "preprocess"),
    "normalize": ("score", "normalize"),
}


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Step(_Table):
    """Keys other than these three are the plugin's settings."""

    model_config = ConfigDict(extra="allow")

    plugin: str
    inputs: tuple[str, ...] = ()
    model: str | None = None

    @property
    def settings(self) -> dict[str, Any]:
        return self.model_extra or {}


class PromptCheck(_Table):
    step: str
    minimum: float


class Fusion(_Table):
    weights: dict[str, float]
    calibration: Calibration | None = None

    @property
    def terms(self) -> dict[str, float]:
        """A weight of 0 takes a step out, which is how a recipe drops one that it inherits."""
        return {step: weight for step, weight in self.weights.items() if weight}

    def fuse(self, scores: Mapping[str, float]) -> float:
        return sum(weight * scores[step] for step, weight in self.terms.items())


class Recipe(_Table):
    description: str = ""
    augment: Annotated[int, Field(ge=0, le=16)] = 0
    cohort: Literal["none", "impostors", "rivals"] = "none"
    shortlist: str | None = None
    """A score step whose part and whose input each hold an `embedding`, to be multiplied."""
    fitted_to: str | None = Field(default=None, exclude=True)
    """The `scoring_hash` of the steps and models that the calibration describes."""
    features: dict[str, Step]
    preprocess: dict[str, Step] = {}
    score: dict[str, Step]
    normalize: dict[str, Step] = {}
    prompt_check: PromptCheck | None = None
    fusion: Annotated[dict[Mode, Fusion], Field(min_length=1)]

    def table(self, name: str) -> dict[str, Step]:
        return getattr(self, name)

    def mode(self, has_text: bool) -> Mode:
        """Which fusion serves an utterance. It may be one that this recipe lacks."""
        return "text" if has_text and "text" in self.fusion else "free"

    def steps_for(self, modes: Iterable[Mode], *, shortlist: bool = True) -> set[str]:
        """The steps that those modes' decisions, and the shortlist, depend on."""
        needed = {self.shortlist} if shortlist and self.shortlist else set()
        for mode in modes:
            needed.update(self.fusion[mode].terms)
            if mode == "text" and self.prompt_check:
                needed.add(self.prompt_check.step)
                # When it fails, the free-speech score tells wrong words from another voice.
                needed.update(self.fusion["free"].terms if "free" in self.fusion else ())
        for table in reversed(READS):
            for name, step in reversed(self.table(table).items()):
                if name in needed:
                    needed.update(step.inputs)
        return needed

    @model_validator(mode="after")
    def _check_graph(self) -> Self:
        tables: dict[str, str] = {}
        for table, readable in READS.items():
            for name, step in self.table(table).items():
                if name in tables:
                    raise ValueError(f"two steps are named {name!r}")
                if readable and not step.inputs:
                    raise ValueError(f"{table}.{name} has no inputs")
                for source in step.inputs:
                    if tables.get(source) not in readable:
                        raise ValueError(f"{table}.{name} cannot read {source!r}: no such input")
                tables[name] = table
        for mode, fusion in self.fusion.items():
            if not fusion.terms:
                raise ValueError(f"fusion.{mode} has no weights")
            for name in fusion.terms:
                if tables.get(name) not in READS["normalize"]:
                    raise ValueError(f"fusion.{mode} weighs {name!r}, which gives no score")
        if self.prompt_check and self.prompt_check.step not in self.score:
            raise ValueError(f"prompt_check names {self.prompt_check.step!r}, not a score step")
        if self.shortlist and self.shortlist not in self.score:
            raise ValueError(f"shortlist names {self.shortlist!r}, not a score step")
        return self
