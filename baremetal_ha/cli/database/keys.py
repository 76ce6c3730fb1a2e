"""`baremetal-ha db key`."""

import time
from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path

from baremetal_ha.cli.database import backup_keys
from baremetal_ha.cli.database.actions import open_database
from baremetal_ha.cli.wiring import load_config
from baremetal_ha.cluster.encryption import look_interval
from baremetal_ha.db.admin import encryption, key_choice, schema
from baremetal_ha.db.database import Database, DatabaseUnavailable, missing_file
from baremetal_ha.db.keys import NO_KEY, Key, KeyFile, open_keyring
from baremetal_ha.model.errors import Conflict, Invalid, NotFound


def show(args: Namespace) -> None:
    db = _database(args)
    file, counts, active = db.keyring.current(), encryption.usage(db), _in_use(db)
    names = dict.fromkeys([active, *(key.name for key in file.keys), *counts])
    print(f"{'KEY':10}{'VALUES':8}STATE")
    for name in names:
        state = "plain text" if name == NO_KEY else "decrypts" if file.find(name) else "missing"
        in_use = name == active and state != "missing"
        print(f"{name:10}{counts[name]:<8}{'in use' if in_use else state}")


def add(args: Namespace) -> None:
    keyring, key = open_keyring(load_config(args.config_file)), Key.generate()
    file = keyring.current()
    is_first = not keyring.has_file()
    if is_first:
        _refuse_beside_encrypted_rows(args)
    replace(file, keys=[*file.keys, key]).write(keyring.path)
    print(f"Added key {key.name} to {keyring.path}. Keep a copy of that file.")
    use_it = f"`baremetal-ha db key use {key.name}`"
    if is_first:
        print("Copy it to every member. They begin to encrypt once all have it.")
        print(f"If you have chosen plain text before, then run {use_it}.")
    else:
        print(f"Once every member has this file, run {use_it}.")


def use(args: Namespace) -> None:
    db = _database(args)
    keyring, plain = db.keyring, args.name.lower() == NO_KEY
    for name in encryption.keys_needed(db):
        keyring.require(name)
    key, pause = None, 1.5 * look_interval(load_config(args.config_file))
    if keyring.has_file() or not plain:
        file = KeyFile.read(keyring.path)
        key = None if plain else _find(file, args.name, keyring.path)
        if key:
            _require_everywhere(db, key, pause)
        replace(file, active=key).write(keyring.path)
    before = db.read(key_choice.chosen)
    keyring.follow(db.write(lambda tx: key_choice.choose(tx, key.name if key else NO_KEY)))
    if before not in (None, keyring.choice):
        time.sleep(pause)  # Until they have noticed, members write with the last key.
    now = f"under key {key.name}" if key else "in plain text"
    print(f"Rewrote {encryption.encrypt_all(db)} values. All are now {now}.")


def remove(args: Namespace) -> None:
    db = _database(args)
    file = KeyFile.read(path := db.keyring.path)
    key = _find(file, args.name, path)
    count = encryption.usage(db)[key.name]
    if key == file.active or (not count and key.name == _in_use(db)):
        raise Conflict(f"Key {key.name} is in use. Run `baremetal-ha db key use` with another.")
    if count:
        raise Conflict(
            f"{count} values still need key {key.name}. Give every member the new key file, and "
            "run `baremetal-ha db key use` with the new key."
        )
    replace(file, keys=[each for each in file.keys if each != key]).write(path)
    print(f"Removed key {key.name}. Backups from its time need it.")


def forget(args: Namespace) -> None:
    db, name = _database(args), args.name.lower()
    if db.keyring.current().find(name):
        raise Conflict(f"Key {name} is not lost: it is in {db.keyring.path}.")
    if name == NO_KEY or name not in (*encryption.keys_needed(db), _in_use(db)):
        raise NotFound(f"Nothing needs a key {name}. `baremetal-ha db key list` names the keys.")
    if not args.yes:
        raise Invalid(
            f"This deletes for good the {encryption.usage(db)[name]} values that key {name} "
            "encrypted, BMC addresses and passwords among them. Take a backup, stop every service "
            "and add --yes."
        )
    backup_keys.forget(db, name)


def _require_everywhere(db: Database, key: Key, pause: float) -> None:
    lacking = partial(key_choice.lacking, key_name=key.name)
    if db.read(lacking):
        time.sleep(pause)  # The file may have reached them just now.
    if names := db.read(lacking):
        raise Conflict(f"Copy the key file first to: {', '.join(names)}.")


def _in_use(db: Database) -> str:
    return db.read(key_choice.chosen) or next(iter(encryption.keys_needed(db)), NO_KEY)


def _refuse_beside_encrypted_rows(args: Namespace) -> None:
    """A new file would pass for the lost one. A key may be made before there is a database."""
    if missing_file(load_config(args.config_file)):
        return
    db = open_database(args)
    try:
        needed = encryption.keys_needed(db)
    except DatabaseUnavailable:
        return
    for name in needed:
        db.keyring.require(name)


def _database(args: Namespace) -> Database:
    schema.check(db := open_database(args))
    return db


def _find(file: KeyFile, name: str, path: Path) -> Key:
    if key := file.find(name.lower()):
        return key
    raise NotFound(f"{path} has no key {name}. It has: {' '.join(k.name for k in file.keys)}.")
