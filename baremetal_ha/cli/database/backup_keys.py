"""The keys that a backup needs: saying where they are, saving them, and putting them back."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from baremetal_ha.cli.output import complain
from baremetal_ha.db.admin import encryption
from baremetal_ha.db.database import Database
from baremetal_ha.db.keys import KeyFile, Keyring, Undecryptable
from baremetal_ha.model.errors import Conflict, Invalid


def beside(backup: Path) -> Path:
    return backup.with_name(f"{backup.name}.key")


def check_place(copy: Path, backup: Path, keyring: Keyring) -> None:
    """The keys of an earlier backup may be there, and must not be lost."""
    if copy.resolve() in (backup.resolve(), keyring.path.resolve()):
        raise Invalid(f"Name another file than {copy} for the copy of the keys.")
    if not copy.parent.is_dir():
        raise Invalid(f"There is no folder {copy.parent}.")
    if copy.exists() and not set(KeyFile.read(copy).keys) <= set(keyring.current().keys):
        raise Conflict(f"{copy} exists, and holds other keys. Name a new file.")


def account_for(needed: Sequence[str], keyring: Keyring, backup: Path, copy: Path | None) -> None:
    file = keyring.current()
    if copy and file.keys:
        file.write(copy)
    if lacking := [name for name in needed if not file.find(name)]:
        problem = (
            f"The backup cannot be restored without {_keys(lacking)}, and {_cause(keyring)}. "
            "Take the key file from a member that has it, and keep it with the backup."
        )
        if copy:
            raise Undecryptable(problem)
        complain(problem)
    elif not needed:
        print("Nothing in it is encrypted: it needs no key, and shows any password that it holds.")
    elif copy:
        print(f"Saved the keys in {copy}. Whoever has both files has the BMC passwords.")
    else:
        print(f"The keys are not in it. A restore needs {_keys(needed)}, from {keyring.path}.")
        print(f"Keep a copy of that file, or add --with-key to write one as {beside(backup)}.")


def install(needed: Sequence[str], keyring: Keyring, backup: Path, given: Path | None) -> None:
    """Add to the service's key file what it lacks for this backup."""
    own, source = keyring.current(), given or beside(backup)
    lacking = [name for name in needed if not own.find(name)]
    if lacking:
        # The copy may have come through a store that keeps no permissions.
        offered = KeyFile.read(source, private=False) if source.exists() else KeyFile()
        if absent := [name for name in lacking if not offered.find(name)]:
            other = "does not have it either" if source.exists() else "does not exist"
            raise Undecryptable(
                f"The passwords in {backup} are encrypted with {_keys(absent)}, but "
                f"{_cause(keyring)}, and {source} {other}. Give --key-file the key file of the "
                "service that the backup is of. Nothing was restored. If the key is lost, "
                "--without-key restores all else."
            )
        keys = [*own.keys, *offered.keys]
        replace(own, keys=keys, active=own.active or offered.active).write(keyring.path)
        print(f"Added {_keys(lacking)} to {keyring.path}. Every member needs that file.")
    keyring.follow(needed[0] if needed else None)


def forget(db: Database, name: str) -> None:
    lost = db.write(lambda tx: encryption.forget(tx, name))
    print(f"Gave up what key {name} encrypted.")
    if count := lost.pop("nodes", 0):
        print(f"Nodes that are in maintenance, until you give them their BMCs again: {count}")
        print("`baremetal-ha enroll --update FILE` does that from a sheet.")
    for table, count in lost.items():
        print(f"Deleted {table.replace('_', ' ')}: {count}")


def _keys(names: Sequence[str]) -> str:
    return " and ".join(f"key {name}" for name in names)


def _cause(keyring: Keyring) -> str:
    state = "does not have it" if keyring.has_file() else "does not exist"
    return f"the key file {keyring.path} {state}"
