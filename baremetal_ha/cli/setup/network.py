"""This machine's addresses, and whether a network has a DHCP server already."""

import json
import secrets
import socket
import struct
import time
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface
from pathlib import Path
from typing import Final

from baremetal_ha.cli.programs import run
from baremetal_ha.model.errors import Unavailable

# A server may ping an address for three seconds before it offers it.
LISTEN_SECONDS: Final = 5
_DISCOVER: Final = bytes([99, 130, 83, 99, 53, 1, 1, 255])
_OFFERED_ADDRESS: Final = slice(16, 20)


@dataclass(frozen=True)
class Link:
    name: str
    address: IPv4Interface
    mac: str = ""
    is_leased: bool = False
    gateway: IPv4Address | None = None


def links() -> list[Link]:
    """Each IPv4 address. The one with the default route comes first, and loopback last."""
    routes = json.loads(run("ip", "-json", "-4", "route", "show", "default") or "[]")
    gateways = [IPv4Address(route["gateway"]) for route in routes if "gateway" in route]
    found = []
    for device in json.loads(run("ip", "-json", "address")):
        for each in device.get("addr_info", ()):
            if each.get("family") == "inet":
                address = IPv4Interface((each["local"], each["prefixlen"]))
                gateway = next((ip for ip in gateways if ip in address.network), None)
                mac, leased = device.get("address", ""), each.get("dynamic", False)
                found.append(Link(device["ifname"], address, mac, leased, gateway))
    return sorted(found, key=lambda link: (link.address.is_loopback, link.gateway is None))


def name_servers() -> list[str]:
    """Those of this machine's that another machine could use."""
    found = []
    for path in ("/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"):
        with suppress(OSError):
            for words in map(str.split, Path(path).read_text(errors="replace").splitlines()):
                with suppress(ValueError, IndexError):
                    if words[0] == "nameserver" and not IPv4Address(words[1]).is_loopback:
                        found.append(words[1])
    return list(dict.fromkeys(found))


def dhcp_server_on(link: Link) -> str | None:
    """Who offers an address there, if anybody does. The offer is not taken up."""
    ident, mac = secrets.token_bytes(4), bytes.fromhex(link.mac.replace(":", ""))
    broadcast_reply = 0x8000
    header = struct.pack("!4B4s2H16x16s192x", 1, 1, 6, 0, ident, 0, broadcast_reply, mac)
    try:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as client:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, link.name.encode())
            client.bind(("", 68))
            client.settimeout(1)
            deadline, silent = time.monotonic() + LISTEN_SECONDS, True
            while time.monotonic() < deadline:
                if silent:
                    client.sendto((header + _DISCOVER).ljust(300, b"\0"), ("255.255.255.255", 67))
                silent = True
                with suppress(TimeoutError):
                    reply, (sender, _) = client.recvfrom(1500)
                    silent = False
                    # A proxy, which names only boot loaders, offers no address.
                    if reply[4:8] == ident and any(reply[_OFFERED_ADDRESS]):
                        return str(sender)
    except OSError as error:
        raise Unavailable(
            f"Cannot ask whether {link.name} has a DHCP server already: {error.strerror}."
        ) from error
    return None
