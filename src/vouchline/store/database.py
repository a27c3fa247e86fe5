"""Connections and transactions, alike for a folder's SQLite file and for PostgreSQL."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, exc
from sqlalchemy.pool import StaticPool
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_random

from vouchline.errors import NotConfigured, Unavailable
from vouchline.settings import Settings
from vouchline.store.migrations import is_current, migrate
from vouchline.store.postgresql import postgresql_engine, postgresql_url
from vouchline.store.prepared import Prepared, Rows
from vouchline.store.schema import metadata

log = logging.getLogger(__name__)

FILE_NAME = "vouchline.db"
WAIT_SECONDS = 30  # for another process's write
SCRUB_SECONDS = 5
SCRUB_TURN_SECONDS = 0.1  # every writer waits while a scrub does, so it gives way in turns
CONNECT_SECONDS = 3
POOL_SIZE = 16
MIGRATION_LOCK = 0x766F7563  # any number, as long as every process takes the same one


class _ThreadState(threading.local):
    """The transaction in progress."""

    connection: Connection | None = None
    sequels: list[Callable[[], object]]


class Database:
    """Nothing is opened until it is needed, and a folder is not created until the first write."""

    def __init__(self, settings: Settings) -> None:
        self.folder = settings.store_folder
        self._url = postgresql_url(settings) if self.folder is None else None
        self._engine: Engine | None = None
        self._opening = threading.Lock()
        # SQLite makes a second writer poll, so this process's threads queue here instead.
        self._one_writer: AbstractContextManager[Any] = (
            threading.RLock() if self.folder else nullcontext()
        )
        self._local = _ThreadState()
        self._spare: list[sqlite3.Connection] = []

    @property
    def exists(self) -> bool:
        return bool(self._engine or self.folder is None or (self.folder / FILE_NAME).exists())

    @property
    def place(self) -> str:
        """Fit to show: it has no password."""
        if url := self._url:
            return str(URL.create("postgresql", None, None, url.host, url.port, url.database))
        return str(self.folder)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Each statement sees what is committed. Inside `writing`, this joins its transaction."""
        if current := self._local.connection:
            yield current
            return
        with _translating(), (self._open() if self.exists else self._empty).connect() as connection:
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """A connection of its own, which sees the store as it was at its first read."""
        begin = "BEGIN" if self.folder else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        with _translating(), (self._open() if self.exists else self._empty).begin() as connection:
            connection.exec_driver_sql(begin)
            yield connection

    @contextmanager
    def writing(self, *, flush: bool = True) -> Iterator[Connection]:
        """One transaction, durable once the block ends. A block within another joins it.

        Without `flush`, SQLite does not wait for the disk: a power cut, but no crash, may undo it.
        """
        if current := self._local.connection:
            yield current
            return
        sequels: list[Callable[[], object]] = []
        with _translating(), self._one_writer, self._transaction(self._open(), flush) as connection:
            self._local.connection, self._local.sequels = connection, sequels
            try:
                yield connection
            finally:
                self._local.connection = None
        for sequel in sequels:
            sequel()

    def run(self, statement: Prepared, **values: Any) -> Rows:
        """Inside `writing`, this joins its transaction. A write on its own is not flushed."""
        if joined := self._local.connection:
            return _run_within(joined, statement, values)
        if self._engine and self.folder:
            try:
                return self._run_alone(self._engine, statement, values)
            except sqlite3.Error as error:
                with _translating():
                    raise exc.DBAPIError.instance(None, None, error, sqlite3.Error) from error
        creates = statement.writes and self.folder  # PostgreSQL needs no BEGIN for one statement
        with self.writing() if creates else self.reading() as connection:
            return _run_within(connection, statement, values)

    def after_commit(self, sequel: Callable[[], object]) -> None:
        """Run something once the transaction in progress is committed."""
        self._local.sequels.append(sequel)

    def insert_if_absent(self, table: Table, **values: Any) -> None:
        """Safe against another process that inserts the same key at the same time."""
        dialect = import_module(f"sqlalchemy.dialects.{'sqlite' if self.folder else 'postgresql'}")
        with self.writing() as connection:
            connection.execute(dialect.insert(table).on_conflict_do_nothing(), values)

    def scrub(self) -> bool:
        """Empty SQLite's write-ahead log, where deleted rows would stay readable.

        False if a long read, such as a backup, still needs the log, or the disk is full.
        """
        deadline = time.monotonic() + SCRUB_SECONDS
        try:
            while self.folder and not self._empty_log():
                if time.monotonic() > deadline:
                    raise Unavailable("a long read still needs it")
                time.sleep(SCRUB_TURN_SECONDS)
        except Unavailable as error:  # what was deleted is committed, and must not seem to fail
            log.warning("deleted rows stay in SQLite's log for now: %s", error)
            return False
        return True

    def close(self) -> None:
        while self._spare:
            self._spare.pop().close()
        if self._engine:
            self._engine.dispose()

    def _empty_log(self) -> bool:
        with self._one_writer, self.reading() as connection:
            connection.exec_driver_sql(f"PRAGMA busy_timeout={SCRUB_TURN_SECONDS * 1000:.0f}")
            try:
                return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout={WAIT_SECONDS * 1000}")

    def _run_alone(self, engine: Engine, statement: Prepared, values: dict[str, Any]) -> Rows:
        try:
            connection = self._spare.pop()
        except IndexError:
            connection = _unflushed_connection(engine)
        try:
            if not statement.writes:
                return statement.execute(connection, engine.dialect, values)
            with self._one_writer:
                return statement.execute(connection, engine.dialect, values)
        finally:
            self._spare.append(connection)

    @contextmanager
    def _transaction(self, engine: Engine, flush: bool = True) -> Iterator[Connection]:
        # The drivers commit each statement by themselves, which spares a read two round trips.
        with engine.begin() as connection:
            if self.folder and connection.info.get("flush", True) != flush:
                connection.exec_driver_sql(f"PRAGMA synchronous={'FULL' if flush else 'NORMAL'}")
                connection.info["flush"] = flush
            # Whatever PostgreSQL's default, a writer that waited for a lock must see what changed.
            kind = "IMMEDIATE" if self.folder else "ISOLATION LEVEL READ COMMITTED"
            connection.exec_driver_sql(f"BEGIN {kind}")
            yield connection

    def _open(self) -> Engine:
        with self._opening:
            if self._engine is None:
                engine = postgresql_engine(self._url) if self._url else _sqlite(self.folder)
                with engine.connect() as connection:
                    current = is_current(connection)
                if not current:
                    with self._transaction(engine) as connection:
                        if self.folder is None:
                            lock = f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})"
                            connection.exec_driver_sql(lock)
                        migrate(connection)
                self._engine = engine
            return self._engine

    @cached_property
    def _empty(self) -> Engine:
        """Answers reads of a store that does not exist yet."""
        shared = {"check_same_thread": False}
        engine = create_engine(
            "sqlite://", paramstyle="named", poolclass=StaticPool, connect_args=shared
        )
        metadata.create_all(engine)
        return engine


def _run_within(connection: Connection, statement: Prepared, values: dict[str, Any]) -> Rows:
    dialect, driver = connection.dialect, connection.connection.dbapi_connection
    try:
        return statement.execute(driver, dialect, values)
    except dialect.loaded_dbapi.Error as error:
        if dialect.is_disconnect(error, driver, None):
            connection.invalidate()
        raise exc.DBAPIError.instance(None, None, error, dialect.loaded_dbapi.Error) from error


def _unflushed_connection(engine: Engine) -> sqlite3.Connection:
    """Beside the pool, since a check-out costs more than a prepared statement does."""
    connection = sqlite3.connect(
        str(engine.url.database), WAIT_SECONDS, isolation_level=None, check_same_thread=False
    )
    _configure_sqlite(connection, None)
    connection.execute("PRAGMA synchronous=NORMAL")
    return connection


@contextmanager
def _translating() -> Iterator[None]:
    try:
        yield
    except (exc.OperationalError, exc.InterfaceError) as error:
        cause = str(error.orig).partition("\n")[0]
        raise Unavailable(f"the store is unavailable: {cause}") from error
    except exc.TimeoutError as error:
        raise Unavailable("the store is unavailable: every connection is busy") from error
    except exc.DatabaseError as error:
        if type(error.orig) is sqlite3.DatabaseError:
            raise NotConfigured(f"the store is damaged: {error.orig}") from error
        raise


def _sqlite(folder: Path | None) -> Engine:
    assert folder
    path = folder / FILE_NAME
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)
    except OSError as error:
        raise NotConfigured(f"cannot keep a store in {folder}: {error.strerror}") from error
    engine = create_engine(
        URL.create("sqlite", database=str(path.resolve())),
        isolation_level="AUTOCOMMIT",
        paramstyle="named",
        connect_args={"timeout": WAIT_SECONDS},
        pool_size=POOL_SIZE,
        pool_use_lifo=True,
        max_overflow=-1,
        hide_parameters=True,
    )
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    # Changing the journal mode does not wait its turn as other statements do.
    Retrying(
        retry=retry_if_exception_type(sqlite3.OperationalError),
        stop=stop_after_delay(CONNECT_SECONDS),
        wait=wait_random(0, 0.05),
        reraise=True,
    )(connection.execute, "PRAGMA journal_mode=WAL")
    # Each write empties the other connections' page caches, so large ones would only hold memory.
    for pragma in ("synchronous=FULL", "foreign_keys=ON", "secure_delete=ON", "cache_size=-256"):
        connection.execute(f"PRAGMA {pragma}")
