"""Voiceprint revisions. None ever changes: a speaker's row points at the one in force."""

import time
from typing import Any

from sqlalchemy import Connection, bindparam, exc, select

from vouchline.errors import NotFound, Unavailable
from vouchline.store.database import Database
from vouchline.store.generations import note_change
from vouchline.store.keys import Keys
from vouchline.store.pages import pages
from vouchline.store.prepared import Prepared
from vouchline.store.records import Derived, Enrolled, Owner, new_id
from vouchline.store.schema import speakers, voiceprints
from vouchline.v1.voiceprint_pb2 import Voiceprint, VoiceprintRef, VoiceprintSummary

PROPOSAL_SECONDS = 24 * 3600  # how long a switch has to confirm a call
SUPERSEDED_SECONDS = 600  # how long a replaced revision stays for requests that already name it
SWEEP_ROWS = 50  # to a transaction, for which verifications wait

_SEALED = Prepared(select(voiceprints.c.sealed).filter_by(id=bindparam("id")))
_KEPT = Prepared(select(voiceprints.c.revision).filter_by(id=bindparam("id")))


class Voiceprints:
    def __init__(self, database: Database, keys: Keys) -> None:
        self._database = database
        self._keys = keys

    def load(self, ref: VoiceprintRef) -> Voiceprint:
        return self.unseal(ref, self.sealed(ref.id))

    def sealed(self, voiceprint_id: str) -> bytes:
        """What a shared cache may hold: it opens only with a reference and the operator's key."""
        return self._read(_SEALED, voiceprint_id)

    def check_kept(self, voiceprint_id: str) -> None:
        self._read(_KEPT, voiceprint_id)

    def unseal(self, ref: VoiceprintRef, sealed: bytes) -> Voiceprint:
        key = self._keys.speaker_key(ref.wrapped_key)
        return Voiceprint.FromString(key.open(sealed, f"voiceprint {ref.id}"))

    def unseal_summary(self, id: str, wrapped_key: bytes, sealed: bytes) -> VoiceprintSummary:
        key = self._keys.speaker_key(wrapped_key)
        return VoiceprintSummary.FromString(key.open(sealed, f"summary {id}"))

    def revisions(self, owner: Owner) -> list[Voiceprint]:
        """All that are kept, oldest first."""
        query = select(*voiceprints.c["id", "sealed"]).filter_by(speaker_id=owner.id)
        with self._database.reading() as connection:
            return [
                self.unseal(VoiceprintRef(id=id, wrapped_key=owner.wrapped_key), sealed)
                for id, sealed in connection.execute(query.order_by(voiceprints.c.created_at))
            ]

    def add(self, owner: Owner, derived: Derived, revision: int = 1, **lineage: object) -> str:
        """Store a revision without putting it in force. Returns its id."""
        key, voiceprint_id = self._keys.speaker_key(owner.wrapped_key), new_id()
        summary, content = derived.summary, derived.voiceprint
        row = {
            "id": voiceprint_id,
            "speaker_id": owner.id,
            "revision": revision,
            "system_id": derived.system_id,
            "cohort_id": derived.cohort_id,
            "proposed": False,
            "created_at": time.time(),
            "sealed_summary": key.seal(summary.SerializeToString(), f"summary {voiceprint_id}"),
            "sealed": key.seal(content.SerializeToString(), f"voiceprint {voiceprint_id}"),
        }
        with self._database.writing() as connection:
            try:
                connection.execute(voiceprints.insert(), row | lineage)
            except exc.IntegrityError as error:
                raise Unavailable(f"{owner.name!r} was replaced or erased meanwhile") from error
        return voiceprint_id

    def put_in_force(self, speaker_id: str, old: str | None, new: str) -> bool:
        """Compare and swap. False if the speaker has moved on from `old`, or is erased."""
        swap = speakers.update().filter_by(id=speaker_id, voiceprint_id=old)
        swap = swap.values(voiceprint_id=new)
        with self._database.writing() as connection:
            if register := connection.scalar(swap.returning(speakers.c.register)):
                note_change(connection, register)
        return register is not None

    def supersede(self, speaker: Enrolled, derived: Derived) -> bool:
        """Put a rebuilt voiceprint in force, unless the speaker changed meanwhile."""
        with self._database.writing() as connection:
            if not self._hold(connection, speaker):
                return False
            rebuilt = self.add(speaker, derived, speaker.revision + 1)
            return self.put_in_force(speaker.id, speaker.voiceprint_id, rebuilt)

    def propose(self, speaker: Enrolled, derived: Derived, request_id: str) -> bool:
        """Keep an adaptation until its call is confirmed. It displaces an earlier proposal."""
        with self._database.writing(flush=False) as connection:
            known = connection.scalar(select(voiceprints.c.id).filter_by(request_id=request_id))
            if known or not self._hold(connection, speaker):
                return False
            connection.execute(voiceprints.delete().filter_by(speaker_id=speaker.id, proposed=True))
            lineage = {"parent_id": speaker.voiceprint_id, "request_id": request_id}
            self.add(speaker, derived, speaker.revision + 1, proposed=True, **lineage)
            return True

    def confirm(self, request_id: str) -> str | None:
        """Put that call's proposal in force, once. Returns whose it was, if it took effect."""
        proposal = (
            select(*voiceprints.c["id", "speaker_id", "parent_id"], speakers.c.name)
            .join(speakers)
            .where(voiceprints.c.request_id == request_id, voiceprints.c.proposed)
            .where(voiceprints.c.created_at > time.time() - PROPOSAL_SECONDS)
        )
        with self._database.writing() as connection:
            # Until the speaker is locked, another call may still displace the proposal.
            connection.execute(proposal.with_for_update(of=speakers))
            row = connection.execute(proposal.with_for_update(of=voiceprints)).first()
            if row is None or not self.put_in_force(row.speaker_id, row.parent_id, row.id):
                return None
            connection.execute(voiceprints.update().filter_by(id=row.id).values(proposed=False))
            return str(row.name)

    def roll_back(self, speaker: Enrolled) -> None:
        parent = select(voiceprints.c.parent_id).filter_by(id=speaker.voiceprint_id)
        with self._database.writing() as connection:
            earlier = connection.scalar(parent)
            if earlier is None:
                raise NotFound(f"{speaker.name!r} has no adaptation to roll back")
            if not self.put_in_force(speaker.id, speaker.voiceprint_id, earlier):
                raise Unavailable(f"the voiceprint of {speaker.name!r} changed meanwhile")

    def sweep(self) -> None:
        """Delete unconfirmed proposals, and the revisions that a rebuild left behind."""
        now, in_force = time.time(), voiceprints.alias()
        rebuilt_since = (
            select(in_force.c.id)
            .join(speakers, speakers.c.voiceprint_id == in_force.c.id)
            .where(speakers.c.id == voiceprints.c.speaker_id)
            .where(
                (in_force.c.system_id != voiceprints.c.system_id)
                | in_force.c.cohort_id.is_distinct_from(voiceprints.c.cohort_id)
            )
            .where(in_force.c.created_at < now - SUPERSEDED_SECONDS)
            .exists()
        )
        lapsed = voiceprints.c.proposed & (voiceprints.c.created_at < now - PROPOSAL_SECONDS)
        # The search reads every revision, so it is kept out of the transactions.
        stale = select(voiceprints.c.id).where(lapsed | rebuilt_since)
        for page in pages(self._database, stale, [voiceprints.c.id], SWEEP_ROWS):
            found = voiceprints.c.id.in_([row.id for row in page])
            with self._database.writing() as connection:
                connection.execute(voiceprints.delete().where(found, lapsed | rebuilt_since))

    def _read(self, column: Prepared, voiceprint_id: str) -> Any:
        if not (rows := self._database.run(column, id=voiceprint_id)):
            raise Unavailable("the voiceprint was replaced or erased meanwhile")
        return rows[0][0]

    def _hold(self, connection: Connection, speaker: Enrolled) -> bool:
        """Lock the speaker's row, if it still points where it did."""
        row = select(speakers.c.id).filter_by(id=speaker.id, voiceprint_id=speaker.voiceprint_id)
        return connection.scalar(row.with_for_update()) is not None
