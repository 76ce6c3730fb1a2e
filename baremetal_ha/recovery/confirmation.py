"""The first task of a host recovery: weigh the evidence, and take the host if it is dead."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Final

from baremetal_ha.db import guards
from baremetal_ha.db.database import Tx
from baremetal_ha.db.nodes import NODES
from baremetal_ha.db.recovery import HOSTS, JOBS, SEGMENTS
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.guard import Guard
from baremetal_ha.model.power import Power
from baremetal_ha.model.recovery import (
    UNFINISHED,
    EntryKind,
    Host,
    Maintenance,
    Notification,
    Segment,
    Status,
)
from baremetal_ha.recovery import alarms, restarts, roster
from baremetal_ha.recovery.heartbeats import Pulse, Rhythm
from baremetal_ha.recovery.run import Run, Stop, Wait, require_uncancelled
from baremetal_ha.recovery.silence import is_booting, is_busy, may_fence_silent, process_reported
from baremetal_ha.recovery.verdicts import (
    Action,
    Evidence,
    Verdict,
    brake_reason,
    judge_linked,
    judge_unlinked,
)

# Seconds for which a BMC's answer is expected at any moment.
BMC_PATIENCE: Final = 3.0
CONFIRM_HINT: Final = "Make sure that the host is off, then confirm the fence."
APPROVE_HINT: Final = "Approve the fence of each host that is really dead."


def confirm_failure(run: Run[Notification]) -> None:
    if "taken" in run.work.memory:
        return
    host, segment = run.read(lambda tx: (run.host(tx), run.segment(tx)))
    if host.node_uuid is None:
        verdict = _judge_unlinked(run, segment)
    else:
        verdict = judge_linked(_gather(run, host, host.node_uuid))

    if verdict.action is Action.IGNORE:
        # The next report may be true, so this one must not make it a duplicate.
        run.write(lambda tx: run.update(tx, fingerprint=None))
        raise Stop(Status.IGNORED, verdict.reason)
    if verdict.action is Action.WATCH:
        run.save(braked=None)
        raise Wait(verdict.reason, seconds=_until_silent(run, host))
    if verdict.action is Action.ASK_OPERATOR:
        _ask(run, host, segment, AlarmKind.CONFIRMATION, f"{verdict.reason} {CONFIRM_HINT}")
    braked = verdict.reason if verdict.action is Action.BRAKE else None
    if braked := braked or run.write(lambda tx: _take(tx, run, host, verdict)):
        run.save(braked=True)
        _ask(run, segment, segment, AlarmKind.BRAKE, f"The brake holds. {braked} {APPROVE_HINT}")
    if verdict.action is Action.FENCE_OFF:
        roster.list_early(run)


def _until_silent(run: Run[Notification], host: Host) -> float | None:
    """Seconds until the host's silence is long enough, if that is before the next look."""
    if pulse := run.engine.heartbeats.latest.get(host.name):
        left = (pulse.alone_since + pulse.rhythm.silence - run.now).total_seconds()
        if -run.conf.verify_interval < left < run.conf.verify_interval:
            # A reading is reused for a moment, and the deciding one must come after the limit.
            return float(max(left, run.conf.verify_interval / 4))
    return None


def _judge_unlinked(run: Run[Notification], segment: Segment) -> Verdict:
    if not (run.work.monitor_fenced or run.work.confirmed_by):
        raise Stop(
            Status.IGNORED, "The host has no link, and the report's host_status is not NORMAL."
        )
    seen = _with_heartbeats(run, Evidence(confirmed=run.work.confirmed_by is not None))
    verdict = judge_unlinked(seen, require_confirmation=segment.require_confirmation)
    limit = run.conf.wait_period_after_service_update
    if verdict.action is Action.WATCH and run.overdue(limit):
        raise Stop(Status.ERROR, f"Nova still sees the host as up after {limit:g} s.")
    return verdict


def _gather(run: Run[Notification], host: Host, node_uuid: str) -> Evidence:
    if run.work.memory.get("read_node") != node_uuid:
        run.write(lambda tx: _ask_for_reading(tx, run, node_uuid))
    node, guard = run.read(lambda tx: (NODES.get(tx, node_uuid), guards.of_node(tx, node_uuid)))
    fresh = guard.readings_served >= run.work.memory["ticket"]
    if not fresh and not run.overdue(BMC_PATIENCE * run.conf.verify_interval):
        raise Wait("The BMC has been asked for the power state.", briefly=True)

    power = guard.power if fresh and not guard.bmc_error else None
    if power is Power.OFF and run.overdue(
        Rhythm.of(run.conf).overdue.total_seconds(), guard.read_at
    ):
        # After a pause or a takeover, the machine may be up again.
        run.write(lambda tx: _ask_for_reading(tx, run, node_uuid))
        raise Wait("The BMC has been asked for the power state.")
    _note_reading(run, f"The BMC reports {power}." if power else _no_reading(guard))
    drop_refuted_confirmation(run, host, guard)
    pulse = run.engine.heartbeats.latest.get(host.name)
    seen = Evidence(
        power=power,
        suspended=host.link_suspended or guard.other_machine,
        busy=is_busy(node) or is_booting(run.conf, guard, pulse, run.now),
        reported=run.read(lambda tx: _accused(tx, run, power)),
        confirmed=run.work.confirmed_by is not None,
        approved=run.work.approved_by is not None,
    )
    if power is not Power.OFF or seen.suspended:
        return _with_heartbeats(run, seen)
    # A dead host does not wait for Nova: what is known already has to do.
    off_since = guard.power_changed_at or guard.read_at
    return replace(seen, heartbeats=pulse.beats_since(off_since) if pulse and off_since else 0)


def _accused(tx: Tx, run: Run[Notification], power: Power | None) -> bool:
    """Whether silence would do for a fence: a monitor says so, or something stands in for one."""
    recovery, host, segment = run.stored(tx), run.host(tx), run.segment(tx)
    if not recovery.detected or "reported" in recovery.memory:
        return True
    # The BMC's last word was off, and it has said nothing since.
    if recovery.monitor_fenced and power is None:
        return True
    return may_fence_silent(run.conf, segment, host) and not process_reported(tx, host)


def drop_refuted_confirmation(run: Run[Notification], host: Host, guard: Guard | None) -> None:
    """Or it would turn into a proof as soon as the BMC missed one answer."""
    confirmed_at = run.work.confirmed_at
    if not (confirmed_at and guard and guard.read_at and guard.read_at > confirmed_at):
        return
    if guard.power is not Power.ON or host.link_suspended or guard.other_machine:
        return

    def drop(tx: Tx) -> None:
        if run.stored(tx).confirmed_at == confirmed_at:
            run.update(tx, confirmed_at=None, confirmed_by=None)
            text = "The confirmation is void: the BMC has reported power on since."
            run.note(tx, EntryKind.DECISION, text)

    run.write(drop)


def _ask_for_reading(tx: Tx, run: Run[Notification], node_uuid: str) -> None:
    run.remember(tx, read_node=node_uuid, ticket=guards.request_reading(tx, node_uuid))
    run.engine.wake_conductor(tx, node_uuid)


def _no_reading(guard: Guard) -> str:
    return f"The BMC gives no power state. {guard.bmc_error or ''}".strip()


def _note_reading(run: Run[Notification], reading: str) -> None:
    def note(tx: Tx) -> None:
        run.remember(tx, reading=reading)
        run.note(tx, EntryKind.EVIDENCE, reading)

    if run.work.memory.get("reading") != reading:
        run.write(note)


def _with_heartbeats(run: Run[Notification], seen: Evidence) -> Evidence:
    if "first_reading" in run.work.memory:
        pulse = run.pulse()
    else:
        pulse = run.pulse(not_before=run.now)
        run.save(first_reading=pulse.read_at.isoformat())
        run.tell(
            f"Nova last heard from the host at {pulse.service.updated_at}.", EntryKind.EVIDENCE
        )
    return replace(
        seen,
        heartbeats=pulse.beats_since(datetime.fromisoformat(run.work.memory["first_reading"])),
        quiet=pulse.quiet,
        silent=pulse.silent,
        others_report=pulse.others_report,
        up_in_nova=pulse.service.up,
    )


def _ask(
    run: Run[Notification], subject: Host | Segment, segment: Segment, kind: AlarmKind, text: str
) -> None:
    if segment.observe:
        run.require_leave(segment, f"have waited for an operator: {text.rstrip('.')}")
    run.write(lambda tx: alarms.sound(tx, kind, subject, text, run.work.uuid))
    raise Wait(text)


def _take(tx: Tx, run: Run[Notification], judged: Host, verdict: Verdict) -> str | None:
    """Spend the budget, set maintenance and place the hold, all or none. Else say why not."""
    require_uncancelled(run.stored(tx))
    host, segment = run.host(tx), run.segment(tx)
    if _standing(host) != _standing(judged):
        raise Wait("The host's link or maintenance has just changed.", briefly=True)
    if not host.watched:
        raise Stop(Status.IGNORED, "The host has been put on maintenance.")
    if verdict.action is Action.FENCE_RUNNING and not run.work.approved_by:
        members = HOSTS.select(tx, segment_uuid=segment.uuid)
        down = _others_down(tx, host, members, run.engine.heartbeats.latest)
        percent = segment.max_down_percent
        percent = run.conf.host_failure.max_down_percent if percent is None else percent
        if braked := brake_reason(down, len(members), percent):
            return braked

    held_node = None if verdict.action is Action.TRUST else host.node_uuid
    deed = "fenced the host and moved" if held_node else "moved"
    run.require_leave(segment, f"have {deed} its servers: {verdict.reason.rstrip('.')}")
    # Two recoveries that counted the same hosts cannot both commit.
    SEGMENTS.touch(tx, segment)
    before = {"reserved": host.reserved, "cause": host.maintenance_cause}
    run.remember(tx, taken=before, braked=None, linked=host.node_uuid is not None)
    HOSTS.update(
        tx, host, on_maintenance=True, maintenance_cause=Maintenance.FAILURE, reserved=False
    )
    alarms.clear(tx, host.uuid, [AlarmKind.CONFIRMATION])
    run.note(
        tx, EntryKind.DECISION, f"The host has failed, and is on maintenance. {verdict.reason}"
    )
    _supersede_jobs(tx, run.work)
    run.remember(tx, restarting_servers=restarts.supersede(tx, run.work))
    if held_node:
        guards.hold(tx, held_node, run.work.uuid)
        run.engine.wake_conductor(tx, held_node)
        label = NODES.get(tx, held_node).label
        run.note(tx, EntryKind.ACTION, f"Node {label} is to be powered off and held off.")
    return None


def _standing(host: Host) -> tuple[object, ...]:
    return host.node_uuid, host.link_suspended, host.on_maintenance


def _supersede_jobs(tx: Tx, recovery: Notification) -> None:
    """A release or fence test that went on would power the host on under the recovery."""
    message = f"The host has failed, and recovery {recovery.uuid} has taken it."
    for job in JOBS.select(tx, host_uuid=recovery.host_uuid, status=UNFINISHED):
        ended = {"open_key": None, "due_at": None, "awaiting": None}
        JOBS.update(tx, job, status=Status.FAILED, message=message, epoch=job.epoch + 1, **ended)


def _others_down(tx: Tx, host: Host, members: list[Host], pulses: Mapping[str, Pulse]) -> int:
    others = [other for other in members if other.uuid != host.uuid]
    nodes = [other.node_uuid for other in others if other.node_uuid]
    off = {guard.node_uuid for guard in guards.GUARDS.select(tx, node_uuid=nodes, power=Power.OFF)}
    return sum(
        other.failed
        or other.node_uuid in off
        or (other.name in pulses and not pulses[other.name].service.up)
        for other in others
    )
