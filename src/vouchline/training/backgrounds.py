"""Fits a recipe's background models to a corpus, through each plugin's own `fit`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby, islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from vouchline.audio.handsets import degrade
from vouchline.audio.power import power_spectrum
from vouchline.audio.spectrum import RATE
from vouchline.audio.speech import detect_speech
from vouchline.errors import InvalidInput, Unscorable
from vouchline.inputs.text import parse_text
from vouchline.plugin import Arrays, Enrolment, Example, Speech
from vouchline.plugin.kinds import Plugin
from vouchline.plugin.registry import blaming, load_plugin
from vouchline.progress import Progress
from vouchline.systems.assembly import assemble, settings_of
from vouchline.systems.library import read_model
from vouchline.systems.recipe import READS, Recipe, Step
from vouchline.training.corpus import Segment, by_speaker_and_session, joined

_UTTERANCE_SECONDS = 3.0  # single words are joined up to this, to be normalised as a call is
_UTTERANCES_PER_SPEAKER = 3  # so that the most talkative do not become the background
_MAX_SPEAKERS = 3000


@dataclass(frozen=True)
class _Take:
    example: Example
    outputs: dict[str, Arrays]

    def read_by(self, step: Step) -> Example:
        return replace(self.example, inputs=tuple(self.outputs[name] for name in step.inputs))


def learning_steps(recipe: Recipe) -> dict[str, Path]:
    """The steps that learn a background model, and its file. The first to name a file fits it."""
    steps: dict[str, Path] = {}
    for table in READS:
        for name, step in recipe.table(table).items():
            if (
                step.model
                and step.model.endswith(".npz")
                and Path(step.model) not in steps.values()
            ):
                lineage = load_plugin(table, step.plugin).__mro__
                if any("fit" in vars(kind) for kind in lineage if kind is not Plugin):
                    steps[name] = Path(step.model)
    return steps


def fit_backgrounds(
    recipe: Recipe,
    wanted: Mapping[str, Path],
    corpus: Sequence[Segment],
    seed: int,
    embedding_model: str | None,
    progress: Progress,
) -> None:
    """Fit the `wanted` steps in order, writing each file before a later step reads it."""
    needed = _sources(recipe, set(wanted))

    def ready(table: str, step: Step) -> Any:
        return assemble(
            table, step, read_model(step.model, embedding_model) if step.model else None
        )

    for name in wanted.keys() & (recipe.features | recipe.normalize).keys():
        raise InvalidInput(f"{name}: only preprocess and score steps can fit a background model")
    features = {name: ready("features", s) for name, s in recipe.features.items() if name in needed}
    speakers = by_speaker_and_session(corpus)
    speakers = speakers[:: 1 + (len(speakers) - 1) // _MAX_SPEAKERS]
    takes: list[_Take] = []
    for number, sessions in enumerate(progress(speakers, "Extracting features")):
        for place, utterance in enumerate(islice(_utterances(sessions), _UTTERANCES_PER_SPEAKER)):
            rng = np.random.default_rng([seed, number, place])
            example = Example((), _words(utterance), number, len(takes), weight=0.5)
            takes += _described(utterance, example, features, rng)

    for table in ("preprocess", "score"):
        for name, step in recipe.table(table).items():
            if name in wanted:
                _fit(table, step, [take.read_by(step) for take in takes], wanted[name])
            if name in needed:
                takes = list(_applied(name, step, ready(table, step), takes))


def _sources(recipe: Recipe, steps: set[str]) -> set[str]:
    """Every step whose output those steps depend on."""
    sources: set[str] = set()
    for name, step in reversed((recipe.preprocess | recipe.score).items()):
        if name in steps or name in sources:
            sources.update(step.inputs)
    return sources


def _utterances(sessions: Sequence[Sequence[Segment]]) -> Iterator[Segment]:
    """From each session in turn, since the change between them is the rarest thing in a corpus."""
    for turn in zip_longest(*map(_joined_up, sessions)):
        yield from filter(None, turn)


def _joined_up(session: Sequence[Segment]) -> Iterator[Segment]:
    least, pending = int(_UTTERANCE_SECONDS * RATE), []
    for segment in session:
        if len(segment.samples) > 2 * least:
            for samples in np.array_split(segment.samples, len(segment.samples) // least):
                yield replace(segment, text="", samples=samples)
            continue
        pending.append(segment)
        if sum(len(each.samples) for each in pending) >= least:
            yield joined(pending)
            pending = []
    if sum(len(each.samples) for each in pending) >= least / 2:
        yield joined(pending)


def _words(utterance: Segment) -> tuple[str, ...]:
    """A transcript that would not do as a prompt leaves the utterance as free speech."""
    try:
        return parse_text(utterance.text)
    except InvalidInput:
        return ()


def _described(
    utterance: Segment, example: Example, features: Mapping[str, Any], rng: np.random.Generator
) -> list[_Take]:
    """The utterance and one augmented copy; neither, if it holds too little speech."""
    power = power_spectrum(utterance.samples)
    activity = detect_speech(power)
    if not activity.reason:
        clean = Speech(utterance.samples, power, activity.active)
        with suppress(Unscorable):
            return [
                _Take(
                    replace(example, augmented=speech is not clean),
                    {name: plugin.extract(speech) for name, plugin in features.items()},
                )
                for speech in (clean, degrade(clean, rng))
            ]
    return []


def _fit(table: str, step: Step, examples: Sequence[Example], path: Path) -> None:
    if len({example.speaker for example in examples}) < 2:
        raise InvalidInput(f"{path.name} needs a few seconds of speech from at least two speakers")
    kind = load_plugin(table, step.plugin)
    with blaming(step.plugin):
        background = kind.fit(settings_of(kind, step), examples)
    np.savez_compressed(path, allow_pickle=False, **background)


def _applied(name: str, step: Step, plugin: Any, takes: Sequence[_Take]) -> Iterator[_Take]:
    """Enrol each speaker in a preprocess step and run it. Takes that it refuses are dropped."""
    usable = (take for take in takes if take.example.words or not plugin.needs_text)
    for _, group in groupby(usable, lambda take: take.example.speaker):
        own = list(group)
        with suppress(InvalidInput, Unscorable), blaming(step.plugin):
            part = plugin.enroll(Enrolment([take.read_by(step) for take in own]))
            prepared = plugin.prepare(part) if part else {}
            for take in own:
                take.outputs[name] = plugin.apply(take.read_by(step), prepared)
        yield from (take for take in own if name in take.outputs)
