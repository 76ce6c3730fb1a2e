"""Alarms about a host or a segment."""

from collections.abc import Iterable
from typing import Final

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.alarms import clear, key, raise_alarm
from baremetal_ha.db.queries.recovery import ALARMS, WORK
from baremetal_ha.model.alarm import Alarm, AlarmKind
from baremetal_ha.model.recovery import Job, NotificationType, Work
from baremetal_ha.model.segment import Host, Segment

__all__ = [
    "about_live_migration",
    "about_server",
    "clear",
    "clear_earlier_failure",
    "key",
    "maybe_migrated",
    "sound",
]

_MIGRATED: Final = "live migration "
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
    raise_alarm(tx, alarm, subject.uuid, subject.name)


def clear_earlier_failure(tx: Tx, finished: Work) -> None:
    """Work has succeeded where earlier work of its kind had failed."""
    # A report that needed nothing done, or that was of another server, has mended nothing.
    if not finished.plan or finished.flow is NotificationType.VM:
        return
    kind = AlarmKind.JOB_FAILED if isinstance(finished, Job) else AlarmKind.RECOVERY_FAILED
    alarm = ALARMS.find(tx, open_key=key(kind, finished.subject_uuid))
    failed = alarm and WORK.find(tx, uuid=alarm.work_uuid)
    if failed and failed.flow is finished.flow:
        outcome = f"The later {finished.noun} {finished.uuid} has finished."
        clear(tx, finished.subject_uuid, [kind], outcome)


def about_server(tx: Tx, host: Host, server_id: str, name: str, message: str) -> None:
    _raise_anew(tx, _of_server(host, server_id, name, message), server_id)


def about_live_migration(tx: Tx, host: Host, server_id: str, name: str, message: str) -> None:
    """Until this is dismissed, no recovery touches the server. Nova's own record is soon lost."""
    _raise_anew(tx, _of_server(host, server_id, name, message), _MIGRATED + server_id)


def maybe_migrated(tx: Tx, server_ids: Iterable[str]) -> set[str]:
    keys = {key(AlarmKind.SERVER_LEFT, _MIGRATED + each): each for each in server_ids}
    raised = ALARMS.select(tx, kind=AlarmKind.SERVER_LEFT, cleared_at=None)
    return {keys[alarm.open_key] for alarm in raised if alarm.open_key in keys}


def _raise_anew(tx: Tx, alarm: Alarm, subject: str) -> None:
    """An alarm from the server's time on another host would hide this one, and mislead."""
    raised = ALARMS.find(tx, open_key=key(alarm.kind, subject))
    if raised and raised.host_uuid != alarm.host_uuid:
        clear(tx, subject, [alarm.kind])
    raise_alarm(tx, alarm, subject)


def _of_server(host: Host, server_id: str, name: str, message: str) -> Alarm:
    return Alarm(
        kind=AlarmKind.SERVER_LEFT,
        message=f"Server {name} ({server_id}) needs you. {message}",
        segment_uuid=host.segment_uuid,
        host_uuid=host.uuid,
        host_name=host.name,
    )
