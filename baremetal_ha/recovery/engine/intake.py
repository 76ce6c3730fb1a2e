"""Turns a report into a notification that an engine will pick up."""

import hashlib
import json
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Final

from baremetal_ha.conf import Config
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import NOTIFICATIONS, created_since
from baremetal_ha.db.rows import Duplicate
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.host_failure import Reported, Taken
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.recovery import EntryKind, Notification, NotificationType
from baremetal_ha.model.segment import Host
from baremetal_ha.model.work_state import as_stored
from baremetal_ha.recovery.reporting import timeline

# A host's `noticed` after its recovery was cancelled or has expired. Detection opens no other.
GIVEN_UP: Final = "given up"


def admit(
    tx: Tx,
    conf: Config,
    host: Host,
    kind: NotificationType,
    payload: JsonObject,
    generated_time: datetime,
    *,
    detected_because: str | None = None,
    ordered_by: str | None = None,
) -> Notification:
    """Raises `Conflict` for a duplicate, and for a host on maintenance."""
    report = Notification(
        host_uuid=host.uuid,
        host_name=host.name,
        segment_uuid=host.segment_uuid,
        type=kind,
        payload=payload,
        generated_time=generated_time,
        detected=detected_because is not None,
        approved_by=ordered_by,
        due_at=tx.now,
    )
    if host.on_maintenance and not (report.is_host_failure and (host.watched or ordered_by)):
        raise Conflict(f"Host {host.name} is on maintenance, so the report is not taken.")

    text = json.dumps([host.uuid, kind, payload], sort_keys=True)
    fingerprint = hashlib.sha256(text.encode()).hexdigest()
    window = timedelta(seconds=conf.duplicate_notification_detection_interval)
    recent = created_since(NOTIFICATIONS, tx.now - window)
    if not report.detected and NOTIFICATIONS.count(tx, recent, fingerprint=fingerprint):
        raise _duplicate(host, kind)

    # One recovery of a host at a time, however its reports differ. A report that is bound
    # to be ignored must not shut out one that is not.
    recovers = report.is_host_failure and (host.node_uuid or report.monitor_fenced or ordered_by)
    report = replace(
        report,
        fingerprint=None if report.detected else fingerprint,
        open_key=recovery_key(host.uuid) if recovers else fingerprint,
    )
    try:
        report = NOTIFICATIONS.insert(tx, report)
    except Duplicate:
        raise _duplicate(host, kind) from None
    timeline.note(tx, report, EntryKind.EVIDENCE, detected_because or _evidence(kind, payload))
    return report


def open_recovery(
    tx: Tx, conf: Config, host: Host, because: str, *, off: bool, ordered_by: str | None = None
) -> Notification:
    """For a failure that no monitor has reported."""
    status = "NORMAL" if off else "UNKNOWN"
    payload = {"event": "STOPPED", "cluster_status": "OFFLINE", "host_status": status}
    kind = NotificationType.COMPUTE_HOST
    return admit(
        tx, conf, host, kind, payload, tx.now, detected_because=because, ordered_by=ordered_by
    )


def corroborate(tx: Tx, host: Host, kind: NotificationType, payload: JsonObject) -> Conflict | None:
    """Add a monitor's report to the host's unfinished recovery, if there is one.

    Return the refusal to raise after the commit. The monitor will not send the report again, and
    the recovery may need it: it may be about to dismiss an earlier report as false.
    """
    recovery = NOTIFICATIONS.find(tx, open_key=recovery_key(host.uuid))
    if not (recovery and replace(recovery, type=kind, payload=payload).is_host_failure):
        return None
    if recovery.detected and not recovery.has(Reported):
        timeline.note(tx, recovery, EntryKind.EVIDENCE, _evidence(kind, payload))
    if not recovery.has(Taken):
        state = recovery.state | as_stored(Reported(tx.now))
        NOTIFICATIONS.update(tx, recovery, state=state, due_at=tx.now)
    return Conflict(
        f"The failure of {host.name} has been reported already, and recovery {recovery.uuid} "
        "takes this report into account."
    )


def _evidence(kind: NotificationType, payload: JsonObject) -> str:
    subject = {NotificationType.VM: "a server", NotificationType.PROCESS: "a process"}
    facts = ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in payload.items())
    return f"A monitor reports on {subject.get(kind, 'the host')}: {facts}."


def recovery_key(host_uuid: str) -> str:
    return f"host:{host_uuid}"


def _duplicate(host: Host, kind: NotificationType) -> Conflict:
    return Conflict(f"The same {kind} event on host {host.name} has been reported already.")
