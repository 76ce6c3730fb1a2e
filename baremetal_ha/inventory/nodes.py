"""Enrolls, edits and deletes nodes."""

import logging
from collections.abc import Callable
from dataclasses import replace

from baremetal_ha.cluster.conductors import ConductorClient
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import allocations, duplicates
from baremetal_ha.db.queries.nodes import CHASSIS, NODES
from baremetal_ha.drivers.places import claim_machine
from baremetal_ha.drivers.registry import Drivers
from baremetal_ha.events.records import Change, announced
from baremetal_ha.inventory import cloud_access, node_rules, project_addresses
from baremetal_ha.inventory.access import NodeAccess, node_target, refuse_if_reserved
from baremetal_ha.inventory.node_rules import AUTOMATIC_LESSEE
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.capabilities import MAX_TRAITS, parse_capabilities
from baremetal_ha.model.errors import Conflict, Error, Invalid, NotFound
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.member import INTERFACE_FIELDS, choose_interfaces
from baremetal_ha.model.node import Node
from baremetal_ha.model.record import new_uuid
from baremetal_ha.model.requests import Edit
from baremetal_ha.model.states import State
from baremetal_ha.policy.enforcer import Policy

LOG = logging.getLogger(__name__)


class Nodes:
    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        self._runtime = runtime
        self._conf = runtime.conf
        self._db = runtime.db
        self._policy = policy
        self._access = NodeAccess(runtime, policy)
        self._conductors = ConductorClient(runtime)
        self._drivers = Drivers(runtime)

    def create(self, caller: Caller, values: JsonObject) -> Node:
        group = values.get("conductor_group") or self._conf.default_conductor_group.lower()
        filled: JsonObject = {
            "uuid": values.get("uuid") or new_uuid(),
            "owner": self._owner_of_new_node(caller, values.get("owner")),
            "resource_class": values.get("resource_class") or self._conf.default_resource_class,
            "conductor_group": group,
        }
        node = Node(**values | filled)
        node = project_addresses.signed(self._conf, self._policy, caller, None, node)
        self._check_boot_mode(node.properties)
        cloud_access.check_node(self._conf, caller, {}, values)

        def insert(tx: Tx) -> Node:
            links = self._checked_links(tx, caller, node, values)
            stored = NODES.insert(tx, replace(node, **links, **self._interfaces(tx, node)))
            return claim_machine(tx, self._drivers, None, stored, self._visible_to(caller))

        with announced(self._runtime, "create") as change:
            change.of(node)
            return change.of(self._db.write(insert))

    def update(
        self, caller: Caller, ident: str, edit: Edit[Node], *, reset_interfaces: bool = False
    ) -> Node:
        if reset_interfaces and "driver" not in edit.touched:
            raise Invalid("reset_interfaces can be used only in a patch of the driver.")

        if cloud_access.is_confined(caller) and edit.touched & {"driver_info", "instance_info"}:
            seen = self._access.get(caller, ident, *sorted(edit.policies))
            cloud_access.check_node(self._conf, caller, vars(seen), edit.changes(seen))

        def patch(tx: Tx) -> Node:
            node = change.of(self._access.find(tx, caller, ident, *sorted(edit.policies)))
            changes = edit.changes(node)
            cleans = changes.get("automated_clean", node.automated_clean)
            # Unsetting it falls back on the option, which may be off.
            unset = cleans is None and node.automated_clean
            stops = cleans is False or (unset and not self._conf.conductor.automated_clean)
            if "automated_clean" in edit.touched and stops:
                self._policy.require(caller, "baremetal:node:disable_cleaning", node_target(node))
            node_rules.check_editable(node, changes)
            if "owner" in changes:
                self._check_owner_can_change(tx, caller, node)
            if "lessee" in changes:  # now somebody's choice, which outlasts the instance
                noted = node.driver_internal_info.items()
                changes["driver_internal_info"] = {k: v for k, v in noted if k != AUTOMATIC_LESSEE}
            self._check_boot_mode(changes.get("properties", {}))
            changes = node_rules.with_consequences(node, changes)
            changes |= self._checked_links(tx, caller, replace(node, **changes), changes)
            node_rules.check_changes(node, changes)
            changes = project_addresses.with_author(self._conf, self._policy, caller, node, changes)
            if reset_interfaces and "driver" in changes:
                changes |= {name: None for name in INTERFACE_FIELDS if name not in edit.touched}
            if changes.keys() & {"driver", "conductor_group", *INTERFACE_FIELDS}:
                changes |= self._interfaces(tx, replace(node, **changes))
            refuse_if_reserved(node)
            if "instance_uuid" in changes:
                node = allocations.release(tx, node)
            stored = NODES.update(tx, node, **changes)
            return claim_machine(tx, self._drivers, node, stored, self._visible_to(caller))

        with announced(self._runtime, "update") as change:
            return change.of(self._access.write_unreserved(patch))

    def delete(self, caller: Caller, ident: str) -> None:
        with announced(self._runtime, "delete") as change:
            self._delete(caller, ident, change)

    def _delete(self, caller: Caller, ident: str, change: Change) -> None:
        def deletable(tx: Tx) -> Node:
            node = change.of(self._access.find(tx, caller, ident))
            own = self._conf.api.project_admin_can_manage_own_nodes and self._policy.allows(
                caller, "baremetal:node:delete:self_owned_node", node_target(node)
            )
            if not own:
                self._policy.require(caller, "baremetal:node:delete", node_target(node))
            refuse_if_reserved(node)
            available_too = self._conf.conductor.allow_deleting_available_nodes
            node_rules.check_deletable(node, even_if_available=available_too)
            return node

        def delete_unless_console(tx: Tx, *, console_stopped: bool = False) -> Node | None:
            node = deletable(tx)
            if node.console_enabled and not console_stopped:
                return node
            # A child that kept its parent would be missing from lists for ever.
            for child in NODES.select(tx, parent_node=node.uuid):
                NODES.update(tx, child, parent_node=None)
            duplicates.delete_node(tx, allocations.release(tx, node))
            return None

        if with_console := self._access.write_unreserved(delete_unless_console):
            try:
                self._conductors.call(with_console, "set_console", enabled=False)
            except Error as error:
                LOG.warning("Deleting node %s with its console on: %s", with_console.uuid, error)
            self._access.write_unreserved(
                lambda tx: delete_unless_console(tx, console_stopped=True)
            )

    def set_maintenance(self, caller: Caller, ident: str, reason: str | None) -> None:
        wanted = {"maintenance": True, "maintenance_reason": reason}
        self._change(caller, ident, "set_maintenance", "maintenance_set", lambda node: wanted)

    def clear_maintenance(self, caller: Caller, ident: str) -> None:
        cleared = {"maintenance": False, "maintenance_reason": None, "fault": None}
        self._change(caller, ident, "clear_maintenance", "maintenance_set", lambda node: cleared)

    def set_traits(self, caller: Caller, ident: str, traits: list[str], *, add: bool) -> None:
        def with_them(node: Node) -> JsonObject:
            wanted = sorted({*traits, *(node.traits if add else ())})
            if len(wanted) > MAX_TRAITS:
                raise Invalid(f"Node {node.label} can have {MAX_TRAITS} traits, not {len(wanted)}.")
            return {"traits": wanted}

        self._change(caller, ident, "traits:set", "update", with_them)

    def remove_traits(self, caller: Caller, ident: str, *only: str) -> None:
        def without(node: Node) -> JsonObject:
            if lacking := [trait for trait in only if trait not in node.traits]:
                raise NotFound(f"Node {node.label} does not have the trait {lacking[0]}.")
            return {"traits": [trait for trait in node.traits if only and trait not in only]}

        self._change(caller, ident, "traits:delete", "update", without)

    def _change(
        self, caller: Caller, ident: str, rule: str, event: str, edit: Callable[[Node], JsonObject]
    ) -> None:
        def store(tx: Tx) -> Node:
            node = change.of(self._access.find(tx, caller, ident, f"baremetal:node:{rule}"))
            refuse_if_reserved(node)
            return NODES.update(tx, node, **edit(node))

        with announced(self._runtime, event) as change:
            change.of(self._access.write_unreserved(store))

    def _visible_to(self, caller: Caller) -> Callable[[Node], bool]:
        return lambda node: self._policy.allows(caller, "baremetal:node:get", node_target(node))

    def _owner_of_new_node(self, caller: Caller, asked: str | None) -> str | None:
        for_own_project = (
            caller.project_id
            and self._conf.api.project_admin_can_manage_own_nodes
            and self._policy.allows(caller, "baremetal:node:create:self_owned_node")
        )
        if not for_own_project:
            self._policy.require(caller, "baremetal:node:create")
            return asked
        if asked and asked != caller.project_id:
            raise Invalid("With a project's token, a new node's owner can only be that project.")
        return caller.project_id

    def _check_owner_can_change(self, tx: Tx, caller: Caller, node: Node) -> None:
        if node.provision_state is State.ACTIVE and not self._policy.allows(
            caller, "baremetal:node:update_owner_provisioned", node_target(node)
        ):
            raise Conflict(f"Cannot change the owner of node {node.label} while it is active.")
        allocation = allocations.ALLOCATIONS.find(tx, uuid=node.allocation_uuid)
        if allocation and allocation.owner:
            raise Conflict(
                f"Cannot change the owner of node {node.label}: its allocation has an owner."
            )

    def _check_boot_mode(self, properties: JsonObject) -> None:
        for mode in self._conf.api.disallowed_enrollment_boot_modes:
            if parse_capabilities(properties).get("boot_mode", "").lower() == mode:
                raise Invalid(f"[api] disallowed_enrollment_boot_modes forbids boot mode {mode}.")

    def _checked_links(self, tx: Tx, caller: Caller, node: Node, given: JsonObject) -> JsonObject:
        if given.get("chassis_uuid") and not CHASSIS.find(tx, uuid=node.chassis_uuid):
            raise Invalid(f"Chassis {node.chassis_uuid} could not be found.")
        if given.get("parent_node"):
            return {"parent_node": self._parent(tx, caller, node, given["parent_node"]).uuid}
        return {}

    def _parent(self, tx: Tx, caller: Caller, node: Node, ident: str) -> Node:
        # Both cases get the same answer, which hides another project's nodes.
        refusal = Invalid(f"parent_node must be a node with the same owner; {ident} is not.")
        try:
            parent = self._access.find(tx, caller, ident)
        except NotFound:
            raise refusal from None
        if parent.owner != node.owner:
            raise refusal
        ancestor: Node | None = parent
        while ancestor:
            if ancestor.uuid == node.uuid:
                raise Invalid(f"With parent {ident}, node {node.label} would be its own ancestor.")
            # This write makes a deletion or the opposite link at the same time conflict.
            NODES.touch(tx, ancestor)
            ancestor = NODES.find(tx, uuid=ancestor.parent_node)
        return parent

    def _interfaces(self, tx: Tx, node: Node) -> JsonObject:
        owner = self._conductors.owner(tx, node)
        members = self._conductors.ring_cache.ring(tx).members
        conductor = next((member for member in members if member.name == owner), None)
        if conductor is None:
            raise Conflict(f"Conductor {owner} has just left. Try again.")
        return choose_interfaces(node, conductor)
