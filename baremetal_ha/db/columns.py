"""The column types and the table shape that every area shares."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, Final

import orjson
import sqlalchemy as sa
from sqlalchemy.dialects import mysql
from sqlalchemy.schema import SchemaItem

METADATA: Final = sa.MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
    }
)
UUID: Final = sa.String(36)
NAME: Final = sa.String(255)
TEXT: Final = sa.Text().with_variant(mysql.LONGTEXT(), "mysql")


class Time(sa.TypeDecorator[datetime]):
    impl = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql")
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


_ONLY_PLAIN_VALUES: Final = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME


class Json(sa.TypeDecorator[Any]):
    """Stored as text: MySQL's own JSON type reorders keys, and MariaDB's limits their depth."""

    impl = TEXT
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        if value is None:
            return None
        # Several times as fast, but it takes no huge numbers and escapes no letters.
        with suppress(TypeError):
            if (text := orjson.dumps(value, option=_ONLY_PLAIN_VALUES)).isascii():
                return text.decode()
        return json.dumps(value, separators=(",", ":"))

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        if value == "{}":  # as most of a node's are
            return {}
        return None if value is None else json.loads(value)


class Choice(sa.TypeDecorator[StrEnum]):
    """Stored as text, so that a new member needs no migration."""

    impl = sa.String(32)
    cache_ok = True

    def __init__(self, choices: type[StrEnum]) -> None:
        super().__init__()
        self.choices = choices

    def process_bind_param(self, value: StrEnum | None, dialect: sa.Dialect) -> str | None:
        return None if value is None else str(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> StrEnum | None:
        return None if value is None else self.choices(value)


def required(name: str, type_: Any, *args: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, type_, *args, nullable=False, **options)


def optional(name: str, type_: Any, *args: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, type_, *args, nullable=True, **options)


def flag(name: str) -> sa.Column[Any]:
    """A column that is false in the rows that an older release wrote."""
    return required(name, sa.Boolean, server_default=sa.false())


def part_of(name: str, target: str, **options: Any) -> sa.Column[Any]:
    """A UUID column whose row is deleted with the row that it names, such as `nodes.uuid`."""
    options.setdefault("index", not options.get("unique"))
    return required(name, UUID, sa.ForeignKey(target, ondelete="CASCADE"), **options)


def record_table(name: str, *items: SchemaItem) -> sa.Table:
    """A table for a `Record`."""
    return sa.Table(
        name,
        METADATA,
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        required("version", sa.BigInteger),
        required("created_at", Time),
        optional("updated_at", Time),
        *items,
        mysql_engine="InnoDB",
        mysql_charset="utf8mb4",
        # Names compare by their bytes, as they do in SQLite.
        mysql_collate="utf8mb4_bin",
        # A stale record must never match a newer row that was given its id.
        sqlite_autoincrement=True,
    )


def public_table(name: str, *items: SchemaItem) -> sa.Table:
    """A table for a `PublicRecord`."""
    return record_table(name, required("uuid", UUID, unique=True), *items)
