"""The key file, and encrypting text with its keys."""

import base64
import hashlib
import logging
import os
import stat
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Final, Self

import sqlalchemy as sa

from baremetal_ha.conf import Config
from baremetal_ha.model.errors import ConfigurationError, Error

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

LOG = logging.getLogger(__name__)

# A stored value is JSON, or this mark, a key's name, a colon and base64. No JSON starts with it.
MARK: Final = "$1$"
NAME_LENGTH: Final = 8
# As the file's first line: store plain text, and only read with the keys below.
NO_KEY: Final = "none"
FILE_NAME: Final = "keys"
_KEY_BYTES: Final = 32
_NONCE_BYTES: Final = 12
_ON_DIALECT: Final = "baremetal_ha_keyring"


class Undecryptable(Error):
    pass


@dataclass(frozen=True)
class Key:
    secret: bytes = field(repr=False)

    @classmethod
    def generate(cls) -> Self:
        return cls(os.urandom(_KEY_BYTES))

    @cached_property
    def name(self) -> str:
        return hashlib.sha256(self.secret).hexdigest()[:NAME_LENGTH]

    @cached_property
    def cipher(self) -> "AESGCM":
        # A service without keys starts without this import.
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        return AESGCM(self.secret)

    def seal(self, content: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self.cipher.encrypt(nonce, content, None)

    def unseal(self, sealed: bytes) -> bytes:
        from cryptography.exceptions import InvalidTag

        try:
            return self.cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
        except (InvalidTag, ValueError):
            raise Undecryptable(f"A value that key {self.name} encrypted is damaged.") from None


@dataclass(frozen=True)
class KeyFile:
    """Every key decrypts. `active` is among them, and encrypts."""

    keys: Sequence[Key] = ()
    active: Key | None = None
    # Its only line is `NO_KEY`.
    plain_only: bool = False

    @classmethod
    def read(cls, path: Path, *, private: bool = True) -> Self:
        try:
            mode, content = path.stat().st_mode, path.read_bytes()
        except FileNotFoundError:
            raise ConfigurationError(
                f"There is no key file {path}. Copy it from another member or from where you keep "
                "it, or create the first key with `baremetal-ha db key add`."
            ) from None
        except OSError as error:
            raise ConfigurationError(f"Cannot read {path}: {error.strerror}.") from None
        if private and mode & stat.S_IRWXO:
            raise ConfigurationError(f"Every user can use the keys in {path}. Run chmod 600 on it.")
        entries = [
            _parse(line.strip(), f"Line {number} of {path}")
            for number, line in enumerate(content.decode("utf-8-sig", "replace").splitlines(), 1)
            if line.strip() and not line.lstrip().startswith("#")
        ]
        if not entries:
            raise ConfigurationError(f"{path} holds no key.")
        return cls([key for key in dict.fromkeys(entries) if key], entries[0], not any(entries))

    def write(self, path: Path) -> None:
        """Write atomically, since services read the file, and durably, since data needs it."""
        path = path.resolve()
        ordered = dict.fromkeys([self.active, *self.keys])
        lines = [base64.b64encode(key.secret).decode() if key else NO_KEY for key in ordered]
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                draft = Path(folder, path.name)
                draft.touch(mode=0o600)
                draft.write_text("\n".join(lines) + "\n")
                # When root writes the file, the service's user must still own it.
                if path.exists():
                    old = path.stat()
                    os.chown(draft, old.st_uid, old.st_gid)
                    draft.chmod(stat.S_IMODE(old.st_mode))
                elif os.geteuid() == 0:
                    os.chown(draft, path.parent.stat().st_uid, -1)
                put_in_place(draft, path)
        except OSError as error:
            raise ConfigurationError(f"Cannot write {path}: {error.strerror}.") from None

    def find(self, name: str) -> Key | None:
        return next((key for key in self.keys if key.name == name), None)


def put_in_place(draft: Path, path: Path) -> None:
    """Rename, so that even a power cut leaves the old file or the whole new one."""
    _flush(draft)
    draft.replace(path)
    _flush(path.parent)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _parse(line: str, where: str) -> Key | None:
    if line.lower() == NO_KEY:
        return None
    try:
        secret = base64.b64decode(line, altchars=b"-_", validate=True)
    except ValueError:
        secret = b""
    if len(secret) != _KEY_BYTES:
        raise ConfigurationError(f"{where} is neither {_KEY_BYTES} bytes in base64 nor '{NO_KEY}'.")
    return Key(secret)


def key_path(conf: Config) -> Path:
    name = conf.database.encryption_key_file
    return Path(name).expanduser() if name else Path(conf.state_path, FILE_NAME)


class Keyring:
    """Follows the key file, so that a new key needs no restart. The file may not exist yet."""

    def __init__(self, path: Path, *, named: bool = False) -> None:
        self.path = path
        self._named = named
        self._stamp = self._look()
        self._file = KeyFile.read(path) if self.has_file() else KeyFile()
        self._plain = False
        self.choice: str | None = None

    def has_file(self) -> bool:
        """A broken link counts, since the disk that it points to may come back."""
        return os.path.lexists(self.path)

    def require_named_file(self) -> None:
        """An operator who has named a key file counts on encryption."""
        if self._named and not self.has_file():
            KeyFile.read(self.path)

    def follow(self, choice: str | None) -> None:
        """Take the members' choice: a key's name, `NO_KEY`, or None while they have made none."""
        self.choice, self._plain = choice, choice in (None, NO_KEY)

    def current(self) -> KeyFile:
        if (stamp := self._look()) != self._stamp:
            try:
                self._file = KeyFile.read(self.path)
            except ConfigurationError as error:
                LOG.warning("Keeping the keys that were read last: %s", error)
            self._stamp = stamp
        return self._file

    def in_use(self) -> Key | None:
        """The key that encrypts: the chosen one, or the file's first while that one is lacking."""
        if self._plain:
            return None
        file = self.current()
        if self.choice is None:
            return file.active
        return file.find(self.choice) or next(iter(file.keys), None)

    def encrypt(self, text: str) -> str:
        key = self.in_use()
        if key is None:
            return text
        return f"{MARK}{key.name}:{base64.b64encode(key.seal(text.encode())).decode()}"

    def decrypt(self, stored: str) -> str:
        if not stored.startswith(MARK):
            return stored
        name, _, encoded = stored[len(MARK) :].partition(":")
        try:
            sealed = base64.b64decode(encoded)
        except ValueError:
            sealed = b""
        return self.require(name).unseal(sealed).decode()

    def require(self, name: str) -> Key:
        if key := self._file.find(name) or self.current().find(name):
            return key
        cause = "lacks that key" if self.has_file() else "does not exist"
        raise Undecryptable(
            f"The database holds values that key {name} encrypted, and the key file "
            f"{self.path} {cause}. Copy the file from another member or from where you keep it, or "
            "name it in [database] encryption_key_file. If it is lost, see "
            f"`baremetal-ha db key forget {name}`."
        )

    def _look(self) -> tuple[int, int, int] | None:
        try:
            found = self.path.stat()
        except OSError:
            return None
        return found.st_ino, found.st_ctime_ns, found.st_size


def open_keyring(conf: Config) -> Keyring:
    return Keyring(key_path(conf), named=bool(conf.database.encryption_key_file))


def attach_keyring(engine: sa.Engine, keyring: Keyring) -> None:
    """A column's type is given only the dialect, so the keyring is stored on that."""
    setattr(engine.dialect, _ON_DIALECT, keyring)


def keyring_of(dialect: sa.Dialect) -> Keyring:
    keyring: Keyring = getattr(dialect, _ON_DIALECT)
    return keyring
