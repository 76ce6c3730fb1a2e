"""The first task of a host recovery: weigh the evidence, and take the host if it is dead."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Final, NoReturn

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import fence_states
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.recovery import HOSTS, SEGMENTS, VMOVES
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.host_failure import (
    FenceChecks,
    InterruptedRestarts,
    Judgement,
    ReadingRequest,
    Taken,
)
from baremetal_ha.model.move import MoveStatus
from baremetal_ha.model.power import Power
from baremetal_ha.model.recovery import EntryKind, Notification, Status
from baremetal_ha.model.segment import Host, Maintenance, Segment
from baremetal_ha.recovery.detection import evidence, outages, presence
from baremetal_ha.recovery.detection.heartbeats import Pulse
from baremetal_ha.recovery.detection.verdicts import (
    Action,
    Verdict,
    brake_reason,
    judge_linked,
    judge_unlinked,
)
from baremetal_ha.recovery.engine.orders import supersede_jobs
from baremetal_ha.recovery.flows import server_failure
from baremetal_ha.recovery.flows.host_failure import server_list, withdrawal
from baremetal_ha.recovery.reporting import alarms, failure_watch
from baremetal_ha.recovery.run import Run, Stop, Wait, require_uncancelled
from baremetal_ha.recovery.segments import links

# In verify intervals.
_OUTAGE_LOOK: Final = 5
_MAY_RUN: Final = (Action.FENCE_RUNNING, Action.FENCE_FEEDS)


def confirm_hint(host: Host) -> str:
    return (
        "Make sure that the host is off, then confirm the fence with "
        f"`baremetal-ha recovery confirm-fence {host.name}`."
    )


def approve_hint(name: str) -> str:
    return f"If it is really dead, run `baremetal-ha recovery approve-fence {name}`."


def confirm_failure(run: Run[Notification]) -> Taken:
    withdrawal.restore_service(run)
    taken = run.work.find(Taken)
    if taken and not run.work.get(Judgement).again:
        return taken
    host, segment = run.read(lambda tx: (run.host(tx), run.segment(tx)))
    if host.in_outage and not (run.work.approved_by or run.work.confirmed_by):
        # Every host of the segment may be here, and detection tells when one is back.
        _stop_asking(run)
        raise Wait(outages.reason_for(host), seconds=_OUTAGE_LOOK * run.conf.verify_interval)
    if host.node_uuid is None:
        verdict = _judge_unlinked(run, host, segment)
    else:
        verdict = judge_linked(evidence.of_linked(run, host, segment, host.node_uuid))

    if verdict.action is Action.IGNORE and taken:
        run.write(lambda tx: _restart_in_place(tx, run, verdict))
        raise Wait("The host is back, so its servers are restarted there.")
    if verdict.action is Action.IGNORE:
        withdrawn = " The fence was withdrawn." if run.work.get(Judgement).withdrawn else ""
        raise Stop(Status.IGNORED, verdict.reason + withdrawn)
    if verdict.action is Action.WATCH:
        _stop_asking(run)
        raise Wait(verdict.reason, seconds=_until_silent(run, host))
    if verdict.action is Action.ASK_CONFIRMATION:
        _ask(run, host, segment, AlarmKind.CONFIRMATION, f"{verdict.reason} {confirm_hint(host)}")
    if verdict.action is Action.ASK_APPROVAL:
        text = f"{verdict.reason} {approve_hint(host.name)}"
        _ask(run, host, segment, AlarmKind.CONFIRMATION, text)
    braked = verdict.reason if verdict.action is Action.BRAKE else None
    if braked := braked or run.write(lambda tx: _take(tx, run, host, verdict)):
        held = f"The brake holds the fence of {host.name}, which may still be running."
        text = f"{held} {braked} {approve_hint(host.name)}"
        # One alarm stands for every host of the segment that waits, now or later.
        alarm = (
            f"The brake holds the fence of each silent host that may still be running. {braked} "
            "`baremetal-ha status` names each host that waits, and the command that lets it go on."
        )
        _ask(run, segment, segment, AlarmKind.BRAKE, text, alarm)
    if verdict.action is Action.FENCE_OFF:
        server_list.list_early(run)
    return run.work.get(Taken)


def _restart_in_place(tx: Tx, run: Run[Notification], verdict: Verdict) -> None:
    """The host was to be fenced a second time, and has come back first."""
    for move in VMOVES.select(tx, work_uuid=run.work.uuid):
        if move.on_source and move.status is not MoveStatus.IGNORED:
            why = move.stays_because or "its host has come back"
            VMOVES.update(tx, move, stays_because=why, rebuild=False, status=MoveStatus.ONGOING)
    run.note(tx, EntryKind.DECISION, f"Nothing is moved or rebuilt. {verdict.reason}")
    run.keep(tx, replace(run.work.get(Judgement), again=False))
    run.update(tx, cursor=len(run.work.plan) - 1, task_started_at=tx.now)


def _until_silent(run: Run[Notification], host: Host) -> float | None:
    """Seconds until the host's silence is long enough, if that is before the next look."""
    if pulse := run.engine.heartbeats.latest.get(host.name):
        left = (pulse.alone_since + pulse.rhythm.silence - run.now).total_seconds()
        if -run.conf.verify_interval < left < run.conf.verify_interval:
            # A reading is reused for a moment, and the deciding one must come after the limit.
            return float(max(left, run.conf.verify_interval / 4))
    return None


def _judge_unlinked(run: Run[Notification], host: Host, segment: Segment) -> Verdict:
    work = run.work
    if not (work.monitor_fenced or work.confirmed_by or work.detected or work.has(ReadingRequest)):
        raise Stop(
            Status.IGNORED, "The host has no link, and the report's host_status is not NORMAL."
        )
    seen = evidence.of_unlinked(run, host, segment)
    verdict, limit = judge_unlinked(seen), run.conf.wait_period_after_service_update
    if verdict.action is Action.WATCH and not seen.outage and run.overdue(limit):
        raise Stop(Status.ERROR, f"Nova still sees the host as up after {limit:g} s.")
    return verdict


def _ask(
    run: Run[Notification],
    subject: Host | Segment,
    segment: Segment,
    kind: AlarmKind,
    text: str,
    alarm: str | None = None,
) -> NoReturn:
    if segment.observe:
        run.require_leave(segment, f"have waited for an operator: {text.rstrip('.')}")

    def ask(tx: Tx) -> None:
        run.keep(tx, replace(run.work.get(Judgement), asking=True, braked=kind is AlarmKind.BRAKE))
        alarms.sound(tx, kind, subject, alarm or text, run.work.uuid)

    run.write(ask)
    raise Wait(text)


def _stop_asking(run: Run[Notification]) -> None:
    def stop(tx: Tx) -> None:
        run.keep(tx, replace(judgement, asking=False, braked=False))
        alarms.clear(tx, run.work.host_uuid, [AlarmKind.CONFIRMATION])

    judgement = run.work.get(Judgement)
    if judgement.asking or judgement.braked:
        run.write(stop)


def _take(tx: Tx, run: Run[Notification], judged: Host, verdict: Verdict) -> str | None:
    """Spend the budget, set maintenance and place the hold, all or none. Else say why not."""
    work = run.stored(tx)
    require_uncancelled(work)
    host, segment, pulses = run.host(tx), run.segment(tx), run.engine.heartbeats.latest
    if _link_and_maintenance(host) != _link_and_maintenance(judged):
        raise Wait("The host's link or maintenance has just changed.", briefly=True)
    ordered = work.approved_by or work.confirmed_by
    if not (host.watched or ordered or work.has(Taken)):
        raise Stop(Status.IGNORED, "The host has been put on maintenance.")
    if not ordered and (outage := outages.reason_to_wait(tx, run.conf, host, pulses)):
        raise Wait(outage)
    if verdict.action in _MAY_RUN and not work.approved_by:
        members = HOSTS.select(tx, segment_uuid=segment.uuid)
        percent = segment.max_down_percent
        percent = run.conf.host_failure.max_down_percent if percent is None else percent
        if braked := brake_reason(_others_down(tx, host, members, pulses), len(members), percent):
            return braked

    dumping = verdict.action is Action.SPARE_DUMP
    held_node = None if dumping or verdict.action is Action.TRUST else host.node_uuid
    deed = "fenced the host and moved" if held_node else "moved"
    run.require_leave(segment, f"have {deed} its servers: {verdict.reason.rstrip('.')}")
    # Two recoveries that counted the same hosts cannot both commit.
    SEGMENTS.touch(tx, segment)
    fencing = links.fence_state_of(tx, host)
    contact = run.engine.monitors.contact(host.name)
    found = work.find(Taken) or Taken(
        reserved=host.reserved,
        cause=host.maintenance_cause,
        on_maintenance=host.on_maintenance,
        planned=not host.watched or bool(fencing and fencing.off_on_request),
        monitored=bool(contact and contact.ran_to_the_end(pulses.get(host.name))),
    )
    may_run = verdict.action in _MAY_RUN
    checks = replace(
        work.get(FenceChecks),
        bystanders=links.bystanders(tx, host, pulses) if may_run else [],
        look_alikes=links.look_alikes(tx, host, pulses) if may_run else [],
        proved_at=None,
    )
    run.keep(
        tx,
        replace(found, linked=host.node_uuid is not None),
        checks,
        replace(work.get(Judgement), asking=False, braked=False, again=False, withdrawn=False),
    )
    host = HOSTS.update(
        tx,
        host,
        on_maintenance=True,
        maintenance_cause=Maintenance.FAILURE,
        reserved=False,
        in_outage=False,
        excused_until=None,
        dumping_for=work.uuid if dumping else None,
        **presence.going_down(host, fencing, pulses.get(host.name), tx.now),
    )
    failure_watch.note_taken(tx, run.engine, host, work.uuid)
    alarms.clear(tx, host.uuid, [AlarmKind.CONFIRMATION])
    run.note(
        tx, EntryKind.DECISION, f"The host has failed, and is on maintenance. {verdict.reason}"
    )
    # A job that went on would power the host on under the recovery.
    supersede_jobs(tx, host.uuid, f"The host has failed, and recovery {work.uuid} has taken it.")
    restarting = {*work.get(InterruptedRestarts).server_ids, *server_failure.supersede(tx, work)}
    run.keep(tx, InterruptedRestarts(sorted(restarting)))
    tx.after_commit(run.engine.runtime.right_of_way.claim)
    if held_node:
        fence_states.hold(tx, held_node, work.uuid, feeds_only=verdict.action is Action.FENCE_FEEDS)
        run.engine.wake_conductor(tx, held_node)
        label = NODES.get(tx, held_node).label
        run.note(tx, EntryKind.ACTION, f"Node {label} is to be powered off and held off.")
    return None


def _link_and_maintenance(host: Host) -> tuple[object, ...]:
    return host.node_uuid, host.link_suspended, host.on_maintenance


def _others_down(tx: Tx, host: Host, members: list[Host], pulses: Mapping[str, Pulse]) -> int:
    others = [other for other in members if other.uuid != host.uuid]
    nodes = [other.node_uuid for other in others if other.node_uuid]
    off = {
        fencing.node_uuid
        for fencing in fence_states.FENCE_STATES.select(tx, node_uuid=nodes, power=Power.OFF)
    }
    return sum(
        other.failed
        or other.node_uuid in off
        or (other.name in pulses and not pulses[other.name].service.up)
        for other in others
    )
