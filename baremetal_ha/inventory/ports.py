"""Ports and port groups."""

from collections.abc import Sequence
from typing import Any, Final, TypeVar

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.ports import PORTGROUPS, PORTS, description_contains
from baremetal_ha.db.rows import Condition
from baremetal_ha.inventory.node_parts import NodeParts, named_in_request
from baremetal_ha.inventory.vifs import Vifs
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import Conflict, Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.port import TENANT_VIF, Port, Portgroup
from baremetal_ha.model.requests import Edit
from baremetal_ha.model.states import State

WIRING: Final = {"portgroup_uuid", "pxe_enabled", "local_link_connection", "physical_network"}
REWIRING_STATES: Final = (State.ENROLL, State.INSPECTING, State.INSPECT_WAIT, State.MANAGEABLE)
_IN_A_BINDING: Final = WIRING | {"address", "extra", "mode", "properties"}
P = TypeVar("P", bound=Port | Portgroup)


class _VifCarriers(NodeParts[P]):
    def update(self, caller: Caller, ident: str, edit: Edit[P]) -> P:
        part = super().update(caller, ident, edit)
        may_carry = TENANT_VIF in part.internal_info or getattr(part, "portgroup_uuid", None)
        if may_carry and edit.touched & _IN_A_BINDING:
            Vifs(self.runtime, self.policy).follow_edit(part)
        return part


class Ports(_VifCarriers[Port]):
    rows = PORTS
    rules = "baremetal:port"

    def matching(self, tx: Tx, caller: Caller, filters: dict[str, Any]) -> Sequence[Condition]:
        if ident := filters.pop("portgroup", None):
            groups = Portgroups(self.runtime, self.policy)
            filters["portgroup_uuid"] = groups.find(tx, caller, ident).uuid
        text = filters.pop("description_contains", None)
        found = super().matching(tx, caller, filters)
        return [*found, description_contains(text)] if text else found

    def insert(self, tx: Tx, caller: Caller, values: JsonObject) -> Port:
        self._check_group_exists(tx, caller, values)
        return super().insert(tx, caller, values)

    def change(self, tx: Tx, caller: Caller, record: Port, changes: JsonObject) -> Port:
        self._check_group_exists(tx, caller, changes)
        if changes.get("pxe_enabled", False) is None:
            changes = changes | {"pxe_enabled": False}
        return super().change(tx, caller, record, changes)

    def check_update(self, node: Node, part: Port, changes: JsonObject) -> None:
        in_use = node.provision_state is State.ACTIVE or node.instance_uuid
        if "address" in changes and in_use and not node.maintenance:
            raise Conflict(
                f"Cannot change the address of port {part.uuid}: node {node.label} has an "
                "instance. Put the node in maintenance first."
            )
        if "node_uuid" in changes:
            _refuse_if_bound("move", node, part)
        if rewired := WIRING & changes.keys():
            _refuse_rewiring(node, f"{', '.join(sorted(rewired))} of port {part.uuid}")

    def check_delete(self, tx: Tx, node: Node, part: Port) -> None:
        _refuse_if_bound("delete", node, part)

    def fit(self, tx: Tx, node: Node, part: Port, changes: JsonObject) -> None:
        if part.portgroup_uuid is None:
            return
        group = PORTGROUPS.get(tx, part.portgroup_uuid)
        if group.node_uuid != node.uuid:
            raise Invalid(f"Port group {group.uuid} is not on the port's node, {node.label}.")
        if changes.get("pxe_enabled") or ("portgroup_uuid" in changes and part.vifs):
            _refuse_standalone(group, part)
        if changes.keys() & {"portgroup_uuid", "physical_network"}:
            _share_physical_network(tx, group, part)

    def _check_group_exists(self, tx: Tx, caller: Caller, values: JsonObject) -> None:
        if uuid := values.get("portgroup_uuid"):
            with named_in_request():
                Portgroups(self.runtime, self.policy).find(tx, caller, uuid)


class Portgroups(_VifCarriers[Portgroup]):
    rows = PORTGROUPS
    rules = "baremetal:portgroup"

    def insert(self, tx: Tx, caller: Caller, values: JsonObject) -> Portgroup:
        mode = values.get("mode") or self.runtime.conf.default_portgroup_mode
        return super().insert(tx, caller, values | {"mode": mode})

    def check_update(self, node: Node, part: Portgroup, changes: JsonObject) -> None:
        if "mode" in changes and not changes["mode"]:
            raise Invalid("A port group needs a 'mode'.")
        if "node_uuid" in changes:
            _refuse_rewiring(node, f"node_uuid of port group {part.uuid}")

    def check_delete(self, tx: Tx, node: Node, part: Portgroup) -> None:
        if PORTS.count(tx, portgroup_uuid=part.uuid):
            raise Invalid(f"Port group {part.uuid} has ports. Take them out of it first.")
        _refuse_if_bound("delete", node, part)

    def fit(self, tx: Tx, node: Node, part: Portgroup, changes: JsonObject) -> None:
        for port in PORTS.select(tx, portgroup_uuid=part.uuid):
            if "node_uuid" in changes:
                raise Invalid(f"Port group {part.uuid} has ports, so it cannot change nodes.")
            if "standalone_ports_supported" in changes and (port.pxe_enabled or port.vifs):
                _refuse_standalone(part, port)
            if "physical_network" in changes:
                PORTS.update(tx, port, physical_network=part.physical_network)


def _refuse_rewiring(node: Node, what: str) -> None:
    if node.provision_state not in REWIRING_STATES and not node.maintenance:
        raise Conflict(
            f"Cannot change {what}: node {node.label} is {node.provision_state}. It must be in "
            f"maintenance, or in one of: {', '.join(REWIRING_STATES)}."
        )


def _refuse_if_bound(verb: str, node: Node, part: Port | Portgroup) -> None:
    if part.vifs and not node.maintenance:
        raise Conflict(
            f"Cannot {verb} {part.uuid}: VIF {part.vifs[0]} is attached to it. Detach the VIF, "
            f"or put node {node.label} in maintenance."
        )


def _refuse_standalone(group: Portgroup, port: Port) -> None:
    if not group.standalone_ports_supported:
        raise Conflict(
            f"Port {port.address} boots by PXE or has a VIF of its own, which needs "
            f"standalone_ports_supported on port group {group.uuid}."
        )


def _share_physical_network(tx: Tx, group: Portgroup, port: Port) -> None:
    """A group without a physical network takes that of its first port."""
    if group.physical_network is None and PORTS.count(tx, portgroup_uuid=group.uuid) == 1:
        PORTGROUPS.update(tx, group, physical_network=port.physical_network)
    elif port.physical_network != group.physical_network:
        raise Conflict(
            f"Port {port.address} is on physical network {port.physical_network}, but port group "
            f"{group.uuid} is on {group.physical_network}."
        )
