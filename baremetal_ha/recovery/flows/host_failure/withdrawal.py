"""Undoes what a recovery did to its host, so that the host can be judged afresh."""

from typing import Final

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import fence_states
from baremetal_ha.db.queries.recovery import HOSTS, VMOVES
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.recovery import EntryKind, Notification
from baremetal_ha.recovery.detection import presence
from baremetal_ha.recovery.reporting import alarms
from baremetal_ha.recovery.run import Run
from baremetal_ha.recovery.segments import links

_FORGOTTEN: Final = ("taken", "planned", "unproved", "proved_at", "bystanders")


def withdraw(tx: Tx, run: Run[Notification], why: str, *, power_on: bool = True) -> None:
    """Only while no server has been touched. The caller then raises `Wait`."""
    host, memory = run.host(tx), run.stored(tx).memory
    fencing = links.fence_state_of(tx, host)
    if fencing and fencing.held_by == run.work.uuid:
        power_on = power_on and not presence.distrust(host, fencing)
        released = fence_states.release(tx, fencing.node_uuid, power_on=power_on)
        # Should a power-off that is under way still land, detection has to see it as a failure.
        # A machine that never lost power does not boot anew.
        booting = (released if fencing.fenced_at else fencing).commanded_at
        fence_states.FENCE_STATES.update(tx, released, off_on_request=False, commanded_at=booting)
        run.engine.wake_conductor(tx, fencing.node_uuid)
    before = memory["taken"]
    HOSTS.update(
        tx,
        host,
        on_maintenance=before.get("on_maintenance") or before["cause"] is not None,
        maintenance_cause=before["cause"],
        reserved=before["reserved"],
        dumping_for=None,
    )
    VMOVES.delete_where(tx, notification_uuid=run.work.uuid)
    alarms.clear(tx, host.uuid, [AlarmKind.UNFENCED])
    run.note(tx, EntryKind.DECISION, f"The fence is withdrawn. {why}")
    kept = {name: value for name, value in memory.items() if name not in _FORGOTTEN}
    run.update(tx, memory=kept | {"withdrawn": True}, cursor=0, task_started_at=tx.now)


def withdraw_if_unproved(tx: Tx, run: Run[Notification]) -> None:
    """For a recovery that is given up. Its hold would power the host off whenever that works."""
    work, fencing = run.stored(tx), links.fence_state_of(tx, run.host(tx))
    if fencing is None or fencing.held_by != work.uuid or fencing.fenced_at:
        return
    if not (work.memory.get("service_found") or "planned" in work.memory):
        withdraw(tx, run, "The host was never proved off.", power_on=False)


def restore_service(run: Run[Notification]) -> None:
    """Put back what Nova was told about a host whose fence has been withdrawn."""
    found = run.work.memory.get("service_found")
    if not (found and run.work.memory.get("withdrawn")):
        return
    service = run.pulse(not_before=run.now).service
    # While the service is forced down, Nova does not wait for the host to answer this.
    if found["enabled"] and presence.disabled_by_us(run.conf, service):
        run.nova.update_service(service.id, enabled=True)
    if service.forced_down and not found["forced_down"]:
        run.nova.update_service(service.id, forced_down=False)
    run.save(service_found=None)
    run.tell("The compute service is as it was before.")
