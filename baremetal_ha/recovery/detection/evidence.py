"""Gathers what a verdict needs: fresh readings from the BMCs, heartbeats, and people's doings."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Final

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import fence_states
from baremetal_ha.db.queries.fence_states import FENCE_STATES
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.recovery import HOSTS, NOTIFICATIONS
from baremetal_ha.model.fence_state import FenceState
from baremetal_ha.model.host_failure import Judgement, ReadingRequest, Reported
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import Power
from baremetal_ha.model.recovery import (
    UNFINISHED,
    EntryKind,
    Notification,
    NotificationType,
    Status,
)
from baremetal_ha.model.segment import Host, Segment
from baremetal_ha.recovery.detection import outages, presence, witnesses
from baremetal_ha.recovery.detection.heartbeats import Pulse, Rhythm
from baremetal_ha.recovery.detection.verdicts import Evidence, UnlinkedEvidence
from baremetal_ha.recovery.run import Run, Wait
from baremetal_ha.recovery.segments import links

# In verify intervals: how long a BMC's answer is expected at any moment.
BMC_PATIENCE: Final = 3.0
_ASKED: Final = "The BMC has been asked for the power state."


def of_linked(run: Run[Notification], host: Host, segment: Segment, node_uuid: str) -> Evidence:
    work = run.work
    node, fencing, fresh = _read_bmc(run, host, node_uuid)
    suspended = presence.distrust(host, fencing)
    answers = fresh and not fencing.bmc_error
    power = fencing.power if answers and not suspended else None
    _note_reading(run, fencing, answers)
    drop_refuted_confirmation(run, host, fencing)

    reported_at = _reported_at(work)
    contact = run.engine.monitors.contact(host.name)
    # A host that is off and accused does not wait for Nova: what is known already has to do.
    accused = reported_at or (contact and contact.silent)
    known = run.engine.heartbeats.latest.get(host.name)
    pulse = known if power is Power.OFF and accused else run.pulse()
    contact = run.engine.monitors.contact(host.name)
    process_reports = run.read(lambda tx: _process_reports(tx, host))
    stops = [r for r in process_reports if r.payload.get("process_name") == "nova-compute"]
    observed = witnesses.Observed(
        now=run.now,
        since=_doubted_since(work),
        pulse=pulse,
        contact=contact,
        power=power,
        power_since=presence.power_since(fencing),
        bmc_failing=bool(fencing.bmc_error) and not suspended,
        reported_at=reported_at,
        compute_stopped_at=stops[-1].created_at if stops else None,
        dumping=presence.is_dumping(run.conf, host, run.now),
        failed_to_boot=presence.has_failed_to_boot(run.conf, fencing, contact, run.now),
        operator=work.approved_by,
    )
    pulses, may_run = run.engine.heartbeats.latest, power is not Power.OFF
    switched_off = power is Power.OFF and fencing.off_on_request and not host.failed
    unheard = _unheard(run, pulses) if observed.monitor_accuses else ()
    return Evidence(
        testimonies=witnesses.hear(observed),
        power=power,
        bmc_answers=not fencing.bmc_error,
        reading_due=not (fresh or fencing.bmc_error),
        suspended=suspended,
        planned="The host was powered off on request." if switched_off else _planned(run, pulse),
        outage=run.read(lambda tx: outages.reason_to_wait(tx, run.conf, host, pulses, unheard)),
        excused=_excuse(run, node, fencing, pulse) if may_run else None,
        link_in_doubt=run.read(lambda tx: links.doubt(tx, host, pulses)) if may_run else None,
        heartbeat_is_void=observed.heartbeat_is_void,
        nobody_reports=bool(pulse and pulse.quiet and not pulse.others_report),
        silence_suffices=presence.may_fence_silent(run.conf, segment, host) and not process_reports,
        confirmed=work.confirmed_by is not None,
        approved=work.approved_by is not None,
    )


def of_unlinked(run: Run[Notification], host: Host, segment: Segment) -> UnlinkedEvidence:
    work, pulse = run.work, run.pulse()
    pulses = run.engine.heartbeats.latest
    # A monitor that reports a linked host is not expected to have fenced it.
    was_linked = work.detected or work.has(ReadingRequest)
    contact = run.engine.monitors.contact(host.name)
    seen = witnesses.Observed(now=run.now, since=_doubted_since(work), contact=contact)
    return UnlinkedEvidence(
        monitor=witnesses.own_monitor(seen),
        heartbeats=pulse.beats_since(_doubted_since(work)),
        up_in_nova=pulse.service.up,
        planned=_planned(run, pulse),
        outage=run.read(lambda tx: outages.reason_to_wait(tx, run.conf, host, pulses)),
        monitor_fenced=work.monitor_fenced and not (was_linked or segment.require_confirmation),
        confirmed=work.confirmed_by is not None,
        approved=work.approved_by is not None,
    )


def drop_refuted_confirmation(
    run: Run[Notification], host: Host, fencing: FenceState | None
) -> None:
    """Or it would turn into a proof as soon as the BMC missed one answer."""
    confirmed_at = run.work.confirmed_at
    if not (confirmed_at and fencing and fencing.read_at and fencing.read_at > confirmed_at):
        return
    if fencing.power is not Power.ON or presence.distrust(host, fencing):
        return

    def drop(tx: Tx) -> None:
        if run.stored(tx).confirmed_at == confirmed_at:
            run.update(tx, confirmed_at=None, confirmed_by=None)
            text = "The confirmation is void: the BMC has reported power on since."
            run.note(tx, EntryKind.DECISION, text)

    run.write(drop)


def _unheard(run: Run[Notification], pulses: Mapping[str, Pulse]) -> set[str]:
    return {
        name
        for name, contact in run.engine.monitors.contacts().items()
        if contact.missed and not contact.is_broken(pulses.get(name))
    }


def _reported_at(work: Notification) -> datetime | None:
    return work.get(Reported).at or (None if work.detected else work.created_at)


def _doubted_since(work: Notification) -> datetime:
    times = work.created_at, _reported_at(work), work.get(Judgement).since
    return max(filter(None, times))


def _read_bmc(run: Run[Notification], host: Host, node_uuid: str) -> tuple[Node, FenceState, bool]:
    """The last value says whether the fence state's reading was taken for this recovery."""

    asked = run.work.get(ReadingRequest)

    def read(tx: Tx) -> tuple[Node, FenceState, bool]:
        others = asked.other_ids
        awaited = any(
            g.readings_served < g.readings_wanted for g in FENCE_STATES.select(tx, id=others)
        )
        return NODES.get(tx, node_uuid), fence_states.of_node(tx, node_uuid), awaited

    node, fencing, others_awaited = run.read(read)
    if asked.watch_id != fencing.id:
        run.write(lambda tx: _ask_for_readings(tx, run, host, node_uuid))
        raise Wait(_ASKED, briefly=True)
    fresh = fencing.readings_served >= asked.ticket
    if not fresh and not run.overdue(BMC_PATIENCE * run.conf.verify_interval, asked.asked_at):
        raise Wait(_ASKED, briefly=True)
    if others_awaited and not run.overdue(run.conf.verify_interval, asked.asked_at):
        raise Wait(_ASKED, briefly=True)
    old = run.overdue(Rhythm.of(run.conf).overdue.total_seconds(), fencing.read_at)
    just_read = run.work.awaiting == _ASKED
    if fresh and old and not just_read and presence.reads_off(host, fencing):
        # After a pause or a takeover, the machine may be up again.
        run.write(lambda tx: _ask_for_readings(tx, run, host, node_uuid))
        raise Wait(_ASKED)
    return node, fencing, fresh


def _ask_for_readings(tx: Tx, run: Run[Notification], host: Host, node_uuid: str) -> None:
    """The other hosts' BMCs are read too, or the first host of a power cut would seem alone."""
    ticket, own = fence_states.request_reading(tx, node_uuid), fence_states.of_node(tx, node_uuid)
    run.engine.wake_conductor(tx, node_uuid)
    others = []
    if run.work.get(ReadingRequest).watch_id != own.id:
        members = HOSTS.select(tx, segment_uuid=host.segment_uuid, down_since=None)
        nodes = [each.node_uuid for each in members if each.node_uuid not in (None, node_uuid)]
        others = FENCE_STATES.select(tx, node_uuid=nodes, power=Power.ON)
    for fencing in others:
        if fencing.readings_served >= fencing.readings_wanted:
            FENCE_STATES.update(tx, fencing, readings_wanted=fencing.readings_wanted + 1)
            run.engine.wake_conductor(tx, fencing.node_uuid)
    ids = [fencing.id for fencing in others]
    run.keep(tx, ReadingRequest(watch_id=own.id, ticket=ticket, asked_at=tx.now, other_ids=ids))


def _note_reading(run: Run[Notification], fencing: FenceState, answers: bool) -> None:
    reading = f"The BMC gives no power state. {fencing.bmc_error or ''}".strip()
    if answers and fencing.power:
        reading = f"The BMC reports {fencing.power}."

    def note(tx: Tx) -> None:
        run.keep(tx, replace(run.work.get(Judgement), reading=reading))
        run.note(tx, EntryKind.EVIDENCE, reading)

    if run.work.get(Judgement).reading != reading:
        run.write(note)


def _process_reports(tx: Tx, host: Host) -> list[Notification]:
    """Those that may still be true. One that a pause holds up has yet to set maintenance."""
    statuses = (*UNFINISHED, Status.FINISHED) if host.on_maintenance else UNFINISHED
    reports = NOTIFICATIONS.select(
        tx, host_uuid=host.uuid, type=NotificationType.PROCESS, status=statuses
    )
    return [report for report in reports if report.event == "STOPPED"]


def _planned(run: Run[Notification], pulse: Pulse | None) -> str | None:
    contact = run.engine.monitors.contact(run.work.host_name)
    if contact and (farewell := contact.farewell(run.now, run.conf.host_failure.boot_wait)):
        return farewell
    if pulse is None or not presence.disabled_by_a_person(run.conf, pulse.service):
        return None
    if (judgement := run.work.get(Judgement)).had_running_servers is None:
        running = any(map(presence.is_running, run.nova.servers_on(run.work.host_name)))
        run.store(judgement := replace(judgement, had_running_servers=running))
    if judgement.had_running_servers:
        return None
    return "A person has disabled the host in Nova and no server runs on it, so this is planned."


def _excuse(
    run: Run[Notification], node: Node, fencing: FenceState, pulse: Pulse | None
) -> str | None:
    if presence.is_busy(node) or presence.is_booting(run.conf, fencing, run.now):
        return "The node is being rebooted or serviced."
    if pulse is None:
        return None
    bmc_back_at = run.work.get(Judgement).bmc_back_at
    if bmc_back_at and run.now - bmc_back_at < pulse.rhythm.silence:
        return "The BMC answers again, so the host may be about to report too."
    options = run.conf.host_failure
    if options.kdump_listen and run.now - pulse.unchanged_since < timedelta(
        seconds=options.kdump_wait
    ):
        return "The host is given time to send the notice of a crash dump."
    return None
