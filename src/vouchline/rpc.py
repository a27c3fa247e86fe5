"""What both ends of a gRPC connection agree on: errors, sizes and when TLS is required."""

import ssl
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import grpc

from vouchline import errors
from vouchline.settings import Settings

MAX_MESSAGE_BYTES = 32 << 20
CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
]
REASON_KEY = "vouchline-reason"
INDEX_KEY = "vouchline-utterance"

# The first entry that fits wins, each way.
_CODES: list[tuple[type[errors.VouchlineError], grpc.StatusCode]] = [
    (errors.InvalidInput, grpc.StatusCode.INVALID_ARGUMENT),
    (errors.NotFound, grpc.StatusCode.NOT_FOUND),
    (errors.AlreadyExists, grpc.StatusCode.ALREADY_EXISTS),
    (errors.NotConfigured, grpc.StatusCode.FAILED_PRECONDITION),
    (errors.Unauthenticated, grpc.StatusCode.UNAUTHENTICATED),
    (errors.Forbidden, grpc.StatusCode.PERMISSION_DENIED),
    (errors.Overloaded, grpc.StatusCode.RESOURCE_EXHAUSTED),
    (errors.DeadlineExceeded, grpc.StatusCode.DEADLINE_EXCEEDED),
    (errors.Unavailable, grpc.StatusCode.UNAVAILABLE),
    (errors.Unavailable, grpc.StatusCode.CANCELLED),
    (errors.VouchlineError, grpc.StatusCode.INTERNAL),
]


def status_of(error: errors.VouchlineError) -> tuple[grpc.StatusCode, tuple[tuple[str, str], ...]]:
    """The code and the trailing metadata."""
    code = next(code for kind, code in _CODES if isinstance(error, kind))
    metadata = [(REASON_KEY, error.reason)]
    if isinstance(error, errors.RefusedUtterance):
        metadata.append((INDEX_KEY, str(error.index)))
    return code, tuple(metadata)


def error_from(failure: grpc.RpcError, server: str) -> errors.VouchlineError:
    pairs: Any = failure.trailing_metadata() or ()
    metadata = {key: str(value) for key, value in pairs}
    details = failure.details() or ""
    if REASON_KEY not in metadata:
        kind = next(
            (kind for kind, code in _CODES if code == failure.code()), errors.VouchlineError
        )
        return kind(f"no answer from {server}: {details}")
    return errors.error_for(metadata[REASON_KEY], details, int(metadata.get(INDEX_KEY, 0)))


def split_address(address: str) -> tuple[str, int]:
    """HOST:PORT, with an IPv6 host in brackets."""
    host, _, port = address.rpartition(":")
    if not (host and port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 65536):
        raise errors.InvalidInput(f"{address!r} is not HOST:PORT")
    return host.strip("[]"), int(port)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_plaintext(what: str, host: str, settings: Settings) -> None:
    """Voices and tokens cross a network unencrypted only if the operator says so."""
    if not (is_loopback(host) or settings.allow_plaintext):
        raise errors.NotConfigured(
            f"{what} is beyond loopback and has no TLS: set up TLS, or pass --allow-plaintext "
            "(VOUCHLINE_ALLOW_PLAINTEXT=1) on a network that you trust"
        )


def read_pem(path: Path | None) -> bytes | None:
    try:
        return path.read_bytes() if path else None
    except OSError as error:
        raise errors.NotConfigured(f"cannot read {path}: {error.strerror}") from error


def server_tls(settings: Settings, address: str) -> ssl.SSLContext | None:
    """For listening at HOST:PORT; `None` for plaintext. With an authority, TLS is mutual."""
    if not (settings.tls_cert or settings.tls_key or settings.tls_ca):
        check_plaintext(address, split_address(address)[0], settings)
        return None
    if not (settings.tls_cert and settings.tls_key):
        raise errors.NotConfigured(
            "serving with TLS needs both VOUCHLINE_TLS_CERT and VOUCHLINE_TLS_KEY"
        )
    context = _loaded(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), settings)
    context.verify_mode = ssl.CERT_REQUIRED if settings.tls_ca else ssl.CERT_NONE
    return context


def _loaded(context: ssl.SSLContext, settings: Settings) -> ssl.SSLContext:
    cert, key, ca = settings.tls_cert, settings.tls_key, settings.tls_ca
    if bool(cert) != bool(key):
        raise errors.NotConfigured("VOUCHLINE_TLS_CERT and VOUCHLINE_TLS_KEY go together")
    try:
        if cert:
            context.load_cert_chain(cert, key, password="")  # or OpenSSL asks at the terminal
    except OSError as error:
        raise errors.NotConfigured(
            f"{cert} and {key} are not a PEM certificate and its unencrypted key: {error.strerror}"
        ) from error
    try:
        if ca:
            context.load_verify_locations(ca)
    except OSError as error:
        raise errors.NotConfigured(f"{ca} is not a PEM certificate: {error.strerror}") from error
    return context


def channel_credentials(settings: Settings, server: str) -> grpc.ChannelCredentials | None:
    """`None` for plaintext. Beyond loopback TLS is the default, with the system's authorities."""
    plain = is_loopback(split_address(server)[0]) or settings.allow_plaintext
    if plain and not (settings.tls_ca or settings.tls_cert):
        return None
    _loaded(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), settings)  # gRPC would not say what is wrong
    files = (settings.tls_ca, settings.tls_key, settings.tls_cert)
    return grpc.ssl_channel_credentials(*map(read_pem, files))


def client_metadata(settings: Settings, server: str) -> tuple[tuple[str, str], ...]:
    """The caller's token. The local one is offered only to a server on this machine."""
    file = settings.local_token_file
    if settings.token:
        token = settings.token.get_secret_value().strip()
    elif is_loopback(split_address(server)[0]) and file and file.exists():
        token = file.read_text().strip()
    else:
        return ()
    if not (token.isascii() and token.isprintable()):
        raise errors.Unauthenticated("the token is not one from `vouchline tokens create`")
    return (("authorization", f"Bearer {token}"),)
