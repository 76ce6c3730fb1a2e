"""Reads driver_info, in which the command line stores every value as text."""

import ipaddress
import re
import uuid
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Final
from urllib.parse import urlsplit

from oslo_utils import strutils

from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node

_HOST_NAME: Final = re.compile(r"(?!.{254})([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
MAX_ENTRIES: Final = 1000
_FILLERS: Final = ("0" * 32, "f" * 32, "03000200040005000006000700080009")


@dataclass(frozen=True)
class Address:
    scheme: str
    host: str
    port: int | None
    path: str


def authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@dataclass(frozen=True)
class Fields:
    values: JsonObject
    # Where the values are, for messages.
    source: str

    def invalid(self, name: str, rule: str) -> Invalid:
        return Invalid(f"{name} in {self.source} {rule}.")

    def text(self, name: str) -> str | None:
        """A number counts, because clients turn a password of digits into one."""
        value = self.values.get(name)
        if value is None or value == "":
            return None
        if isinstance(value, bool) or not isinstance(value, str | int):
            raise self.invalid(name, "must be text")
        if not str(value).isprintable():
            raise self.invalid(name, "must not hold line breaks or control characters")
        return str(value)

    def choice(self, name: str, allowed: Collection[str]) -> str | None:
        value = self.values.get(name)
        if value is None or value == "":
            return None
        for each in allowed:
            if each.lower() == str(value).strip().lower():
                return each
        raise self.invalid(name, f"must be one of {', '.join(allowed)}, not {value!r}")

    def number(self, name: str, lowest: int, highest: int) -> int | None:
        text = self.text(name)
        if text is None:
            return None
        try:
            number = int(text, 16 if "x" in text.lower() else 10)
        except ValueError:
            number = lowest - 1
        if not lowest <= number <= highest:
            raise self.invalid(name, f"must be a number from {lowest} to {highest}, not {text!r}")
        return number

    def flag(self, name: str, *, default: bool) -> bool:
        value = self.values.get(name)
        try:
            return default if value is None else strutils.bool_from_string(value, strict=True)
        except ValueError:
            raise self.invalid(name, f"must be true or false, not {value!r}") from None

    def address(self, name: str, schemes: Collection[str]) -> Address:
        """A host with or without a scheme, port, brackets, path or trailing slash."""
        text = (self.text(name) or "").strip()
        if not text:
            raise self.invalid(name, "is missing")
        # The value is not repeated in a message, since it may hold a password.
        if "@" in text:
            raise self.invalid(name, "must not hold a user name or password")
        scheme, _, rest = text.partition("://") if "://" in text else ("", "", text)
        if scheme and scheme.lower() not in schemes:
            raise self.invalid(name, f"must start with {' or '.join(schemes)}, or with the host")
        host, slash, path = rest.partition("/")
        if host.count(":") > 1 and "[" not in host:
            host = f"[{host}]"
        try:
            url = urlsplit(f"//{host}{slash}{path}")
            if url.port == 0 or url.query or url.fragment:
                raise ValueError
            return Address(scheme.lower(), _host(url.hostname), url.port, url.path.rstrip("/"))
        except ValueError:
            raise self.invalid(
                name, "must be a host name or an IP address, with an optional port from 1 to 65535"
            ) from None


def _host(name: str | None) -> str:
    name = (name or "").removesuffix(".")
    # The resolver would read 010.0.0.1 as 8.0.0.1, and so reach another machine.
    if ":" in name or re.fullmatch(r"((0x[\da-f]*|\d+)(\.|$))+", name):
        return str(ipaddress.ip_address(name))
    if not _HOST_NAME.fullmatch(name):
        raise ValueError(name)
    return name


def plain_host(host: str) -> str:
    """An IPv4 address that was written as an IPv6 one is the same host."""
    with suppress(ValueError):
        return str(ipaddress.IPv6Address(host).ipv4_mapped or host)
    return host


def driver_info(node: Node) -> Fields:
    return Fields(node.driver_info, f"the driver_info of node {node.label}")


def system_uuid(text: object) -> str | None:
    """None for what is no UUID, or is the filler that boards leave the factory with."""
    try:
        value = uuid.UUID(str(text))
    except ValueError:
        return None
    return None if value.hex in _FILLERS else str(value)


def is_url(text: str) -> bool:
    try:
        url = urlsplit(text)
    except ValueError:
        return False
    return bool(url.scheme and url.hostname)


def objects(values: JsonObject, name: str, keys: Collection[str]) -> list[Fields]:
    """The entries of a list that has at least one, each with no other than these keys."""
    entries = values.get(name)
    if not isinstance(entries, list) or not 1 <= len(entries) <= MAX_ENTRIES:
        raise Invalid(f"{name} must be a list of 1 to {MAX_ENTRIES} objects.")
    for number, entry in enumerate(entries, start=1):
        if not isinstance(entry, dict) or not set(entry) <= set(keys):
            raise Invalid(
                f"Entry {number} of {name} must be an object with only {', '.join(keys)}."
            )
    return [Fields(entry, f"entry {n} of {name}") for n, entry in enumerate(entries, start=1)]
