"""Where a node's IPMI BMC is, and how to log in to it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Final

from baremetal_ha.drivers.bmc.fields import Fields, authority, driver_info, plain_host
from baremetal_ha.drivers.interfaces.base import Interface
from baremetal_ha.model.machine import Place
from baremetal_ha.model.node import Node
from baremetal_ha.model.port import Port
from baremetal_ha.model.steps import Kind
from baremetal_ha.outbound import authors

PORT: Final = 623
# The channel and address of a bridge that leads nowhere else.
THE_BMC_ITSELF: Final = (0, 0x20)
ROLES: Final = {"CALLBACK": 1, "USER": 2, "OPERATOR": 3, "ADMINISTRATOR": 4}
PROPERTIES: Final = {
    "ipmi_address": "The BMC's host, with an optional port. Required.",
    "ipmi_port": "The BMC's UDP port. The default is 623. Optional.",
    "ipmi_username": "User name on the BMC. Optional.",
    "ipmi_password": "That user's password. Optional.",
    "ipmi_hex_kg_key": "The BMC's Kg key, in hexadecimal. Optional.",
    "ipmi_priv_level": "ADMINISTRATOR, OPERATOR, USER or CALLBACK. The default is the first, or "
    "the second if the BMC refuses it. Optional.",
    "ipmi_protocol_version": "2.0 (the default) or 1.5. Optional.",
    "ipmi_cipher_suite": "3 or 17. By default both are tried. Optional.",
    "ipmi_bridging": "no (the default) or single. Optional.",
    "ipmi_target_channel": "Channel of the bridged controller. Required for bridging.",
    "ipmi_target_address": "Address of the bridged controller. Required for bridging.",
    "ipmi_force_boot_device": "Set the boot device again before each power-on. Optional.",
    "ipmi_disable_boot_timeout": "Overrides [ipmi] disable_boot_timeout. Optional.",
}


@dataclass(frozen=True)
class Access:
    host: str
    port: int
    username: str
    password: str = field(repr=False)
    kg_hex: str | None = field(repr=False)
    role: int | None
    version: str
    cipher_suite: int | None
    # The channel and address of the controller behind the BMC.
    bridge: tuple[int, int] | None
    # A project gave the address, so the address guard applies.
    guarded: bool = False
    # While the password is being rotated, the one to try when the other is refused.
    next_password: str | None = field(default=None, repr=False)

    @property
    def name(self) -> str:
        return authority(self.host, self.port)


def node_access(node: Node) -> Access:
    fields = driver_info(node)
    address = fields.address("ipmi_address", ("ipmi",))
    if address.path:
        raise fields.invalid("ipmi_address", "must not have a path")
    port = fields.number("ipmi_port", 1, 65535)
    if port and address.port not in (None, port):
        raise fields.invalid("ipmi_port", f"is {port}, but ipmi_address has {address.port}")
    version = fields.choice("ipmi_protocol_version", ("2.0", "1.5")) or "2.0"
    suite = fields.choice("ipmi_cipher_suite", ("3", "17"))
    for flag in ("ipmi_force_boot_device", "ipmi_disable_boot_timeout"):
        fields.flag(flag, default=False)
    return Access(
        host=address.host,
        port=port or address.port or PORT,
        username=_short(fields, "ipmi_username", 16),
        password=_short(fields, "ipmi_password", 20 if version == "2.0" else 16),
        kg_hex=_kg_hex(fields),
        role=ROLES.get(fields.choice("ipmi_priv_level", ROLES) or ""),
        version=version,
        cipher_suite=int(suite) if suite else None,
        bridge=_bridge(fields),
        guarded=authors.wrote(node, "ipmi_address", "ipmi_port"),
        next_password=_short(fields, "ipmi_next_password", 20) or None,
    )


def place_of(access: Access) -> Place:
    bridge = access.bridge if access.bridge != THE_BMC_ITSELF else None
    return Place(
        protocol="ipmi",
        host=plain_host(access.host),
        port=None if access.port == PORT else access.port,
        route="/".join(map(str, bridge or ())),
    )


def _short(fields: Fields, name: str, limit: int) -> str:
    text = fields.text(name) or ""
    if len(text.encode()) > limit:
        raise fields.invalid(name, f"is longer than the {limit} bytes that IPMI allows")
    return text


def _kg_hex(fields: Fields) -> str | None:
    text = (fields.text("ipmi_hex_kg_key") or "").lower().removeprefix("0x")
    try:
        key = bytes.fromhex(text)
    except ValueError:
        raise fields.invalid("ipmi_hex_kg_key", "must be pairs of hexadecimal digits") from None
    # A key of zeros means that the BMC has none.
    return key.hex() if any(key) else None


def _bridge(fields: Fields) -> tuple[int, int] | None:
    if fields.choice("ipmi_bridging", ("no", "single")) != "single":
        return None
    channel = fields.number("ipmi_target_channel", 0, 15)
    address = fields.number("ipmi_target_address", 1, 255)
    if channel is None or address is None:
        raise fields.invalid("ipmi_bridging", "needs ipmi_target_channel and ipmi_target_address")
    return channel, address


class IpmiInterface(Interface):
    properties = PROPERTIES

    def validate(self, node: Node, ports: Sequence[Port], kind: Kind) -> None:
        node_access(node)

    def place(self, node: Node) -> Place:
        return place_of(node_access(node))
