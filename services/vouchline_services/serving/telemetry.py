"""Logs and metrics for a serving process."""

import json
import logging
from datetime import UTC, datetime

from prometheus_client import ProcessCollector, start_http_server

from vouchline.errors import NotConfigured
from vouchline.metrics import REGISTRY
from vouchline.rpc import check_plaintext, is_loopback, split_address
from vouchline.settings import Settings

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class JsonLines(logging.Formatter):
    """One object to a line, with whatever the logging call gave as `extra`."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        entry |= {name: value for name, value in vars(record).items() if name not in _BUILT_IN}
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


def start_logging() -> None:
    """To standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    logging._srcfile = None  # the documented way to spare each line a walk up the stack
    logging.captureWarnings(True)
    logging.getLogger("pika").setLevel(logging.CRITICAL)  # the link reports each failure, once
    logging.getLogger("alembic").setLevel(logging.WARNING)


def serve_metrics(settings: Settings, address: str | None) -> None:
    """On a free loopback port, unless an address is given."""
    address = address or "127.0.0.1:0"
    host, port = split_address(address)
    cert, key = settings.tls_cert, settings.tls_key
    if not (cert and key):
        check_plaintext(f"the metrics address {address}", host, settings)
    # On loopback they stay plain, for a scraper on the same machine.
    tls = (
        {"certfile": str(cert), "keyfile": str(key)}
        if cert and key and not is_loopback(host)
        else {}
    )
    ProcessCollector(registry=REGISTRY)
    try:
        server, _ = start_http_server(port, host, REGISTRY, **tls)  # type: ignore[arg-type]
    except OSError as error:
        raise NotConfigured(f"cannot serve metrics on {address}: {error}") from error
    print(f"Listening for metrics on {address.rpartition(':')[0]}:{server.server_port}", flush=True)
