"""Explains a recovery or a job from its rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from baremetal_ha.cluster.ring import RingCache
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import (
    ALARMS,
    HOSTS,
    JOBS,
    NOTIFICATIONS,
    SEGMENTS,
    TIMELINE,
    VMOVES,
)
from baremetal_ha.db.rows import Rows
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.explanation import (
    Advice,
    Explanation,
    Progress,
    command,
    sentence,
    shown_steps,
)
from baremetal_ha.model.host_failure import Judgement, Taken
from baremetal_ha.model.member import Member, Role
from baremetal_ha.model.recovery import (
    UNFINISHED,
    EntryKind,
    Host,
    Job,
    JobKind,
    MoveStatus,
    Notification,
    Segment,
    Status,
    VMove,
    Work,
)
from baremetal_ha.recovery.detection import outages
from baremetal_ha.recovery.flows.host_failure import orders
from baremetal_ha.recovery.segments.use_case import UseCase


@dataclass(frozen=True, kw_only=True)
class WorkFacts:
    work: Work
    # The record outlives its host and segment.
    host: Host | None
    segment: Segment | None
    moves: Sequence[VMove]
    # Those of its host that are raised.
    alarms: frozenset[AlarmKind]
    engines: Sequence[Member]
    waiting_since: datetime | None
    # It took the host, which has not been released since.
    has_host: bool
    now: datetime

    @property
    def noun(self) -> str:
        if not isinstance(self.work, Job):
            return "recovery"
        return (
            "restart of the servers"
            if self.work.kind is JobKind.RESTART_SERVERS
            else self.work.kind
        )

    def order(self, text: str, verb: str) -> Advice:
        return Advice(text, command(f"baremetal-ha recovery {verb}", self.work.uuid))

    def for_host(self, text: str, verb: str) -> Advice:
        return Advice(text, command(f"baremetal-ha host {verb}", self.work.host_name))


class WorkExplanations(UseCase):
    def recovery(self, caller: Caller, uuid: str) -> Explanation:
        return self._explain(caller, NOTIFICATIONS, uuid)

    def job(self, caller: Caller, uuid: str) -> Explanation:
        return self._explain(caller, JOBS, uuid)

    def _explain(self, caller: Caller, rows: Rows[Any], uuid: str) -> Explanation:
        self._require(caller, "notifications:detail")
        return explain(self._db.read(lambda tx: self._gather(tx, rows.get(tx, uuid))))

    def _gather(self, tx: Tx, work: Work) -> WorkFacts:
        raised = ALARMS.select(tx, host_uuid=work.host_uuid, cleared_at=None)
        wait = TIMELINE.find(tx, work_uuid=work.uuid, kind=EntryKind.WAIT, message=work.awaiting)
        began = [work.task_started_at, wait.created_at if wait else None]
        return WorkFacts(
            work=work,
            host=HOSTS.find(tx, uuid=work.host_uuid),
            segment=SEGMENTS.find(tx, uuid=work.segment_uuid),
            moves=VMOVES.select(tx, work_uuid=work.uuid),
            alarms=frozenset(alarm.kind for alarm in raised),
            engines=RingCache(self._runtime, Role.ENGINE).ring(tx).members,
            waiting_since=max(filter(None, began), default=None),
            has_host=isinstance(work, Notification) and orders.still_has_host(tx, work),
            now=tx.now,
        )


def explain(facts: WorkFacts) -> Explanation:
    work = facts.work
    at_cursor = {
        Status.RUNNING: Progress.CURRENT,
        Status.ERROR: Progress.FAILED,
        Status.FAILED: Progress.FAILED,
    }.get(work.status, Progress.PENDING)
    ending = "has failed" if work.status is Status.FAILED else f"is {work.status}"
    if work.status is Status.ERROR:
        ending = "is in error"
    summary = (f"The {facts.noun} of host {work.host_name} {ending}.", work.message, _moves(facts))
    told = Explanation(
        uuid=work.uuid,
        name=work.host_name,
        state=work.status,
        summary=" ".join(sentence(part) for part in summary if part),
        now=facts.now,
        since=work.updated_at or work.created_at,
        under_way=work.status in UNFINISHED,
        request_id=work.request_id,
        steps=shown_steps(work.plan, work.cursor, at_cursor),
    )
    if not told.under_way:
        return _ended(told, facts)
    owner = next((each.name for each in facts.engines if each.session == work.owner), None)
    if work.status is Status.ERROR:
        advice = [*_for_failed_moves(facts), *_retry(facts, "To try again at once:")]
        told = replace(told, waiting_for="its next try", deadline=work.due_at, advice=advice)
    else:
        since = facts.waiting_since or work.created_at
        advice = _to_unblock(facts)
        waiting_for = work.awaiting or (None if owner else "an engine to take it up")
        told = replace(
            told, waiting_for=waiting_for, since=since, needs_operator=bool(advice), advice=advice
        )
    if facts.engines:
        return replace(told, owner=owner)
    start = Advice("No engine is running. Start one whose [nova] is set.", "baremetal-ha doctor")
    return replace(told, waiting_for="an engine", needs_operator=True, advice=[start])


def _moves(facts: WorkFacts) -> str | None:
    counts = Counter(move.status for move in facts.moves)
    if facts.work.message and counts.keys() == {MoveStatus.SUCCEEDED}:
        return None  # The message has said so.
    parts = [f"{counts[status]} {status}" for status in MoveStatus if counts[status]]
    return f"Moves of servers: {', '.join(parts)}" if parts else None


def _to_unblock(facts: WorkFacts) -> list[Advice]:
    work, advice = facts.work, []
    if not work.awaiting:
        return []
    if facts.segment and facts.segment.paused and not (isinstance(work, Job) and work.requested_by):
        resume = command("baremetal-ha segment resume", facts.segment.name)
        advice.append(Advice("The segment is paused. Let its recoveries go on.", resume))
    if not (isinstance(work, Notification) and work.is_host_failure):
        return advice
    standing_back = work.awaiting == outages.STANDING_BACK or (facts.host and facts.host.in_outage)
    if facts.segment and standing_back and not work.approved_by:
        start = command("baremetal-ha segment start", facts.segment.name)
        advice.append(Advice("Once the site has power, start the hosts that stay off.", start))
        advice.append(facts.order("If this host will not come back:", "approve-fence"))
    if AlarmKind.RESTART_BLOCKED in facts.alarms:
        advice.append(
            facts.for_host("To restart its servers in place, with their disks:", "release")
        )
        advice.append(facts.order("If you have made room for them elsewhere:", "retry"))
        advice.append(
            facts.order("If the host is lost, and the data on its disks with it:", "rebuild")
        )
    if work.get(Judgement).braked and not work.approved_by:
        text = "First rule out a fault of Nova or the network. If the host is really dead:"
        advice.append(facts.order(text, "approve-fence"))
    if facts.alarms & {AlarmKind.UNFENCED, AlarmKind.CONFIRMATION} and not work.confirmed_by:
        text = (
            "Cut the host's power by other means, and then confirm the fence. If it still ran, "
            "two copies of each server would write to the same disks."
        )
        advice.append(facts.order(text, "confirm-fence"))
        advice.append(facts.order("Or leave its servers where they are.", "cancel"))
    return advice


def _ended(told: Explanation, facts: WorkFacts) -> Explanation:
    work, host = facts.work, facts.host
    failed = work.status is Status.FAILED
    advice = _for_failed_moves(facts) if facts.has_host else []
    if facts.has_host:
        advice += _retry(facts, "Mend the cause, then go on with the recovery.") if failed else []
        advice.append(facts.for_host("Once the host is mended, return it to service.", "release"))
    elif isinstance(work, Job) and failed and host and AlarmKind.JOB_FAILED in facts.alarms:
        again = command("baremetal-ha job retry", work.uuid)
        advice.append(Advice("Mend the cause, then run it again.", again))
    elif failed and AlarmKind.RECOVERY_FAILED in facts.alarms:
        unfenced = [] if work.has(Taken) else _retry(facts, "To judge the host again:")
        advice += unfenced or [facts.order("See what it did, and finish that by hand.", "timeline")]
    return replace(told, needs_operator=failed and bool(advice), advice=advice)


def _retry(facts: WorkFacts, text: str) -> list[Advice]:
    retriable = isinstance(facts.work, Notification) and facts.work.is_host_failure
    return [facts.order(text, "retry")] if retriable else []


def _for_failed_moves(facts: WorkFacts) -> list[Advice]:
    failed = [move for move in facts.moves if move.status is MoveStatus.FAILED]
    if not (failed and facts.segment):
        return []
    others = f", like {len(failed) - 1} more," if failed[1:] else ""
    cause = sentence(failed[0].message or "Nova gave no reason")
    text = f"Server {failed[0].instance_name}{others} did not move: {cause} See if there is room."
    return [Advice(text, command("baremetal-ha segment capacity", facts.segment.name))]
