"""The tasks that power a host on, and return it to service."""

from datetime import timedelta
from functools import partial

from baremetal_ha.cloud.errors import CloudRefused
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import fence_states
from baremetal_ha.db.queries.recovery import HOSTS, NOTIFICATIONS, created_since
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.power import Power
from baremetal_ha.model.recovery import EntryKind, Job, JobKind, Status
from baremetal_ha.recovery.detection import presence
from baremetal_ha.recovery.flows import release_policy
from baremetal_ha.recovery.reporting import alarms
from baremetal_ha.recovery.run import Run, Stop, Wait, require_uncancelled, require_unpaused
from baremetal_ha.recovery.segments import links


def require_no_person_at_work(run: Run[Job]) -> None:
    if run.work.forced or run.read(run.host).reserved:
        return
    disabled = presence.disabled_by_a_person(run.conf, run.pulse().service)
    if disabled and not any(map(presence.is_running, run.nova.servers_on(run.work.host_name))):
        text = "A person has disabled the host and no server runs on it, so it is left off."
        raise Stop(Status.FINISHED, f"{text} --force starts it all the same.")


def power_on(run: Run[Job]) -> None:
    host = run.read(run.host)
    if host.dumping_for and run.work.requested_by is None:
        _wait(run, "The host is still writing its crash dump.")
    fencing = run.read(lambda tx: links.fence_state_of(tx, host))
    is_off = host.down_since or (fencing and (fencing.held_by or fencing.power is not Power.ON))
    waived = run.work.forced and host.failed
    if is_off and not waived and (doomed := release_policy.doomed_disks(run.nova, host.name)):
        raise Stop(Status.FAILED, doomed)

    def drop_hold(tx: Tx) -> None:
        require_uncancelled(run.stored(tx))
        if run.work.requested_by is None:
            require_unpaused(run.segment(tx))
        host = HOSTS.update(tx, run.host(tx), dumping_for=None)
        fencing = links.fence_state_of(tx, host)
        if fencing is None or not (fencing.held_by or fencing.power is not Power.ON):
            return
        # A fence test undoes its own power-off, whichever machine that has hit.
        sending = fencing.held_by == run.work.uuid or not presence.distrust(host, fencing)
        fence_states.release(tx, fencing.node_uuid, power_on=sending)
        run.remember(tx, powered_on=True)
        run.engine.wake_conductor(tx, fencing.node_uuid)
        text = "The node is no longer held off, and is to be powered on."
        if not sending:
            text = "Nothing is sent through the suspended link. Power the host on yourself."
        run.note(tx, EntryKind.ACTION, text)

    run.write(drop_hold)


def await_heartbeat(run: Run[Job]) -> None:
    heard = run.pulse().beats_since(run.task_started_at)
    fencing = run.read(lambda tx: links.fence_state_of(tx, run.host(tx)))
    # Until the BMC has read on, a new power loss would pass for the one that we caused.
    if (
        fencing
        and fencing.power_on_wanted
        and not (heard and (fencing.bmc_error or fencing.other_machine))
    ):
        trouble = fencing.fence_error or fencing.bmc_error or ""
        _wait(run, f"The BMC has not reported power on yet. {trouble}".strip())
    if not heard:
        _wait(run, "The host does not report to Nova yet.")
    if "powered_on" in run.work.memory:
        run.write(partial(_end_boot, run))
    run.tell("The host reports to Nova.", EntryKind.EVIDENCE)


def _end_boot(run: Run[Job], tx: Tx) -> None:
    """Or a host that froze before its next heartbeat would be excused as still booting."""
    if fencing := links.fence_state_of(tx, run.host(tx)):
        fence_states.FENCE_STATES.update(tx, fencing, commanded_at=None)


def clear_forced_down(run: Run[Job]) -> None:
    service = run.pulse(not_before=run.now).service
    # Until then the host still has the disks of servers that now run elsewhere.
    if left := sum(found.status == "done" for found in run.nova.evacuations(service.host)):
        _wait(
            run,
            f"The host has not cleaned up after {left} evacuations, which are still `done`. "
            "It does so when nova-compute starts, so restart that if this lasts.",
        )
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
    if run.read(run.host).reserved:
        run.tell("The compute service stays disabled: the host is a spare.", EntryKind.DECISION)
    elif not presence.disabled_by_us(run.conf, service):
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


def report_start(run: Run[Job]) -> None:
    run.write(lambda tx: run.update(tx, message="The host is on, and reports to Nova."))


def stop_powering_on(tx: Tx, run: Run[Job]) -> None:
    """For a job that has failed: the machine must not come on later, while it is being mended."""
    fencing = links.fence_state_of(tx, run.host(tx))
    # A fence test has switched off a healthy machine, and has to undo that.
    if fencing and "powered_on" in run.work.memory and run.work.kind is not JobKind.FENCE_TEST:
        fence_states.FENCE_STATES.update(tx, fencing, power_on_wanted=False)


def _wait(run: Run[Job], reason: str) -> None:
    limit = run.conf.host_failure.boot_wait
    if run.overdue(limit):
        raise Stop(Status.FAILED, f"Gave up after {limit:g} s. {reason}")
    raise Wait(reason)
