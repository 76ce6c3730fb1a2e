"""Counts for monitoring. Each is one query, however large the fleet is."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Final

import sqlalchemy as sa

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.members import free_for
from baremetal_ha.db.queries.recovery import HOSTS
from baremetal_ha.db.rows import Condition
from baremetal_ha.db.tables.fence_states import fence_states
from baremetal_ha.db.tables.nodes import nodes
from baremetal_ha.db.tables.operations import operations
from baremetal_ha.db.tables.recovery import alarms, hosts, moves, work
from baremetal_ha.model.move import MoveStatus
from baremetal_ha.model.power import Power
from baremetal_ha.model.recovery import UNFINISHED
from baremetal_ha.model.segment import Host, Maintenance, ProtectionState

_LINKED: Final = hosts.outerjoin(fence_states, fence_states.c.node_uuid == hosts.c.node_uuid)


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
    keys = hosts.c.segment_uuid, _protection_state().label("protection_state")
    counted = defaultdict[str, Counter[ProtectionState]](Counter)
    query = sa.select(*keys, sa.func.count()).select_from(_LINKED).group_by(*keys)
    for segment_uuid, state, count in tx.sql.execute(query):
        counted[segment_uuid][ProtectionState(state)] = count
    return counted


def hosts_in_trouble(tx: Tx, only: str | None = None) -> list[Host]:
    """All that may be: a host that is protected, or that an operator has set aside, is not."""
    states = ProtectionState.LINK_SUSPENDED, ProtectionState.DOWN, ProtectionState.BMC_UNREACHABLE
    where = sa.or_(
        _protection_state().in_([state.value for state in states]),
        hosts.c.maintenance_cause.in_((Maintenance.FAILURE, Maintenance.PROCESS)),
        hosts.c.down_since.is_not(None) & ~hosts.c.on_maintenance,
    )
    where &= hosts.c.uuid == only if only else sa.true()
    return HOSTS.load(tx, sa.select(hosts).select_from(_LINKED).where(where).order_by(hosts.c.name))


def unlinked_hosts(tx: Tx) -> dict[str, list[str]]:
    return _names_by_segment(tx, hosts.c.node_uuid.is_(None))


def hosts_set_aside(tx: Tx) -> dict[str, list[str]]:
    """Those that an operator has drained or put on maintenance."""
    cause = hosts.c.maintenance_cause
    chosen = cause.is_(None) | (cause == Maintenance.DRAIN)
    return _names_by_segment(tx, hosts.c.on_maintenance & chosen)


def _names_by_segment(tx: Tx, where: sa.ColumnElement[bool]) -> dict[str, list[str]]:
    names = defaultdict[str, list[str]](list)
    query = sa.select(hosts.c.segment_uuid, hosts.c.name).where(where)
    for segment_uuid, name in tx.sql.execute(query.order_by(hosts.c.name)):
        names[segment_uuid].append(name)
    return names


def _protection_state() -> sa.ColumnElement[str]:
    fencing = fence_states.c
    other_machine = (
        (fencing.linked_address != fencing.bmc_address)
        | (fencing.linked_identity != fencing.identity)
        | fencing.duplicate.is_not(None)
    )
    refuted = (sa.func.coalesce(fencing.power, "") == Power.ON.value) & fencing.bmc_error.is_(None)
    confirmed = sa.exists().where(work.c.uuid == fencing.held_by, work.c.confirmed_at.is_not(None))
    proved = fencing.fenced_at.is_not(None) | (confirmed & ~refuted)
    tests = {
        ProtectionState.FENCED: fencing.held_by.is_not(None) & proved,
        ProtectionState.BEING_FENCED: fencing.held_by.is_not(None),
        ProtectionState.MAINTENANCE: hosts.c.on_maintenance,
        ProtectionState.NOT_LINKED: fencing.id.is_(None),
        ProtectionState.LINK_SUSPENDED: hosts.c.link_suspended.is_not(None) | other_machine,
        ProtectionState.DOWN: hosts.c.down_since.is_not(None) | (fencing.power == Power.OFF),
        ProtectionState.BMC_UNREACHABLE: fencing.bmc_error.is_not(None),
    }
    cases = [(test, state.value) for state, test in tests.items()]
    return sa.case(*cases, else_=ProtectionState.PROTECTED.value)


def _tally(tx: Tx, keys: Sequence[sa.Column[Any]], *where: Condition) -> Sequence[Any]:
    return tx.sql.execute(sa.select(*keys, sa.func.count()).where(*where).group_by(*keys)).all()
