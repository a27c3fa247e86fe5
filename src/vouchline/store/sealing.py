"""Keys, and the file in which the operator keeps theirs."""

import base64
import os
from collections.abc import Iterator
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from vouchline.errors import NotConfigured
from vouchline.store.files import private_file

KEY_BYTES = 32
NONCE_BYTES = 12
SEAL_BYTES = NONCE_BYTES + 16  # what sealing adds: the nonce and the tag


class BrokenSeal(NotConfigured):
    """The data is damaged, or another key sealed it."""


class Key:
    """AES-256-GCM. The context ties a ciphertext to its place, so none can be swapped in."""

    def __init__(self, secret: bytes) -> None:
        self._cipher = AESGCM(secret)

    def seal(self, plain: bytes, context: str) -> bytes:
        nonce = os.urandom(NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, plain, context.encode())

    def open(self, sealed: bytes, context: str) -> bytes:
        try:
            view = memoryview(sealed)
            return self._cipher.decrypt(view[:NONCE_BYTES], view[NONCE_BYTES:], context.encode())
        except (InvalidTag, ValueError) as error:
            raise BrokenSeal("stored data is damaged, or was sealed with another key") from error

    def opens(self, sealed: bytes, context: str) -> bool:
        try:
            self.open(sealed, context)
        except BrokenSeal:
            return False
        return True


def new_secret() -> bytes:
    return os.urandom(KEY_BYTES)


class KeyFile:
    """One key to a line, in Base64, the newest first."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser()
        self._known: dict[bytes, Key] = {}

    def create(self) -> None:
        self._write([new_secret()], replace=False)

    def add(self) -> None:
        """Put a new key before the others."""
        self._write([new_secret(), *self._read()], replace=True)

    def newest(self) -> Key:
        return Key(self._read()[0])

    def opener(self, wrapped: bytes, context: str) -> Key:
        """The key that wrapped this."""
        return self._open(wrapped, context)[0]

    def unwrap(self, wrapped: bytes, context: str) -> bytes:
        return self._open(wrapped, context)[1]

    def _open(self, wrapped: bytes, context: str) -> tuple[Key, bytes]:
        for key in self._candidates():
            try:
                return key, key.open(wrapped, context)
            except BrokenSeal:
                continue
        raise BrokenSeal(f"{self.path} is not this store's key")

    def _candidates(self) -> Iterator[Key]:
        """If no known key fits, the file is read again: so a running process follows a rotation."""
        yield from self._known.values()
        self._known = known = {secret: Key(secret) for secret in self._read()} | self._known
        yield from known.values()

    def _read(self) -> list[bytes]:
        try:
            lines = self.path.read_text(encoding="utf-8-sig").split()
            secrets = [base64.b64decode(line, validate=True) for line in lines]
        except OSError as error:
            raise NotConfigured(f"cannot read the key {self.path}: {error.strerror}") from error
        except ValueError:
            secrets = []
        if {len(secret) for secret in secrets} != {KEY_BYTES}:
            raise NotConfigured(f"{self.path} is not a key from `vouchline keygen`")
        return secrets

    def _write(self, secrets: list[bytes], replace: bool) -> None:
        with private_file(self.path, replace=replace) as file:
            file.writelines(base64.b64encode(secret) + b"\n" for secret in secrets)
