"""A node's addresses, bond and VLAN, checked and then written as `network_data.json`."""

import ipaddress
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface, IPv6Address, IPv6Interface
from typing import Final

from oslo_utils import netutils

from baremetal_ha.api.bulk import sheets
from baremetal_ha.api.bulk.deploy.wish import Wish
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject

Address = IPv4Address | IPv6Address
Interface = IPv4Interface | IPv6Interface

# In the order of Linux's numbers for them.
BOND_MODES: Final = (
    *("balance-rr", "active-backup", "balance-xor", "broadcast"),
    *("802.3ad", "balance-tlb", "balance-alb"),
)
_LINK_CHECK_MS: Final = 100
_NONE: Final = ("none", "no", "-")


@dataclass(frozen=True)
class Hardware:
    """What the service knows of a node's network interfaces."""

    ports: list[JsonObject]
    groups: list[JsonObject]
    inspected: list[JsonObject]

    @property
    def macs(self) -> list[str]:
        found = (nic["mac_address"].lower() for nic in self.inspected)
        return list(dict.fromkeys([*(port["address"] for port in self.ports), *found]))

    def having(self, fact: str) -> list[str]:
        return [nic["mac_address"].lower() for nic in self.inspected if nic.get(fact)]

    def __str__(self) -> str:
        linked = self.having("has_carrier")
        return ", ".join(f"{mac} (link up)" if mac in linked else mac for mac in self.macs)


@dataclass(frozen=True)
class Network:
    # None of them stands for DHCP.
    addresses: list[Interface]
    gateways: list[Address]
    dns: list[Address]
    macs: list[str]
    bond: str | None
    vlan: int | None
    mtu: int | None

    @property
    def asked_for(self) -> bool:
        return any(vars(self).values())

    def data(self, hardware: Hardware) -> JsonObject:
        macs, mode = self._members(hardware)
        mtu = {"mtu": self.mtu} if self.mtu else {}
        links: list[JsonObject] = [
            {"id": f"nic{number}", "type": "phy", "ethernet_mac_address": mac}
            for number, mac in enumerate(macs)
        ]
        if mode:
            bond = {"id": "bond0", "type": "bond", "ethernet_mac_address": macs[0]}
            members = [link["id"] for link in links]
            links.append(
                bond | {"bond_mode": mode, "bond_links": members, "bond_miimon": _LINK_CHECK_MS}
            )
        if self.vlan:
            vlan = {"id": f"vlan{self.vlan}", "type": "vlan", "vlan_mac_address": macs[0]}
            links.append(vlan | {"vlan_id": self.vlan, "vlan_link": links[-1]["id"]})
        networks: list[JsonObject] = [self._static(address) for address in self.addresses] or [
            {"type": "ipv4_dhcp"}
        ]
        if self.dns:
            # For NetworkManager, older releases of cloud-init pass over the list of services.
            networks[0] |= {"dns_nameservers": list(map(str, self.dns))}
        return {
            "links": [link | mtu for link in links],
            "networks": [
                {"id": f"network{n}", "network_id": f"network{n}", "link": links[-1]["id"]} | each
                for n, each in enumerate(networks)
            ],
            "services": [{"type": "dns", "address": str(server)} for server in self.dns],
        }

    def _static(self, address: Interface) -> JsonObject:
        anywhere = "0.0.0.0" if address.version == 4 else "::"
        routes = [
            {"network": anywhere, "netmask": anywhere, "gateway": str(gateway)}
            for gateway in self.gateways
            if address == _reaching(gateway, self.addresses)
        ]
        return {
            "type": f"ipv{address.version}",
            "ip_address": str(address.ip),
            "netmask": str(address.netmask),
            "routes": routes,
        }

    def _members(self, hardware: Hardware) -> tuple[list[str], str | None]:
        """The interfaces to use, and the mode of their bond."""
        if not hardware.macs:
            raise Invalid("None of its network interfaces is known. Give it a port.")
        if strange := [mac for mac in self.macs if mac not in hardware.macs]:
            raise Invalid(f"It has no interface {strange[0]}, only {hardware}.")
        if self.macs:
            return self.macs, self.bond
        if len(hardware.groups) == 1:
            [group] = hardware.groups
            if grouped := [p for p in hardware.ports if p["portgroup_uuid"] == group["uuid"]]:
                return [port["address"] for port in grouped], self.bond or _mode(group["mode"])
        booting = [port["address"] for port in hardware.ports if port["pxe_enabled"]]
        linked = hardware.having("has_carrier")
        for candidates in (hardware.macs, booting, hardware.having("ipv4_address"), linked):
            if len(candidates) == (2 if self.bond else 1):
                return candidates, self.bond
        wanted = "those to bond" if self.bond else "the one to use"
        raise Invalid(f"Of its interfaces, name {wanted} with mac: {hardware}.")


def read_network(wish: Wish) -> Network:
    netmask = (wish.one("netmask") or "").strip("/ ")
    given = [word for word in wish.words("address") if word.lower() != "dhcp"]
    if given and len(given) != len(wish.words("address")):
        raise Invalid("Its address is either dhcp or static, not both.")
    addresses = [_interface(word, netmask) for word in given]
    gateways = [_address("gateway", word) for word in wish.words("gateway")]
    if not addresses and wish.words("address"):
        gateways = []  # A flag's gateway is for the rows that have an address.
    for gateway in gateways:
        _check_gateway(gateway, addresses, gateways)
    macs = list(dict.fromkeys(map(sheets.mac, wish.words("mac"))))
    if bad := [mac for mac in macs if not netutils.is_valid_mac(mac)]:
        raise Invalid(f"'{bad[0][:40]}' is no MAC address.")
    bond = wish.one("bond")
    mode = _mode(bond) if bond and bond.lower() not in _NONE else None
    if len(macs) > 1 and not mode:
        raise Invalid("It has several MAC addresses. Give the mode of their bond, or only one.")
    if len(macs) == 1 and mode:
        raise Invalid("A bond needs two MAC addresses or more.")
    least_mtu = 1280 if any(address.version == 6 for address in addresses) else 576
    dns = [_address("dns", word) for word in wish.words("dns")]
    vlan, mtu = _number(wish, "vlan", 1, 4094), _number(wish, "mtu", least_mtu, 65535)
    return Network(addresses, gateways, dns, macs, mode, vlan, mtu)


def _mode(text: str) -> str:
    word = sheets.squeezed(text).removeprefix("mode")
    names = {sheets.squeezed(mode): mode for mode in BOND_MODES} | {"lacp": "802.3ad"}
    names |= {str(number): mode for number, mode in enumerate(BOND_MODES)}
    if word not in names:
        raise Invalid(f"The bond's mode is '{text[:40]}', not one of {', '.join(BOND_MODES)}.")
    return names[word]


def _number(wish: Wish, name: str, least: int, most: int) -> int | None:
    text = wish.one(name)
    if text is None or text.lower() in _NONE:
        return None
    if not least <= (number := sheets.whole_number(name, text)) <= most:
        raise Invalid(f"{name} must be from {least} to {most}, not {number}.")
    return number


def _address(name: str, text: str) -> Address:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        raise Invalid(f"The {name} '{text[:60]}' is no IP address.") from None
    if address.is_multicast or address.is_unspecified or "%" in text:
        raise Invalid(f"The {name} {text} is not that of one machine.")
    return address


def _interface(text: str, netmask: str) -> Interface:
    host, _, length = text.partition("/")
    address = _address("address", host)
    if not length:
        length = netmask
        with suppress(Invalid):
            length = netmask if netmask.count(".") > 1 else str(sheets.whole_number("", netmask))
    if not length:
        example = f"{address}/{24 if address.version == 4 else 64}"
        raise Invalid(f"The address {address} needs its prefix length, as in {example}.")
    try:
        interface = ipaddress.ip_interface(f"{address}/{length}")
    except ValueError:
        raise Invalid(f"'{length[:40]}' is no prefix length or netmask for {address}.") from None
    network = interface.network
    ends = (network.network_address, network.broadcast_address if address.version == 4 else None)
    if (
        address.is_loopback
        or not network.prefixlen
        or (network.num_addresses > 2 and address in ends)
    ):
        raise Invalid(f"{interface} cannot be a machine's address.")
    return interface


def _reaching(gateway: Address, addresses: list[Interface]) -> Interface | None:
    on_every_link = gateway.version == 6 and gateway.is_link_local
    near = (a for a in addresses if gateway in a.network or (on_every_link and a.version == 6))
    return next(near, None)


def _check_gateway(gateway: Address, addresses: list[Interface], gateways: list[Address]) -> None:
    if not addresses:
        raise Invalid("It has a gateway but no address. For DHCP, give dhcp as its address.")
    if gateway in [address.ip for address in addresses]:
        raise Invalid(f"Its gateway, {gateway}, is its own address.")
    if not _reaching(gateway, addresses):
        networks = ", ".join(str(address.network) for address in addresses)
        raise Invalid(f"Its gateway, {gateway}, is outside {networks}.")
    if sum(other.version == gateway.version for other in gateways) > 1:
        raise Invalid(f"It has more than one IPv{gateway.version} gateway.")
