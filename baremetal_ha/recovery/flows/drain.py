"""Empties a running host by migration, and puts it on maintenance."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Final

from taskflow.patterns import linear_flow

from baremetal_ha.cloud.compute import SERVICE_UPDATE_TIMEOUT, Server
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import HOSTS
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.move import MoveStatus, VMove
from baremetal_ha.model.recovery import EntryKind, Job, JobKind, Status
from baremetal_ha.model.segment import Host, Maintenance
from baremetal_ha.model.work_state import WorkState
from baremetal_ha.recovery.detection import presence
from baremetal_ha.recovery.engine.flow import JobFlow
from baremetal_ha.recovery.engine.task import Task
from baremetal_ha.recovery.moves import migration_rounds
from baremetal_ha.recovery.moves.migrate import ANYWHERE, PARKED, MigrationPolicy
from baremetal_ha.recovery.run import Run, Stop, Wait, moves_of
from baremetal_ha.recovery.segments import survey
from baremetal_ha.recovery.segments.fit import Stranded
from baremetal_ha.recovery.segments.forecast import Forecast

DISABLE_REASON: Final = f"{presence.OWN_REASON_PREFIX}drain"
# Nova refuses a longer one.
_LONGEST_REASON: Final = 255


@dataclass(frozen=True, kw_only=True)
class DrainRequest(WorkState, key="drain_request"):
    reason: str | None = None
    policy: MigrationPolicy = field(default_factory=MigrationPolicy)
    # The hosts that are to take the servers while they have room.
    prefer: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class DrainPlan(WorkState, key="drain_plan"):
    """By the id of each server: where it would fit, or why Nova would refuse to move it."""

    destinations: dict[str, str]
    pinned: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Disabled(WorkState, key="disabled"):
    """The host takes no new servers. This is how its compute service was before."""

    was_enabled: bool
    old_reason: str | None
    was_draining: bool


def check_room(run: Run[Job]) -> DrainPlan:
    prefer = run.work.get(DrainRequest).prefer
    fit = forecast(run).drain(run.work.host_name, prefer=prefer).fit
    if fit.without_room and not run.work.forced:
        text = f"Nothing was done, as not all servers would fit. {name_stranded(fit.without_room)}"
        raise Stop(Status.FAILED, f"{text} --force moves those that do.")
    pinned = {server.id: server.reason for server in fit.stranded if server.pinned}
    return DrainPlan(destinations=fit.moves, pinned=pinned)


def disable_service(run: Run[Job]) -> Disabled:
    service = run.pulse(not_before=run.now).service

    def note(tx: Tx) -> Disabled:
        host = run.host(tx)
        found = run.work.find(Disabled) or Disabled(
            was_enabled=service.enabled,
            old_reason=service.disabled_reason,
            was_draining=host.draining,
        )
        HOSTS.update(tx, host, draining=True)
        run.keep(tx, found)
        return found

    disabled = run.write(note)
    # A reason that a person gave stays, so that the release leaves the service disabled.
    if not presence.disabled_by_a_person(run.conf, service):
        why = run.work.get(DrainRequest).reason
        reason = f"{DISABLE_REASON}: {why}"[:_LONGEST_REASON] if why else DISABLE_REASON
        run.nova.update_service(service.id, enabled=False, reason=reason)
        run.tell("The compute service is disabled.")
    return disabled


def migrate_servers(run: Run[Job], plan: DrainPlan) -> None:
    request, name = run.work.get(DrainRequest), run.work.host_name
    while True:
        migration_rounds.migrate(run, request.policy, lambda move: _choose(run, plan, move))
        # These come first, or a server could arrive between the two lists and be in neither.
        arriving = [m for m in run.nova.migrations(name) if m.dest_host == name and m.arriving]
        moves = {move.instance_uuid: move for move in moves_of(run)}
        left = servers_in_the_way(run)
        if not (new := [server for server in left if server.id not in moves]):
            break
        migration_rounds.add_moves(run, new, plan.pinned)
    if left:
        named = [moves[server.id] for server in left]
        causes = " ".join(f"{m.label}: {m.message or 'It has come back.'}" for m in named)
        raise Stop(
            Status.FAILED,
            f"{len(left)} of {len(moves)} servers are still on the host, which takes no new ones "
            f"until `baremetal-ha host release {name}`. {causes}",
        )
    # Nova never ends some records, so an old one must not hold the drain for ever.
    patience = timedelta(seconds=run.conf.drain.migration_timeout)
    nova_time = run.engine.heartbeats.nova_time
    for record in arriving:
        if nova_time is None or nova_time - (record.updated_at or record.created_at) < patience:
            raise Wait(f"Server {record.server_id} is on its way to the host.")


def set_maintenance(run: Run[Job]) -> None:
    count = sum(move.status is MoveStatus.SUCCEEDED for move in moves_of(run))

    def mark(tx: Tx) -> None:
        if (host := run.host(tx)).watched:
            HOSTS.update(tx, host, on_maintenance=True, maintenance_cause=Maintenance.DRAIN)
        text = f"The host is empty and on maintenance. Servers moved: {count}."
        run.note(tx, EntryKind.ACTION, text)
        run.update(tx, message=text)

    run.write(mark)


class Drain(JobFlow):
    kind = JobKind.DRAIN
    rule = "os-hosts:drain"
    request = DrainRequest
    tasks = linear_flow.Flow(kind).add(
        Task(check_room),
        Task(disable_service),
        Task(migrate_servers),
        Task(set_maintenance),
    )

    def admit(self, tx: Tx, host: Host, job: Job) -> None:
        if host.failed or host.down_since:
            raise Conflict(
                f"Host {host.name} is down or has failed, and only a running host can be drained. "
                f"`baremetal-ha explain {host.name}` shows what to do."
            )

    def wind_down(self, run: Run[Job]) -> None:
        """The servers that have moved stay where they are, and the host takes new ones again."""
        migration_rounds.abort_all(run, run.work.get(DrainRequest).policy)
        disabled = run.work.find(Disabled)
        if disabled is None or run.read(run.host).maintenance_cause is Maintenance.DRAIN:
            return
        service = run.pulse(not_before=run.now).service
        if (service.disabled_reason or "").startswith(DISABLE_REASON):
            run.nova.update_service(
                service.id,
                enabled=disabled.was_enabled,
                reason=None if disabled.was_enabled else disabled.old_reason,
                timeout=SERVICE_UPDATE_TIMEOUT,
            )
        run.write(lambda tx: HOSTS.update(tx, run.host(tx), draining=disabled.was_draining))


def forecast(run: Run[Job]) -> Forecast:
    known = run.read(lambda tx: survey.stored(tx, run.work.segment_uuid))
    return survey.Survey(run.conf, run.nova, run.engine.placement, known).forecast(known)


def name_stranded(servers: Sequence[Stranded]) -> str:
    return " ".join(f"{server.name} ({server.id}): {server.reason}." for server in servers)


def servers_in_the_way(run: Run[Job]) -> list[Server]:
    return [s for s in run.nova.servers_on(run.work.host_name) if s.vm_state not in PARKED]


def _choose(run: Run[Job], plan: DrainPlan, move: VMove) -> str | None:
    """Nova's scheduler knows nothing of segments, so we name a host and it only checks that."""
    pulses = run.engine.heartbeats.latest
    members = run.read(lambda tx: HOSTS.select(tx, segment_uuid=run.work.segment_uuid))
    open_to_servers = {
        name
        for name, pulse in pulses.items()
        if pulse.service.up and pulse.service.enabled and name != move.source_host
    }
    able = [
        host.name
        for host in members
        if host.name in open_to_servers and not pulses[host.name].overdue
        if not (host.on_maintenance or host.reserved or host.down_since)
    ]
    tried = {each["target"] or ANYWHERE for each in move.attempts if each["type"] == move.type}
    planned = plan.destinations.get(move.instance_uuid)
    order = [name for name in able if name == planned]
    if open_to_servers and open_to_servers == set(able):
        # Any host that it could choose will do, and it knows filters that we do not.
        order.append(ANYWHERE)
    prefer = run.work.get(DrainRequest).prefer
    order += sorted(able, key=lambda name: name not in prefer)
    if not order and any(
        pulses[name].overdue and not pulses[name].quiet for name in open_to_servers
    ):
        raise Wait("The heartbeats of the other hosts are late.")
    return next((name for name in order if name not in tried), None)
