"""One machine is one node. Refuses a second, and marks those that are stored already.

A node that comes to another's machine is stopped alone: its mistake must not cost the other its
power sync or its fence. Where both were there before anybody could tell, both are stopped.
"""

import logging
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from typing import Final

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import alarms, machines
from baremetal_ha.db.queries.fence_states import FENCE_STATES
from baremetal_ha.db.queries.machines import MACHINES, Twin
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.ports import PORTS
from baremetal_ha.db.queries.recovery import ALARMS
from baremetal_ha.model.alarm import Alarm, AlarmKind
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.identity import Identity
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.machine import SHARED_IDENTITY, Machine, Place
from baremetal_ha.model.node import Node
from baremetal_ha.model.states import State

LOG = logging.getLogger(__name__)

# Such a node's BMC has not been verified yet, so it is asked only on request.
UNMANAGED: Final = frozenset({State.ENROLL, State.VERIFYING})
# In these, an operator expects to be still finding out which machine the node is.
UNSETTLED: Final = UNMANAGED | {
    State.MANAGEABLE,
    State.INSPECTING,
    State.INSPECT_WAIT,
    State.INSPECT_FAILED,
}
_FORGOTTEN: Final = dict.fromkeys(("reading_json", "inspection_json"))


def claim(
    tx: Tx,
    before: Node | None,
    node: Node,
    place: Place | None,
    may_see: Callable[[Node], bool],
) -> Node:
    """After a write that may have moved a node. Raises `Conflict` if another node is there."""
    if before is None and place is None:
        return node
    machine = machines.of_node(tx, node)
    former = machines.twins(tx, before, machine) if before else []
    moved = place != machine.place
    if moved:
        changes: JsonObject = {
            "place_json": place and asdict(place),
            "disputed_json": None,
            "refused_for": None,
            "check_at": tx.now if place and node.provision_state not in UNMANAGED else None,
        }
        # A machine that is in service keeps its identity, so that a slip in its node's address
        # does not free it for another node.
        in_service = node.provision_state not in UNSETTLED and not node.protected_host
        if former or not (in_service and place) or place.anonymous:
            changes |= _FORGOTTEN
        elif machine.reading:
            changes["reading_json"] = replace(machine.reading, addresses=()).to_json()
        machine = machines.save(tx, machine, **changes)
        node = NODES.update(tx, node, identity_unchecked=place is not None)
    known = set() if moved else {twin.node.uuid for twin in former}
    for twin in machines.twins(tx, node, machine):
        if twin.node.uuid not in known:
            raise Conflict(
                f"Node {node.label} would be a second node for one machine: "
                f"{_likeness(twin, named=may_see(twin.node))}. {_way_out(twin, machine)}"
            )
    if before is None:
        return node
    _reconsider(tx, node.uuid, former)
    return settle(tx, node)


def enter(tx: Tx, node: Node, place: Place | None) -> bool:
    """Record the node's place with no check. If it returns True, call `settle_around`."""
    machine = machines.of_node(tx, node)
    if machine.id and machine.place == place:
        return False
    if machine.id:
        machines.forget(tx, machine)
    asked = place and (node.provision_state not in UNMANAGED or node.protected_host)
    machines.save(
        tx,
        Machine(node_uuid=node.uuid),
        place_json=place and asdict(place),
        check_at=tx.now if asked else None,
    )
    return True


def delete_node(tx: Tx, node: Node) -> None:
    former = machines.twins(tx, node, machines.of_node(tx, node)) if node.duplicate else []
    NODES.delete(tx, node)
    alarms.clear(tx, node.uuid, [AlarmKind.DUPLICATE])
    _reconsider(tx, node.uuid, former)


def rivals(tx: Tx, node: Node, machine: Machine, inspection: Identity | None) -> list[Twin]:
    """The twins that the node would have with this inspection, by its MAC addresses too."""
    if inspection is None:
        return machines.twins(tx, node, machine)
    found = machines.twins(tx, node, replace(machine, inspection_json=inspection.to_json()))
    for port in PORTS.select(tx, address=inspection.macs):
        other = node if port.node_uuid == node.uuid else NODES.get(tx, port.node_uuid)
        # A parent's inventory lists the NICs of the cards that are its children.
        if other is not node and not machines.related(node, other, siblings=True):
            found.append(Twin(other, f"MAC address, {port.address}"))
    return found


def refuse(tx: Tx, node: Node, machine: Machine, twin: Twin, **changes: object) -> str:
    """Stop a node that has come to another's machine, and return why."""
    machine = machines.save(tx, machine, refused_for=twin.node.uuid, **changes)
    node = NODES.update(tx, node, identity_unchecked=True)
    if node.provision_state not in UNMANAGED:
        message = (
            f"Node {node.label} leads to the machine of node {twin.node.label}: they have the same "
            f"{twin.evidence}. Nothing is done through node {node.label}. {_way_out(twin, machine)}"
        )
        _mark(tx, node, _likeness(twin, named=readers_may_see(node, twin.node)), message)
    else:
        log = "Node %s is refused: it has the same %s as node %s"
        tx.after_commit(lambda: LOG.warning(log, node.label, twin.evidence, twin.node.label))
    likeness = _likeness(twin, named=readers_may_see(node, twin.node))
    return f"one machine cannot be two nodes, and {likeness}. {_way_out(twin, machine)}"


def settle(tx: Tx, node: Node) -> Node:
    """Make the node's `duplicate`, its fence state's and its alarm agree with what is stored."""
    machine = machines.of_node(tx, node)
    if machine.refused_for:
        return node
    found = machines.twins(tx, node, machine)
    if not found:
        return _mark(tx, node, None, None) if node.duplicate else node
    oldest = found[0]
    message = (
        f"Nodes {oldest.node.label} and {node.label} are one machine: they have the same "
        f"{oldest.evidence}. Until one of them is mended, neither is deployed, cleaned or fenced, "
        f"and power sync leaves the machine alone. {_way_out(oldest, machine)}"
    )
    # The later node carries the alarm, so that a pair has one.
    alarm = message if oldest.node.id < node.id else None
    return _mark(tx, node, _likeness(oldest, named=readers_may_see(node, oldest.node)), alarm)


def settle_around(tx: Tx, node_uuid: str) -> None:
    """Run `settle` on a node and on each node that has the same machine."""
    node = settle(tx, NODES.get(tx, node_uuid))
    for twin in machines.twins(tx, node, machines.of_node(tx, node)) if node.duplicate else ():
        if not twin.node.duplicate:
            settle(tx, twin.node)


def clear_alarms_of_deleted_nodes(tx: Tx) -> None:
    for alarm in ALARMS.select(tx, kind=AlarmKind.DUPLICATE, cleared_at=None):
        if not NODES.count(tx, uuid=str(alarm.open_key).rpartition(":")[2]):
            alarms.dismiss(tx, alarm)


def readers_may_see(node: Node, other: Node) -> bool:
    """A node's owner and lessee read its errors, whoever made the request."""
    return {node.owner, node.lessee} <= {other.owner, other.lessee, None}


def _reconsider(tx: Tx, node_uuid: str, former: Iterable[Twin]) -> None:
    """A node has left its machine, so those that it stood in the way of may be free."""
    for twin in former:
        settle(tx, NODES.get(tx, twin.node.uuid))
    for refused in MACHINES.select(tx, refused_for=node_uuid):
        if NODES.get(tx, refused.node_uuid).duplicate:
            MACHINES.update(tx, refused, check_at=tx.now)


def _mark(tx: Tx, node: Node, reason: str | None, message: str | None) -> Node:
    raised = ALARMS.find(tx, open_key=alarms.key(AlarmKind.DUPLICATE, node.uuid))
    if raised and raised.message != message:
        alarms.dismiss(tx, raised)
    if message:
        alarms.raise_alarm(tx, Alarm(kind=AlarmKind.DUPLICATE, message=message), node.uuid)
    if node.protected_host and (fencing := FENCE_STATES.find(tx, node_uuid=node.uuid)):
        FENCE_STATES.update(tx, fencing, duplicate=reason)
    return NODES.update(tx, node, duplicate=reason)


def _likeness(twin: Twin, *, named: bool) -> str:
    other = f"node {twin.node.label}" if named else "another node"
    return f"{other} has the same {twin.evidence}"


def _way_out(twin: Twin, machine: Machine) -> str:
    text = "Correct the BMC's address of the node that is wrong, or delete that node."
    if twin.evidence.startswith("MAC"):
        return f"{text} If the network card was moved, delete its old port."
    if not twin.evidence.startswith("BMC"):
        return f"{text} If they are two machines, set {SHARED_IDENTITY}=true in one's driver_info."
    if machine.place and machine.place.protocol == "redfish" and not machine.place.system:
        return f"{text} If the BMC has several systems, give each node its redfish_system_id."
    return text
