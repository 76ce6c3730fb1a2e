"""Reads from Nova and Placement what the forecasts of segments need."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Final

from baremetal_ha.cloud.compute import Compute, ComputeService, Server
from baremetal_ha.cloud.placement import Resources
from baremetal_ha.conf import Config
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.monitors import with_local_storage
from baremetal_ha.db.queries.recovery import HOSTS, SEGMENTS, moves_in_segment
from baremetal_ha.model import request_ids
from baremetal_ha.model.segment import Host, RecoveryMethod, Segment, Storage
from baremetal_ha.recovery.moves import planning
from baremetal_ha.recovery.segments.fit import Demand, Room
from baremetal_ha.recovery.segments.forecast import Forecast, Guest
from baremetal_ha.recovery.segments.limits import Limits, names_traits

PARALLEL_REQUESTS: Final = 8


@dataclass(frozen=True)
class Stored:
    """What our own database says of a segment."""

    segment: Segment
    hosts: list[Host]
    # Nova's lists do not show a share or an accelerator port, but its last refusal does.
    refused: Mapping[str, str]
    # The hosts whose monitors say that no other host sees their disks.
    alone: Collection[str]


def stored(tx: Tx, segment_ident: str) -> Stored:
    segment = SEGMENTS.get(tx, segment_ident)
    latest = {move.instance_uuid: move for move in moves_in_segment(tx, segment.uuid)}
    refused = {
        move.instance_uuid: move.stays_because
        for move in latest.values()
        if move.stays_because and move.attempts and move.attempts[-1].get("final")
    }
    return Stored(
        segment, HOSTS.select(tx, segment_uuid=segment.uuid), refused, with_local_storage(tx)
    )


@dataclass
class _Tree:
    """A host's providers, summed."""

    free: Counter[str] = field(default_factory=Counter)
    max_unit: Counter[str] = field(default_factory=Counter)
    held: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    traits: set[str] = field(default_factory=set)


class Survey:
    """One reading of the cloud, for any number of segments. It raises one of `cloud.errors`."""

    def __init__(
        self, conf: Config, nova: Compute, placement: Resources, *segments: Stored
    ) -> None:
        self._conf = conf
        self._services = {service.host: service for service in nova.services()}
        zones = {name: service.zone for name, service in self._services.items()}
        members = [host.name for each in segments for host in each.hosts]
        names = set(members).union(*(t for each in segments for t in _tiers(each, self._services)))
        self._groups = {
            member: (group, peers)
            for group in nova.server_groups()
            for peers in [frozenset(group.members)]
            for member in peers
        }
        with ThreadPoolExecutor(PARALLEL_REQUESTS, initializer=request_ids.heir()) as pool:
            self._servers = dict(zip(members, pool.map(nova.servers_on, members), strict=True))
            servers = [server for found in self._servers.values() for server in found]
            # Where Nova is too old to tell, a server is taken to be tied to its host's zone.
            self._zones = {server.id: zones.get(server.host or "") for server in servers}
            if len(set(zones.values())) > 1:
                for found in pool.map(nova.pinned_zones, filter(self._servers.get, members)):
                    self._zones |= found
            with_traits = any(map(names_traits, servers))
            self._trees = _trees(pool, placement, nova.hypervisors(), names, with_traits)
        traits = {name: tree.traits for name, tree in self._trees.items()}
        self._limits = Limits(zones, nova.aggregates(), traits)
        self._rooms = {
            name: Room(host=name, free=it.free, max_unit=it.max_unit, servers=frozenset(it.held))
            for name, it in self._trees.items()
        }

    def forecast(self, known: Stored) -> Forecast:
        hosts = sorted(known.hosts, key=lambda host: host.name)
        return Forecast(
            guests={
                host.name: [
                    self._guest(server, host, known)
                    for server in self._servers[host.name]
                    if not planning.immovable(server)
                ]
                for host in hosts
            },
            rooms=self._rooms,
            watched=[host.name for host in hosts if host.watched],
            tiers=_tiers(known, self._services),
            in_service=[
                host.name
                for host in hosts
                if (service := self._services.get(host.name)) and service.up and service.enabled
                if not (host.on_maintenance or host.reserved or host.down_since)
            ],
        )

    def _guest(self, server: Server, host: Host, known: Stored) -> Guest:
        group, peers = self._groups.get(server.id, (None, frozenset[str]()))
        policy = group.policy if group else None
        demand = Demand(
            id=server.id,
            name=server.name,
            resources=self._trees[host.name].held.get(server.id, {}),
            priority=planning.priority(server, self._conf.host_failure.priority_metadata_key),
            limits=self._limits.of(server, host.name, self._zones[server.id]),
            group=peers if policy == "anti-affinity" else frozenset(),
            most_per_host=group.most_per_host if group else 1,
        )
        seen = Storage.LOCAL if host.name in known.alone else host.storage_seen
        local = (host.known_storage(known.segment) or seen) is Storage.LOCAL
        rebuilt = planning.may_rebuild(server, known.segment, self._conf)
        stays = planning.LOCAL_DISK if local and server.has_host_disk and not rebuilt else None
        stays = planning.pinned(server, policy) or known.refused.get(server.id) or stays
        recovered = not planning.left_behind(server, self._conf)
        return Guest(
            in_failure=replace(demand, pinned=stays) if recovered else None,
            in_drain=replace(demand, pinned=_never_migrated(server, policy)),
        )


def _never_migrated(server: Server, policy: str | None) -> str | None:
    if policy == "affinity":
        return "its affinity group ties it to this host"
    if server.vm_state == "resized":
        return "it is in a resize that its owner has not confirmed"
    if server.vm_state in ("error", "rescued", "suspended"):
        return f"Nova migrates no server in state {server.vm_state}"
    return None


def _tiers(known: Stored, services: Mapping[str, ComputeService]) -> list[list[str]]:
    down = {host.name for host in known.hosts if host.down_since}
    up = {name for name, service in services.items() if service.up} - down
    # Nova's scheduler knows nothing of segments, so it may choose any host of the cloud.
    anywhere = [[name for name in sorted(up) if services[name].enabled]]
    spares = [
        [host.name]
        for host in known.hosts
        if host.reserved and host.name in up and not (host.on_maintenance or host.claimed_by)
    ]
    return {
        RecoveryMethod.AUTO: anywhere,
        RecoveryMethod.RESERVED_HOST: spares,
        RecoveryMethod.AUTO_PRIORITY: anywhere + spares,
        RecoveryMethod.RH_PRIORITY: spares + anywhere,
    }[known.segment.recovery_method]


def _trees(
    pool: ThreadPoolExecutor,
    placement: Resources,
    host_of: Mapping[str, str],
    names: set[str],
    with_traits: bool,
) -> dict[str, _Tree]:
    providers = [p for p in placement.providers() if host_of.get(p.root_uuid) in names]
    uuids = [provider.uuid for provider in providers]
    no_traits: Sequence[Sequence[str]] = [()] * len(uuids)
    answers = (
        pool.map(placement.inventories, uuids),
        pool.map(placement.allocations, uuids),
        pool.map(placement.traits, uuids) if with_traits else no_traits,
    )
    trees = {name: _Tree() for name in names}
    for provider, inventories, allocations, traits in zip(providers, *answers, strict=True):
        tree = trees[host_of[provider.root_uuid]]
        tree.traits.update(traits)
        for kind, inventory in inventories.items():
            tree.free[kind] += inventory.capacity
            tree.max_unit[kind] = max(tree.max_unit[kind], inventory.max_unit)
        for consumer, resources in allocations.items():
            tree.free.subtract(resources)
            tree.held[consumer].update(resources)
    return trees
