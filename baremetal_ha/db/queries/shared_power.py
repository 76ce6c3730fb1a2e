"""Which protected hosts a node's power concerns, and the record that a change was asked for."""

from collections.abc import Sequence

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.fence_states import FENCE_STATES
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.model.node import Node


def ancestors(tx: Tx, node: Node) -> list[Node]:
    found = {node.uuid: node}
    while node.parent_node and node.parent_node not in found:
        if (parent := NODES.find(tx, uuid=node.parent_node)) is None:
            break
        node = found[parent.uuid] = parent
    return list(found.values())[1:]


def descendants(tx: Tx, node: Node) -> list[Node]:
    found, level = {node.uuid: node}, [node.uuid]
    while level:
        children = [each for each in NODES.select(tx, parent_node=level) if each.uuid not in found]
        found |= {child.uuid: child for child in children}
        level = [child.uuid for child in children]
    return list(found.values())[1:]


def hosts_concerned(tx: Tx, node: Node) -> list[Node]:
    """An enclosure feeds its blades, and a host can lose its network or disks with its DPU."""
    family = (node, *descendants(tx, node), *ancestors(tx, node))
    return [each for each in family if each.protected_host]


def hosts_concerned_by_each(tx: Tx, nodes: Sequence[Node]) -> dict[str, set[str]]:
    """`hosts_concerned` for a page of nodes, by UUID, with one query for each generation."""
    known = {node.uuid: node for node in nodes}
    level = list(known)
    while level:
        children = [each for each in NODES.select(tx, parent_node=level) if each.uuid not in known]
        known |= {child.uuid: child for child in children}
        level = [child.uuid for child in children]
    while missing := {each.parent_node for each in known.values()} - {None, *known}:
        if not (parents := NODES.select(tx, uuid=missing)):
            break
        known |= {parent.uuid: parent for parent in parents}
    concerned: dict[str, set[str]] = {uuid: set() for uuid in known}
    for node in known.values():
        above, seen = node, set[str]()
        while above.uuid not in seen:
            seen.add(above.uuid)
            if node.protected_host:
                concerned[above.uuid].add(node.uuid)
            if above.protected_host:
                concerned[node.uuid].add(above.uuid)
            above = known.get(above.parent_node or "", above)
    return {node.uuid: concerned[node.uuid] for node in nodes}


def note_command(tx: Tx, node: Node, *, goes_off: bool) -> None:
    """Record that a power change was requested, so that recovery does not see a failure."""
    if node.protected_host and (fencing := FENCE_STATES.find(tx, node_uuid=node.uuid)):
        FENCE_STATES.update(
            tx,
            fencing,
            off_on_request=fencing.off_on_request or goes_off,
            commanded_at=tx.now,
        )
