"""The end of a host's turn: the check of its health, and its return to service if it is well."""

from dataclasses import dataclass, field

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import part_health
from baremetal_ha.model.part_health import HardwareResponse, Part, PartHealth, PartSeverity
from baremetal_ha.model.recovery import EntryKind, Job, Status
from baremetal_ha.model.segment import Host
from baremetal_ha.model.work_state import WorkState
from baremetal_ha.recovery.detection.presence import FAILING_HARDWARE, disabled_by_us
from baremetal_ha.recovery.flows import drain, release
from baremetal_ha.recovery.flows.power_on import wait_for_boot
from baremetal_ha.recovery.run import Run, Stop


@dataclass(frozen=True)
class OldFaults(WorkState, key="old_faults"):
    """The parts that were critical before the host's turn, and so say nothing against the work."""

    names: list[str] = field(default_factory=list)


def old_faults(tx: Tx, host: Host) -> OldFaults:
    return OldFaults([part.name for part in _critical(_health(tx, host))])


def check_health(run: Run[Job]) -> None:
    """Two heartbeats, since one may have been sent before the last step rebooted the host."""
    pulse = run.pulse()
    if not (pulse.service.up and pulse.beats_since(run.task_started_at) >= 2):
        wait_for_boot(run, "The host has to report to Nova twice.")
    if node_uuid := run.read(run.host).node_uuid:
        _check_parts(run, node_uuid)
    run.tell("The host reports to Nova, and has no new critical fault.", EntryKind.EVIDENCE)


def enable_service(run: Run[Job]) -> None:
    if _lasting_response(run) is HardwareResponse.ALARM:
        release.enable_service(run)
        return
    service = run.pulse(not_before=run.now).service
    if disabled_by_us(run.conf, service):
        run.nova.update_service(service.id, enabled=False, reason=FAILING_HARDWARE)
    run.tell("The compute service stays disabled for its failing hardware.", EntryKind.DECISION)


def end_maintenance(run: Run[Job]) -> None:
    if _lasting_response(run) is not HardwareResponse.DRAIN:
        release.end_maintenance(run)
        return
    text = "The host stays on maintenance for its failing hardware, until you release it."
    run.write(lambda tx: run.update(tx, message=text))


def _lasting_response(run: Run[Job]) -> HardwareResponse:
    """What the segment's policy had done about a fault that is still there."""
    before, health = run.work.find(drain.Disabled), run.read(lambda tx: _health(tx, run.host(tx)))
    if before and health.severity:
        if before.was_draining and health.response is HardwareResponse.DRAIN:
            return HardwareResponse.DRAIN
        if before.old_reason == FAILING_HARDWARE:
            return HardwareResponse.NO_NEW_SERVERS
    return HardwareResponse.ALARM


def _check_parts(run: Run[Job], node_uuid: str) -> None:
    health = run.write(lambda tx: part_health.fresh(tx, run.conf, node_uuid, run.task_started_at))
    if health is None:
        wait_for_boot(run, "The health of the host's parts is being read.")
    for part in _critical(health) if health else ():
        if part.name not in run.work.get(OldFaults).names:
            raise Stop(Status.FAILED, f"Since the host's turn began, {part}.")


def _health(tx: Tx, host: Host) -> PartHealth:
    return part_health.of_node(tx, host.node_uuid or "")


def _critical(health: PartHealth) -> list[Part]:
    return [part for part in health.faults if part.severity is PartSeverity.CRITICAL]
