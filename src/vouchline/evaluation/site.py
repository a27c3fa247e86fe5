"""Fitting a store's systems to the site's own callers."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vouchline.errors import InvalidInput, NotFound
from vouchline.evaluation import fitting
from vouchline.evaluation.datasets import Probe
from vouchline.evaluation.held_out import held_out_outcomes, learnt_impostors
from vouchline.evaluation.outcomes import Examiner, Outcome
from vouchline.progress import Progress, quietly
from vouchline.store.cohorts import MAX_MEMBERS, MIN_MEMBERS
from vouchline.store.records import Enrolled
from vouchline.systems.recipe import Mode
from vouchline.verifier import Verifier
from vouchline.verifier.desk import Desk

SAMPLED_SPEAKERS = 80
"""More support a lower false-accept rate, and the work grows with their square."""


@dataclass(frozen=True)
class Refit:
    system: str
    mode: Mode
    support: fitting.Support
    threshold: float
    """At the site's false-accept setting."""
    true_accepted: float
    """The share of the true trials that reach it."""


@dataclass(frozen=True)
class Refusal:
    """That system keeps the calibration that it had."""

    system: str
    cause: str


def snapshot_cohort(verifier: Verifier, *, afresh: bool = False) -> int:
    """Copy some enrolled speakers as the cohort, if there is none. Returns how many were copied."""
    desk = verifier.desk
    desk.require_admin("make a cohort")
    store = desk.store
    if store.cohorts.current() and not afresh:
        return 0
    members = _sample(list(store.speakers.each()), MAX_MEMBERS)
    if len(members) < MIN_MEMBERS:
        return 0
    audio = [(member.name, store.speakers.audio(member)) for member in members]
    with desk.change("cohort"):
        store.cohorts.snapshot(audio, desk.actor.name)
    return len(members)


def calibrate_site(
    verifier: Verifier,
    probes: Sequence[Probe] | None = None,
    *,
    system: str | None = None,
    speakers: int = SAMPLED_SPEAKERS,
    progress: Progress = quietly,
) -> list[Refit | Refusal]:
    """Refit each system in use, or the one named, to labelled trials or else to the kept audio."""
    desk = verifier.desk
    desk.require_admin("calibrate")
    enrolled = _enrolled_by_system(desk, system)
    labelled = None
    if probes is not None:
        examiner = Examiner(desk)
        labelled = [
            outcome
            for probe in progress(probes, "Scoring the trials")
            for outcome in examiner.examine_probe(probe)
        ]
    reports: list[Refit | Refusal] = []
    for system_id, everyone in enrolled.items():
        if labelled is None:
            outcomes = held_out_outcomes(desk, _sample(everyone, speakers), progress)
        else:
            learnt = learnt_impostors(desk.store, everyone)
            own = [outcome for outcome in labelled if outcome.result.speaker in learnt]
            outcomes = [o for o in own if o.target or o.actual not in learnt[o.result.speaker]]
        reports += _refit(desk, system_id, outcomes)
    return reports


def reset_site(verifier: Verifier, system: str | None = None) -> None:
    """Go back to the recipes' own calibrations."""
    desk = verifier.desk
    desk.require_admin("calibrate")
    for system_id in _enrolled_by_system(desk, system):
        with desk.change("calibrate", system_id=system_id, outcome="reset"):
            for mode in desk.store.systems.get(system_id).recipe.fusion:
                desk.store.systems.calibrate(system_id, mode, None)


def _refit(desk: Desk, system_id: str, outcomes: Sequence[Outcome]) -> Iterator[Refit | Refusal]:
    system, rate = desk.store.systems.get(system_id), desk.settings.false_accept_rate
    groups = fitting.by_system_and_mode(outcomes)
    if not groups:
        yield Refusal(system.name, "too little data to calibrate: no trial could be scored")
    for (_, mode), group in groups.items():
        try:
            support = fitting.checked_support(group)
            fitted = fitting.fit_cautiously(group, support, system.recipe.fusion[mode].calibration)
        except InvalidInput as error:
            note = "" if system.recipe.cohort == "none" else " (the cohort cannot be impostors)"
            yield Refusal(system.name, f"{error}{note}")
            continue
        threshold = fitted.threshold(rate)
        with desk.change("calibrate", system_id=system_id, outcome=mode, threshold=threshold):
            desk.store.systems.calibrate(system_id, mode, fitted)
        accepted = fitting.share_accepted(fitted, [o for o in group if o.target], rate)
        yield Refit(system.name, mode, support, threshold, accepted)


def _enrolled_by_system(desk: Desk, name: str | None) -> dict[str, list[Enrolled]]:
    enrolled: dict[str, list[Enrolled]] = {}
    for speaker in desk.store.speakers.each():
        if name in (None, desk.store.systems.get(speaker.system_id).name):
            enrolled.setdefault(speaker.system_id, []).append(speaker)
    if not enrolled:
        raise NotFound("nobody is enrolled" + (f" with the system {name!r}" if name else ""))
    return enrolled


def _sample(speakers: list[Enrolled], count: int) -> list[Enrolled]:
    return random.Random(0).sample(speakers, min(count, len(speakers)))
