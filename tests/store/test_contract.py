"""What the verifier relies on in a store, checked alike on SQLite and on PostgreSQL."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest
from sqlalchemy import func, select

from tests.store.sites import SMALL
from vouchline.errors import AlreadyExists, NotFound, Unauthenticated, Unavailable, UnknownSpeaker
from vouchline.inputs.utterances import Utterance
from vouchline.roles import Actor, Role
from vouchline.settings import load_settings
from vouchline.store import Store, schema
from vouchline.store.records import Derived, Provenance
from vouchline.systems.calibration import Calibration
from vouchline.systems.library import load_system
from vouchline.v1.voiceprint_pb2 import Voiceprint, VoiceprintSummary

SYSTEM, MODELS = load_system(SMALL)
AUDIO = [Utterance(np.arange(-4000, 4000, dtype="<i2").tobytes(), ("1", "2"))]


@pytest.fixture
def store(place):
    with Store(load_settings(**place | {"store": str(place["store"])})) as opened:
        opened.systems.add(SYSTEM, MODELS)
        yield opened


def derived(mark=1.0):
    summary = VoiceprintSummary(vocabulary=["1", "2"])
    return Derived(Voiceprint(adapted_scores=[mark]), summary, SYSTEM.id, None)


def enrol(store, name, mark=1.0, **options):
    store.speakers.add(name, AUDIO, derived(mark), Provenance("tester", "form 7"), **options)
    return store.speakers.get(name)


def race(work, runners=6):
    """What each of several threads gets from starting at once: a result or an error."""
    start = Barrier(runners)
    with ThreadPoolExecutor(runners) as threads:
        runs = [threads.submit(lambda n: (start.wait(), work(n))[1], n) for n in range(runners)]
    return [run.exception() or run.result() for run in runs]


def test_a_speaker_comes_back_as_they_went_in(store):
    before = time.time()
    ada = enrol(store, "ada", 12.5)
    assert store.speakers.audio(ada) == AUDIO
    assert store.voiceprints.load(ada.ref) == Voiceprint(adapted_scores=[12.5])
    assert (ada.revision, ada.system_id, ada.provenance.consent) == (1, SYSTEM.id, "form 7")
    assert before <= ada.provenance.enrolled_at <= time.time()
    assert store.speakers.count_by_system() == {SYSTEM.id: 1}


def test_ids_are_matched_exactly_and_each_is_listed_once(store, monkeypatch):
    monkeypatch.setattr("vouchline.store.speakers.PAGE", 2)
    names = ["ada", "Ada", "a_a", "a%", "åda", "李", "007", "7", "o'neil; --"]
    for name in names:
        enrol(store, name)
    assert [store.speakers.get(name).name for name in names] == names
    assert sorted(speaker.name for speaker in store.speakers.each()) == sorted(names)
    with pytest.raises(UnknownSpeaker):
        store.speakers.get("ADA")


def test_of_simultaneous_enrolments_under_one_id_one_wins(store):
    outcomes = race(lambda n: enrol(store, "ada", n))
    assert sum(isinstance(outcome, AlreadyExists) for outcome in outcomes) == len(outcomes) - 1


def test_a_replaced_speaker_s_voiceprint_is_gone_and_the_caches_are_told(store):
    told = []
    store.erasure.caches.append(told.extend)
    old, new = enrol(store, "ada", 1), enrol(store, "ada", 2, replace=True)
    assert store.voiceprints.load(new.ref).adapted_scores[0] == 2
    assert told == [old.voiceprint_id]
    with pytest.raises(Unavailable):
        store.voiceprints.load(old.ref)


def test_a_transaction_that_fails_leaves_nothing(store):
    def enrol_and_fail():
        with store.database.writing():
            enrol(store, "ada")
            store.audit.record("tester", "enroll", "ada")
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        enrol_and_fail()
    assert store.speakers.find("ada") is None
    assert not list(store.audit.entries())


def test_others_see_a_write_only_once_it_is_committed(store):
    with ThreadPoolExecutor(1) as other:
        with store.database.writing():
            enrol(store, "ada")
            assert other.submit(store.speakers.find, "ada").result() is None
        assert other.submit(store.speakers.find, "ada").result()


def test_a_snapshot_does_not_see_later_writes(store):
    count = select(func.count()).select_from(schema.speakers)
    with store.database.snapshot() as snapshot:
        assert snapshot.scalar(count) == 0
        enrol(store, "ada")
        assert snapshot.scalar(count) == 0


def test_of_simultaneous_new_revisions_one_takes_effect(store):
    ada = enrol(store, "ada")
    outcomes = race(lambda n: store.voiceprints.supersede(ada, derived(n)))
    assert sorted(outcomes) == [False] * 5 + [True]
    now = store.speakers.get("ada")
    assert now.revision == 2
    assert store.voiceprints.load(now.ref).adapted_scores[0] == outcomes.index(True)
    assert store.voiceprints.load(ada.ref).adapted_scores[0] == 1  # a call in flight still reads it


def test_an_adaptation_is_confirmed_once_and_can_be_rolled_back(store):
    ada = enrol(store, "ada")
    assert store.voiceprints.propose(ada, derived(2), "call")
    assert store.speakers.get("ada").revision == 1
    assert sorted(race(lambda _: store.voiceprints.confirm("call")), key=bool)[-2:] == [None, "ada"]
    store.voiceprints.roll_back(store.speakers.get("ada"))
    assert store.speakers.get("ada").voiceprint_id == ada.voiceprint_id


def test_an_erased_speaker_takes_no_new_revision(store):
    ada = enrol(store, "ada")
    assert store.erasure.erase("ada")
    assert not store.voiceprints.supersede(ada, derived())
    assert store.speakers.find("ada") is None


def test_a_system_and_its_models_are_kept_by_hash_however_often_they_are_added(store):
    assert race(lambda _: store.systems.add(SYSTEM, MODELS)) == [None] * 6
    assert store.systems.by_name() == {SYSTEM.name: SYSTEM}
    assert {digest: store.systems.model(digest) for digest in MODELS} == MODELS
    with pytest.raises(NotFound):
        store.systems.get("0" * 64)


def test_a_site_calibration_reaches_the_next_look_up(store):
    enrol(store, "ada")
    calibration = Calibration(scale=2, offset=-1)
    store.systems.calibrate(SYSTEM.id, "text", calibration)
    assert store.systems.calibrated() == {(SYSTEM.id, "text")}
    kept = store.speakers.get("ada").site_calibrations
    assert (Calibration.model_validate_json(kept["text"]), kept["free"]) == (calibration, None)


def test_a_ticket_is_redeemed_by_one_of_many(store):
    store.tickets.issue("grant", "secret", "ada", {"consent": "yes"}, 600)
    outcomes = race(lambda _: store.tickets.redeem("grant", "secret"))
    assert list(filter(None, outcomes)) == [("ada", {"consent": "yes"})]


def test_a_token_works_until_it_is_revoked(store):
    token = store.tokens.create("pbx", Role.SWITCH)
    assert store.tokens.authenticate(token) == Actor("pbx", Role.SWITCH)
    store.tokens.revoke("pbx")
    with pytest.raises(Unauthenticated):
        store.tokens.authenticate(token)


def test_the_audit_trail_keeps_its_order_and_every_digit(store):
    scores = [0.1 + 0.2, -1e-300, 1e300, None]
    for score in scores:
        store.audit.record("tester", "verify", "ada", score=score)
    assert [entry["score"] for entry in store.audit.entries("ada")] == scores
