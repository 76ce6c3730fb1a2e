"""Asks a node's driver where its machine is, and keeps that on record."""

from collections.abc import Callable
from dataclasses import replace

from oslo_utils import strutils

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import duplicates
from baremetal_ha.drivers.task import Registry
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.machine import SHARED_IDENTITY, Place
from baremetal_ha.model.node import Node


def is_anonymous(node: Node) -> bool:
    return bool(strutils.bool_from_string(node.driver_info.get(SHARED_IDENTITY)))


def place_of(drivers: Registry, node: Node) -> Place | None:
    """None if the node has no BMC, or a record by which nothing can reach it."""
    try:
        place: Place | None = drivers.bind(node).power.place(node)
    except Invalid:
        return None
    return place and replace(place, anonymous=is_anonymous(node))


def enter_machine(tx: Tx, drivers: Registry, node: Node) -> bool:
    return duplicates.enter(tx, node, place_of(drivers, node))


def claim_machine(
    tx: Tx, drivers: Registry, before: Node | None, node: Node, may_see: Callable[[Node], bool]
) -> Node:
    """Due after each write that creates a node, or lets a user change it. Raises `Conflict`."""
    place = place_of(drivers, node)
    if before and (place_of(drivers, before), before.parent_node) == (place, node.parent_node):
        return node
    return duplicates.claim(tx, before, node, place, may_see)
