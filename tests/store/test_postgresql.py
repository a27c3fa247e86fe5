"""The store holds up under the settings that a database's administrator may have chosen."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.servers import eventually
from tests.voices import ENROLMENTS
from vouchline import Verifier
from vouchline.errors import LockedOut


@pytest.fixture
def lax_verifier(postgresql, postgresql_store):
    with postgresql.connect() as connection:
        alter = f"ALTER DATABASE {postgresql_store['store'].rpartition('/')[2]} SET"
        connection.execute(f"{alter} default_transaction_isolation = 'repeatable read'")
        connection.execute(f"{alter} synchronous_commit = off")
    with Verifier.open(**postgresql_store, lockout_attempts=1) as verifier:
        yield verifier


def test_an_attempt_that_waited_for_another_counts_it(lax_verifier, postgresql):
    lax_verifier.enroll("cori", ENROLMENTS["cori"])
    store, cori = lax_verifier.desk.store, lax_verifier.desk.speaker("cori")
    waiting = "SELECT 1 FROM pg_locks WHERE NOT granted"
    with ThreadPoolExecutor() as pool, postgresql.connect() as observer:
        with store.database.writing():
            store.lockout.start_attempt(cori)
            second = pool.submit(store.lockout.start_attempt, cori)
            eventually(lambda: observer.execute(waiting).fetchone())
        with pytest.raises(LockedOut):
            second.result()


def shown(verifier, setting):
    with verifier.desk.store.database.writing() as connection:
        return connection.exec_driver_sql(f"SHOW {setting}").scalar()


def test_a_commit_waits_for_the_disk(lax_verifier):
    assert shown(lax_verifier, "synchronous_commit") == "on"


def test_the_server_soon_frees_the_locks_of_a_machine_that_vanished(lax_verifier):
    assert 0 < int(shown(lax_verifier, "tcp_keepalives_idle")) < 30
    assert 0 < int(shown(lax_verifier, "tcp_user_timeout")) <= 30_000
