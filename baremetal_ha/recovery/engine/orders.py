"""What an operator can tell a recovery. `by` names the operator, for the timeline."""

from baremetal_ha.conf import Config
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import fence_states
from baremetal_ha.db.queries.recovery import HOSTS, JOBS, NOTIFICATIONS, VMOVES, created_since
from baremetal_ha.db.rows import Duplicate
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.fence_state import FenceState
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.power import Power
from baremetal_ha.model.recovery import (
    UNFINISHED,
    EntryKind,
    Host,
    Job,
    JobKind,
    Notification,
    Status,
)
from baremetal_ha.recovery.detection import presence
from baremetal_ha.recovery.engine import intake, jobs
from baremetal_ha.recovery.moves import planning
from baremetal_ha.recovery.reporting import alarms, timeline
from baremetal_ha.recovery.segments import links


def confirm_fence(tx: Tx, notification: Notification, by: str) -> Notification:
    """The operator has seen to it that the host is off."""
    _require_host_failure(notification)
    message = f"{by} confirms that the host is off."
    confirmed = _instruct(tx, notification, message, confirmed_by=by, confirmed_at=tx.now)
    if node_uuid := HOSTS.get(tx, notification.host_uuid).node_uuid:
        # Only a later reading can refute it, and one that shows no change is not stored unasked.
        fence_states.request_reading(tx, node_uuid)
    return confirmed


def approve_fence(tx: Tx, notification: Notification, by: str) -> Notification:
    """A silent host may be fenced in spite of the brake or an outage. The proof is still needed."""
    _require_host_failure(notification)
    return _instruct(tx, notification, f"{by} approves the fence.", approved_by=by)


def cancel(tx: Tx, notification: Notification, by: str) -> Notification:
    """End a recovery as `failed`, once its moves under way have ended. A hold stays."""
    return _instruct(tx, notification, f"{by} cancels the recovery.", cancelled_by=by)


def retry(tx: Tx, notification: Notification, by: str) -> Notification:
    """Go on now with a recovery that is in error, has failed, or waits for its host."""
    _require_host_failure(notification)
    if notification.status not in (Status.ERROR, Status.FAILED) and not (
        notification.status is Status.RUNNING and "staying" in notification.memory
    ):
        raise Conflict(
            f"Recovery {notification.uuid} is {notification.status}, so it needs no retry."
        )
    return _reopen(tx, notification, by, f"{by} asks for another try.")


def rebuild(tx: Tx, notification: Notification, by: str) -> Notification:
    """Move the servers that wait for their host, with new disks where Nova needs them."""
    _require_host_failure(notification)
    moves = VMOVES.select(tx, notification_uuid=notification.uuid)
    waiting = [move for move in moves if move.waits_for_host]
    if not waiting:
        raise Conflict(f"No server of recovery {notification.uuid} waits for its host.")
    if notification.status is Status.RUNNING and "staying" not in notification.memory:
        raise Conflict(f"Recovery {notification.uuid} is still moving servers. Wait for that.")
    for move in waiting:
        VMOVES.update(tx, move, rebuild=True)
    text = (
        f"{by} asks for {len(waiting)} servers to be rebuilt, and accepts the loss of their disks."
    )
    return _reopen(tx, notification, by, text)


def recover(tx: Tx, conf: Config, host: Host, by: str) -> Notification:
    """The operator says that the host is dead. Its silence is still needed, and its fence."""
    under_way = NOTIFICATIONS.find(tx, open_key=intake.recovery_key(host.uuid))
    if under_way and "staying" not in under_way.memory:
        return approve_fence(tx, under_way, by)
    if host.failed:
        raise Conflict(
            f"A recovery has taken host {host.name} already. "
            f"`baremetal-ha explain {host.name}` shows what is left to do."
        )
    text = f"{by} asks for the host to be recovered."
    return intake.open_recovery(tx, conf, host, text, off=False, ordered_by=by)


def release(tx: Tx, host: Host, by: str, *, force: bool = False) -> Job:
    """Return a host to service."""
    fencing = links.fence_state_of(tx, host)
    if not (host.on_maintenance or (fencing and fencing.held_by)):
        raise Conflict(f"Host {host.name} is in service: it is not on maintenance or held off.")
    by_policy = {"kind": JobKind.RELEASE, "requested_by": None, "status": UNFINISHED}
    if JOBS.count(tx, host_uuid=host.uuid, **by_policy):
        jobs.supersede(tx, host.uuid, f"{by} has asked for a release, which takes over.")
    return jobs.open_job(tx, host, JobKind.RELEASE, by, forced=force)


def start(tx: Tx, host: Host, by: str, *, force: bool = False) -> Job:
    """Power on a host that has stayed off, as after a power cut."""
    fencing = _usable_fencing(tx, host)
    if not (host.watched or force):
        raise Conflict(f"Host {host.name} is on maintenance. --force starts it all the same.")
    if fencing.power is Power.ON:
        raise Conflict(f"Host {host.name} is on already.")
    return jobs.open_job(tx, host, JobKind.START, by, forced=force)


def test_fence(tx: Tx, host: Host, by: str) -> Job:
    """Power an empty host off and on again, to prove its link. The job checks that it is empty."""
    _usable_fencing(tx, host)
    return jobs.open_job(tx, host, JobKind.FENCE_TEST, by)


def cancel_job(tx: Tx, job: Job, by: str) -> Job:
    if job.status not in UNFINISHED:
        raise Conflict(f"Job {job.uuid} has ended as {job.status}.")
    timeline.note(tx, job, EntryKind.EVIDENCE, f"{by} cancels the job.")
    return JOBS.update(tx, job, cancelled_by=by, due_at=tx.now)


def retry_job(tx: Tx, job: Job, by: str) -> Job:
    """Return a new job of the same kind. A check that was waived for the old one is made again."""
    if job.status is not Status.FAILED:
        raise Conflict(f"Job {job.uuid} is {job.status}, so it needs no retry.")
    host = HOSTS.get(tx, job.host_uuid)
    alarms.clear(tx, host.uuid, [AlarmKind.JOB_FAILED])
    if job.kind is JobKind.RESTART_SERVERS:
        memory = {name: job.memory[name] for name in ("servers", "nova_time")}
        return jobs.open_job(tx, host, job.kind, by, memory)
    if job.kind is JobKind.FENCE_TEST:
        return test_fence(tx, host, by)
    return {JobKind.RELEASE: release, JobKind.START: start}[job.kind](tx, host, by)


def _usable_fencing(tx: Tx, host: Host) -> FenceState:
    fencing = links.fence_state_of(tx, host)
    if fencing is None:
        raise Conflict(f"Host {host.name} is linked to no node, so its power cannot be changed.")
    if distrust := presence.distrust(host, fencing):
        raise Conflict(f"The link of host {host.name} is suspended: {distrust}.")
    if host.failed or fencing.held_by:
        raise Conflict(f"Host {host.name} has failed. Run `baremetal-ha host release {host.name}`.")
    return fencing


def _reopen(tx: Tx, recovery: Notification, by: str, text: str) -> Notification:
    host = HOSTS.get(tx, recovery.host_uuid)
    memory = {k: v for k, v in recovery.memory.items() if k not in ("staying", "blocked")}
    memory["retried_at"] = tx.now.isoformat()
    changes: JsonObject = {}
    if "taken" not in memory:
        if not host.watched:
            raise Conflict(f"Host {host.name} is on maintenance, so it is not recovered.")
        changes["cursor"] = 0
    elif not still_has_host(tx, recovery):
        raise Conflict(
            f"Recovery {recovery.uuid} no longer has host {recovery.host_name}: the host has been "
            "released since. If it is down again, run "
            f"`baremetal-ha host recover {recovery.host_name}`."
        )
    elif host.down_since is None and JOBS.count(tx, host_uuid=host.uuid, status=UNFINISHED):
        raise Conflict(
            f"Host {host.name} is back, and its release restarts the servers that are still on it."
        )
    elif host.down_since is None or _release_has_begun(tx, recovery):
        # The host may have been powered on, so it is judged and fenced again.
        jobs.supersede(tx, host.uuid, f"{by} has taken the host back for its recovery.")
        memory |= {"judge_again": True, "judge_since": tx.now.isoformat(), "bmc_guard": None}
        changes = {"cursor": 0, "approved_by": by, "confirmed_by": None, "confirmed_at": None}
    elif "staying" in recovery.memory:
        changes["cursor"] = 0
    for move in VMOVES.select(tx, notification_uuid=recovery.uuid):
        # Those that are pinned for good are found to be so again.
        local = (move.stays_because or "").startswith(planning.LOCAL_DISK)
        if move.waits_for_host and (move.rebuild or not local):
            VMOVES.update(tx, move, stays_because=None)
    alarms.clear(tx, host.uuid, [AlarmKind.RECOVERY_FAILED, AlarmKind.RESTART_BLOCKED])
    timeline.note(tx, recovery, EntryKind.EVIDENCE, text)
    try:
        return NOTIFICATIONS.update(
            tx,
            recovery,
            status=Status.ERROR,
            awaiting=None,
            due_at=tx.now,
            cancelled_by=None,
            # An engine that is removing its last locks would put it to rest again.
            epoch=recovery.epoch + 1,
            open_key=intake.recovery_key(recovery.host_uuid),
            memory=memory,
            **changes,
        )
    except Duplicate:
        raise Conflict(f"Host {host.name} has a later recovery, which is under way.") from None


def _release_has_begun(tx: Tx, recovery: Notification) -> bool:
    since = created_since(JOBS, recovery.remembered_time("retried_at") or recovery.created_at)
    return bool(JOBS.count(tx, since, host_uuid=recovery.host_uuid, kind=JobKind.RELEASE))


def _require_host_failure(notification: Notification) -> None:
    if not notification.is_host_failure:
        raise Conflict(f"Notification {notification.uuid} reports no host failure.")


def still_has_host(tx: Tx, recovery: Notification) -> bool:
    host, since = HOSTS.find(tx, uuid=recovery.host_uuid), recovery.created_at
    if host is None or not host.failed:
        return False
    later = NOTIFICATIONS.select(tx, created_since(NOTIFICATIONS, since), host_uuid=host.uuid)
    return [each.uuid for each in later if "taken" in each.memory] == [recovery.uuid]


def _instruct(tx: Tx, notification: Notification, message: str, **order: object) -> Notification:
    if notification.status not in UNFINISHED:
        raise Conflict(f"Notification {notification.uuid} has ended as {notification.status}.")
    timeline.note(tx, notification, EntryKind.EVIDENCE, message)
    return NOTIFICATIONS.update(tx, notification, due_at=tx.now, **order)
