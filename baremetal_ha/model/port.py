from dataclasses import dataclass, field
from datetime import datetime
from typing import Final

from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.record import NodePart, Record

TENANT_VIF: Final = "tenant_vif_port_id"
# What a ramdisk can have a network for, and the keys of internal_info that name its ports there.
RAMDISK_PURPOSES: Final = ("inspection", "cleaning", "provisioning", "rescuing", "servicing")
RAMDISK_VIFS: Final = tuple(f"{purpose}_vif_port_id" for purpose in RAMDISK_PURPOSES)
NEUTRON_INTERFACES: Final = ("flat", "neutron")


@dataclass(frozen=True, kw_only=True)
class PortLike(NodePart):
    """What a VIF can be attached to."""

    name: str | None = None
    physical_network: str | None = None
    category: str | None = None
    internal_info: JsonObject = field(default_factory=dict)
    extra: JsonObject = field(default_factory=dict)

    @property
    def vifs(self) -> list[str]:
        """The tenant's VIF, and those of the provisioning, cleaning and other networks."""
        return [vif for key, vif in self.internal_info.items() if key.endswith("_vif_port_id")]


@dataclass(frozen=True, kw_only=True)
class Port(PortLike):
    address: str
    description: str | None = None
    portgroup_uuid: str | None = None
    pxe_enabled: bool = True
    is_smartnic: bool = False
    available_for_dynamic_portgroup: bool = True
    vendor: str | None = None
    local_link_connection: JsonObject = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Portgroup(PortLike):
    address: str | None = None
    mode: str = "active-backup"
    standalone_ports_supported: bool = True
    dynamic_portgroup: bool = False
    properties: JsonObject = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class NeutronVisit(Record):
    """Exists for as long as Neutron may hold a port that was made for this operation."""

    operation_uuid: str
    node_uuid: str
    # When Neutron was first seen to hold none, after the operation's end.
    swept_at: datetime | None = None
