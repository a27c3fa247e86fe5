"""Who may be enrolled, by whom, and the steps from recordings to a stored speaker."""

import secrets
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from vouchline.audio.pcm import from_pcm
from vouchline.errors import Forbidden, InvalidInput, LimitExceeded, Watchlisted
from vouchline.inputs.speaker_ids import check_speaker_id
from vouchline.inputs.utterances import (
    Recording,
    Utterance,
    naming_refusals,
    opening,
    read_enrolment,
)
from vouchline.results import Speaker
from vouchline.store.cohorts import MAX_MEMBERS, MIN_MEMBERS
from vouchline.store.records import Derived, Provenance
from vouchline.store.speakers import already_enrolled
from vouchline.verifier.desk import Desk
from vouchline.verifier.pieces import in_pieces
from vouchline.verifier.pipeline import Trial
from vouchline.verifier.watchlist import Watchlist

GRANT_SECONDS = 24 * 3600
MAX_CONSENT_CHARACTERS = 1000


@dataclass(frozen=True)
class Application:
    """A request to enrol, apart from its audio."""

    speaker: str
    system: str | Path | None = None
    replace: bool = False
    consent: str = ""
    grant: str = ""


@dataclass(frozen=True)
class Prepared:
    """An enrolment that has passed every check, and only needs storing."""

    application: Application
    utterances: Sequence[Utterance]
    derived: Derived
    consent: str
    fingerprints: list[bytes]


def issue_grant(desk: Desk, speaker: str, consent: str) -> str:
    desk.require_admin("issue a grant")
    admit(desk, Application(speaker, consent=consent))
    grant = f"vg_{secrets.token_urlsafe(24)}"
    with desk.change("grant", speaker):
        desk.store.tickets.issue("grant", grant, speaker, {"consent": consent}, GRANT_SECONDS)
    return grant


def admit(desk: Desk, application: Application) -> str:
    """Refuse what would be refused whatever the audio. Returns the consent to record."""
    name, consent = check_speaker_id(application.speaker), application.consent
    if desk.is_switch and (application.replace or application.system):
        raise Forbidden("only an admin token may replace a speaker or choose the system")
    if desk.is_switch or application.grant:
        ticket = desk.store.tickets.peek("grant", application.grant)
        if ticket is None or ticket[0] != name:
            raise _no_grant(name)
        consent = ticket[1]["consent"] or consent
    if len(consent) > MAX_CONSENT_CHARACTERS or not consent.isprintable():
        raise LimitExceeded(
            f"a consent reference is up to {MAX_CONSENT_CHARACTERS} printable characters"
        )
    if desk.settings.require_consent and not consent.strip():
        raise InvalidInput("this site enrols nobody without a reference to their consent")
    desk.store.erasure.refuse_if_opted_out(name)
    if not application.replace and desk.store.speakers.find(name):
        raise already_enrolled(name)
    return consent


def enroll(
    desk: Desk, application: Application, utterances: Sequence[Utterance], names: Sequence[str]
) -> Speaker:
    return commit(desk, prepare(desk, application, utterances, names))


def prepare(
    desk: Desk, application: Application, utterances: Sequence[Utterance], names: Sequence[str]
) -> Prepared:
    """The slow part, which stores nothing of the speaker."""
    name, store = application.speaker, desk.store
    try:
        consent = admit(desk, application)
        system = desk.shelf.system(application.system)
        with naming_refusals(names):
            derived = desk.pipeline.derive(system, name, utterances)
        if Watchlist(desk).hit(_trial_of_all(desk, utterances), name):
            # Or the fraudster could try again until a recording slipped through.
            store.tickets.redeem("grant", application.grant)
            raise Watchlisted(f"the voice offered for {name!r} is on the watchlist")
    except (InvalidInput, Watchlisted):
        if store.database.exists and not store.speakers.find(name):
            store.cohorts.dismiss(name)
        raise
    return Prepared(application, utterances, derived, consent, _fingerprints(utterances))


def commit(desk: Desk, prepared: Prepared) -> Speaker:
    """The grant is used up in the transaction that stores the speaker."""
    application, derived, store = prepared.application, prepared.derived, desk.store
    name, replace = application.speaker, application.replace
    provenance = Provenance(desk.actor.name, prepared.consent)
    with desk.change("replace" if replace else "enroll", name, system_id=derived.system_id):
        store.speakers.add(name, prepared.utterances, derived, provenance, replace=replace)
        if application.grant and not store.tickets.redeem("grant", application.grant):
            raise _no_grant(name)
        enrolled = store.speakers.get(name)
        store.fingerprints.remember(enrolled, prepared.fingerprints, of_enrolment=True)
        return desk.describe(enrolled)


def seed_cohort(
    desk: Desk, batch: Mapping[str, Iterable[Recording]], rate: int | None, channel: int | None
) -> None:
    """Those who then fail to enrol are dismissed from it."""
    desk.require_admin("make a cohort")
    if desk.store.cohorts.current():
        return
    members = []
    for name, recordings in batch.items():
        with suppress(InvalidInput, Forbidden):  # their own enrolment reports it
            desk.store.erasure.refuse_if_opted_out(check_speaker_id(name))
            members.append((name, opening(read_enrolment(recordings, rate, channel)[0])))
        if len(members) == MAX_MEMBERS:
            break
    if len(members) >= MIN_MEMBERS:
        with desk.change("cohort"):
            desk.store.cohorts.snapshot(members, desk.actor.name)


def _fingerprints(utterances: Sequence[Utterance]) -> list[bytes]:
    from vouchline.calls.replay import fingerprint  # a verification need not load it

    return [fingerprint(from_pcm(piece.pcm)) for _, piece in in_pieces(utterances)]


def _trial_of_all(desk: Desk, utterances: Sequence[Utterance]) -> Trial:
    whole = Utterance(b"".join(utterance.pcm for utterance in utterances), ())
    deadline = time.time() + desk.settings.enroll_timeout_seconds
    return Trial(whole, desk.settings.false_accept_rate, deadline)


def _no_grant(name: str) -> Forbidden:
    return Forbidden(f"enrolling {name!r} needs an unused grant that was issued for them")
