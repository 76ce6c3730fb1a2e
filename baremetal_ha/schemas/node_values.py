"""The types of a node's structured fields."""

from typing import Any, Final

from baremetal_ha.model import json
from baremetal_ha.schemas.types import JsonObject, Schema, Text
from baremetal_ha.schemas.versions import Version

_TEXT: Final = {"type": "string"}


class ConductorGroup(Text):
    def __init__(self) -> None:
        super().__init__(pattern="[A-Za-z0-9_.-]*", hint="made of letters, digits and _ . -")

    def parse(self, value: Any, version: Version) -> Any:
        return super().parse(value, version).lower()


class Properties(JsonObject):
    def parse(self, value: Any, version: Version) -> Any:
        properties = super().parse(value, version)
        for name in ("local_gb", "memory_mb"):
            try:
                valid = properties.get(name) is None or int(properties[name]) >= 0
            except (TypeError, ValueError):
                valid = False
            if not valid:
                raise ValueError(f"properties/{name} must be a whole number, 0 or more")
        return properties


def _object(required: str, **properties: json.JsonObject) -> json.JsonObject:
    return {"type": "object", "required": required.split(), "properties": properties}


def _list(item: json.JsonObject) -> json.JsonObject:
    return {"type": "array", "items": item}


def _choice(words: str) -> json.JsonObject:
    return {"enum": words.split()}


def _for_types(words: str, then: json.JsonObject) -> json.JsonObject:
    return {"if": _object("type", type=_choice(words)), "then": then}


def _addressed(family: str) -> json.JsonObject:
    address = {"type": "string", "format": family}
    host = address if family == "ipv4" else {"type": "string", "pattern": "^[0-9A-Fa-f.]*:"}
    route = _object("network netmask gateway", network=address, netmask=address, gateway=address)
    return _object("", ip_address=host, netmask=address, routes=_list(route))


_MAC: Final = {"type": "string", "pattern": "^[0-9A-Fa-f]{2}([:-][0-9A-Fa-f]{2}){5}$"}
_PLAIN_LINKS: Final = "phy bridge dvs hw_veb hyperv ovs tap vhostuser vif"
_BOND_MODES: Final = (
    "802.3ad active-backup balance-alb balance-rr balance-tlb balance-xor broadcast"
)
_LINK: Final = _object(
    "id type",
    id=_TEXT,
    type=_choice(f"{_PLAIN_LINKS} bond vlan"),
    mtu={"type": ["number", "null"], "minimum": 1, "maximum": 65535},
    ethernet_mac_address=_MAC,
    vlan_mac_address=_MAC,
    vlan_id={"type": "integer"},
    vlan_link=_TEXT,
    bond_mode=_choice(_BOND_MODES),
    bond_links=_list(_TEXT),
) | {
    "allOf": [
        _for_types(_PLAIN_LINKS, _object("ethernet_mac_address")),
        _for_types("bond", _object("ethernet_mac_address bond_mode bond_links")),
        _for_types("vlan", _object("vlan_mac_address vlan_link vlan_id")),
    ]
}
_IPV4, _IPV6 = "ipv4 ipv4_dhcp", "ipv6 ipv6_dhcp ipv6_slaac"
_NETWORK: Final = _object(
    "id link network_id type",
    id=_TEXT,
    link=_TEXT,
    network_id=_TEXT,
    type=_choice(f"{_IPV4} {_IPV6}"),
) | {"allOf": [_for_types(_IPV4, _addressed("ipv4")), _for_types(_IPV6, _addressed("ipv6"))]}
_SERVICE: Final = _object(
    "type address",
    type=_choice("dns"),
    address={"type": "string", "anyOf": [{"format": "ipv4"}, {"format": "ipv6"}]},
)


class _EmptyOr(Schema):
    def parse(self, value: Any, version: Version) -> Any:
        return {} if value in (None, {}) else super().parse(value, version)

    def schema(self) -> json.JsonObject:
        return {"anyOf": [super().schema(), {"const": {}}]}


# The form of a config drive's network_data.json.
NETWORK_DATA: Final = _EmptyOr(
    _object(
        "links networks services",
        links=_list(_LINK),
        networks=_list(_NETWORK),
        services=_list(_SERVICE),
    )
)

_LOGICAL_DISK: Final[dict[str, tuple[json.JsonObject, str]]] = {
    "raid_level": (_choice("JBOD 0 1 2 5 6 1+0 5+0 6+0"), "The RAID level. Required."),
    "size_gb": (
        {"anyOf": [{"type": "integer", "minimum": 0}, {"const": "MAX"}]},
        "The size in GiB, or MAX for all that is left. Required.",
    ),
    "volume_name": (_TEXT, "A name for the volume."),
    "is_root_volume": ({"type": "boolean"}, "Whether to deploy to this volume. At most one is."),
    "share_physical_disks": ({"type": "boolean"}, "Whether other volumes may use its disks."),
    "disk_type": (_choice("hdd ssd"), "Use only hdd or only ssd disks."),
    "interface_type": (_choice("sata scsi sas"), "Use only sata, scsi or sas disks."),
    "number_of_physical_disks": ({"type": "integer", "minimum": 1}, "How many disks to use."),
    "controller": (_TEXT, "The RAID controller's id, or 'software'."),
    "physical_disks": (
        {"anyOf": [_list(_TEXT), _list({"type": "object"}) | {"minItems": 2}]},
        "The disks' ids, or device hints for software RAID. Needs a controller.",
    ),
}
LOGICAL_DISK_PROPERTIES: Final = {name: text for name, (_, text) in _LOGICAL_DISK.items()}


class _RaidConfig(_EmptyOr):
    def parse(self, value: Any, version: Version) -> Any:
        config = super().parse(value, version)
        if sum(disk.get("is_root_volume", False) for disk in config.get("logical_disks", ())) > 1:
            raise ValueError("Only one logical disk can be the root volume")
        return config


_CLOSED: Final = {"additionalProperties": False}
RAID_CONFIG: Final = _RaidConfig(
    _object(
        "logical_disks",
        logical_disks=_list(
            _object("raid_level size_gb", **{n: form for n, (form, _) in _LOGICAL_DISK.items()})
            | {"dependentRequired": {"physical_disks": ["controller"]}}
            | _CLOSED
        )
        | {"minItems": 1},
    )
    | _CLOSED
)
