"""Judges where a host leads, and connects only to an address that it has judged."""

import ipaddress
import logging
import socket
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Final, TypeVar

from baremetal_ha.conf import Config
from baremetal_ha.conf.address_guard import destination
from baremetal_ha.model.errors import Invalid
from baremetal_ha.outbound import control
from baremetal_ha.outbound.control import Address

LOG = logging.getLogger(__name__)
T = TypeVar("T")

_LOCAL_NETWORKS: Final = {
    # Linux takes the unspecified address for this host.
    "a loopback address": ("127.0.0.0/8", "::1", "0.0.0.0/8", "::"),
    "a link-local address": ("169.254.0.0/16", "fe80::/10"),
    "a cloud's metadata address": ("100.100.100.200", "fd00:ec2::254", "fd20:ce::254"),
    "a multicast or broadcast address": ("224.0.0.0/4", "ff00::/8", "255.255.255.255"),
}
# IPv6 addresses whose last 32 bits are the IPv4 address that a gateway delivers to.
_TRANSLATED: Final = ("64:ff9b::/96", "64:ff9b:1::/48", "::/96", "::ffff:0:0:0/96")


class AddressRefused(Invalid):
    pass


def objection(conf: Config, address: Address, port: int, ours: Collection[Address]) -> str | None:
    """What the address is, if a project may not have the service connect to it. No I/O."""

    def among(networks: Collection[str]) -> bool:
        places = [destination(text) for text in networks]
        return any(address in each.network and each.port in (None, port) for each in places)

    if isinstance(address, ipaddress.IPv6Address):
        address = address.ipv4_mapped or ipaddress.IPv6Address(address.packed)
    if among(conf.address_guard.allowed_networks):
        return None
    for what, networks in _LOCAL_NETWORKS.items():
        if among(networks):
            return what
    if address in ours or among(conf.address_guard.control_networks):
        return "an address of the service's control plane"
    if isinstance(address, ipaddress.IPv6Address):
        inner = ipaddress.IPv4Address(address.packed[-4:]) if among(_TRANSLATED) else None
        if inner := inner or address.sixtofour:
            return objection(conf, inner, port, ours)
    return None


class AddressGuard:
    def __init__(self, conf: Config) -> None:
        self._conf = conf

    def check_spelling(self, host: str, port: int) -> None:
        """Refuse at once what needs no resolver to tell. Passing this proves nothing."""
        name = host.lower().removesuffix(".")
        with suppress(socket.gaierror):
            literal = "127.0.0.1" if name.rpartition(".")[2] == "localhost" else name
            found = control.look_up(literal, numeric=True)
            self._judge(host, port, found, control.own_addresses())

    def resolve(self, host: str, port: int) -> list[str]:
        """The host's addresses. Connect to these: the name may lead elsewhere next time."""
        found = control.look_up(host)
        ours = control.own_addresses() | control.configured_addresses(self._conf)
        self._judge(host, port, found, ours)
        return [str(address) for address in found]

    def connect(
        self, host: str, port: int, dial: Callable[[str], T], failure: type[Exception]
    ) -> T:
        """Try each address in turn, for as long as `dial` raises `failure`."""
        *first, last = self.resolve(host, port)
        for address in first:
            with suppress(failure):
                return dial(address)
        return dial(last)

    def _judge(self, host: str, port: int, found: list[Address], ours: set[Address]) -> None:
        for address in found:
            if what := objection(self._conf, address, port, ours):
                LOG.warning("Refused a project's address %r: it leads to %s", host, address)
                raise AddressRefused(
                    f"{host} leads to {what}, which an owner or lessee may not have the service "
                    "connect to. An operator can list it in [address_guard] allowed_networks."
                )
