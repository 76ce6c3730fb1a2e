"""Alarms about a host or a segment."""

from typing import Final

from baremetal_ha.db.alarms import clear, key, raise_alarm
from baremetal_ha.db.database import Tx
from baremetal_ha.model.alarm import Alarm, AlarmKind
from baremetal_ha.model.recovery import Host, Segment, VMove

__all__ = ["about_server", "clear", "key", "sound"]

# These tell of one event, and a later one must not hide behind an earlier.
_EVENTS: Final = (AlarmKind.RECOVERY_FAILED, AlarmKind.JOB_FAILED, AlarmKind.CRASH_LOOP)


def sound(
    tx: Tx, kind: AlarmKind, subject: Host | Segment, message: str, work_uuid: str | None = None
) -> None:
    if kind in _EVENTS:
        clear(tx, subject.uuid, [kind])
    host = subject if isinstance(subject, Host) else None
    alarm = Alarm(
        kind=kind,
        message=message,
        segment_uuid=host.segment_uuid if host else subject.uuid,
        host_uuid=host.uuid if host else None,
        host_name=host.name if host else None,
        work_uuid=work_uuid,
    )
    raise_alarm(tx, alarm, subject.uuid)


def about_server(tx: Tx, host: Host, move: VMove, message: str) -> None:
    alarm = Alarm(
        kind=AlarmKind.SERVER_LEFT,
        message=f"Server {move.label} needs you. {message}",
        segment_uuid=host.segment_uuid,
        host_uuid=host.uuid,
        host_name=host.name,
        work_uuid=move.notification_uuid,
    )
    raise_alarm(tx, alarm, move.instance_uuid)
