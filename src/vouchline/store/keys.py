"""The operator's key, which wraps a key per speaker, which seals that speaker's data."""

import hmac
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from sqlalchemy import Column, Connection, bindparam, func, select

from vouchline.errors import NotConfigured
from vouchline.store.database import Database
from vouchline.store.generations import note_change
from vouchline.store.pages import pages
from vouchline.store.schema import keyring, speakers
from vouchline.store.sealing import Key, KeyFile, new_secret

FILE_NAME = "key"

# The contexts in which the operator's key wraps things.
SPEAKER_KEY = "speaker key"
STORE_SECRET = "store secret"

_SECRETS = select(keyring.c.wrapped_secret).order_by(keyring.c.id)
_OWN_SECRET = select(keyring.c.wrapped_secret).filter_by(id=1)
_HELD_SECRET = _OWN_SECRET.with_for_update(read=True)


class Keys:
    def __init__(self, database: Database, key_file: Path | None) -> None:
        self._database = database
        self._given = key_file

    @cached_property
    def file(self) -> KeyFile:
        if self._given:
            return KeyFile(self._given)
        if self._database.folder:
            return KeyFile(self._database.folder / FILE_NAME)
        raise NotConfigured("PostgreSQL needs VOUCHLINE_KEY_FILE; `vouchline keygen` makes one")

    def check(self) -> None:
        """Fail now if the key is missing or wrong. A new store takes its key here."""
        self.in_force()

    def in_force(self) -> Key:
        """The operator's key. No rotation comes between this and the end of the transaction."""
        with self._database.writing() as connection:
            if not (wrapped := connection.scalar(_HELD_SECRET)):
                self._adopt_key(connection)
                wrapped = connection.execute(_HELD_SECRET).scalar_one()
        return self.file.opener(wrapped, STORE_SECRET)

    def in_force_at(self, snapshot: Connection) -> Key:
        return self.file.opener(snapshot.execute(_OWN_SECRET).scalar_one(), STORE_SECRET)

    def new_speaker_key(self) -> bytes:
        """Wrapped. Call it in the transaction that stores it."""
        return self.in_force().seal(new_secret(), SPEAKER_KEY)

    def speaker_key(self, wrapped: bytes) -> Key:
        return Key(self.file.unwrap(wrapped, SPEAKER_KEY))

    def digests(self, names: Iterable[str]) -> dict[str, list[bytes]]:
        """What stands for each id where the id itself must not be kept.

        The first is this store's own. The others are those of the stores restored into it.
        """
        secrets = self._secrets()
        return {
            name: [hmac.digest(secret, name.encode(), "sha256") for secret in secrets]
            for name in names
        }

    def learn_secret(self, secret: bytes) -> None:
        """Take in another store's secret, so as to read its digests."""
        with self._database.writing() as connection:
            connection.execute(_OWN_SECRET.with_for_update())
            wrapped = self.in_force().seal(secret, STORE_SECRET)
            if secret not in self._secrets():
                number = connection.execute(select(func.max(keyring.c.id))).scalar_one() + 1
                connection.execute(keyring.insert(), {"id": number, "wrapped_secret": wrapped})

    def rotate(self) -> int:
        """Rewrap everything with the key file's first key. Returns how many speakers' keys.

        An embedded store adds that key to the file, unless one is waiting there. Other hosts may
        use PostgreSQL, and their files must have the key first, so there the operator adds it.
        """
        with self._database.writing() as connection:
            if not (wrapped := connection.scalar(_OWN_SECRET.with_for_update())):
                raise NotConfigured("the store is empty, and has no key to replace")
            self.check()
            if self.file.newest().opens(wrapped, STORE_SECRET):
                if self._database.folder is None:
                    raise NotConfigured(
                        f"the first key in {self.file.path} is in force already: run `vouchline "
                        "keygen --add` on that file, and copy it to every host"
                    )
                self.file.add()
            new = self.file.newest()
            self._rewrap(connection, new, keyring.c.wrapped_secret, STORE_SECRET)
            count = self._rewrap(connection, new, speakers.c.wrapped_key, SPEAKER_KEY)
            note_change(connection)
            self._database.after_commit(self._database.scrub)
        return count

    def _rewrap(self, connection: Connection, new: Key, column: Column[bytes], context: str) -> int:
        table, count = column.table, 0
        update = table.update().where(table.c.id == bindparam("row"))
        for page in pages(connection, select(table.c.id, column), [table.c.id]):
            rewrapped = [
                {"row": id, column.name: new.seal(self.file.unwrap(old, context), context)}
                for id, old in page
            ]
            connection.execute(update, rewrapped)
            count += len(page)
        return count

    def _secrets(self) -> list[bytes]:
        with self._database.reading() as connection:
            wrapped = connection.scalars(_SECRETS).all()
        return [self.file.unwrap(secret, STORE_SECRET) for secret in wrapped]

    def _adopt_key(self, connection: Connection) -> None:
        # One statement, so that another process's first enrolment is seen whole or not at all.
        orphans = select(speakers.c.id).where(~_OWN_SECRET.exists()).limit(1)
        if connection.scalar(orphans):
            raise NotConfigured("the store is damaged: it has speakers and no keyring")
        if not self._given and not self.file.path.exists():
            self.file.create()
        wrapped = self.file.newest().seal(new_secret(), STORE_SECRET)
        self._database.insert_if_absent(keyring, id=1, wrapped_secret=wrapped)
