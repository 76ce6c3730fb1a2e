"""Explains a host, a recovery or a job, from its rows and from the account of health."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Final

from baremetal_ha.cluster.ring import RingCache
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.downtime import OUTAGES
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.recovery import (
    ALARMS,
    HOSTS,
    JOBS,
    NOTIFICATIONS,
    SEGMENTS,
    TIMELINE,
    VMOVES,
    WORK,
    confirmers,
    unfinished,
)
from baremetal_ha.db.rows import Rows
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.explanation import Advice, Explanation, Offer, duration, sentence
from baremetal_ha.model.health import Health, Part
from baremetal_ha.model.host_failure import Taken
from baremetal_ha.model.member import Role
from baremetal_ha.model.move import MoveStatus, VMove
from baremetal_ha.model.recovery import (
    CANCELLED,
    UNFINISHED,
    EntryKind,
    Job,
    JobKind,
    Notification,
    NotificationType,
    Status,
    Work,
)
from baremetal_ha.model.segment import Host
from baremetal_ha.policy.rules.instance_ha import PREFIX
from baremetal_ha.recovery.flows.host_failure import orders
from baremetal_ha.recovery.reporting import actions, advice, health
from baremetal_ha.recovery.reporting.actions import Candidate
from baremetal_ha.recovery.reporting.advice import Facts, WorkFacts
from baremetal_ha.recovery.reporting.steps import steps_of
from baremetal_ha.recovery.segments import links
from baremetal_ha.recovery.segments.fenceability import protection_state_of, reason_for
from baremetal_ha.recovery.segments.use_case import UseCase

SERVERS_NAMED: Final = 100
_ENDINGS: Final[dict[str, str]] = {
    Status.FAILED: "has failed",
    Status.ERROR: "is in error",
    CANCELLED: "was cancelled",
}
_NOUNS: Final = {
    JobKind.RESTART_SERVERS: "restart of the servers",
    JobKind.BRING_BACK: "return of the servers",
    JobKind.HOST_ROLL: "roll",
}
_WAITING: Final = "waiting for the host"
_UNBEGUN: Final = "not begun"
_Draft = tuple[Explanation, list[Candidate]]


class Explanations(UseCase):
    def recovery(self, caller: Caller, uuid: str) -> Explanation:
        return self._work(caller, NOTIFICATIONS, uuid)

    def job(self, caller: Caller, uuid: str) -> Explanation:
        return self._work(caller, JOBS, uuid)

    def host(self, caller: Caller, ident: str) -> Explanation:
        self._require(caller, "os-hosts:detail")
        draft = self._db.read(lambda tx: self._of_host(tx, HOSTS.get(tx, ident)))
        return self._with_offers(caller, *draft)

    def _work(self, caller: Caller, rows: Rows[Any], uuid: str) -> Explanation:
        self._require(caller, "notifications:detail")
        draft = self._db.read(lambda tx: self._of_work(tx, rows.get(tx, uuid)))
        return self._with_offers(caller, *draft)

    @cached_property
    def _obstacles(self) -> actions.NovaObstacles:
        return actions.NovaObstacles(self._cloud)

    def _with_offers(
        self, caller: Caller, told: Explanation, candidates: Sequence[Candidate]
    ) -> Explanation:
        def offer(each: Candidate) -> Offer:
            why = each.offer.obstacle
            for rule in (f"{PREFIX}:{rule}" for rule in each.rules):
                if not self._policy.allows(caller, rule):
                    why = why or f"The policy rule {rule} does not allow this with your role."
            if each.in_nova and not why:
                why = self._obstacles.of(*each.in_nova)
            return replace(each.offer, obstacle=why)

        return replace(told, offers=list(map(offer, candidates)))

    def _facts(self, tx: Tx, host: Host | None, candidates: Sequence[Candidate]) -> dict[str, Any]:
        down = partial(OUTAGES.page, tx, limit=SERVERS_NAMED, ended_at=None)
        return {
            "host": host,
            "health": health.of_host(tx, self._conf, host)
            if host
            else Health(time=tx.now, problems=[]),
            "down": down(host_uuid=host.uuid) if host else [],
            "possible": {each.offer.name for each in candidates if not each.offer.obstacle},
        }

    def _of_work(self, tx: Tx, work: Work) -> _Draft:
        host, candidates = (
            HOSTS.find(tx, uuid=work.host_uuid),
            list(actions.for_work(tx, self._conf, work)),
        )
        wait = TIMELINE.find(tx, work_uuid=work.uuid, kind=EntryKind.WAIT, message=work.awaiting)
        began = [work.created_at, work.task_started_at, wait.created_at if wait else None]
        current = _work_that_matters(tx, host) if host else None
        facts = WorkFacts(
            **self._facts(tx, host, candidates),
            segment=SEGMENTS.find(tx, uuid=work.segment_uuid),
            work=work,
            moves=VMOVES.select(tx, work_uuid=work.uuid),
            waiting_since=max(filter(None, began)),
            has_host=(
                has_host := isinstance(work, Notification) and orders.still_has_host(tx, work)
            ),
            matters=has_host
            or bool(current and current.uuid == work.uuid)
            or bool(ALARMS.count(tx, work_uuid=work.uuid, cleared_at=None)),
        )
        told = _explain(facts)
        if not told.under_way:
            return told, candidates
        engines = RingCache(self._runtime, Role.ENGINE).ring(tx).members
        if not engines:
            start = Advice(
                "No engine is running. Start one whose [nova] is set.", "baremetal-ha doctor"
            )
            return replace(
                told, waiting_for="an engine", needs_operator=True, advice=[start]
            ), candidates
        owner = next((each.name for each in engines if each.session == work.owner), None)
        waiting_for = told.waiting_for or (None if owner else "an engine to take it up")
        return replace(told, owner=owner, waiting_for=waiting_for), candidates

    def _of_host(self, tx: Tx, host: Host) -> _Draft:
        candidates = list(actions.for_host(tx, self._conf, host))
        facts = Facts(
            **self._facts(tx, host, candidates), segment=SEGMENTS.get(tx, host.segment_uuid)
        )
        fencing, work = links.fence_state_of(tx, host), _work_that_matters(tx, host)
        confirmed = confirmers(tx, [fencing] if fencing else [])
        summary = [reason_for(host, fencing, NODES.find(tx, name=host.name), confirmed)]
        if host.down_since:
            silence = duration((tx.now - host.down_since).total_seconds())
            summary.append(f"It was found to be down {silence} ago, and has not reported since")
        text = " ".join(sentence(part) for part in summary if part)
        of_work = self._of_work(tx, work)[0] if work else None
        troubles = facts.health.troubles
        seen_to = of_work and of_work.under_way and not of_work.needs_operator
        return Explanation(
            uuid=host.uuid,
            name=host.name,
            state=protection_state_of(host, fencing, confirmed),
            summary=text or "It reports to Nova, and its BMC answers.",
            now=tx.now,
            since=host.down_since,
            under_way=bool(of_work and of_work.under_way),
            needs_operator=bool(troubles) and (not seen_to or troubles[0].part is Part.SERVICES),
            advice=[]
            if of_work and (seen_to or of_work.advice)
            else [*advice.for_host(facts, host)],
            problems=facts.health.problems,
            servers_down=facts.down,
            work=work,
        ), candidates


def _work_that_matters(tx: Tx, host: Host) -> Work | None:
    """What is under way, or else the latest work that has to do with a trouble that lasts."""
    if works := unfinished(tx, host_uuid=host.uuid):
        # A recovery that waits for its host's release has less to tell than that job.
        return max(works, key=lambda work: (work.flow is JobKind.RELEASE, work.has(Taken), work.id))
    named = [alarm.work_uuid for alarm in ALARMS.select(tx, host_uuid=host.uuid, cleared_at=None)]
    named += [outage.work_uuid for outage in OUTAGES.select(tx, host_uuid=host.uuid, ended_at=None)]
    works = WORK.select(tx, uuid=set(named) - {None})
    if host.failed or host.down_since:
        reports = NOTIFICATIONS.select(tx, host_uuid=host.uuid, type=NotificationType.COMPUTE_HOST)
        works += [each for each in reports if each.has(Taken)][-1:] if host.failed else []
        failed = (each for each in reports if each.status is Status.FAILED)
        works += [
            r for r in failed if host.down_since and (r.updated_at or tx.now) >= host.down_since
        ]
    return max(works, key=lambda work: work.id, default=None)


def _explain(facts: WorkFacts) -> Explanation:
    work, now = facts.work, facts.health.time
    under_way, ended_at = work.status in UNFINISHED, work.updated_at or work.created_at
    ending = _ENDINGS.get(work.outcome, f"is {work.status}")
    name = work.host_name or (facts.segment.name if facts.segment else work.segment_uuid)
    place = f"{'host' if work.host_name else 'segment'} {name}"
    summary = [f"The {_noun(work)} of {place} {ending}.", work.message, _moves(facts)]
    if facts.health.troubles and not (under_way or facts.matters):
        ago = duration((now - ended_at).total_seconds())
        summary[1:] = [f"That was {ago} ago. The host's present trouble is another matter"]
    given, needs_operator = advice.for_work(facts)
    in_error = work.status is Status.ERROR
    return Explanation(
        uuid=work.uuid,
        name=name,
        state=work.outcome,
        summary=" ".join(sentence(part) for part in summary if part),
        now=now,
        since=facts.waiting_since if under_way and not in_error else ended_at,
        under_way=under_way,
        needs_operator=needs_operator,
        waiting_for="its next try" if in_error else work.awaiting,
        deadline=work.due_at if in_error else None,
        request_id=work.request_id,
        steps=steps_of(work, facts.moves),
        advice=given,
        problems=facts.health.problems,
        servers_down=facts.down,
    )


def _noun(work: Work) -> str:
    if not isinstance(work, Job):
        return work.noun
    return _NOUNS.get(work.kind, work.kind)


def _moves(facts: WorkFacts) -> str | None:
    counts = Counter(map(_state_of, facts.moves))
    if facts.work.message and counts.keys() == {MoveStatus.SUCCEEDED}:
        return None  # The message has said so.
    parts = [f"{counts[each]} {each}" for each in (*MoveStatus, _WAITING, _UNBEGUN) if counts[each]]
    return f"Moves of servers: {', '.join(parts)}" if parts else None


def _state_of(move: VMove) -> str:
    if move.stays and not move.ended:
        return _WAITING
    return _UNBEGUN if move.status is MoveStatus.FAILED and not move.start_time else move.status
