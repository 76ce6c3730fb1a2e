"""Finds nodes for allocations.

An allocation has no owner. Each attempt is one transaction, so any conductor may make it,
and one that dies leaves nothing to take over.
"""

import logging
import random
from datetime import timedelta

from baremetal_ha.cluster.membership import Membership
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.cluster.workers import Poller
from baremetal_ha.db.database import Stale, Tx
from baremetal_ha.db.queries import allocations
from baremetal_ha.db.queries.allocations import ALLOCATIONS
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.rows import Duplicate
from baremetal_ha.model import request_ids
from baremetal_ha.model.allocation import Allocation, AllocationState

LOG = logging.getLogger(__name__)


class Allocator(Poller):
    def __init__(self, runtime: Runtime, membership: Membership) -> None:
        super().__init__("allocator", self._allocate_next, runtime.conf.cluster.poll_interval)
        self._runtime = runtime
        self._membership = membership

    def _allocate_next(self) -> float | None:
        db = self._runtime.db
        if not self._membership.valid or db.read(allocations.first_due) is None:
            return None
        if tried := db.write(self._attempt):
            outcome = tried.node_uuid or tried.last_error or "its nodes are reserved"
            LOG.info("Allocation %s is %s: %s", tried.uuid, tried.state, outcome)
        return 0

    def _attempt(self, tx: Tx) -> Allocation | None:
        allocation = allocations.first_due(tx)
        if allocation is None:
            return None
        request_ids.adopt(allocation.request_id)
        if NODES.count(tx, instance_uuid=allocation.uuid):
            return _fail(tx, allocation, "A node already has this UUID as its instance_uuid.")
        suitable = allocations.candidates(tx, allocation)
        if not suitable:
            return _fail(tx, allocation, _nothing_fits(allocation))
        if free := [node for node in suitable if node.reservation is None]:
            namesakes = [node for node in free if node.name and node.name == allocation.name]
            chosen = random.choice(namesakes or free)
            try:
                return allocations.bind(tx, allocation, NODES.get(tx, chosen.uuid))
            except Duplicate:
                # Another conductor has just given this allocation another node.
                raise Stale from None
        options = self._runtime.conf.conductor
        if allocation.attempts >= options.node_locked_retry_attempts:
            return _fail(tx, allocation, "Every suitable node stayed reserved. Try again later.")
        again = tx.now + timedelta(seconds=options.node_locked_retry_interval)
        return ALLOCATIONS.update(tx, allocation, attempts=allocation.attempts + 1, due_at=again)


def _fail(tx: Tx, allocation: Allocation, reason: str) -> Allocation:
    return ALLOCATIONS.update(
        tx, allocation, state=AllocationState.ERROR, last_error=reason, due_at=None
    )


def _nothing_fits(allocation: Allocation) -> str:
    among = " among candidate_nodes" if allocation.candidate_nodes else ""
    whose = f" of project {allocation.owner}" if allocation.owner else ""
    traits = f" and the traits {', '.join(allocation.traits)}" if allocation.traits else ""
    return (
        f"No free node{whose}{among} has resource class {allocation.resource_class}{traits}. "
        "A free node is available, has no instance, has a known power state, and is neither in "
        "maintenance, nor a protected host, nor the duplicate of another node."
    )
