"""Reaching PostgreSQL: over verified TLS beyond loopback, and again after it restarts."""

import os
import select
import ssl
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event, exc, make_url

from vouchline.errors import missing_extra
from vouchline.inputs.urls import parsing_url
from vouchline.settings import Settings

TIMEOUT_SECONDS = 3
POOL_SIZE = 16

# A host that vanishes fails the statement in progress within seconds. The URL may say otherwise.
_DEFAULTS = {
    "connect_timeout": TIMEOUT_SECONDS,
    "tcp_user_timeout": TIMEOUT_SECONDS * 1000,
    "keepalives_idle": TIMEOUT_SECONDS,
    "keepalives_interval": 1,
    "application_name": "vouchline",
}

# Left to itself, the server keeps a vanished machine's locks for two hours.
_SESSION = """
SET tcp_keepalives_idle = '10s'; SET tcp_keepalives_interval = '5s'; SET tcp_user_timeout = '30s';
SELECT set_config('synchronous_commit', 'on', false)
WHERE current_setting('synchronous_commit') = 'off'
"""


def postgresql_url(settings: Settings) -> URL:
    from vouchline.rpc import check_plaintext

    with parsing_url("the store", settings.store, ("postgresql", "postgres")):
        url = make_url(settings.store).set(drivername="postgresql+psycopg")
    options = {name: str(value) for name, value in _DEFAULTS.items()}
    mode = url.query.get("sslmode", os.environ.get("PGSSLMODE"))
    if mode in ("require", "verify-ca", "verify-full"):
        # libpq's "require" trusts whoever answers, and "verify-ca" any customer of the authority.
        own = url.query.get("sslrootcert", os.environ.get("PGSSLROOTCERT"))
        mode = "verify-ca" if own and mode == "verify-ca" else "verify-full"
        url = url.update_query_dict({"sslmode": mode})
        options["sslrootcert"] = str(own or ssl.get_default_verify_paths().cafile or "system")
    else:
        for host in _hosts(url):
            check_plaintext("the store", host, settings)
    return url.set(query=options | dict(url.query))


def postgresql_engine(url: URL) -> Engine:
    try:
        engine = create_engine(
            url,
            isolation_level="AUTOCOMMIT",
            pool_size=POOL_SIZE,
            pool_use_lifo=True,
            max_overflow=0,
            pool_timeout=TIMEOUT_SECONDS,
            hide_parameters=True,
        )
    except ImportError as error:
        raise missing_extra("PostgreSQL", "mesh") from error
    event.listen(engine, "connect", lambda connection, _: connection.execute(_SESSION))
    event.listen(engine, "checkout", _replace_if_ended)
    return engine


def _hosts(url: URL) -> list[str]:
    """Each that libpq might try over a network. It reads one that starts with "/" as a socket."""
    listed = [
        *url.normalized_query.get("host", [url.host or os.environ.get("PGHOST", "")]),
        *url.normalized_query.get("hostaddr", [os.environ.get("PGHOSTADDR", "")]),
    ]
    return [host for host in ",".join(listed).split(",") if host and not host.startswith("/")]


def _replace_if_ended(connection: Any, *_: object) -> None:
    """An idle connection has nothing to read unless the server ended it. A ping would cost more."""
    poll = select.poll()
    poll.register(connection.fileno(), select.POLLIN)
    if poll.poll(0):
        raise exc.DisconnectionError
