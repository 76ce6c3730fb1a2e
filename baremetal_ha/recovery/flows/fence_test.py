"""Proves a link: the empty host must fall silent when its node is fenced."""

from typing import Final

from taskflow.patterns import linear_flow

from baremetal_ha.cloud.compute import SERVICE_UPDATE_TIMEOUT
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import HOSTS
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.recovery import Job, JobKind, Status
from baremetal_ha.model.segment import Host, Maintenance
from baremetal_ha.recovery.engine.flow import JobFlow
from baremetal_ha.recovery.engine.task import Task
from baremetal_ha.recovery.flows.power_cycle import (
    Finding,
    SetAside,
    await_silence,
    drop_hold,
    hold,
)
from baremetal_ha.recovery.flows.power_on import (
    await_heartbeat,
    power_on,
)
from baremetal_ha.recovery.reporting import alarms
from baremetal_ha.recovery.run import Run, Stop, Wait
from baremetal_ha.recovery.segments import links

DISABLE_REASON: Final = "baremetal-ha: fence test"


def set_aside(run: Run[Job]) -> SetAside:
    """A host that does not report would pass any test."""
    if aside := run.work.find(SetAside):
        return aside
    pulse = run.pulse()
    if not (pulse.service.up and pulse.beats_since(run.task_started_at)):
        if run.overdue(pulse.rhythm.silence.total_seconds()):
            raise Stop(Status.FAILED, "The host does not report to Nova, so nothing can be proved.")
        raise Wait("The host has to report to Nova first.")
    if pulse.service.enabled:
        if reason := _occupied(run):
            raise Stop(Status.FAILED, reason)
        run.nova.update_service(pulse.service.id, enabled=False, reason=DISABLE_REASON)
    # A server may have been scheduled here until a moment ago.
    failure = _occupied(run)
    pulses = run.engine.heartbeats.latest
    return run.write(lambda tx: hold(tx, run, links.doubt(tx, run.host(tx), pulses) or failure))


def report_fence_test(run: Run[Job], finding: Finding) -> None:
    service = run.pulse(not_before=run.now).service
    if service.disabled_reason == DISABLE_REASON:
        run.nova.update_service(service.id, enabled=True)
    failure = finding.failure

    def put_back(tx: Tx) -> None:
        host = run.host(tx)
        if host.maintenance_cause is Maintenance.FENCE_TEST:
            host = HOSTS.update(tx, host, on_maintenance=False, maintenance_cause=None)
        if not failure:
            HOSTS.update(tx, host, fence_tested_at=tx.now, link_proof="fence test")
            alarms.clear(tx, host.uuid, [AlarmKind.JOB_FAILED])
            run.update(tx, message="The fence works, and the host is back as it was.")

    run.write(put_back)
    if failure:
        raise Stop(Status.FAILED, failure)


class FenceTest(JobFlow):
    kind = JobKind.FENCE_TEST
    rule = "os-hosts:fence_test"
    tasks = linear_flow.Flow(kind).add(
        Task(set_aside),
        Task(await_silence),
        Task(power_on),
        Task(await_heartbeat),
        Task(report_fence_test),
    )

    def admit(self, tx: Tx, host: Host, job: Job) -> None:
        links.require_usable(tx, host)
        if why := links.worked_on(tx, host):
            raise Conflict(f"The fence of host {host.name} cannot be tested: {why}.")

    def wind_down(self, run: Run[Job]) -> None:
        """Put back what the test has changed, and wait for nothing."""
        service = run.pulse(not_before=run.now).service

        def put_back(tx: Tx) -> None:
            drop_hold(tx, run)
            host = run.host(tx)
            if host.maintenance_cause is Maintenance.FENCE_TEST:
                HOSTS.update(tx, host, on_maintenance=False, maintenance_cause=None)

        run.write(put_back)
        if service.disabled_reason == DISABLE_REASON:
            run.nova.update_service(service.id, enabled=True, timeout=SERVICE_UPDATE_TIMEOUT)


def _occupied(run: Run[Job]) -> str | None:
    count = len(run.nova.servers_on(run.work.host_name))
    return f"The host has {count} servers. Move them away first." if count else None
