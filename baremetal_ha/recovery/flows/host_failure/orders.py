"""What an operator can tell a recovery. `by` names the operator, for the timeline."""

from dataclasses import replace

from baremetal_ha.conf import Config
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import fence_states
from baremetal_ha.db.queries.recovery import HOSTS, JOBS, NOTIFICATIONS, VMOVES, created_since
from baremetal_ha.db.rows import Duplicate
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.host_failure import Judgement, ReadingRequest, Retried, Staying, Taken
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.recovery import UNFINISHED, EntryKind, JobKind, Notification, Status
from baremetal_ha.model.segment import Host
from baremetal_ha.model.work_state import as_stored
from baremetal_ha.recovery.engine import intake
from baremetal_ha.recovery.engine.orders import instruct, supersede_jobs
from baremetal_ha.recovery.moves import planning
from baremetal_ha.recovery.reporting import alarms, timeline


def confirm_fence(tx: Tx, notification: Notification, by: str) -> Notification:
    """The operator has seen to it that the host is off."""
    _require_host_failure(notification)
    message = f"{by} confirms that the host is off."
    confirmed = instruct(tx, notification, message, confirmed_by=by, confirmed_at=tx.now)
    if node_uuid := HOSTS.get(tx, notification.host_uuid).node_uuid:
        # Only a later reading can refute it, and one that shows no change is not stored unasked.
        fence_states.request_reading(tx, node_uuid)
    return confirmed


def approve_fence(tx: Tx, notification: Notification, by: str) -> Notification:
    """A silent host may be fenced in spite of the brake or an outage. The proof is still needed."""
    _require_host_failure(notification)
    return instruct(tx, notification, f"{by} approves the fence.", approved_by=by)


def retry(tx: Tx, notification: Notification, by: str) -> Notification:
    """Go on now with a recovery that is in error, has failed, or waits for its host."""
    _require_host_failure(notification)
    if notification.status not in (Status.ERROR, Status.FAILED) and not (
        notification.status is Status.RUNNING and notification.has(Staying)
    ):
        raise Conflict(
            f"Recovery {notification.uuid} is {notification.status}, so it needs no retry."
        )
    return _reopen(tx, notification, by, f"{by} asks for another try.")


def rebuild(tx: Tx, notification: Notification, by: str) -> Notification:
    """Move the servers that wait for their host, with new disks where Nova needs them."""
    _require_host_failure(notification)
    moves = VMOVES.select(tx, work_uuid=notification.uuid)
    waiting = [move for move in moves if move.waits_for_host]
    if not waiting:
        raise Conflict(f"No server of recovery {notification.uuid} waits for its host.")
    if notification.status is Status.RUNNING and not notification.has(Staying):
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
    if under_way and not under_way.has(Staying):
        return approve_fence(tx, under_way, by)
    if host.failed:
        raise Conflict(
            f"A recovery has taken host {host.name} already. "
            f"`baremetal-ha explain {host.name}` shows what is left to do."
        )
    text = f"{by} asks for the host to be recovered."
    return intake.open_recovery(tx, conf, host, text, off=False, ordered_by=by)


def _reopen(tx: Tx, recovery: Notification, by: str, text: str) -> Notification:
    host = HOSTS.get(tx, recovery.host_uuid)
    state = recovery.state_without(Staying) | as_stored(Retried(tx.now))
    changes: JsonObject = {}
    if not recovery.has(Taken):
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
        supersede_jobs(tx, host.uuid, f"{by} has taken the host back for its recovery.")
        judgement = replace(recovery.get(Judgement), again=True, since=tx.now)
        state |= as_stored(judgement, ReadingRequest())
        changes = {"cursor": 0, "approved_by": by, "confirmed_by": None, "confirmed_at": None}
    elif recovery.has(Staying):
        changes["cursor"] = 0
    for move in VMOVES.select(tx, work_uuid=recovery.uuid):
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
            state=state,
            **changes,
        )
    except Duplicate:
        raise Conflict(f"Host {host.name} has a later recovery, which is under way.") from None


def _release_has_begun(tx: Tx, recovery: Notification) -> bool:
    since = created_since(JOBS, recovery.get(Retried).at or recovery.created_at)
    return bool(JOBS.count(tx, since, host_uuid=recovery.host_uuid, kind=JobKind.RELEASE))


def _require_host_failure(notification: Notification) -> None:
    if not notification.is_host_failure:
        raise Conflict(f"Notification {notification.uuid} reports no host failure.")


def still_has_host(tx: Tx, recovery: Notification) -> bool:
    host, since = HOSTS.find(tx, uuid=recovery.host_uuid), recovery.created_at
    if host is None or not host.failed:
        return False
    later = NOTIFICATIONS.select(tx, created_since(NOTIFICATIONS, since), host_uuid=host.uuid)
    return [each.uuid for each in later if each.has(Taken)] == [recovery.uuid]
