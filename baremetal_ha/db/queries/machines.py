"""Stores what is known of each node's machine, and finds the other nodes that have it."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Final

import sqlalchemy as sa

from baremetal_ha.db.database import Stale, Tx
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.ports import PORTS
from baremetal_ha.db.rows import Condition, Duplicate, Rows
from baremetal_ha.db.tables.hardware import machine_locks, machine_marks, machines
from baremetal_ha.db.tables.nodes import nodes
from baremetal_ha.model.machine import Machine, MachineLock, MachineMark, Signs, sameness
from baremetal_ha.model.node import Node

MACHINES: Final = Rows(machines, Machine, "machine")
_MARKS: Final = Rows(machine_marks, MachineMark, "machine mark")
_LOCKS: Final = Rows(machine_locks, MachineLock, "machine lock")
# Machines share this many locks, which bounds the table. A collision costs only a retry.
LOCKS: Final = 4096


@dataclass(frozen=True)
class Twin:
    """Another node that has the same machine."""

    node: Node
    # What shows it, such as "system UUID".
    evidence: str


def of_node(tx: Tx, node: Node) -> Machine:
    """A new record, with no id, if none is stored."""
    return MACHINES.find(tx, node_uuid=node.uuid) or Machine(node_uuid=node.uuid)


def save(tx: Tx, machine: Machine, **changes: Any) -> Machine:
    """Look for twins in the same transaction, and no claim on the machine can slip past.

    No unique key can say that a BMC's only system equals each named one, nor hold the duplicates
    that were stored before. So both claims write one lock's row, and that row's key picks a winner.
    """
    signs = replace(machine, **changes).signs()
    is_news = signs != machine.signs()
    known = machine.signs().marks() if machine.id else set()
    try:
        if machine.id:
            machine = MACHINES.update(tx, machine, **changes)
        else:
            machine = MACHINES.insert(tx, replace(machine, **changes))
        if is_news and signs.subjects:
            _lock(tx, signs)
    except Duplicate:
        raise Stale from None
    if gone := known - signs.marks():
        _MARKS.delete_where(tx, node_uuid=machine.node_uuid, mark=_digests(gone))
    for mark in _digests(signs.marks() - known):
        _MARKS.insert(tx, MachineMark(node_uuid=machine.node_uuid, mark=mark))
    return machine


def forget(tx: Tx, machine: Machine) -> None:
    _MARKS.delete_where(tx, node_uuid=machine.node_uuid)
    MACHINES.delete(tx, machine)


def _lock(tx: Tx, signs: Signs) -> None:
    numbers = sorted({int(digest, 16) % LOCKS for digest in _digests(signs.subjects)})
    stored = {lock.number: lock for lock in _LOCKS.select(tx, number=numbers)}
    for number in numbers:
        if number in stored:
            _LOCKS.touch(tx, stored[number])
        else:
            _LOCKS.insert(tx, MachineLock(number=number))


def _digests(values: Collection[str]) -> list[str]:
    return sorted(hashlib.sha256(ascii(value).encode()).hexdigest() for value in values)


def sharing(tx: Tx, node: Node, machine: Machine) -> list[Twin]:
    """Every other node that has this machine, oldest first."""
    sought = _digests(machine.signs().sought())
    marked = sa.select(machine_marks.c.node_uuid).where(machine_marks.c.mark.in_(sought))
    others = (machines.c.node_uuid.in_(marked), machines.c.node_uuid != node.uuid)
    found = {}
    for other in MACHINES.select(tx, *others) if sought else ():
        # Ports can only tell machines apart, so they are read only where that is still open.
        if sameness(machine.signs(), other.signs()):
            found[other.node_uuid] = sameness(_with_ports(tx, machine), _with_ports(tx, other))
    twins = [NODES.get(tx, uuid) for uuid, evidence in found.items() if evidence]
    return [Twin(each, str(found[each.uuid])) for each in sorted(twins, key=lambda n: n.id)]


def twins(tx: Tx, node: Node, machine: Machine) -> list[Twin]:
    """Like `sharing`, without parents and children, which may rightly use one BMC."""
    found = sharing(tx, node, machine)
    with_parent = any(twin.node.uuid == node.parent_node for twin in found)
    return [each for each in found if not related(node, each.node, siblings=with_parent)]


def related(one: Node, other: Node, *, siblings: bool) -> bool:
    same_parent = one.parent_node is not None and one.parent_node == other.parent_node
    parent = one.uuid == other.parent_node or other.uuid == one.parent_node
    return parent or (siblings and same_parent)


def _with_ports(tx: Tx, machine: Machine) -> Signs:
    return machine.signs(port.address for port in PORTS.select(tx, node_uuid=machine.node_uuid))


def nodes_not_entered() -> Condition:
    return ~sa.exists().where(machines.c.node_uuid == nodes.c.uuid)


def nodes_due_a_check(now: datetime) -> Condition:
    return nodes.c.uuid.in_(sa.select(machines.c.node_uuid).where(machines.c.check_at <= now))


def duplicated_nodes() -> Condition:
    return nodes.c.duplicate.is_not(None)


def first_readings_awaited(tx: Tx, entered_since: datetime) -> bool:
    awaited = (machines.c.check_at.is_not(None), machines.c.created_at > entered_since)
    return MACHINES.find(tx, *awaited, reading_json=None, refused_for=None) is not None
