"""The addresses of BMCs as an operator writes them: one, a range, or a network."""

import ipaddress
import re
from dataclasses import replace
from typing import Final

from baremetal_ha.drivers.bmc.fields import Address, Fields
from baremetal_ha.model.errors import Invalid

MOST_ADDRESSES: Final = 1024
_SCHEMES: Final = ("https", "http", "ipmi")
_TO: Final = r"\s*(?:-|\u2013|\u2014|\.\.+|~| to )\s*"
_RANGE: Final = re.compile(
    rf"(?P<net>(?:\d+\.){{3}})[\[{{]?(?P<first>\d+){_TO}(?P<last>[\d.]+)[\]}}]?(?P<rest>[:/].*)?"
)
_NETWORK: Final = re.compile(
    r"(?P<net>[\d.]+/[\d.]+|[\da-f]*:[\da-f]*:[\da-f:]*/\d+)(?P<rest>:\d+)?"
)
_ANY_LAST: Final = re.compile(r"(?P<net>(?:\d+\.){3})[*x](?P<rest>[:/].*)?")
# No host's name begins with numbers and dots and goes on with no letter.
_LOOKS_LIKE_SEVERAL: Final = re.compile(r"\d+\.[\d.]*[-\u2013,;\s\[{*][^a-z]*")


def is_range(text: str) -> bool:
    host = text.strip().lower().rpartition("://")[2]
    forms = (_RANGE, _NETWORK, _ANY_LAST, _LOOKS_LIKE_SEVERAL)
    return any(form.fullmatch(host) for form in forms)


def one_address(text: str) -> Address:
    if is_range(text):
        raise Invalid(f"{text[:80]} is a range, not one BMC's address. To scan it, use --bmc.")
    return Fields({"The address": text}, "a BMC's place").address("The address", _SCHEMES)


def expand(given: list[str]) -> dict[Address, bool]:
    """Each once, in the order given, with whether it was named by itself."""
    found: dict[Address, bool] = {}
    for text in filter(None, (part.strip() for each in given for part in each.split(","))):
        try:
            for address in _addresses(text):
                found[address] = found.get(address) or not is_range(text)
        except (ValueError, Invalid) as error:
            # What follows a user's name may be a password.
            shown = "An address" if "@" in text else text[:80]
            cause = str(error).replace("The address in a BMC's place", "It").rstrip(".")
            raise Invalid(f"--bmc {shown}: {cause}.") from None
        _limit(len(found))
    return found


def _addresses(text: str) -> list[Address]:
    scheme, mark, host = text.rpartition("://")
    if found := _RANGE.fullmatch(host):
        first = ipaddress.IPv4Address(found["net"] + found["first"])
        last = ipaddress.IPv4Address(("" if "." in found["last"] else found["net"]) + found["last"])
        if last < first:
            raise Invalid("It ends before it begins")
        _limit(count := int(last) - int(first) + 1)
        hosts = [str(first + step) for step in range(count)]
    elif found := _NETWORK.fullmatch(host.lower()):
        interface = ipaddress.ip_interface(found["net"])
        if interface.ip != interface.network.network_address:
            raise Invalid(f"For one BMC write {interface.ip}, and for all {interface.network}")
        _limit(interface.network.num_addresses)
        hosts = list(map(str, interface.network.hosts()))
    elif found := _ANY_LAST.fullmatch(host):
        hosts = list(map(str, ipaddress.ip_network(found["net"] + "0/24").hosts()))
    elif is_range(text) or re.fullmatch(r"[\d-]+", host):
        raise Invalid("Write a range as 192.0.2.11-30 or 192.0.2.0/27")
    else:
        return [one_address(text)]
    shared = one_address(f"{scheme}{mark}host{found['rest'] or ''}")
    return [replace(shared, host=each) for each in hosts]


def _limit(count: int) -> None:
    if count > MOST_ADDRESSES:
        raise Invalid(f"One scan takes at most {MOST_ADDRESSES} addresses, not {count}.")
