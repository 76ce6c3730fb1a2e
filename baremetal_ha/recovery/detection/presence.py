"""Whether a host is there, from its BMC's reading and its heartbeats. No I/O."""

from datetime import datetime, timedelta
from typing import Final

from baremetal_ha.cloud.compute import ComputeService, Server
from baremetal_ha.conf import Config
from baremetal_ha.model.fence_state import FenceState
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import Power
from baremetal_ha.model.segment import Absence, Host, Segment
from baremetal_ha.recovery.detection.heartbeats import Pulse
from baremetal_ha.recovery.detection.monitors.contact import Contact

OWN_REASON_PREFIX: Final = "baremetal-ha: "
FAILING_HARDWARE: Final = f"{OWN_REASON_PREFIX}failing hardware"
_POWER_ON_WITHIN: Final = timedelta(minutes=5)
_RUNNING: Final = frozenset({"active", "paused", "rescued", "resized"})


def distrust(host: Host, fencing: FenceState | None) -> str | None:
    """Why nothing that the linked node says or does concerns this host, if so."""
    return host.link_suspended or (fencing.other_machine if fencing else None)


def reads_off(host: Host, fencing: FenceState | None) -> bool:
    return bool(
        fencing
        and fencing.power is Power.OFF
        and not (fencing.bmc_error or distrust(host, fencing))
    )


def power_since(fencing: FenceState) -> datetime:
    return fencing.power_changed_at or fencing.created_at


def is_down(host: Host, fencing: FenceState | None, pulse: Pulse | None) -> bool:
    """Once a host is down, only a heartbeat brings it back."""
    if pulse is None:
        return host.down_since is not None
    if host.down_since:
        clock_set_back = host.down_since > pulse.read_at + pulse.rhythm.overdue
        return not (pulse.reporting and (pulse.beats_since(host.down_since) or clock_set_back))
    down_in_nova = not (pulse.service.up or pulse.service.forced_down or pulse.reporting)
    return pulse.quiet or down_in_nova or (pulse.overdue and reads_off(host, fencing))


def is_doubted(host: Host, fencing: FenceState | None, pulse: Pulse) -> bool:
    """One witness is enough for this, so it is a reason to wait and never a reason to act."""
    off = fencing and reads_off(host, fencing) and not pulse.beats_since(power_since(fencing))
    return bool(off) or pulse.overdue or is_down(host, fencing, pulse)


def going_down(
    host: Host, fencing: FenceState | None, pulse: Pulse | None, now: datetime
) -> JsonObject:
    """The changes that record a host as down."""
    lost_power = reads_off(host, fencing) or host.absence is Absence.POWER_LOST
    return {
        "down_since": host.down_since or now,
        "last_heard": host.last_heard or (pulse.service.updated_at if pulse else None),
        "absence": Absence.POWER_LOST if lost_power else Absence.SILENT,
        "back_since": None,
    }


def is_busy(node: Node) -> bool:
    # A failed operation keeps its target, for as long as nobody looks.
    provisioning = node.target_provision_state and not node.provision_state.endswith("failed")
    return bool(node.target_power_state or provisioning)


def is_booting(conf: Config, fencing: FenceState, now: datetime) -> bool:
    """This service changed its power, it has not been heard since, and it came on only lately."""
    if fencing.commanded_at is None:
        return False
    came_on = power_since(fencing) if fencing.power is Power.ON else fencing.commanded_at
    return now - max(fencing.commanded_at, came_on) < timedelta(seconds=conf.host_failure.boot_wait)


def has_failed_to_boot(
    conf: Config, fencing: FenceState, contact: Contact | None, now: datetime
) -> bool:
    if contact and contact.failed_to_boot(now, conf.host_failure.boot_wait):
        return True
    if fencing.commanded_at is None or is_booting(conf, fencing, now):
        return False
    # A machine that came on much later was switched on by a person, who may be at its console.
    return (
        fencing.power is Power.ON and power_since(fencing) - fencing.commanded_at < _POWER_ON_WITHIN
    )


def disabled_by_us(conf: Config, service: ComputeService) -> bool:
    reason = service.disabled_reason or ""
    ours = (conf.host_failure.service_disable_reason, conf.process_failure.service_disable_reason)
    return not service.enabled and (reason in ours or reason.startswith(OWN_REASON_PREFIX))


def disabled_by_a_person(conf: Config, service: ComputeService) -> bool:
    return not (service.enabled or disabled_by_us(conf, service))


def is_running(server: Server) -> bool:
    """As far as Nova knows. A dead host's servers keep their last state."""
    if server.task_state in ("powering-on", "powering-off"):
        return server.task_state == "powering-on"
    return server.vm_state in _RUNNING


def may_fence_silent(conf: Config, segment: Segment, host: Host) -> bool:
    """Whether silence alone will do. After a PROCESS report it has another explanation."""
    opted_in = segment.fence_on_silence
    opted_in = conf.host_failure.fence_on_silence if opted_in is None else opted_in
    return opted_in and not host.on_maintenance


def is_dumping(conf: Config, host: Host, now: datetime) -> bool:
    gap = timedelta(seconds=conf.host_failure.kdump_notice_gap)
    return host.dump_noticed_at is not None and abs(now - host.dump_noticed_at) < gap
