"""Powers on a host that has stayed off, as after a power cut."""

from taskflow.patterns import linear_flow

from baremetal_ha.db.database import Tx
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.host_failure import Taken
from baremetal_ha.model.power import Power
from baremetal_ha.model.recovery import Job, JobKind, Notification, Status, Work
from baremetal_ha.model.segment import Host
from baremetal_ha.recovery.detection import presence
from baremetal_ha.recovery.engine.flow import JobFlow
from baremetal_ha.recovery.engine.task import Task
from baremetal_ha.recovery.flows.power_on import (
    await_heartbeat,
    power_on,
    stop_powering_on,
)
from baremetal_ha.recovery.run import Run, Stop
from baremetal_ha.recovery.segments import links


def examine_host(run: Run[Job]) -> None:
    """A host that a person has set aside is left off."""
    if run.work.forced or run.read(run.host).reserved:
        return
    disabled = presence.disabled_by_a_person(run.conf, run.pulse().service)
    if disabled and not any(map(presence.is_running, run.nova.servers_on(run.work.host_name))):
        text = "A person has disabled the host and no server runs on it, so it is left off."
        raise Stop(Status.FINISHED, f"{text} --force starts it all the same.")


def report_start(run: Run[Job]) -> None:
    run.write(lambda tx: run.update(tx, message="The host is on, and reports to Nova."))


class Start(JobFlow):
    kind = JobKind.START
    rule = "os-hosts:power_on"
    tasks = linear_flow.Flow(kind).add(
        Task(examine_host),
        Task(power_on),
        Task(await_heartbeat),
        Task(report_start),
    )

    def admit(self, tx: Tx, host: Host, job: Job) -> None:
        fencing = links.require_usable(tx, host)
        if not (host.watched or job.forced):
            raise Conflict(f"Host {host.name} is on maintenance. --force starts it all the same.")
        if fencing.power is Power.ON:
            raise Conflict(f"Host {host.name} is on already.")

    def runs_beside(self, other: Work) -> bool:
        """In an outage each host has a recovery, which stands back."""
        return isinstance(other, Notification) and other.is_host_failure and not other.has(Taken)

    def give_up(self, tx: Tx, run: Run[Job]) -> None:
        stop_powering_on(tx, run)
