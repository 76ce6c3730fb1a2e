"""The tasks that return a host to service, and the segment's policy for doing so unasked."""

from datetime import timedelta
from functools import partial

from baremetal_ha.cloud.errors import CloudRefused
from baremetal_ha.conf import Config
from baremetal_ha.db import guards
from baremetal_ha.db.database import Tx
from baremetal_ha.db.recovery import HOSTS, NOTIFICATIONS, SEGMENTS, created_since
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.power import Power
from baremetal_ha.model.recovery import EntryKind, Job, Notification, NotificationType, Status
from baremetal_ha.recovery import alarms, fence_test, links, orders, timeline
from baremetal_ha.recovery.run import Run, Stop, Wait, require_unpaused


def power_on(run: Run[Job]) -> None:
    def drop_hold(tx: Tx) -> None:
        if run.work.requested_by is None:
            require_unpaused(run.segment(tx))
        guard = links.guard_of(tx, run.host(tx))
        if guard and (guard.held_by or guard.power is Power.OFF):
            guards.release(tx, guard.node_uuid, power_on=True)
            run.remember(tx, powered_on=True)
            run.engine.wake_conductor(tx, guard.node_uuid)
            run.note(tx, EntryKind.ACTION, "The hold is dropped, and the node is to be powered on.")

    run.write(drop_hold)


def await_heartbeat(run: Run[Job]) -> None:
    heard = run.pulse().beats_since(run.task_started_at)
    guard = run.read(lambda tx: links.guard_of(tx, run.host(tx)))
    # Until the BMC has read on, a new power loss would pass for the one that we caused.
    if guard and guard.power_on_wanted and not (heard and (guard.bmc_error or guard.other_machine)):
        trouble = guard.fence_error or guard.bmc_error or ""
        _wait(run, f"The BMC has not reported power on yet. {trouble}".strip())
    if not heard:
        _wait(run, "The host does not report to Nova yet.")
    if "powered_on" in run.work.memory:
        run.write(partial(_end_boot, run))
    run.tell("The host reports to Nova.", EntryKind.EVIDENCE)


def _end_boot(run: Run[Job], tx: Tx) -> None:
    """Or a host that froze before its next heartbeat would be excused as still booting."""
    if guard := links.guard_of(tx, run.host(tx)):
        guards.GUARDS.update(tx, guard, commanded_at=None)


def clear_forced_down(run: Run[Job]) -> None:
    service = run.pulse(not_before=run.now).service
    # Until then the host still has the disks of servers that now run elsewhere.
    if left := sum(found.status == "done" for found in run.nova.evacuations(service.host)):
        _wait(run, f"The host has not cleaned up after {left} evacuations, which are still `done`.")
    if service.forced_down:
        try:
            run.nova.update_service(service.id, forced_down=False)
        except CloudRefused as error:
            if error.status != 400:
                raise
            _wait(run, str(error))
        run.tell("The compute service is no longer forced down.")


def enable_service(run: Run[Job]) -> None:
    """Last, because Nova lifts its scheduling block at once only for a host that is up."""
    service = run.pulse(not_before=run.now).service
    if service.enabled:
        return
    conf = run.conf
    ours = (
        conf.host_failure.service_disable_reason,
        conf.process_failure.service_disable_reason,
        fence_test.DISABLE_REASON,
    )
    if run.read(run.host).reserved:
        run.tell("The compute service stays disabled: the host is a spare.", EntryKind.DECISION)
    elif run.work.requested_by is None and service.disabled_reason not in ours:
        run.tell("The compute service stays as an operator disabled it.", EntryKind.DECISION)
    else:
        run.nova.update_service(service.id, enabled=True)
        run.tell("The compute service is enabled.")


def end_maintenance(run: Run[Job]) -> None:
    def end(tx: Tx) -> None:
        host = run.host(tx)
        HOSTS.update(tx, host, on_maintenance=False, maintenance_cause=None, noticed=None)
        settled = set(AlarmKind) - {AlarmKind.LINK, AlarmKind.BMC}
        alarms.clear(tx, host.uuid, settled)
        # A report from now on is of a new failure, however like the last one it looks.
        window = timedelta(seconds=run.conf.duplicate_notification_detection_interval)
        recent = created_since(NOTIFICATIONS, tx.now - window)
        for report in NOTIFICATIONS.select(tx, recent, host_uuid=host.uuid):
            NOTIFICATIONS.update(tx, report, fingerprint=None)
        run.update(tx, message="The host is back in service.")

    run.write(end)


def apply_policy(tx: Tx, conf: Config, recovery: Notification) -> None:
    """Call once a host's recovery has finished."""
    host = HOSTS.get(tx, recovery.host_uuid)
    segment = SEGMENTS.get(tx, host.segment_uuid)
    if not (segment.auto_release and host.failed):
        return
    window = conf.host_failure.flap_window
    recent = created_since(NOTIFICATIONS, tx.now - timedelta(seconds=window))
    reports = NOTIFICATIONS.select(
        tx, recent, host_uuid=host.uuid, type=NotificationType.COMPUTE_HOST, status=Status.FINISHED
    )
    failures = sum("taken" in report.memory for report in reports)
    if failures > segment.flap_limit:
        text = (
            f"Host {host.name} has failed {failures} times within {window:g} s, "
            "so it stays off until an operator releases it."
        )
        alarms.sound(tx, AlarmKind.FLAPPING, host, text, recovery.uuid)
    else:
        try:
            text = f"The segment's policy starts release {orders.release(tx, host, None).uuid}."
        except Conflict as error:
            text = f"The segment's policy cannot release the host. {error}"
    timeline.note(tx, recovery, EntryKind.DECISION, text)


def _wait(run: Run[Job], reason: str) -> None:
    limit = run.conf.host_failure.boot_wait
    if run.overdue(limit):
        raise Stop(Status.FAILED, f"Gave up after {limit:g} s. {reason}")
    raise Wait(reason)
