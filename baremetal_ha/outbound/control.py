"""The addresses of this host, and of the services that its configuration names."""

import ipaddress
import re
import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Final

import psutil
from oslo_config import cfg

from baremetal_ha.conf import Config, written_values

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

KEPT_FOR: Final = 60
# In any section, since libraries register most of these only in the process that uses them.
_NAMING_OPTIONS: Final = re.compile(
    r"\w*auth_ur[il]|www_authenticate_uri|endpoint_override|memcached_servers|transport_url|url"
)

# By configuration: when its hosts were looked up, and the last known addresses of each.
_known: dict[tuple[str, ...], tuple[float, dict[str, list[Address]]]] = {}


def look_up(host: str, *, numeric: bool = False) -> list[Address]:
    """Read a host as the socket library does, for which 0x7f.1 is an address too."""
    flags = socket.AI_NUMERICHOST if numeric else 0
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM, flags=flags)
    except ValueError:
        raise socket.gaierror(socket.EAI_NONAME, "Not a host name") from None
    return [ipaddress.ip_address(_with_zone(each[4])) for each in found]


def _with_zone(place: tuple[object, ...]) -> str:
    return f"{place[0]}%{place[3]}" if len(place) == 4 and place[3] else str(place[0])


def own_addresses() -> set[Address]:
    """Read each time, since a virtual address can move here at any moment."""
    return {
        ipaddress.ip_address(each.address.partition("%")[0])
        for interface in psutil.net_if_addrs().values()
        for each in interface
        if each.family in (socket.AF_INET, socket.AF_INET6)
    }


def configured_addresses(conf: Config) -> set[Address]:
    urls = [conf.database.connection, conf.transport_url or "", conf.my_ip or ""]
    key = (*conf.config_file, *urls)
    read_at, known = _known.get(key, (None, {}))
    if read_at is None or time.monotonic() - read_at > KEPT_FOR:
        known = dict(known)
        # What cannot be read or resolved just now keeps its last addresses.
        with suppress(OSError, ValueError, cfg.Error, cfg.ParseError):
            for _, values in written_values(conf):
                urls += [texts[-1] for n, texts in values.items() if _NAMING_OPTIONS.fullmatch(n)]
        for host in {host for url in urls for host in hosts_in(url)}:
            with suppress(OSError):
                known[host] = look_up(host)
        _known[key] = time.monotonic(), known
    return {address for addresses in known.values() for address in addresses}


def hosts_in(url: str) -> Iterator[str]:
    """The hosts of a URL, which may list several as a broker's does, or of a list of HOST:PORT."""
    url = url.strip("\"' ")
    authority = re.split(r"[/?]", url.split("://", 1)[-1])[0]
    # Only what follows an @ is sure to be no part of a password, which no resolver may see.
    places = re.findall(r"@([^@,/?]*)(?=[,/?]|$)", url) or authority.split(",")
    for place in (each.strip().removeprefix("inet6:").removeprefix("inet:") for each in places):
        if bracketed := re.match(r"\[(.+)\]", place):
            yield bracketed[1]
        elif place:
            yield place if place.count(":") > 1 else place.partition(":")[0]
