"""Protection, holds and fence proofs: rows, so that they outlive any process and the broker.

After each of these writes, `ConductorClient.wake` saves the owner's next poll.
"""

from typing import Final

import sqlalchemy as sa

from baremetal_ha.db.database import Tx
from baremetal_ha.db.mirror import whole
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.rows import Rows
from baremetal_ha.db.tables.fence_states import fence_states
from baremetal_ha.db.tables.nodes import nodes
from baremetal_ha.model import request_ids
from baremetal_ha.model.errors import Conflict, NodeHeld, NotFound
from baremetal_ha.model.fence_state import FenceState
from baremetal_ha.model.node import Node

FENCE_STATES: Final = Rows(fence_states, FenceState, "fence state")


def of_node(tx: Tx, node_uuid: str) -> FenceState:
    fencing = FENCE_STATES.find(tx, node_uuid=node_uuid)
    if fencing is None:
        raise NotFound(f"Node {node_uuid} protects no host.")
    return fencing


def protect(tx: Tx, node: Node, host_name: str) -> FenceState:
    """Link the node to a host. The conductor's first reading pins the machine's identity."""
    if node.protected_host is not None:
        raise Conflict(f"Node {node.label} already protects host {node.protected_host}.")
    NODES.update(tx, node, protected_host=host_name)
    fencing = FenceState(node_uuid=node.uuid, power=node.power_state, readings_wanted=1)
    return FENCE_STATES.insert(tx, fencing)


def unprotect(tx: Tx, node_uuid: str) -> None:
    node = NODES.get(tx, node_uuid)
    if node.held_by:
        raise NodeHeld(f"Recovery {node.held_by} holds node {node.label} off. Release it first.")
    NODES.update(tx, node, protected_host=None)
    FENCE_STATES.delete_where(tx, node_uuid=node_uuid)


def repin(tx: Tx, node_uuid: str) -> FenceState:
    """Accept whatever machine the next reading shows, on an operator's word."""
    request_reading(tx, node_uuid)
    forgotten = dict.fromkeys(("linked_identity", "linked_address", "identity", "bmc_address"))
    return FENCE_STATES.update(tx, of_node(tx, node_uuid), **forgotten, suspended=False)


def request_reading(tx: Tx, node_uuid: str) -> int:
    """Return a ticket. The fence state is fresh once its `readings_served` has reached it."""
    fencing = of_node(tx, node_uuid)
    return FENCE_STATES.update(
        tx, fencing, readings_wanted=fencing.readings_wanted + 1
    ).readings_wanted


def hold(tx: Tx, node_uuid: str, holder: str, *, feeds_only: bool = False) -> FenceState:
    """Have the node powered off and kept off. `fenced_at` is the proof. Safe to repeat."""
    fencing = of_node(tx, node_uuid)
    if fencing.held_by == holder:
        return FENCE_STATES.update(tx, fencing, feeds_only=feeds_only)
    # A power-on swaps the node's row too, so only one of the two wins.
    NODES.update(tx, NODES.get(tx, node_uuid), held_by=holder)
    return FENCE_STATES.update(
        tx, _set_hold(tx, fencing, holder, power_on=False), feeds_only=feeds_only
    )


def release(tx: Tx, node_uuid: str, *, power_on: bool) -> FenceState:
    """Drop any hold. With `power_on`, the conductor then turns outlets and machine on."""
    NODES.update(tx, NODES.get(tx, node_uuid), held_by=None)
    return _set_hold(tx, of_node(tx, node_uuid), None, power_on=power_on)


def _set_hold(tx: Tx, fencing: FenceState, holder: str | None, *, power_on: bool) -> FenceState:
    return FENCE_STATES.update(
        tx,
        fencing,
        held_by=holder,
        held_at=tx.now if holder else None,
        request_id=request_ids.current(),
        fenced_at=None,
        fenced_through=None,
        fence_error=None,
        feeds_only=False,
        power_on_wanted=power_on,
        commanded_at=fencing.commanded_at if holder else tx.now,
        # After a release the machine is expected to be off, so that is no failure.
        off_on_request=fencing.off_on_request or holder is None,
    )


class ProtectedNodes:
    """Each protected node with its fence state, for one thread that asks again and again."""

    def __init__(self) -> None:
        self._nodes, self._fence_states = whole(NODES), whole(FENCE_STATES)

    def select(self, tx: Tx) -> list[tuple[Node, FenceState]]:
        by_node = {fencing.node_uuid: fencing for fencing in self._fence_states.select(tx)}
        protected = self._nodes.select(tx, nodes.c.uuid.in_(sa.select(fence_states.c.node_uuid)))
        return [(node, by_node[node.uuid]) for node in protected]
