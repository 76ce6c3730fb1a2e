"""Creating, upgrading and checking the schema.

A revision is a generation, 0001, or an expansion of one, 0001.001. A service runs on every later
expansion of its own generation, which is what lets a cluster be upgraded one process at a time.
"""

import importlib
import pkgutil
from pathlib import Path
from typing import Final

import sqlalchemy as sa

from baremetal_ha.db import tables
from baremetal_ha.db.columns import METADATA
from baremetal_ha.db.database import Database, Tx
from baremetal_ha.model.errors import ConfigurationError

# Not alembic's default, which taskflow, Ironic or Masakari may own in a shared database.
VERSION_TABLE: Final = "baremetal_ha_version"
_TELLTALE_TABLES: Final = {"conductors": "Ironic", "failover_segments": "Masakari"}


def declared_tables() -> sa.MetaData:
    for module in pkgutil.iter_modules(tables.__path__, f"{tables.__name__}."):
        importlib.import_module(module.name)
    return METADATA


def upgrade(db: Database, to: str | None = None) -> str:
    """Bring the schema up to date, and return its revision. A usable later one stays as it is."""
    stored, wanted = stored_revision(db), to or _known_revisions()[-1]
    if stored == wanted or _is_later(stored):
        return str(stored)
    # Alembic is slow to import, and most starts do without it.
    from alembic import command
    from alembic.config import Config

    def migrate(tx: Tx) -> None:
        config = Config(attributes={"connection": tx.sql, "version_table": VERSION_TABLE})
        config.set_main_option("script_location", str(_migrations()).replace("%", "%%"))
        command.upgrade(config, wanted)

    db.write(migrate)
    return wanted


def check(db: Database) -> str:
    """Return the revision, if this release can run on it."""
    stored = stored_revision(db)
    if stored and (stored == _known_revisions()[-1] or _is_later(stored)):
        return stored
    found = "has no schema" if stored is None else f"has the older schema {stored}"
    raise ConfigurationError(f"The database {found}. Run `baremetal-ha db upgrade` first.")


def known_revision(db: Database) -> str:
    """Return the revision, if this release knows all of its tables and columns."""
    stored = stored_revision(db)
    if stored is None:
        raise ConfigurationError("The database has no schema.")
    if _is_later(stored):
        raise ConfigurationError(f"Schema {stored} is from a later release. Use that one for this.")
    return stored


def stored_revision(db: Database) -> str | None:
    return db.read(_stored_revision)


def _is_later(stored: str | None) -> bool:
    """Whether a later release has expanded the schema. Refuses one that has done more."""
    known = _known_revisions()
    if stored is None or stored in known:
        return False
    if generation(stored) != generation(known[-1]):
        raise ConfigurationError(
            f"The database has schema {stored}, from a later release, and this one has only up to "
            f"{known[-1]}. Upgrade baremetal-ha, or go back with `baremetal-ha db restore`."
        )
    return True


def generation(revision: str) -> str:
    return revision.partition(".")[0]


def _stored_revision(tx: Tx) -> str | None:
    present = sa.inspect(tx.sql).get_table_names()
    query = sa.select(sa.column("version_num", sa.String)).select_from(sa.table(VERSION_TABLE))
    revision = tx.sql.scalar(query) if VERSION_TABLE in present else None
    if revision is None:
        # An ironic.conf loads as it is, and with it the address of Ironic's own database.
        for table in _TELLTALE_TABLES.keys() & present:
            raise ConfigurationError(
                f"[database] connection names {_TELLTALE_TABLES[table]}'s database. Set it to a "
                "new one in a later --config-file, and fill that with `baremetal-ha import`."
            )
    return revision


def _known_revisions() -> list[str]:
    """Oldest first. A migration's file is named for its revision."""
    return sorted(path.name.partition("_")[0] for path in _migrations().glob("versions/[0-9]*.py"))


def _migrations() -> Path:
    here = Path(__file__).parents[1]
    in_wheel, in_checkout = here / "migrations", here.parents[1] / "alembic"
    return in_wheel if in_wheel.is_dir() else in_checkout
