"""Finds installed plug-ins, and reads what they declare."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points

_all_entry_points = cache(entry_points)


@cache
def installed(group: str) -> dict[str, EntryPoint]:
    return {point.name: point for point in _all_entry_points().select(group=group)}


def interfaces(kind: str) -> dict[str, EntryPoint]:
    return installed(f"baremetal_ha.interfaces.{kind}")


def declares(kind: str, name: str | None, ability: str) -> bool:
    """Whether an interface's class has that attribute set. False if it is not installed."""
    point = interfaces(kind).get(name or "")
    return bool(point and getattr(point.load(), ability, False))
