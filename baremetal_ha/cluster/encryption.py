"""Switches encryption on, in each process, once every member has the key."""

import logging
import math
import time
from pathlib import Path
from typing import Final

from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.cluster.workers import Poller
from baremetal_ha.conf import Config
from baremetal_ha.db.admin import encryption, key_choice
from baremetal_ha.db.database import DatabaseUnavailable, Tx
from baremetal_ha.db.keys import NO_KEY, Key, KeyFile

LOG = logging.getLogger(__name__)

# Seconds between searches for plain text, which a member that died may have left behind.
SWEEP_INTERVAL: Final = 3600.0
# Seconds until a sweep that failed is tried again.
SWEEP_RETRY: Final = 60.0


def look_interval(conf: Config) -> float:
    """Seconds within which a process notices a new key file, or another choice of key."""
    return float(conf.cluster.renew_interval)


def make_first_key(runtime: Runtime) -> None:
    """For `serve`. Another host could not read what its own new key encrypts."""
    db, keyring = runtime.db, runtime.db.keyring
    if keyring.has_file() or encryption.keys_needed(db):
        return
    shared = db.engine.dialect.name != "sqlite"
    if shared and db.read(lambda tx: key_choice.has_others(tx, runtime.conf.host)):
        return
    if shared and encryption.usage(db) and not _folder_has_lasted(keyring.path.parent):
        return
    if db.read(key_choice.chosen) != NO_KEY:
        KeyFile([key := Key.generate()], key).write(keyring.path)
        db.write(lambda tx: key_choice.choose(tx, key.name))
        LOG.warning(
            "Made the key that encrypts BMC passwords, %s. Keep a copy of it: no backup can be "
            "restored without it.",
            keyring.path,
        )


def _folder_has_lasted(folder: Path) -> bool:
    """With MariaDB, `state_path` may not survive a restart, as in a container."""
    trace = folder / "started"
    if trace.exists():
        return True
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    trace.touch(mode=0o600)
    LOG.warning("A key is made at the next start, if %s has outlasted the restart", folder)
    return False


class EncryptionWatch:
    """Call `join` before the process stores anything."""

    def __init__(self, runtime: Runtime, service: str) -> None:
        self._db = runtime.db
        self._service = service
        self._host: str = runtime.conf.host
        self._choice: str | None = None
        self._sweep_at = math.inf
        # A write that began before the switch may still store plain text for this long.
        self._settling: float = runtime.conf.database.timeout
        self._sweep_again_at = 0.0
        self._poller = Poller("encryption", self._look, look_interval(runtime.conf))

    def join(self) -> None:
        encryption.require_keys(self._db)
        # An older release kept no record of its choice but the rows themselves.
        if not self._db.read(key_choice.chosen) and (needed := encryption.keys_needed(self._db)):
            self._db.keyring.require(needed[0])
            self._db.write(lambda tx: key_choice.chosen(tx) or key_choice.choose(tx, needed[0]))
        self._follow()

    def start(self) -> None:
        self._poller.start()

    def stop(self) -> None:
        self._poller.stop()

    def sweep(self) -> None:
        """Encrypt what is in plain text, if that is due."""
        now = time.monotonic()
        if now < self._sweep_at:
            return
        self._sweep_at = now + SWEEP_RETRY
        try:
            count = encryption.encrypt_all(self._db, only_plain=True)
        except DatabaseUnavailable as error:
            LOG.warning("Encrypting will be tried again. %s", error)
            return
        if count:
            LOG.info("Encrypted %d values that were stored as plain text", count)
        settled = now >= self._sweep_again_at
        self._sweep_at = now + SWEEP_INTERVAL if settled else self._sweep_again_at

    def _look(self) -> None:
        self._follow()
        self.sweep()

    def _follow(self) -> None:
        choice = self._db.read(key_choice.chosen) or self._db.write(self._propose)
        self._db.keyring.follow(choice)
        if choice != self._choice:
            self._choice, now = choice, time.monotonic()
            self._sweep_at = math.inf if choice in (None, NO_KEY) else now
            self._sweep_again_at = now + self._settling

    def _propose(self, tx: Tx) -> str | None:
        keyring = self._db.keyring
        file = keyring.current()
        if file.plain_only and not key_choice.chosen(tx):
            return key_choice.choose(tx, NO_KEY)
        return key_choice.propose(tx, self._service, self._host, [key.name for key in file.keys])
