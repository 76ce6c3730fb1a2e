"""The tasks that power a host on and wait until it reports, for every job that does so."""

from dataclasses import dataclass
from functools import partial
from typing import NoReturn

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import fence_states
from baremetal_ha.db.queries.recovery import HOSTS
from baremetal_ha.model.fence_state import FenceState
from baremetal_ha.model.power import Power
from baremetal_ha.model.recovery import (
    EntryKind,
    Job,
    Status,
)
from baremetal_ha.model.work_state import WorkState
from baremetal_ha.recovery.detection import presence
from baremetal_ha.recovery.flows import power_on_policy
from baremetal_ha.recovery.run import Run, Stop, Wait, require_uncancelled, require_unpaused
from baremetal_ha.recovery.segments import links


@dataclass(frozen=True)
class PoweredOn(WorkState, key="powered_on"):
    """The job has ended the hold on its host, or has asked for its power."""


@dataclass(frozen=True)
class PowerAwaited(WorkState, key="power_awaited"):
    """The job has done what it can to power its host on, and has yet to see that it is."""


def power_on(run: Run[Job]) -> None:
    """It is not done until the BMC reads on, or the host shows that it runs."""
    if not run.work.has(PowerAwaited):
        _ask_for_power(run)
    host, fencing = run.read(lambda tx: (run.host(tx), links.fence_state_of(tx, run.host(tx))))
    if fencing and fencing.power_on_wanted:
        _await_power(run, fencing, run.pulse().beats_since(run.task_started_at))
    elif host.down_since and (fencing is None or presence.distrust(host, fencing)):
        text = "The host does not report to Nova yet, and has no link through which to power it on."
        # A fence test has powered on whichever machine it had powered off.
        if fencing is None or fencing.power is not Power.ON:
            wait_for_boot(run, text)
    run.write(lambda tx: run.forget(tx, PowerAwaited))


def _ask_for_power(run: Run[Job]) -> None:
    host = run.read(run.host)
    if host.dumping_for and run.work.requested_by is None:
        wait_for_boot(run, "The host is still writing its crash dump.")
    fencing = run.read(lambda tx: links.fence_state_of(tx, host))
    is_off = host.down_since or (fencing and (fencing.held_by or fencing.power is not Power.ON))
    waived = run.work.forced and host.failed
    if is_off and not waived and (doomed := power_on_policy.doomed_disks(run.nova, host.name)):
        raise Stop(Status.FAILED, doomed)

    def drop_hold(tx: Tx) -> None:
        require_uncancelled(run.stored(tx))
        if run.work.requested_by is None:
            require_unpaused(run.segment(tx))
        run.keep(tx, PowerAwaited())
        host = HOSTS.update(tx, run.host(tx), dumping_for=None)
        fencing = links.fence_state_of(tx, host)
        if fencing is None or not (fencing.held_by or fencing.power is not Power.ON):
            return
        # A fence test undoes its own power-off, whichever machine that has hit.
        sending = fencing.held_by == run.work.uuid or not presence.distrust(host, fencing)
        fence_states.release(tx, fencing.node_uuid, power_on=sending)
        run.keep(tx, PoweredOn())
        run.engine.wake_conductor(tx, fencing.node_uuid)
        text = "The node is no longer held off, and is to be powered on."
        if not fencing.held_by:
            text = "The node is to be powered on."
        if not sending:
            text = "Nothing is sent through the suspended link. Power the host on yourself."
        run.note(tx, EntryKind.ACTION, text)

    run.write(drop_hold)


def await_heartbeat(run: Run[Job]) -> None:
    heard = run.pulse().beats_since(run.task_started_at)
    fencing = run.read(lambda tx: links.fence_state_of(tx, run.host(tx)))
    if fencing and fencing.power_on_wanted:
        _await_power(run, fencing, heard)
    if not heard:
        wait_for_boot(run, "The host does not report to Nova yet.")
    if run.work.has(PoweredOn):
        run.write(partial(_end_boot, run))
    run.tell("The host reports to Nova.", EntryKind.EVIDENCE)


def _await_power(run: Run[Job], fencing: FenceState, heard: int) -> None:
    """Until the BMC has read on, a new power loss would pass for the one that we caused."""
    if not (heard and (fencing.bmc_error or fencing.other_machine)):
        trouble = fencing.fence_error or fencing.bmc_error or ""
        wait_for_boot(run, f"The BMC has not reported power on yet. {trouble}".strip())


def _end_boot(run: Run[Job], tx: Tx) -> None:
    """Or a host that froze before its next heartbeat would be excused as still booting."""
    if fencing := links.fence_state_of(tx, run.host(tx)):
        fence_states.FENCE_STATES.update(tx, fencing, commanded_at=None)


def stop_powering_on(tx: Tx, run: Run[Job]) -> None:
    """For a job that has failed: the machine must not come on later, while it is being mended."""
    fencing = links.fence_state_of(tx, run.host(tx))
    if fencing and run.work.has(PoweredOn):
        fence_states.FENCE_STATES.update(tx, fencing, power_on_wanted=False)


def wait_for_boot(run: Run[Job], reason: str) -> NoReturn:
    limit = run.conf.host_failure.boot_wait
    if run.overdue(limit):
        raise Stop(Status.FAILED, f"Gave up after {limit:g} s. {reason}")
    raise Wait(reason)
