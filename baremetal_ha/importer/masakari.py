"""Masakari's tables, as our records."""

from baremetal_ha.db.admin.foreign import Row, Snapshot
from baremetal_ha.db.queries.recovery import HOSTS, NOTIFICATIONS, SEGMENTS, VMOVES
from baremetal_ha.importer.records import Batch, CannotCarry, collect
from baremetal_ha.importer.report import Report
from baremetal_ha.model.recovery import UNFINISHED


def batches(source: Snapshot, report: Report) -> list[Batch]:
    """In an order in which each can be stored."""

    def live(table: str) -> list[Row]:
        return source.rows(table, deleted=[0])

    # With those that were deleted, since a notification outlives its host.
    hosts = {row["uuid"]: row for row in source.rows("hosts")}
    notifications = [_renamed(row, uuid="notification_uuid") for row in live("notifications")]
    return [
        collect(Batch(SEGMENTS), live("failover_segments"), report),
        collect(
            Batch(HOSTS, "segment_uuid"),
            live("hosts"),
            report,
            lambda row: _renamed(row, segment_uuid="failover_segment_id"),
        ),
        collect(Batch(NOTIFICATIONS), notifications, report, lambda row: _ended(row, hosts)),
        collect(
            Batch(VMOVES, "work_uuid"),
            live("vmoves"),
            report,
            lambda row: _renamed(row, work_uuid="notification_uuid"),
        ),
    ]


def _renamed(row: Row, **old_names: str) -> Row:
    kept = {name: value for name, value in row.items() if name not in old_names.values()}
    return kept | {new: row.get(old) for new, old in old_names.items()}


def _ended(notification: Row, hosts: dict[str, Row]) -> Row:
    if notification["status"] in UNFINISHED:
        raise CannotCarry(
            "Masakari has not finished it, and a recovery cannot move. Let it end, and import "
            "again."
        )
    row = _renamed(notification, host_uuid="source_host_uuid", segment_uuid="failover_segment_uuid")
    host = hosts.get(row["host_uuid"], {})
    return row | {
        "host_name": host.get("name", row["host_uuid"]),
        "segment_uuid": row["segment_uuid"] or host.get("failover_segment_id"),
    }
