"""Turns another service's rows into the fields of our records. No message quotes a secret."""

import json
from collections.abc import Callable, Iterable
from dataclasses import MISSING, dataclass, field, fields
from datetime import UTC, datetime
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, Final, get_args, get_origin, get_type_hints

from baremetal_ha.db.admin.foreign import Row
from baremetal_ha.db.queries.imports import longest_texts
from baremetal_ha.db.rows import Rows
from baremetal_ha.importer.report import Report
from baremetal_ha.model.json import JsonObject

_BOOKKEEPING: Final = ("id", "version", "deleted", "deleted_at")


class CannotCarry(Exception):
    """Says why, and what to do about it."""


@dataclass
class Batch:
    """One kind of record, as the source has it."""

    rows: Rows[Any]
    # The field that names the record which this one is a part of.
    part_of: str | None = None
    wanted: dict[str, JsonObject] = field(default_factory=dict)
    left_out: set[str] = field(default_factory=set)


def label_of(values: JsonObject) -> str:
    return str(values.get("name") or values.get("address") or values["uuid"])


def collect(
    batch: Batch,
    source: Iterable[Row],
    report: Report,
    adapt: Callable[[Row], Row] = dict,
    finish: Callable[[JsonObject], JsonObject] = dict,
) -> Batch:
    """`adapt` gives a row our column names, and `finish` works on its parsed values."""
    noun = batch.rows.noun
    for row in source:
        try:
            adapted = adapt(row)
            batch.wanted[row["uuid"]] = finish(values_of(batch.rows, adapted))
        except CannotCarry as why:
            batch.left_out.add(row["uuid"])
            report.leave_out(noun, label_of(row), str(why))
            continue
        for name in sorted(adapted.keys() - _shape(batch.rows).keys() - {*_BOOKKEEPING}):
            if adapted[name] not in (None, "", "{}", "[]"):
                report.note(noun, label_of(row), f"The column {name} has no counterpart here.")
    return batch


def values_of(rows: Rows[Any], row: Row) -> JsonObject:
    """A null, and a column that the source's release lacks, give way to our default."""
    values = {}
    for name, (kind, nullable, required, longest) in _shape(rows).items():
        value = _parse(name, kind, row.get(name))
        if longest and value and len(value) > longest:
            raise CannotCarry(f"Its {name} is longer than {longest} characters.")
        if value is None and required:
            raise CannotCarry(f"It has no {name}.")
        if value is not None or (nullable and name in row):
            values[name] = value
        elif name in row and name != "created_at":
            values[name] = _default(rows, name)
    return values


def _default(rows: Rows[Any], name: str) -> Any:
    declared = rows.record.__dataclass_fields__[name]
    return declared.default_factory() if declared.default is MISSING else declared.default


@cache
def _shape(rows: Rows[Any]) -> dict[str, tuple[type, bool, bool, int | None]]:
    hints, limits, shape = get_type_hints(rows.record), longest_texts(rows), {}
    for declared in fields(rows.record):
        hint = hints[declared.name]
        kinds = get_args(hint) if isinstance(hint, UnionType) else (hint,)
        required = declared.default is MISSING and declared.default_factory is MISSING
        if declared.name not in _BOOKKEEPING:
            kind = get_origin(kinds[0]) or kinds[0]
            shape[declared.name] = (kind, NoneType in kinds, required, limits.get(declared.name))
    return shape


def _parse(name: str, kind: type, value: Any) -> Any:
    try:
        if kind in (dict, list):
            value = json.loads(value) if isinstance(value, str | bytes) else value
            if value and not isinstance(value, kind):
                raise ValueError
            return value if isinstance(value, kind) else None
        if value is None:
            return None
        return utc_time(value) if kind is datetime else kind(value)
    except (ValueError, TypeError, RecursionError):
        if issubclass(kind, Enum):
            raise CannotCarry(f"Its {name}, {value}, is unknown here.") from None
        raise CannotCarry(f"Its {name} is damaged.") from None


def utc_time(value: str | datetime) -> datetime:
    """SQLite gives text, and MariaDB a time without its zone."""
    return (datetime.fromisoformat(value) if isinstance(value, str) else value).replace(tzinfo=UTC)
