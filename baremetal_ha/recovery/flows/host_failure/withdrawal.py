"""Undoes what a recovery did to its host, so that the host can be judged afresh."""

from dataclasses import replace

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import fence_states
from baremetal_ha.db.queries.recovery import HOSTS, VMOVES
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.host_failure import FenceChecks, Judgement, ServerList, ServiceBefore, Taken
from baremetal_ha.model.recovery import EntryKind, Notification
from baremetal_ha.recovery.detection import presence
from baremetal_ha.recovery.reporting import alarms
from baremetal_ha.recovery.run import Run
from baremetal_ha.recovery.segments import links


def withdraw(tx: Tx, run: Run[Notification], why: str, *, power_on: bool = True) -> None:
    """Only while no server has been touched. The caller then raises `Wait`."""
    host, recovery = run.host(tx), run.stored(tx)
    fencing = links.fence_state_of(tx, host)
    if fencing and fencing.held_by == run.work.uuid:
        power_on = power_on and not presence.distrust(host, fencing)
        released = fence_states.release(tx, fencing.node_uuid, power_on=power_on)
        # Should a power-off that is under way still land, detection has to see it as a failure.
        # A machine that never lost power does not boot anew.
        booting = (released if fencing.fenced_at else fencing).commanded_at
        fence_states.FENCE_STATES.update(tx, released, off_on_request=False, commanded_at=booting)
        run.engine.wake_conductor(tx, fencing.node_uuid)
    before = recovery.get(Taken)
    HOSTS.update(
        tx,
        host,
        on_maintenance=before.on_maintenance,
        maintenance_cause=before.cause,
        reserved=before.reserved,
        dumping_for=None,
    )
    VMOVES.delete_where(tx, work_uuid=run.work.uuid)
    alarms.clear(tx, host.uuid, [AlarmKind.UNFENCED])
    run.note(tx, EntryKind.DECISION, f"The fence is withdrawn. {why}")
    run.forget(tx, Taken, ServerList, FenceChecks)
    run.keep(tx, replace(recovery.get(Judgement), withdrawn=True))
    run.start_over(tx)


def withdraw_if_unproved(tx: Tx, run: Run[Notification]) -> None:
    """For a recovery that is given up. Its hold would power the host off whenever that works."""
    if not (work := run.stored(tx)).has(Taken):
        return
    fencing = links.fence_state_of(tx, run.host(tx))
    if fencing is None or fencing.held_by != work.uuid or fencing.fenced_at:
        return
    if not (work.has(ServiceBefore) or work.has(ServerList)):
        withdraw(tx, run, "The host was never proved off.", power_on=False)


def restore_service(run: Run[Notification]) -> None:
    """Put back what Nova was told about a host whose fence has been withdrawn."""
    found = run.work.find(ServiceBefore)
    if not (found and run.work.get(Judgement).withdrawn):
        return
    service = run.pulse(not_before=run.now).service
    # While the service is forced down, Nova does not wait for the host to answer this.
    if found.enabled and presence.disabled_by_us(run.conf, service):
        run.nova.update_service(service.id, enabled=True)
    if service.forced_down and not found.forced_down:
        run.nova.update_service(service.id, forced_down=False)
    run.write(lambda tx: run.forget(tx, ServiceBefore))
    run.tell("The compute service is as it was before.")
