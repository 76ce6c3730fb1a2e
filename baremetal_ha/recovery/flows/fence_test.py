"""Proves a link: the empty host must fall silent when its node is fenced."""

from dataclasses import dataclass
from typing import Final

from taskflow.patterns import linear_flow

from baremetal_ha.cloud.compute import SERVICE_UPDATE_TIMEOUT
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import fence_states
from baremetal_ha.db.queries.recovery import HOSTS
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.recovery import (
    EntryKind,
    Host,
    Job,
    JobKind,
    Maintenance,
    Status,
)
from baremetal_ha.model.work_state import WorkState
from baremetal_ha.recovery.detection.heartbeats import BEATS_AGAINST_OFF
from baremetal_ha.recovery.engine.flow import JobFlow
from baremetal_ha.recovery.engine.task import Task
from baremetal_ha.recovery.flows.power_on import (
    await_heartbeat,
    power_on,
)
from baremetal_ha.recovery.reporting import alarms
from baremetal_ha.recovery.run import Run, Stop, Wait, require_uncancelled
from baremetal_ha.recovery.segments import links

DISABLE_REASON: Final = "baremetal-ha: fence test"
# Seconds for which a node stays off in the hope that other hosts report again.
WITNESS_WAIT: Final = 60.0


@dataclass(frozen=True)
class SetAside(WorkState, key="set_aside"):
    """The empty host is held off, unless something is in the way."""

    obstacle: str | None = None


@dataclass(frozen=True)
class Finding(WorkState, key="fence_test_finding"):
    failure: str | None = None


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
    return run.write(lambda tx: _hold(tx, run, failure))


def await_silence(run: Run[Job], aside: SetAside) -> Finding:
    """Whatever it finds, the tasks after it bring the host back."""
    if failure := aside.obstacle or run.work.get(Finding).failure:
        return Finding(failure)
    fencing = run.read(lambda tx: links.fence_state_of(tx, run.host(tx)))
    if fencing is None or fencing.fenced_at is None:
        limit = run.conf.host_failure.fence_alarm_after
        if not run.overdue(limit):
            raise Wait("There is no proof yet that the node is off.")
        cause = (fencing and (fencing.fence_error or fencing.bmc_error)) or ""
        return Finding(f"The node was not proved off within {limit:g} s. {cause}".strip())
    pulse = run.pulse()
    if pulse.beats_since(fencing.fenced_at) >= BEATS_AGAINST_OFF:
        return run.write(lambda tx: _wrong_machine(tx, run))
    silence = pulse.rhythm.silence.total_seconds()
    if not (pulse.quiet and run.overdue(silence, fencing.fenced_at)):
        raise Wait("The node is off. The host has to miss two heartbeats.")
    if pulse.silent or len(run.engine.heartbeats.latest) == 1:
        text = (
            f"The host fell silent once the node was proved off through {fencing.fenced_through}."
        )
        run.tell(text, EntryKind.EVIDENCE)
        return Finding()
    if run.overdue(silence + WITNESS_WAIT, fencing.fenced_at):
        return Finding("No other host reports to Nova either, so the silence proves nothing.")
    raise Wait("The node is off. Other hosts have to report while this one does not.")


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

    def wind_down(self, run: Run[Job]) -> None:
        """Put back what the test has changed, and wait for nothing."""
        service = run.pulse(not_before=run.now).service

        def put_back(tx: Tx) -> None:
            host = run.host(tx)
            fencing = links.fence_state_of(tx, host)
            if fencing and fencing.held_by == run.work.uuid:
                fence_states.release(tx, fencing.node_uuid, power_on=True)
                run.engine.wake_conductor(tx, fencing.node_uuid)
            if host.maintenance_cause is Maintenance.FENCE_TEST:
                HOSTS.update(tx, host, on_maintenance=False, maintenance_cause=None)

        run.write(put_back)
        if service.disabled_reason == DISABLE_REASON:
            run.nova.update_service(service.id, enabled=True, timeout=SERVICE_UPDATE_TIMEOUT)


def _occupied(run: Run[Job]) -> str | None:
    count = len(run.nova.servers_on(run.work.host_name))
    return f"The host has {count} servers. Move them away first." if count else None


def _hold(tx: Tx, run: Run[Job], failure: str | None) -> SetAside:
    require_uncancelled(run.stored(tx))
    host = run.host(tx)
    fencing = links.fence_state_of(tx, host)
    if fencing is None or fencing.held_by or host.link_suspended or fencing.other_machine:
        failure = "The link has changed since the test was asked for."
    elif doubt := links.doubt(tx, host, run.engine.heartbeats.latest):
        failure = doubt
    elif not failure:
        if not host.on_maintenance:
            HOSTS.update(tx, host, on_maintenance=True, maintenance_cause=Maintenance.FENCE_TEST)
        fence_states.hold(tx, fencing.node_uuid, run.work.uuid)
        run.engine.wake_conductor(tx, fencing.node_uuid)
        run.note(tx, EntryKind.ACTION, f"The host is empty. Node {fencing.node_uuid} is fenced.")
    run.keep(tx, aside := SetAside(failure))
    return aside


def _wrong_machine(tx: Tx, run: Run[Job]) -> Finding:
    reason = "the host kept reporting while a fence test held its node off"
    links.suspend(tx, run.host(tx), reason, contradicted=True)
    finding = Finding("The host kept reporting while the node was off: the link is wrong.")
    run.keep(tx, finding)
    return finding
