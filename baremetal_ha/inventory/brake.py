"""What an operator does with the brake on destruction, and with the nodes that it holds."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Final

from baremetal_ha.cluster.conductors import ConductorClient
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.conductor.operations import braking, progress
from baremetal_ha.conductor.operations.store import OperationStore
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import alarms, operations
from baremetal_ha.db.queries.brake import HELD_ERASURES, site_brake, store
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.operations import OPERATIONS
from baremetal_ha.drivers.registry import Drivers
from baremetal_ha.inventory.access import NodeAccess, refuse_if_reserved
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.brake import HeldErasure
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import Operation
from baremetal_ha.model.states import State, Verb
from baremetal_ha.model.steps import Kind
from baremetal_ha.outbound import authors
from baremetal_ha.policy.enforcer import Policy

LOG = logging.getLogger(__name__)

ALLOWANCE_LASTS: Final = timedelta(hours=1)


@dataclass(frozen=True)
class ListedNode:
    uuid: str
    name: str | None
    # None for a node that has been deleted.
    provision_state: State | None
    since: datetime
    instance_uuid: str | None = None
    instance_name: str | None = None
    # A release would erase it. False after an abort, or while it is taken back.
    waits: bool = False


@dataclass(frozen=True)
class BrakeState:
    applied_at: datetime | None
    limit: int
    period: int
    allowance: int
    allowance_until: datetime | None
    passed: Sequence[ListedNode]
    held: Sequence[ListedNode]


class DestructionBrake:
    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        self._db = runtime.db
        self._conf = runtime.conf
        self._policy = policy
        self._access = NodeAccess(runtime, policy)
        self._drivers = Drivers(runtime)
        self._conductors = ConductorClient(runtime)

    def show(self, caller: Caller) -> BrakeState:
        self._policy.require(caller, "baremetal:brake:get")
        return self._db.read(self._state)

    def release(self, caller: Caller, allow: int, at_most: int | None) -> list[ListedNode]:
        """Return the nodes whose erasure goes on. `at_most` is how many the caller has seen."""
        self._policy.require(caller, "baremetal:brake:release")

        def release(tx: Tx) -> list[ListedNode]:
            waiting = [held for held in HELD_ERASURES.select(tx) if _waits(tx, held)]
            if at_most is not None and len(waiting) > at_most:
                raise Conflict(
                    f"The brake now holds {len(waiting)} nodes, not {at_most}, so nothing was "
                    "released. Something is still tearing nodes down."
                )
            until = tx.now + ALLOWANCE_LASTS if allow else None
            brake = site_brake(tx)
            store(tx, brake, passed={}, applied_at=None, allowance=allow, allowance_until=until)
            alarms.clear(tx, alarms.SITE, [AlarmKind.DESTRUCTION])
            return [self._erase(tx, caller, held) for held in waiting]

        released = self._db.write(release)
        LOG.warning(
            "%s released the brake on destruction: %d nodes are erased, and %d more may be",
            _who(caller),
            len(released),
            allow,
        )
        return released

    def erase(self, caller: Caller, idents: Sequence[str]) -> list[ListedNode]:
        """Let only these held erasures go on. The brake stays as it is."""
        self._policy.require(caller, "baremetal:brake:release")

        def erase(tx: Tx) -> list[ListedNode]:
            return [self._erase(tx, caller, held) for held in self._named(tx, caller, idents)]

        return self._db.write(erase)

    def take_back(self, caller: Caller, idents: Sequence[str]) -> list[ListedNode]:
        """Adopt held nodes with their disks as they are. All of them, or none."""
        self._policy.require(caller, "baremetal:brake:take_back")

        def take_back(tx: Tx) -> list[ListedNode]:
            return [self._adopt(tx, caller, held) for held in self._named(tx, caller, idents)]

        return self._access.write_unreserved(take_back)

    def _state(self, tx: Tx) -> BrakeState:
        brake, options = site_brake(tx), self._conf.conductor
        counted = braking.counted(tx, self._conf, brake)
        # Once the brake is applied, the nodes that led to it stay listed however old they are.
        passed, held = brake.passed if brake.applied_at else counted, HELD_ERASURES.select(tx)
        uuids = [*passed, *(each.node_uuid for each in held)]
        nodes = {node.uuid: node for node in NODES.select(tx, uuid=uuids)}

        def passing(uuid: str) -> ListedNode:
            node, at = nodes.get(uuid), datetime.fromisoformat(passed[uuid]["at"])
            if node is None:
                return ListedNode(uuid, None, None, at)
            return ListedNode(uuid, node.name, node.provision_state, at)

        allowance = brake.allowance_at(tx.now)
        return BrakeState(
            applied_at=brake.applied_at,
            limit=options.destruction_limit,
            period=options.destruction_period,
            allowance=allowance,
            allowance_until=brake.allowance_until if allowance else None,
            passed=[passing(uuid) for uuid in passed],
            held=[_listed(nodes[each.node_uuid], each, waits=_waits(tx, each)) for each in held],
        )

    def _named(self, tx: Tx, caller: Caller, idents: Sequence[str]) -> list[HeldErasure]:
        found = {}
        for ident in idents:
            node = self._access.find(tx, caller, ident)
            if (held := HELD_ERASURES.find(tx, node_uuid=node.uuid)) is None:
                raise Conflict(
                    f"The brake does not hold node {node.label}, which is {node.provision_state}. "
                    "Nothing was changed."
                )
            found[node.uuid] = held
        return list(found.values())

    def _erase(self, tx: Tx, caller: Caller, held: HeldErasure) -> ListedNode:
        store = self._store(tx, NODES.get(tx, held.node_uuid))
        operation = store.provisioning
        if operation is None or not _waits(tx, held):
            raise Conflict(
                f"Node {store.node.label} is {store.node.provision_state}, and no longer waits "
                "for the brake. To erase it, make it manageable and provide it."
            )
        if host := store.node.protected_host:
            raise Conflict(
                f"Node {store.node.label} has since been linked to host {host}, so nothing was "
                "released. Take the node back, or unlink the host."
            )
        HELD_ERASURES.delete(tx, held)
        store.note(operation, f"{_who(caller)} let its erasure go on.")
        if progress.is_braked(operation):
            store.save(progress.continuing_with(operation, [], tx.now))
        else:
            # The tear-down may be ending just now, in the belief that the erasure is held.
            OPERATIONS.touch(tx, operation)
        return _listed(store.node, held)

    def _adopt(self, tx: Tx, caller: Caller, held: HeldErasure) -> ListedNode:
        node = NODES.get(tx, held.node_uuid)
        refuse_if_reserved(node)
        store = self._store(tx, node)
        if store.provisioning and not progress.is_braked(store.provisioning):
            raise Conflict(f"Node {node.label} is {node.provision_state}. Wait for that to end.")
        by = {"user": caller.user_id, "project": caller.project_id}
        request = {"verb": Verb.ADOPT, "from_state": node.provision_state, "requested_by": by}
        adoption = Operation(
            node_uuid=node.uuid,
            kind=Kind.ADOPT,
            provisions=True,
            target=State.ACTIVE,
            request=request,
        )
        # Not its instance_uuid: Nova destroys a node that bears that of a deleted server.
        restored = {name: kept | getattr(node, name) for name, kept in held.instance.items()}
        marks = (held.instance["driver_internal_info"], node.driver_internal_info)
        if paths := {path for info in marks for path in info.get(authors.BY_PROJECT, ())}:
            restored["driver_internal_info"][authors.BY_PROJECT] = sorted(paths)
        adoption = store.begin(adoption, **restored)
        store.note(adoption, f"{_who(caller)} took it back from instance {held.instance_uuid}.")
        return _listed(store.node, held)

    def _store(self, tx: Tx, node: Node) -> OperationStore:
        self._conductors.wake(tx, node)
        return OperationStore(tx, self._drivers, node, self._conductors.owner(tx, node))


def _waits(tx: Tx, held: HeldErasure) -> bool:
    operation = operations.provisioning(tx, held.node_uuid)
    if operation is None:
        return False
    return operation.kind is Kind.TEAR_DOWN or progress.is_braked(operation)


def _listed(node: Node, held: HeldErasure, *, waits: bool = False) -> ListedNode:
    listed = ListedNode(node.uuid, node.name, node.provision_state, held.created_at, waits=waits)
    return replace(listed, instance_uuid=held.instance_uuid, instance_name=held.instance_name)


def _who(caller: Caller) -> str:
    return caller.user_name or caller.user_id or "An operator"
