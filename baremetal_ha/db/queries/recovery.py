"""The tables of recovery, and the queries that an engine runs on them."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Final, TypeVar

import sqlalchemy as sa

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.members import free_for
from baremetal_ha.db.rows import Condition, Rows
from baremetal_ha.db.tables import recovery as tables
from baremetal_ha.model.alarm import Alarm
from baremetal_ha.model.fence_state import FenceState
from baremetal_ha.model.move import VMove
from baremetal_ha.model.recovery import (
    UNFINISHED,
    Job,
    Notification,
    NotificationType,
    ServerRestart,
    ServiceOrder,
    TimelineEntry,
    Work,
)
from baremetal_ha.model.segment import Host, RoomCheck, Segment, SegmentWatch

W = TypeVar("W", bound=Work)


class _WorkRows(Rows[W]):
    """Notifications and jobs share one table. Each row comes as the record that it is."""

    def __init__(self, record: type[W], noun: str, *scope: Condition) -> None:
        super().__init__(tables.work, record, noun, *scope)

    def _record(self, values: Any, /, **changes: Any) -> Any:
        values = dict(values, **changes)
        kind = Job if values.get("kind") else Notification
        record = object.__new__(kind)
        vars(record).update((k, v) for k, v in values.items() if k in kind.__dataclass_fields__)
        return record


SEGMENTS: Final = Rows(tables.segments, Segment, "segment")
ROOM_CHECKS: Final = Rows(tables.room_checks, RoomCheck, "room check")
WATCHES: Final = Rows(tables.segment_watches, SegmentWatch, "segment watch")
HOSTS: Final = Rows(tables.hosts, Host, "host")
WORK: Final = _WorkRows(Work, "work")
NOTIFICATIONS: Final = _WorkRows(Notification, "notification", tables.work.c.type.is_not(None))
JOBS: Final = _WorkRows(Job, "job", tables.work.c.kind.is_not(None))
VMOVES: Final = Rows(tables.moves, VMove, "vmove")
SERVICE_ORDERS: Final = Rows(tables.service_orders, ServiceOrder, "service order")
TIMELINE: Final = Rows(tables.timeline, TimelineEntry, "timeline entry")
ALARMS: Final = Rows(tables.alarms, Alarm, "alarm")
RESTARTS: Final = Rows(tables.restarts, ServerRestart, "restart")


def rows_of(work: W) -> Rows[W]:
    rows: Rows[Any] = JOBS if isinstance(work, Job) else NOTIFICATIONS
    return rows


def created_since(rows: Rows[Any], since: datetime) -> Condition:
    return rows.table.c.created_at >= since


def unfinished(tx: Tx, **equal: str) -> list[Work]:
    """Notifications and jobs, by `host_uuid` or `segment_uuid`."""
    return WORK.select(tx, status=UNFINISHED, **equal)


def confirmers(tx: Tx, fence_states: Iterable[FenceState]) -> dict[str | None, str | None]:
    """By the recovery that holds the node: the operator who has confirmed that it is off."""
    holders = [each.held_by for each in fence_states if each.held_by and not each.fenced_at]
    confirmed = NOTIFICATIONS.select(tx, tables.work.c.confirmed_at.is_not(None), uuid=holders)
    return {recovery.uuid: recovery.confirmed_by for recovery in confirmed}


def moves_in_segment(tx: Tx, segment_uuid: str) -> list[VMove]:
    """Oldest first."""
    recoveries = sa.select(WORK.table.c.uuid).where(
        *NOTIFICATIONS.matching(segment_uuid=segment_uuid)
    )
    return VMOVES.select(tx, VMOVES.table.c.work_uuid.in_(recoveries))


def moves_that_lost_a_destination(tx: Tx) -> list[VMove]:
    attempts = sa.type_coerce(VMOVES.table.c.attempts, sa.Text)
    return VMOVES.select(tx, attempts.contains('"lost_to"', autoescape=True))


def claimable(
    tx: Tx, session: str, before: datetime, most_restarts: int | None = None
) -> list[Work]:
    """Work that is due by then, and that no other online engine owns.

    Reports of crashed servers come last, since they can come in floods.
    """
    work = WORK.table.c
    # In the order of their ids, SQLite would walk every finished one.
    due = WORK.table.select().where(work.due_at <= before, free_for(session, work.owner))
    due, crashed = due.order_by(work.due_at), work.type == NotificationType.VM
    return [
        *WORK.load(tx, due.where(work.type.is_(None) | ~crashed)),
        *WORK.load(tx, due.where(crashed).limit(most_restarts)),
    ]


def still_owned(tx: Tx, work: Work) -> bool:
    """Lock the row, if its epoch is unchanged, so that no takeover overlaps this transaction."""
    table = WORK.table
    same = table.update().where(table.c.id == work.id, table.c.epoch == work.epoch)
    # Galera checks only the rows that were changed for conflicts with other nodes.
    return tx.sql.execute(same.values(version=table.c.version + 1)).rowcount > 0
