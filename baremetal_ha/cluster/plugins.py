"""Finds installed plug-ins, and reads what they declare."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

_all_entry_points = cache(entry_points)


@cache
def installed(group: str) -> dict[str, EntryPoint]:
    return {point.name: point for point in _all_entry_points().select(group=group)}


def interfaces(kind: str) -> dict[str, EntryPoint]:
    return installed(f"baremetal_ha.interfaces.{kind}")


def declared(kind: str, name: str | None, attribute: str) -> Any:
    """That attribute of an interface's class. None if the interface is not installed."""
    point = interfaces(kind).get(name or "")
    return getattr(point.load(), attribute, None) if point else None


def declared_by_all(kind: str, attribute: str) -> list[Any]:
    return [value for name in interfaces(kind) if (value := declared(kind, name, attribute))]
