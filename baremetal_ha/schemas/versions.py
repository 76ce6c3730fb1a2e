"""Microversions."""

from typing import Final

Version = tuple[int, int]

ALWAYS: Final[Version] = (1, 0)


def dotted(version: Version) -> str:
    return f"{version[0]}.{version[1]}"


def needs(what: str, since: Version, asked: Version) -> str:
    return f"{what} needs API version {dotted(since)} or later; the request has {dotted(asked)}."
