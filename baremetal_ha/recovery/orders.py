"""What an operator can tell a recovery. `by` names the operator, for the timeline."""

from baremetal_ha.db import guards
from baremetal_ha.db.database import Tx
from baremetal_ha.db.recovery import HOSTS, JOBS, NOTIFICATIONS, created_since, unfinished
from baremetal_ha.db.rows import Duplicate
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.recovery import (
    UNFINISHED,
    EntryKind,
    Host,
    Job,
    JobKind,
    Notification,
    Status,
)
from baremetal_ha.recovery import alarms, intake, links, timeline


def confirm_fence(tx: Tx, notification: Notification, by: str) -> Notification:
    """The operator has seen to it that the host is off."""
    _require_host_failure(notification)
    message = f"{by} confirms that the host is off."
    confirmed = _instruct(tx, notification, message, confirmed_by=by, confirmed_at=tx.now)
    if node_uuid := HOSTS.get(tx, notification.host_uuid).node_uuid:
        # Only a later reading can refute it, and one that shows no change is not stored unasked.
        guards.request_reading(tx, node_uuid)
    return confirmed


def approve_fence(tx: Tx, notification: Notification, by: str) -> Notification:
    """A silent host may be powered off in spite of the brake. The fence is still proved."""
    _require_host_failure(notification)
    return _instruct(tx, notification, f"{by} lets the fence pass the brake.", approved_by=by)


def cancel(tx: Tx, notification: Notification, by: str) -> Notification:
    """End a recovery as `failed`. Its locks go, a hold stays, and moves under way go on."""
    return _instruct(tx, notification, f"{by} cancels the recovery.", cancelled_by=by)


def retry(tx: Tx, notification: Notification, by: str) -> Notification:
    """Go on now with a recovery that is in error or has failed. Its host takes no new report."""
    _require_host_failure(notification)
    if notification.status not in (Status.ERROR, Status.FAILED):
        raise Conflict(
            f"Recovery {notification.uuid} is {notification.status}, so it needs no retry."
        )
    if notification.status is Status.FAILED and not still_has_host(tx, notification):
        raise Conflict(
            f"Recovery {notification.uuid} does not have host {notification.host_name}: it never "
            "took it, or the host has been released since. Report the failure again."
        )
    alarms.clear(tx, notification.host_uuid, [AlarmKind.RECOVERY_FAILED])
    timeline.note(tx, notification, EntryKind.EVIDENCE, f"{by} asks for another try.")
    return NOTIFICATIONS.update(
        tx,
        notification,
        status=Status.ERROR,
        due_at=tx.now,
        cancelled_by=None,
        # An engine that is removing its last locks would put it to rest again.
        epoch=notification.epoch + 1,
        open_key=intake.recovery_key(notification.host_uuid),
        memory=notification.memory | {"retried_at": tx.now.isoformat()},
    )


def release(tx: Tx, host: Host, by: str | None) -> Job:
    """Return a host to service."""
    guard = links.guard_of(tx, host)
    if not (host.on_maintenance or (guard and guard.held_by)):
        raise Conflict(f"Host {host.name} is in service: it is not on maintenance or held off.")
    return _open_job(tx, host, JobKind.RELEASE, by)


def test_fence(tx: Tx, host: Host, by: str) -> Job:
    """Power an empty host off and on again, to prove its link. The job checks that it is empty."""
    guard = links.guard_of(tx, host)
    if guard is None:
        raise Conflict(f"Host {host.name} is linked to no node, so it has no fence to test.")
    if host.link_suspended:
        raise Conflict(f"The link of host {host.name} is suspended: {host.link_suspended}.")
    if host.failed or guard.held_by:
        raise Conflict(f"Host {host.name} has failed. Release it first.")
    return _open_job(tx, host, JobKind.FENCE_TEST, by)


def _require_host_failure(notification: Notification) -> None:
    if not notification.is_host_failure:
        raise Conflict(f"Notification {notification.uuid} reports no host failure.")


def still_has_host(tx: Tx, recovery: Notification) -> bool:
    host, since = HOSTS.find(tx, uuid=recovery.host_uuid), recovery.created_at
    if host is None or not host.failed:
        return False
    later = NOTIFICATIONS.select(tx, created_since(NOTIFICATIONS, since), host_uuid=host.uuid)
    takers = [each.uuid for each in later if "taken" in each.memory]
    # A release, even one that failed, may have powered the host on.
    released = JOBS.count(tx, created_since(JOBS, since), host_uuid=host.uuid)
    return takers == [recovery.uuid] and not released


def _instruct(tx: Tx, notification: Notification, message: str, **order: object) -> Notification:
    if notification.status not in UNFINISHED:
        raise Conflict(f"Notification {notification.uuid} has ended as {notification.status}.")
    timeline.note(tx, notification, EntryKind.EVIDENCE, message)
    return NOTIFICATIONS.update(tx, notification, due_at=tx.now, **order)


def _open_job(tx: Tx, host: Host, kind: JobKind, by: str | None) -> Job:
    for work in unfinished(tx, host_uuid=host.uuid):
        what = work.kind if isinstance(work, Job) else "recovery"
        retry = ", and will be tried again" if work.status is Status.ERROR else ""
        raise Conflict(f"Host {host.name} is busy: {what} {work.uuid} is {work.status}{retry}.")
    job = Job(
        host_uuid=host.uuid,
        host_name=host.name,
        segment_uuid=host.segment_uuid,
        kind=kind,
        requested_by=by,
        open_key=host.uuid,
        due_at=tx.now,
    )
    try:
        job = JOBS.insert(tx, job)
    except Duplicate:
        raise Conflict(f"Host {host.name} is busy with another release or fence test.") from None
    timeline.note(tx, job, EntryKind.EVIDENCE, f"{by or 'The segment policy'} asks for a {kind}.")
    return job
