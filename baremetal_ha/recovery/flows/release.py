"""Returns a host to service."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Final

from taskflow.patterns import linear_flow

from baremetal_ha.cloud.errors import CloudRefused
from baremetal_ha.conf import Config
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.downtime import OUTAGES
from baremetal_ha.db.queries.recovery import (
    HOSTS,
    JOBS,
    NOTIFICATIONS,
    SEGMENTS,
    VMOVES,
    created_since,
)
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.host_failure import Staying
from baremetal_ha.model.recovery import (
    UNFINISHED,
    EntryKind,
    Job,
    JobKind,
    Notification,
    Status,
    Work,
)
from baremetal_ha.model.segment import Host
from baremetal_ha.model.work_state import WorkState
from baremetal_ha.recovery.detection import presence
from baremetal_ha.recovery.engine.flow import JobFlow
from baremetal_ha.recovery.engine.orders import supersede_jobs
from baremetal_ha.recovery.engine.task import Task
from baremetal_ha.recovery.flows import power_on_policy
from baremetal_ha.recovery.flows.bring_back import BringBack, servers_away
from baremetal_ha.recovery.flows.comeback import restore_servers
from baremetal_ha.recovery.flows.power_on import (
    await_heartbeat,
    power_on,
    stop_powering_on,
    wait_for_boot,
)
from baremetal_ha.recovery.reporting import alarms, downtime, timeline
from baremetal_ha.recovery.run import Run
from baremetal_ha.recovery.segments import links
from baremetal_ha.recovery.segments.hosts import is_being_serviced

# What a host that reports and is in service has put behind it.
_SETTLED: Final = (
    *(AlarmKind.SILENT, AlarmKind.DOWN, AlarmKind.UNFENCED, AlarmKind.CONFIRMATION),
    *(AlarmKind.RESTART_BLOCKED, AlarmKind.FLAPPING, AlarmKind.JOB_FAILED, AlarmKind.HOST_READY),
)


@dataclass(frozen=True)
class BringBackWanted(WorkState, key="bring_back_wanted"):
    """Once the host is in service, a job migrates back the servers that have left it."""


def clear_forced_down(run: Run[Job]) -> None:
    service = run.pulse(not_before=run.now).service
    # Until then the host still has the disks of servers that now run elsewhere.
    if left := sum(found.status == "done" for found in run.nova.evacuations(service.host)):
        wait_for_boot(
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
            wait_for_boot(run, str(error))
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
        HOSTS.update(
            tx, host, on_maintenance=False, maintenance_cause=None, draining=False, noticed=None
        )
        alarms.clear(tx, host.uuid, _SETTLED)
        message = "The host is back in service."
        if down := OUTAGES.count(tx, host_uuid=host.uuid, ended_at=None):
            message = f"{message} Servers that are still down: {down}."
        else:
            alarms.clear(tx, host.uuid, [AlarmKind.RECOVERY_FAILED])
        if host.down_since is None:
            downtime.end_failure(tx, host)
        # A report from now on is of a new failure, however like the last one it looks.
        window = timedelta(seconds=run.conf.duplicate_notification_detection_interval)
        recent = created_since(NOTIFICATIONS, tx.now - window)
        for report in NOTIFICATIONS.select(tx, recent, host_uuid=host.uuid):
            NOTIFICATIONS.update(tx, report, fingerprint=None)
        run.update(tx, message=message)

    run.write(end)


class Release(JobFlow):
    kind = JobKind.RELEASE
    rule = "os-hosts:release"
    request = BringBackWanted
    tasks = linear_flow.Flow(kind).add(
        Task(power_on),
        Task(await_heartbeat),
        Task(restore_servers),
        Task(clear_forced_down),
        Task(enable_service),
        Task(end_maintenance),
    )

    def admit(self, tx: Tx, host: Host, job: Job) -> None:
        if (by := job.requested_by) is None:
            return
        fencing = links.fence_state_of(tx, host)
        if is_being_serviced(tx, host):
            raise Conflict(f"The node of host {host.name} is being serviced. Wait for that to end.")
        if not (host.on_maintenance or host.draining or (fencing and fencing.held_by)):
            raise Conflict(f"Host {host.name} is in service: it is not on maintenance or held off.")
        by_policy = {"kind": self.kind, "requested_by": None, "status": UNFINISHED}
        if JOBS.count(tx, host_uuid=host.uuid, **by_policy):
            supersede_jobs(tx, host.uuid, f"{by} has asked for a release, which takes over.")

    def runs_beside(self, other: Work) -> bool:
        """A recovery whose last servers wait for their host needs this job."""
        return other.has(Staying)

    def give_up(self, tx: Tx, run: Run[Job]) -> None:
        stop_powering_on(tx, run)

    def close(self, tx: Tx, run: Run[Job], ended: Job) -> None:
        if not (ended.status is Status.FINISHED and ended.has(BringBackWanted)):
            return
        # The release has heard from the host, which detection may not have recorded yet.
        host = replace(run.host(tx), down_since=None)
        try:
            job = BringBack().open(tx, host, ended.requested_by, servers_away(tx, ended))
            run.note(tx, EntryKind.ACTION, f"Job {job.uuid} brings the servers back.")
        except Conflict as error:
            run.note(tx, EntryKind.DECISION, f"No server is brought back. {error}")


def open_by_policy(tx: Tx, conf: Config, recovery: Notification) -> None:
    """Call once a host's recovery has finished."""
    host = HOSTS.get(tx, recovery.host_uuid)
    segment = SEGMENTS.get(tx, host.segment_uuid)
    if not (segment.auto_release and host.failed):
        return
    moves = VMOVES.select(tx, work_uuid=recovery.uuid)
    why = power_on_policy.obstacle(tx, conf, recovery, moves)
    rebuilt = [move for move in power_on_policy.departed(moves) if move.rebuild]
    if rebuilt and not why:
        why = f"It has the only old disk of {rebuilt[0].instance_name}, which was rebuilt."
    if flapping := power_on_policy.flap_reason(tx, conf, host, segment):
        alarms.sound(tx, AlarmKind.FLAPPING, host, flapping, recovery.uuid)
    try:
        if not why:
            job = Release().open(tx, host, None)
    except Conflict as error:
        why = str(error)
    text = f"does not release the host. {why}" if why else f"starts release {job.uuid}."
    timeline.note(tx, recovery, EntryKind.DECISION, f"The segment's policy {text}")
