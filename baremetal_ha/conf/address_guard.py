"""The addresses that a project may make this service connect to."""

import ipaddress
import re
from dataclasses import dataclass

from oslo_config import cfg, types


@dataclass(frozen=True)
class Destination:
    network: ipaddress.IPv4Network | ipaddress.IPv6Network
    # None for every port.
    port: int | None = None


def destination(text: str) -> Destination:
    """Read ADDRESS, ADDRESS/PREFIX, IPV4:PORT or [IPV6]:PORT."""
    with_port = re.fullmatch(r"\[(.+)\]:(\d+)|([^:]+):(\d+)", text)
    network, port = filter(None, with_port.groups()) if with_port else (text, None)
    if port and not 0 < int(port) < 2**16:
        raise ValueError(f"{text} has no port from 1 to 65535")
    return Destination(ipaddress.ip_network(network), int(port) if port else None)


class _Destination(types.String):
    def __call__(self, value: object) -> str:
        destination(text := super().__call__(value))
        return text


_ADDRESS_GUARD = [
    cfg.ListOpt(
        "allowed_networks",
        item_type=_Destination(),
        default=[],
        help="Where an address that a project gave may lead, even if it is the service's own: "
        "networks, addresses, or ADDRESS:PORT.",
    ),
    cfg.ListOpt(
        "control_networks",
        item_type=_Destination(),
        default=[],
        help="Where an address that a project gave may not lead: networks, addresses, or "
        "ADDRESS:PORT. The service finds its own host's addresses "
        "and those in this configuration by itself. Name the rest of the control plane here.",
    ),
]

OPTIONS = {"address_guard": _ADDRESS_GUARD}
