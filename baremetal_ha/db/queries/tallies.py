"""Counts for monitoring. Each is one query, whose result does not grow with the fleet."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.members import free_for
from baremetal_ha.db.rows import Condition
from baremetal_ha.db.tables.fence_states import fence_states
from baremetal_ha.db.tables.nodes import nodes
from baremetal_ha.db.tables.operations import operations
from baremetal_ha.db.tables.recovery import alarms, hosts, moves, work
from baremetal_ha.model.power import Power
from baremetal_ha.model.recovery import UNFINISHED, MoveStatus, ProtectionState


def nodes_by_ring(tx: Tx) -> Sequence[Any]:
    """Rows of driver, conductor group and count."""
    return _tally(tx, [nodes.c.driver, nodes.c.conductor_group])


def operations_by_phase(tx: Tx) -> Sequence[Any]:
    """Rows of kind, phase and count."""
    return _tally(tx, [operations.c.kind, operations.c.phase])


def oldest_untaken_operation(tx: Tx) -> datetime | None:
    """Since when an operation is due that no online conductor runs."""
    untaken = operations.c.due_at <= tx.now, free_for("", operations.c.owner)
    since: datetime | None = tx.sql.scalar(
        sa.select(sa.func.min(operations.c.due_at)).where(*untaken)
    )
    return since


def raised_alarms(tx: Tx) -> Sequence[Any]:
    """Rows of kind, segment UUID and count."""
    return _tally(tx, [alarms.c.kind, alarms.c.segment_uuid], alarms.c.open_key.is_not(None))


def unfinished_work(tx: Tx) -> list[Any]:
    """Rows of a notification's type or a job's kind, count, and when the oldest was opened."""
    kind = sa.func.coalesce(work.c.type, work.c.kind, type_=sa.String)
    query = sa.select(kind, sa.func.count(), sa.func.min(work.c.created_at))
    return list(tx.sql.execute(query.where(work.c.status.in_(UNFINISHED)).group_by(kind)))


def open_moves(tx: Tx) -> Sequence[Any]:
    """Rows of status and count."""
    unended = moves.c.status.in_((MoveStatus.PENDING, MoveStatus.ONGOING))
    return _tally(tx, [moves.c.status], unended)


def protection_states(tx: Tx) -> defaultdict[str, Counter[ProtectionState]]:
    """By segment UUID. It agrees with `protection_state_of`, as a test shows."""
    fencing = fence_states.c
    other_machine = (
        (fencing.linked_address != fencing.bmc_address)
        | (fencing.linked_identity != fencing.identity)
        | fencing.duplicate.is_not(None)
    )
    tests = {
        ProtectionState.FENCED: fencing.held_by.is_not(None) & fencing.fenced_at.is_not(None),
        ProtectionState.BEING_FENCED: fencing.held_by.is_not(None),
        ProtectionState.MAINTENANCE: hosts.c.on_maintenance,
        ProtectionState.NOT_LINKED: fencing.id.is_(None),
        ProtectionState.LINK_SUSPENDED: hosts.c.link_suspended.is_not(None) | other_machine,
        ProtectionState.DOWN: hosts.c.down_since.is_not(None) | (fencing.power == Power.OFF),
        ProtectionState.BMC_UNREACHABLE: fencing.bmc_error.is_not(None),
    }
    cases = [(test, standing.value) for standing, test in tests.items()]
    keys = (
        hosts.c.segment_uuid,
        sa.case(*cases, else_=ProtectionState.PROTECTED.value).label("standing"),
    )
    linked = hosts.outerjoin(fence_states, fencing.node_uuid == hosts.c.node_uuid)
    counted = defaultdict[str, Counter[ProtectionState]](Counter)
    query = sa.select(*keys, sa.func.count()).select_from(linked).group_by(*keys)
    for segment_uuid, standing, count in tx.sql.execute(query):
        counted[segment_uuid][ProtectionState(standing)] = count
    return counted


def _tally(tx: Tx, keys: Sequence[sa.Column[Any]], *where: Condition) -> Sequence[Any]:
    return tx.sql.execute(sa.select(*keys, sa.func.count()).where(*where).group_by(*keys)).all()
