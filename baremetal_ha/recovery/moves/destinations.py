"""Where servers go: Nova's choice and the segment's spares, in the order of its method."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Final

from baremetal_ha.cloud.compute import Server
from baremetal_ha.cloud.errors import CloudRefused
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import HOSTS, VMOVES
from baremetal_ha.model.move import VMove
from baremetal_ha.model.recovery import EntryKind, Notification
from baremetal_ha.model.segment import Host, RecoveryMethod
from baremetal_ha.model.work_state import WorkState
from baremetal_ha.recovery.detection import doubted_hosts, presence
from baremetal_ha.recovery.moves import planning
from baremetal_ha.recovery.moves.source import CannotMove
from baremetal_ha.recovery.run import Run, Wait
from baremetal_ha.recovery.segments import links

# Stands in a list of destinations for "wherever Nova's scheduler says". No host has this name.
ANYWHERE: Final = ""


@dataclass(frozen=True, kw_only=True)
class SpareService:
    """A spare's compute service, as it was found."""

    id: str
    enabled: bool
    reason: str | None


@dataclass(frozen=True, kw_only=True)
class Destinations(WorkState, key="destinations"):
    # The last is the current one, and the next two fields are about it.
    tried: list[str] = field(default_factory=list)
    ready: bool = False
    spare_is_alike: bool = False
    # The spares that have been enabled, by name.
    spares: dict[str, SpareService] = field(default_factory=dict)


@dataclass(frozen=True)
class Destination:
    run: Run[Notification]
    spare: str | None
    # The spare is in the failed host's aggregates and in no others, and so in its zone.
    is_alike: bool

    def name_for(self, server: Server, move: VMove) -> str | None:
        """None leaves the choice to the scheduler, among hosts that now include the spare."""
        # A request that checks the disk bypasses the scheduler if it names a host.
        checked = server.has_host_disk and not move.rebuild
        if self.spare and (not checked or self._suits(server, move)):
            return self.spare
        if self.spare:
            doubted_hosts.keep_out(self.run)
        return None

    def _suits(self, server: Server, move: VMove) -> bool:
        if not self.is_alike or planning.needs_scheduler(server, move):
            return False
        # Without its scheduler, Nova cannot move a claim that is spread over several providers.
        return len(self.run.engine.placement.providers_of(server.id)) <= 1


def choose(method: RecoveryMethod, spares: list[str], tried: list[str]) -> str | None:
    order = {
        RecoveryMethod.AUTO: [ANYWHERE],
        RecoveryMethod.RESERVED_HOST: spares,
        RecoveryMethod.AUTO_PRIORITY: [ANYWHERE, *spares],
        RecoveryMethod.RH_PRIORITY: [*spares, ANYWHERE],
    }[method]
    return next((name for name in order if name not in tried), None)


def has_next(tx: Tx, run: Run[Notification]) -> bool:
    return _next(tx, run) is not None


def take_next(tx: Tx, run: Run[Notification]) -> bool:
    """Make the next destination the current one, claiming it if it is a spare."""
    if (name := _next(tx, run)) is None:
        return False
    so_far = run.stored(tx).get(Destinations)
    run.keep(tx, replace(so_far, tried=[*so_far.tried, name], ready=name == ANYWHERE))
    for move in VMOVES.select(tx, work_uuid=run.work.uuid):
        if move.moving:
            VMOVES.update(tx, move, failures=0, retry_at=None)
    if name == ANYWHERE:
        run.note(tx, EntryKind.DECISION, "Nova chooses where the servers go.")
    else:
        # The row's version makes this atomic: two failures never take the same spare.
        HOSTS.update(tx, HOSTS.get(tx, name), claimed_by=run.work.uuid)
        run.note(tx, EntryKind.DECISION, f"The servers go to spare {name}.")
    return True


def current(run: Run[Notification]) -> Destination:
    """Made ready for use. Raises `Wait` while a server could be sent to a host that we doubt."""
    tried = run.work.get(Destinations).tried
    name = tried[-1] if tried else ANYWHERE
    if not tried or (name != ANYWHERE and not run.read(lambda tx: _is_usable(tx, run, name))):
        if not run.write(lambda tx: take_next(tx, run)):
            raise CannotMove("the segment has no spare that is free, up and not on maintenance")
        name = run.work.get(Destinations).tried[-1]
    doubted_hosts.keep_out(run, name or None)
    if not run.work.get(Destinations).ready:
        _prepare_spare(run, run.read(lambda tx: HOSTS.get(tx, name)))
    return Destination(run, name or None, run.work.get(Destinations).spare_is_alike)


def await_fence_of(run: Run[Notification], name: str) -> None:
    """Raise `Wait`, for a while, if that host seems to have failed too."""
    host = run.read(lambda tx: HOSTS.find(tx, name=name))
    failing = name in doubted_hosts.names(run) or (host and host.failed)
    if failing and not run.overdue(run.conf.host_failure.fence_alarm_after):
        raise Wait(f"Host {name}, the destination of a live migration, may have failed too.")


def give_back_unused(run: Run[Notification], moves: Sequence[VMove]) -> None:
    """A spare that received no server is a spare again."""
    spares = run.work.get(Destinations).spares
    for name in spares.keys() - {move.dest_host for move in moves}:
        if any(move.in_flight for move in moves) or name in doubted_hosts.names(run):
            continue
        if not run.read(partial(_is_usable, run=run, name=name)) or run.nova.servers_on(name):
            continue
        if not (found := spares[name]).enabled:
            run.nova.update_service(found.id, enabled=False, reason=found.reason)
        _reserve_again(run, name)


def give_up_claims(tx: Tx, recovery: Notification) -> None:
    for host in HOSTS.select(tx, claimed_by=recovery.uuid):
        HOSTS.update(tx, host, claimed_by=None)


def _reserve_again(run: Run[Notification], name: str) -> None:
    def reserve(tx: Tx) -> None:
        HOSTS.update(tx, HOSTS.get(tx, name), reserved=True, claimed_by=None)
        so_far = run.work.get(Destinations)
        others = {other: found for other, found in so_far.spares.items() if other != name}
        run.keep(tx, replace(so_far, spares=others, tried=[]))
        run.note(tx, EntryKind.ACTION, f"Spare {name} has taken no server, and is reserved again.")

    run.write(reserve)


def _next(tx: Tx, run: Run[Notification]) -> str | None:
    work = run.stored(tx)
    so_far = work.get(Destinations)
    members = HOSTS.select(tx, segment_uuid=work.segment_uuid, claimed_by=None)
    members += HOSTS.select(tx, claimed_by=work.uuid)
    # A spare that an earlier try has taken is no longer reserved, and stays ours.
    ours = [h.name for h in members if h.claimed_by or h.name in so_far.spares]
    free = [host.name for host in members if host.reserved and host.name not in ours]
    spares = [name for name in ours + free if _is_usable(tx, run, name)]
    return choose(run.segment(tx).recovery_method, spares, so_far.tried)


def _is_usable(tx: Tx, run: Run[Notification], name: str) -> bool:
    host, pulse = HOSTS.find(tx, name=name), run.engine.heartbeats.latest.get(name)
    if host is None or pulse is None or host.on_maintenance:
        return False
    return pulse.service.up and not presence.is_down(host, links.fence_state_of(tx, host), pulse)


def _prepare_spare(run: Run[Notification], spare: Host) -> None:
    if run.conf.host_failure.add_reserved_host_to_aggregate:
        _join_aggregates(run, spare.name)
    source = run.work.host_name
    alike = all(
        (source in each.hosts) == (spare.name in each.hosts) for each in run.nova.aggregates()
    )
    for service in run.nova.services(spare.name):
        found = SpareService(id=service.id, enabled=service.enabled, reason=service.disabled_reason)
        so_far = run.work.get(Destinations)
        run.store(replace(so_far, spares={spare.name: found} | so_far.spares))
        if not service.enabled:
            run.nova.update_service(service.id, enabled=True)

    def ready(tx: Tx) -> None:
        HOSTS.update(tx, HOSTS.get(tx, spare.uuid), reserved=False)
        run.keep(tx, replace(run.work.get(Destinations), ready=True, spare_is_alike=alike))
        run.note(tx, EntryKind.ACTION, f"Spare {spare.name} is enabled, and no longer reserved.")

    run.write(ready)


def _join_aggregates(run: Run[Notification], spare: str) -> None:
    for aggregate in run.nova.aggregates():
        if run.work.host_name not in aggregate.hosts or spare in aggregate.hosts:
            continue
        try:
            run.nova.add_to_aggregate(aggregate.id, spare)
        except CloudRefused as error:
            # It joined meanwhile, or is in another zone; the scheduler will say if that matters.
            run.tell(str(error), EntryKind.EVIDENCE)
        else:
            run.tell(f"Spare {spare} has joined aggregate {aggregate.name}.")
