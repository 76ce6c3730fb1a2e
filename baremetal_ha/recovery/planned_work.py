"""Drains and rolls, as operators preview, open and steer them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import HOSTS, JOBS, SEGMENTS
from baremetal_ha.inventory.host_servicing import HostServicing
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import Conflict, Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.recovery import Job, JobKind, Status
from baremetal_ha.model.segment import Host, Segment
from baremetal_ha.model.work_state import as_stored
from baremetal_ha.recovery.engine import orders
from baremetal_ha.recovery.flows.roll import order
from baremetal_ha.recovery.flows.roll.actions import ToolAnswer, ToolAsked
from baremetal_ha.recovery.flows.roll.flow import Roll, reason_to_leave_out
from baremetal_ha.recovery.flows.roll.request import Paused, RollRequest
from baremetal_ha.recovery.notifications import operator
from baremetal_ha.recovery.segments import links, survey
from baremetal_ha.recovery.segments.forecast import Forecast
from baremetal_ha.recovery.segments.use_case import UseCase


@dataclass(frozen=True, kw_only=True)
class PlannedMove:
    id: str
    name: str
    destination: str | None
    # Why it has none.
    reason: str | None


@dataclass(frozen=True, kw_only=True)
class PlannedHost:
    name: str
    servers: int
    # None for a host that the roll leaves out.
    position: int | None
    # Why it is left out, or why the roll would stop there.
    obstacle: str | None
    link_proved: bool


@dataclass(frozen=True, kw_only=True)
class Steps:
    """What each host's node is serviced with, through its BMC."""

    steps: list[JsonObject] | None = field(default=None, repr=False)
    runbook: str | None = None

    def __bool__(self) -> bool:
        return bool(self.steps or self.runbook)


class PlannedWork(UseCase):
    def preview_drain(self, caller: Caller, ident: str) -> list[PlannedMove]:
        self._require(caller, "segments:capacity")
        host = self._db.read(lambda tx: HOSTS.get(tx, ident))
        forecast = self._forecast(host.segment_uuid)
        fit = forecast.drain(host.name).fit
        reasons = {server.id: server.reason for server in fit.stranded}
        servers = [guest.in_drain for guest in forecast.guests[host.name]]
        return [
            PlannedMove(
                id=s.id, name=s.name, destination=fit.moves.get(s.id), reason=reasons.get(s.id)
            )
            for s in sorted(servers, key=lambda server: -server.priority)
        ]

    def preview_roll(
        self, caller: Caller, segment: str, request: RollRequest, steps: Steps, *, force: bool
    ) -> list[PlannedHost]:
        """Each host is judged as the segment is now, as if it were the only one out."""
        self._require(caller, "segments:roll")
        found, request, _ = self._db.read(lambda tx: self._vet(tx, caller, segment, request, steps))
        hosts = self._db.read(lambda tx: HOSTS.select(tx, segment_uuid=found.uuid))
        left_out = self._db.read(lambda tx: {h.name: reason_to_leave_out(tx, h) for h in hosts})
        forecast = self._forecast(found.uuid)
        places = {name: n for n, name in enumerate(order.in_order(forecast, request.hosts), 1)}
        planned = [
            PlannedHost(
                name=host.name,
                servers=len(forecast.guests.get(host.name, ())),
                position=places.get(host.name),
                obstacle=_link_obstacle(host, request, steps)
                or order.obstacle(forecast, [host.name], (), forced=force)
                if host.name in places
                else left_out[host.name] or "it was not named",
                link_proved=bool(host.link_proof),
            )
            for host in hosts
        ]
        return sorted(planned, key=lambda host: (host.position or len(hosts) + 1, host.name))

    def roll(
        self, caller: Caller, segment: str, request: RollRequest, steps: Steps, *, force: bool
    ) -> Job:
        """With no hosts in the request, it takes all that are in service or drained."""
        self._require(caller, "segments:roll")

        def work(tx: Tx) -> Job:
            found, vetted, service_orders = self._vet(tx, caller, segment, request, steps)
            for host in HOSTS.select(tx, name=vetted.hosts):
                if why := _link_obstacle(host, vetted, steps):
                    raise Conflict(f"Host {host.name} cannot be rolled. {why}")
            by = operator(caller)
            return Roll().open_for(tx, found, by, vetted, service_orders, forced=force)

        return self._write_and_wake(work)

    def pause(self, caller: Caller, uuid: str, *, paused: bool) -> Job:
        """A paused roll begins no further host. Those under way go on to their end."""
        self._require(caller, "segments:roll")
        by = operator(caller)

        def work(tx: Tx) -> Job:
            if (job := JOBS.get(tx, uuid)).kind is not JobKind.ROLL:
                raise Conflict(f"Job {job.uuid} is a {job.kind}, and only a roll can be paused.")
            state = job.state | as_stored(Paused(by)) if paused else job.state_without(Paused)
            text = f"{by} {'pauses' if paused else 'resumes'} the roll."
            return orders.instruct(tx, job, text, state=state)

        return self._write_and_wake(work)

    def answer(self, caller: Caller, uuid: str, *, succeeded: bool, message: str | None) -> Job:
        """The operator's tool has finished with a host. A repeated answer changes nothing."""
        self._require(caller, "segments:continue_roll")
        answer = ToolAnswer(by=operator(caller), succeeded=succeeded, message=message)

        def work(tx: Tx) -> Job:
            job = JOBS.get(tx, uuid)
            if (earlier := job.find(ToolAnswer)) and earlier.succeeded == succeeded:
                return job
            if earlier or not job.has(ToolAsked):
                raise Conflict(f"Job {job.uuid} is not waiting for your tool.")
            text = f"{answer.by} says that the work {'is done' if succeeded else 'has failed'}."
            text = f"{text} {message or ''}".strip()
            return orders.instruct(tx, job, text, state=job.state | as_stored(answer))

        return self._write_and_wake(work)

    @cached_property
    def _servicing(self) -> HostServicing:
        return HostServicing(self._runtime)

    def _forecast(self, segment_uuid: str) -> Forecast:
        known = self._db.read(lambda tx: survey.stored(tx, segment_uuid))
        cloud = survey.Survey(self._conf, self._cloud.compute, self._cloud.placement, known)
        return cloud.forecast(known)

    def _vet(
        self, tx: Tx, caller: Caller, segment_ident: str, request: RollRequest, steps: Steps
    ) -> tuple[Segment, RollRequest, dict[str, JsonObject]]:
        """Whatever would stop the roll at its last host stops it before its first."""
        if not (steps or request.actions.reboot or request.actions.wait_for_tool):
            raise Invalid("A roll needs an action: a reboot, steps, a runbook or your own tool.")
        if steps.steps and steps.runbook:
            raise Invalid("Give steps or a runbook, not both.")
        segment = SEGMENTS.get(tx, segment_ident)
        hosts = _hosts_to_roll(tx, segment, request.hosts)
        service_orders = {}
        for host in hosts if steps or request.actions.reboot else ():
            node_uuid = links.require_usable(tx, host).node_uuid
            if steps:
                service_orders[host.name] = self._servicing.vet(
                    tx, self._policy, caller, node_uuid, steps=steps.steps, runbook=steps.runbook
                )
        return segment, replace(request, hosts=[host.name for host in hosts]), service_orders


def _link_obstacle(host: Host, request: RollRequest, steps: Steps) -> str | None:
    """Planned work can wait for a proof, and a wrong link would shut down a host with servers."""
    if host.link_proof or request.trust_links or not (steps or request.actions.reboot):
        return None
    return (
        "Its link is unverified, so its BMC may be that of another host. Install the monitor, "
        "which proves links, or vouch for them with --trust-links."
    )


def _hosts_to_roll(tx: Tx, segment: Segment, named: Sequence[str]) -> list[Host]:
    if not named:
        members = HOSTS.select(tx, segment_uuid=segment.uuid)
        able = [host for host in members if not reason_to_leave_out(tx, host)]
        if hosts := [host for host in able if not _is_drained_by_policy(tx, host)]:
            return hosts
        raise Conflict(f"Segment {segment.name} has no host that is in service or drained.")
    found = {h.uuid: h for h in (HOSTS.get(tx, n, segment_uuid=segment.uuid) for n in named)}
    for host in found.values():
        if why := reason_to_leave_out(tx, host):
            raise Conflict(f"Host {host.name} cannot be rolled: {why}.")
    return list(found.values())


def _is_drained_by_policy(tx: Tx, host: Host) -> bool:
    """A roll would put its failing hardware back in service, and fill it first."""
    kinds = [JobKind.DRAIN, JobKind.RELEASE, JobKind.HOST_ROLL]
    by_policy = False
    for job in JOBS.select(tx, host_uuid=host.uuid, kind=kinds) if host.draining else ():
        if job.kind is JobKind.DRAIN:
            by_policy = by_policy or job.requested_by is None
        elif job.status is Status.FINISHED:
            by_policy = False
    return by_policy
