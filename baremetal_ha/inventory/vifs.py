"""Attaches tenants' virtual interfaces to a node's ports and port groups."""

import logging
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any, Final

from baremetal_ha.cloud.errors import CloudRefused
from baremetal_ha.cloud.neutron import HOST, Neutron
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.ports import PORTGROUPS, PORTS
from baremetal_ha.db.rows import Rows
from baremetal_ha.drivers.network.bindings import is_cabled, members
from baremetal_ha.drivers.network.neutron_steps import must_bind, refuse_failed_binding
from baremetal_ha.drivers.network.tenant_vifs import Places, TenantVifs
from baremetal_ha.inventory import cloud_access
from baremetal_ha.inventory.access import NodeAccess, refuse_if_reserved
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import Conflict, Error, Invalid, Unavailable
from baremetal_ha.model.node import Node
from baremetal_ha.model.port import NEUTRON_INTERFACES, TENANT_VIF, Port, Portgroup
from baremetal_ha.model.states import State
from baremetal_ha.policy.enforcer import Policy

LOG = logging.getLogger(__name__)

_ATTACH: Final = "baremetal:node:vif:attach"
_DETACH: Final = "baremetal:node:vif:detach"
_ON_TENANT_NETWORKS: Final = (State.ACTIVE, State.RESCUE)


def free_places(ports: Sequence[Port], groups: Sequence[Portgroup]) -> list[Port | Portgroup]:
    """Where a VIF can go, the best first: a port group, then a port that can boot."""
    taken = {place.uuid for place in (*ports, *groups) if TENANT_VIF in place.internal_info}
    with_members = {port.portgroup_uuid for port in ports}
    broken_up = {port.portgroup_uuid for port in ports if port.uuid in taken}
    whole = [group for group in groups if group.uuid in with_members - broken_up - taken]
    shareable = {None} | {g.uuid for g in groups if g.standalone_ports_supported} - taken
    single = [port for port in ports if port.uuid not in taken and port.portgroup_uuid in shareable]
    return [*whole, *sorted(single, key=lambda port: not port.pxe_enabled)]


def choose_place(
    node: Node, places: Places, vif: str, wanted: str | None, physical: Collection[str]
) -> Port | Portgroup:
    """`physical` are the physical networks that carry the VIF. A place that names one is best."""
    free = [p for p in free_places(places.ports, places.groups) if wanted in (None, p.uuid)]
    lack = f"free port or port group {wanted}" if wanted else "free port"
    if free and node.network_interface == "neutron":
        free = [place for place in free if all(map(is_cabled, members(place, places.ports)))]
        lack += " with a local_link_connection"
    if free and physical:
        free = [p for name in (physical, [None]) for p in free if p.physical_network in name]
        lack += f" on physical network {' or '.join(sorted(physical))}"
    if not free:
        raise Invalid(f"Cannot attach VIF {vif}: node {node.label} has no {lack}.")
    return free[0]


class Vifs:
    """With the noop network interface the wiring is not ours, and so nothing is recorded.

    Whatever is bound in Neutron has a record: it is written first, and removed last.
    """

    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        self._conf = runtime.conf
        self._db = runtime.db
        self._access = NodeAccess(runtime, policy)

    def attached(self, caller: Caller, ident: str) -> list[str]:
        node = self._access.get(caller, ident, "baremetal:node:vif:list")
        return list(self._db.read(partial(Places.read, node=node)).by_vif)

    def attach(self, caller: Caller, ident: str, vif: str, wanted: str | None) -> None:
        """`wanted` is the UUID of the one port or port group that may take it."""
        physical: set[str] = set()
        if tenant := self._in_neutron(self._access.get(caller, ident, _ATTACH)):
            cloud_access.check_vif(caller, vif, tenant.neutron.port(vif))
            found = tenant.usable(vif)
            vif, physical = found.id, tenant.neutron.physical_networks(found)

        def record(tx: Tx) -> Node | None:
            if node := self._node(tx, caller, ident, _ATTACH):
                places = Places.read(tx, node)
                if vif in places.by_vif:
                    raise Conflict(f"VIF {vif} is already attached to node {node.label}.")
                _store(tx, choose_place(node, places, vif, wanted, physical), vif)
            return node

        node = self._access.write_unreserved(record)
        if node and tenant:
            try:
                self._plug(node, vif)
            except Error as error:
                self._take_back(node, vif)
                if isinstance(error, CloudRefused):
                    # Nova would repeat a 503 or a 409, in vain.
                    raise Invalid(str(error)) from error
                raise

    def detach(self, caller: Caller, ident: str, vif: str) -> None:
        def attached_to(tx: Tx) -> Node | None:
            node = self._node(tx, caller, ident, _DETACH)
            if node and vif not in Places.read(tx, node).by_vif:
                raise Invalid(f"VIF {vif} is not attached to node {node.label}.")
            if node and node.network_interface not in NEUTRON_INTERFACES:
                _forget(node, vif, tx)
                return None
            return node

        if node := self._access.write_unreserved(attached_to):
            self._unplug(node, vif)

    def follow_edit(self, place: Port | Portgroup) -> None:
        """Tell Neutron of a change to a port or port group that carries a VIF."""
        node = self._db.read(lambda tx: NODES.get(tx, place.node_uuid))
        tenant = self._in_neutron(node)
        for vif, carrier in tenant.places.by_vif.items() if tenant else ():
            if carrier.uuid in (place.uuid, getattr(place, "portgroup_uuid", None)):
                try:
                    self._plug(node, vif)
                except Error as error:
                    raise Unavailable(
                        f"The change is saved, but Neutron does not have it. {error} Send it again."
                    ) from error

    def _plug(self, node: Node, vif_id: str) -> None:
        tenant = self._in_neutron(node)
        if not tenant or not (place := tenant.places.by_vif.get(vif_id)):
            return
        vif = tenant.usable(vif_id)
        in_use = vif.is_bound and vif[HOST] == node.uuid
        if node.provision_state not in _ON_TENANT_NETWORKS and not in_use:
            tenant.prepare(vif, place)
            return
        vif = tenant.bind(vif, place)
        if vif_id not in self._db.read(partial(Places.read, node=node)).by_vif:
            tenant.unbind(vif, free_address=True)  # A tear-down or a detach has overtaken us.
        elif must_bind(self._conf, node):
            refuse_failed_binding(node, vif)

    def _unplug(self, node: Node, vif_id: str) -> None:
        tenant = self._in_neutron(node)
        if tenant and (vif := tenant.neutron.port(vif_id)):
            tenant.unbind(vif, free_address=True)
        self._db.write(partial(_forget, node, vif_id))

    def _take_back(self, node: Node, vif: str) -> None:
        try:
            self._unplug(node, vif)
        except Error as error:
            LOG.warning("Node %s keeps VIF %s, which may be bound: %s", node.label, vif, error)

    def _in_neutron(self, node: Node) -> TenantVifs | None:
        if node.network_interface not in NEUTRON_INTERFACES:
            return None
        Neutron.require(self._conf, f"The {node.network_interface} interface of node {node.label}")
        places = self._db.read(partial(Places.read, node=node))
        return TenantVifs(Neutron.of(self._conf), node, places)

    def _node(self, tx: Tx, caller: Caller, ident: str, rule: str) -> Node | None:
        node = self._access.find(tx, caller, ident, rule)
        refuse_if_reserved(node)
        # Writing the node's row serialises concurrent requests for it.
        return None if node.network_interface == "noop" else NODES.touch(tx, node)


def _forget(node: Node, vif: str, tx: Tx) -> None:
    if place := Places.read(tx, node).by_vif.get(vif):
        _store(tx, place, None)


def _store(tx: Tx, place: Port | Portgroup, vif: str | None) -> None:
    rows: Rows[Any] = PORTS if isinstance(place, Port) else PORTGROUPS
    info = {key: value for key, value in place.internal_info.items() if key != TENANT_VIF}
    rows.update(tx, place, internal_info=info | ({TENANT_VIF: vif} if vif else {}))
