"""Hooks about network interfaces and their ports."""

import ipaddress
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Final

from baremetal_ha.conf import Config
from baremetal_ha.inspection.findings import Findings, InspectionFailed
from baremetal_ha.inspection.hooks.loading import Hook
from baremetal_ha.inspection.lldp import parse_tlvs
from baremetal_ha.model.errors import ConfigurationError
from baremetal_ha.model.inspection import UNREAD
from baremetal_ha.model.json import JsonObject

LOG = logging.getLogger(__name__)

# PXELINUX puts the hardware type, 01, in front.
_MAC: Final = re.compile(r"(?:01-)?([0-9a-f]{2}(?:[:-][0-9a-f]{2}){5})")


def mac_address(value: object) -> str | None:
    found = _MAC.fullmatch(str(value).lower())
    address = found and found[1].replace("-", ":")
    return None if address == "00:00:00:00:00:00" else address


def mac_addresses(inventory: JsonObject) -> list[str]:
    found = (mac_address(nic.get("mac_address")) for nic in inventory.get("interfaces") or ())
    return sorted({address for address in found if address})


def _ip_addresses(nic: JsonObject) -> Iterator[ipaddress.IPv4Address | ipaddress.IPv6Address]:
    for family in ("ipv4_address", "ipv6_address"):
        with suppress(ValueError):
            yield ipaddress.ip_address(str(nic.get(family)))


def _pxe_addresses(findings: Findings) -> set[str]:
    booted = (findings.inventory.get("boot") or {}).get("pxe_interface")
    named = [booted, *findings.plugin_data.get("pxe_macs", ())]
    return set(mac_addresses(findings.inventory)).intersection(map(mac_address, named))


def _with_ports(findings: Findings) -> Iterator[tuple[JsonObject, JsonObject]]:
    for nic in findings.plugin_data["all_interfaces"].values():
        if port := findings.ports.get(nic["mac_address"]):
            yield nic, port


class ValidateInterfaces(Hook):
    def run(self, findings: Findings) -> None:
        pxe, usable = _pxe_addresses(findings), {}
        for nic in findings.inventory["interfaces"]:
            if nic.get("name") and (address := mac_address(nic.get("mac_address"))):
                usable[nic["name"]] = nic | {
                    "mac_address": address,
                    "pxe_enabled": address in pxe,
                    "ipv6_address": (nic.get("ipv6_address") or "").partition("%")[0] or None,
                }
        if not usable and not findings.from_bmc:
            raise InspectionFailed("no interface in the inventory has a name and a MAC address.")
        chosen = {name: dict(nic) for name, nic in usable.items() if self._chosen(nic, pxe)}
        if usable and not chosen:
            raise InspectionFailed(f"no interface meets add_ports = {self.options.add_ports}.")
        findings.plugin_data |= {
            "all_interfaces": usable,
            "valid_interfaces": chosen,
            "macs": [nic["mac_address"] for nic in chosen.values()],
        }

    def _chosen(self, nic: JsonObject, pxe: set[str]) -> bool:
        addresses = list(_ip_addresses(nic))
        if nic["name"] == "lo" or any(address.is_loopback for address in addresses):
            return False
        if self.options.add_ports == "pxe":
            return nic["pxe_enabled"] or not pxe
        return bool(addresses) or self.options.add_ports != "active"


class Ports(Hook):
    dependencies = ("validate-interfaces",)

    def run(self, findings: Findings) -> None:
        pxe, chosen = _pxe_addresses(findings), findings.plugin_data["macs"]
        kept = {"present": mac_addresses(findings.inventory), "added": chosen}
        if findings.plugin_data.get(UNREAD) or not chosen:
            kept = {}  # A port's interface may be among what could not be read.
        for address, port in list(findings.ports.items()):
            if address not in kept.get(self.options.keep_ports, [address]):
                del findings.ports[address]
            elif pxe and self.options.update_pxe_enabled:
                port["pxe_enabled"] = address in pxe
        for address in () if self.options.add_ports == "disabled" else chosen:
            if address in findings.taken_addresses:
                LOG.warning("Node %s: another node has port %s", findings.node["uuid"], address)
            elif address not in findings.ports:
                findings.add_port(address, pxe_enabled=address in pxe or not pxe)
        for nic, port in _with_ports(findings):
            if nic.get("client_id"):
                port["extra"]["client-id"] = nic["client_id"]


class PhysicalNetwork(Hook):
    dependencies = ("validate-interfaces",)
    follows = ("ports",)

    def __init__(self, conf: Config) -> None:
        try:
            pairs = (entry.rsplit(":", 1) for entry in conf.inspector.physical_network_cidr_map)
            self._names = {ipaddress.ip_network(cidr.strip()): name.strip() for cidr, name in pairs}
        except ValueError as error:
            raise ConfigurationError(
                f"[inspector] physical_network_cidr_map takes CIDR:NAME pairs: {error}."
            ) from None

    def run(self, findings: Findings) -> None:
        for nic, port in _with_ports(findings):
            holding = [net for net in self._names for ip in _ip_addresses(nic) if ip in net]
            if holding:
                port["physical_network"] = self._names[holding[0]]


def _heard(findings: Findings, nic: JsonObject) -> JsonObject:
    """What the switch said of itself on one interface."""
    data, name = findings.plugin_data, nic.get("name")
    tlvs: list[Any] = (data.get("lldp_raw") or {}).get(name) or nic.get("lldp") or []
    return parse_tlvs(tlvs) or (data.get("parsed_lldp") or {}).get(name, {})


class ParseLldp(Hook):
    def run(self, findings: Findings) -> None:
        for nic in findings.inventory["interfaces"]:
            if heard := _heard(findings, nic):
                findings.plugin_data.setdefault("parsed_lldp", {})[nic["name"]] = heard


class LocalLinkConnection(Hook):
    dependencies = ("validate-interfaces",)
    follows = ("ports",)

    def run(self, findings: Findings) -> None:
        for nic, port in _with_ports(findings):
            heard = _heard(findings, nic)
            link = {
                "switch_id": mac_address(heard.get("switch_chassis_id")),
                "port_id": heard.get("switch_port_id"),
                "switch_info": heard.get("switch_system_name"),
            }
            found = {key: value for key, value in link.items() if value}
            port["local_link_connection"] = found | port["local_link_connection"]
