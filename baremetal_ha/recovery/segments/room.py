"""Whether a segment has room for the failures that it must survive, kept for alarms and metrics."""

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import alarms
from baremetal_ha.db.queries.recovery import ROOM_CHECKS, SEGMENTS
from baremetal_ha.model.alarm import Alarm, AlarmKind
from baremetal_ha.model.explanation import command
from baremetal_ha.model.segment import RoomCheck, Segment
from baremetal_ha.recovery.segments.forecast import Shortfall


def is_checked(segment: Segment) -> bool:
    return segment.enabled and segment.survive_failures > 0


def survived(segment: Segment, shortfall: Shortfall | None) -> int:
    """At most the number that the segment asks for, since no more are played."""
    return len(shortfall.hosts) - 1 if shortfall else segment.survive_failures


def record(tx: Tx, segment: Segment, shortfall: Shortfall | None, pinned: int) -> None:
    if not SEGMENTS.count(tx, uuid=segment.uuid):
        return
    ROOM_CHECKS.delete_where(tx, segment_uuid=segment.uuid)
    check = RoomCheck(
        segment_uuid=segment.uuid, survived=survived(segment, shortfall), pinned=pinned
    )
    ROOM_CHECKS.insert(tx, check)
    if shortfall is None:
        alarms.clear(tx, segment.uuid, [AlarmKind.NO_ROOM])
        return
    wanted = segment.survive_failures
    message = (
        f"Segment {segment.name} has no room for {wanted} host failure{'s' * (wanted > 1)}. "
        f"{shortfall} See `{command('baremetal-ha segment capacity', segment.name)}`."
    )
    alarm = Alarm(kind=AlarmKind.NO_ROOM, message=message, segment_uuid=segment.uuid)
    alarms.raise_or_reword(tx, alarm, segment.uuid)


def forget(tx: Tx, segment: Segment) -> None:
    ROOM_CHECKS.delete_where(tx, segment_uuid=segment.uuid)
    alarms.clear(tx, segment.uuid, [AlarmKind.NO_ROOM])
