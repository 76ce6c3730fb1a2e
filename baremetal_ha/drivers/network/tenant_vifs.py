"""Binds and unbinds the Neutron ports that belong to tenants."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from baremetal_ha.cloud.neutron import HOST, PROFILE, VNIC_TYPE, Neutron, Vif
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.ports import PORTGROUPS, PORTS
from baremetal_ha.drivers.network.bindings import CLIENT_ID_OPTION, binding, client_id
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.port import TENANT_VIF, Port, Portgroup


@dataclass(frozen=True)
class Places:
    """A node's ports and port groups."""

    ports: Sequence[Port]
    groups: Sequence[Portgroup]

    @classmethod
    def read(cls, tx: Tx, node: Node) -> "Places":
        return cls(
            PORTS.select(tx, node_uuid=node.uuid), PORTGROUPS.select(tx, node_uuid=node.uuid)
        )

    @property
    def all(self) -> list[Port | Portgroup]:
        return [*self.ports, *self.groups]

    @property
    def by_vif(self) -> dict[str, Port | Portgroup]:
        return {p.internal_info[TENANT_VIF]: p for p in self.all if TENANT_VIF in p.internal_info}


@dataclass(frozen=True)
class TenantVifs:
    """Each method is safe to repeat, and writes only what differs."""

    neutron: Neutron
    node: Node
    places: Places
    before_write: Callable[[], None] = lambda: None

    def usable(self, vif_id: str) -> Vif:
        vif = self.neutron.port(vif_id)
        if vif is None:
            raise Invalid(f"Neutron has no port {vif_id} for node {self.node.label}.")
        # Nova may have tried the instance on another node first.
        of_our_instance = vif["device_id"] and vif["device_id"] == self.node.instance_uuid
        if vif[HOST] and vif[HOST] != self.node.uuid and not of_our_instance:
            raise Invalid(
                f"Neutron port {vif_id} is bound to another host than node {self.node.label}. "
                "Detach it there first."
            )
        return vif

    def prepare(self, vif: Vif, place: Port | Portgroup) -> None:
        """Give the port what a config drive needs, its addresses, but leave the switch alone."""
        wanted: JsonObject = binding(self.node, place, self.places.ports) | {PROFILE: {}}
        # On a routed network, Neutron picks an address only once it knows the host.
        if vif["fixed_ips"] or vif["ip_allocation"] != "deferred":
            wanted[HOST] = ""
        self._apply(vif, place, wanted)

    def bind(self, vif: Vif, place: Port | Portgroup) -> Vif:
        return self._apply(vif, place, binding(self.node, place, self.places.ports))

    def bind_all(self) -> list[Vif]:
        return [self.bind(self.usable(vif), place) for vif, place in self.places.by_vif.items()]

    def unbind(self, vif: Vif, *, free_address: bool) -> None:
        if vif[HOST] == self.node.uuid:
            vif = self._update(vif, {HOST: "", PROFILE: {}})
        ours = {place.address for place in self.places.all}
        # A network takes an address once, and the machine's next port may be on this one.
        if free_address and not vif[HOST] and vif["mac_address"] in ours:
            self._update(vif, {"mac_address": None})

    def attached(self) -> list[Vif]:
        return [vif for vif in map(self.neutron.port, self.places.by_vif) if vif]

    def _apply(self, vif: Vif, place: Port | Portgroup, wanted: JsonObject) -> Vif:
        if client := client_id(place):
            self.before_write()
            self.neutron.set_dhcp_options(vif, {CLIENT_ID_OPTION: client})
        differs = any((vif[name] or None) != (value or None) for name, value in wanted.items())
        if not differs and not (vif.binding_failed and wanted[PROFILE]):
            return vif
        # Neutron changes neither the address nor the type of a bound port.
        if vif.is_bound or (vif[HOST] and vif[VNIC_TYPE] != wanted[VNIC_TYPE]):
            vif = self._update(vif, {HOST: "", PROFILE: {}})
        return self._update(vif, wanted)

    def _update(self, vif: Vif, fields: JsonObject) -> Vif:
        self.before_write()
        return self.neutron.update_port(vif, fields)
