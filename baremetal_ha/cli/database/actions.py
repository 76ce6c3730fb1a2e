"""Upgrading, saving, restoring and purging the database."""

from argparse import Namespace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Final

from baremetal_ha.cli.database import backup_keys
from baremetal_ha.cli.wiring import load_config
from baremetal_ha.db.admin import backup, encryption, schema
from baremetal_ha.db.admin import purge as old_records
from baremetal_ha.db.admin.outdated import Disarmed, disarm
from baremetal_ha.db.database import Database
from baremetal_ha.db.queries.members import MEMBERS
from baremetal_ha.db.queries.ports import SWITCH_LOCKS
from baremetal_ha.model.errors import Invalid

# The services' limits would cut short a statement that alters a large table.
PATIENCE: Final = 86400
MOST_NAMES: Final = 20


def open_database(args: Namespace, file: Path | None = None, *, patient: bool = False) -> Database:
    conf = load_config(args.config_file)
    if file:
        address = str(file).replace("%", "%25").replace("?", "%3F").replace("$", "$$")
        conf.set_override("connection", f"sqlite:///{address}", group="database")
    if patient:
        conf.set_override("timeout", PATIENCE, group="database")
    return Database(conf, patient=patient)


def upgrade(args: Namespace) -> None:
    schema.stored_revision(open_database(args))  # A database that does not answer shows soon.
    print(f"The schema is at revision {schema.upgrade(open_database(args, patient=True))}.")


def version(args: Namespace) -> None:
    revision = schema.check(open_database(args))
    print(f"The schema is at revision {revision}, which this release can use.")


def back_up(args: Namespace) -> None:
    db = open_database(args)
    key_copy = args.key_file or (backup_keys.beside(args.file) if args.with_key else None)
    if key_copy:
        backup_keys.check_place(key_copy, args.file, db.keyring)
    rows, needed = backup.back_up(db, args.file, partial(open_database, args))
    print(f"Saved {rows} rows in {args.file}.")
    backup_keys.account_for(needed, db.keyring, args.file, key_copy)


def restore(args: Namespace) -> None:
    def prepare(copy: Database) -> Disarmed | None:
        for name in encryption.keys_needed(copy) if args.without_key else ():
            if not copy.keyring.current().find(name):
                backup_keys.forget(copy, name)
        backup_keys.install(encryption.keys_needed(copy), copy.keyring, args.file, args.key_file)
        # Nobody is left to wait for.
        copy.write(lambda tx: [rows.delete_where(tx) for rows in (MEMBERS, SWITCH_LOCKS)])
        return None if args.resume else copy.write(disarm)

    db = open_database(args)
    done = backup.restore(db, args.file, partial(open_database, args), prepare)
    print(f"Restored {args.file}.")
    if done is None:
        return
    for what, names in {
        "Nodes whose operation was dropped": done.interrupted_nodes,
        "Available nodes, in maintenance until you know that they are unused": done.available_nodes,
        "Nodes that are no longer held off": done.released_nodes,
        "Hosts whose recovery or job was ended": done.interrupted_hosts,
        "Segments that recover nothing until you resume them": done.paused_segments,
    }.items():
        if names:
            more = f" and {len(names) - MOST_NAMES} more" if len(names) > MOST_NAMES else ""
            print(f"{what}: {', '.join(names[:MOST_NAMES])}{more}")


def purge(args: Namespace) -> None:
    if args.max_rows == 0:
        raise Invalid("--max-rows must be above 0, or -1 for no limit.")
    db = open_database(args)
    schema.check(db)
    before = db.read(lambda tx: tx.now) - timedelta(days=args.age_in_days)
    purged = old_records.purge(db, before, None if args.max_rows < 0 else args.max_rows)
    print("Deleted " + ", ".join(f"{noun}s: {count}" for noun, count in purged.items()) + ".")
