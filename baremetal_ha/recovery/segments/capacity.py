"""Which host failures a segment could absorb now, from Nova and Placement."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Final

from baremetal_ha.cloud.compute import Server, ServerGroup
from baremetal_ha.db.database import Tx
from baremetal_ha.db.recovery import HOSTS, SEGMENTS, moves_in_segment
from baremetal_ha.model import request_ids
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.recovery import Host, RecoveryMethod, Segment, Storage
from baremetal_ha.recovery.moves import planning
from baremetal_ha.recovery.segments.fit import Demand, Fit, Room, fit
from baremetal_ha.recovery.segments.use_case import UseCase

PARALLEL_REQUESTS: Final = 8


@dataclass
class _Ledger:
    """A host's provider tree, summed."""

    free: Counter[str] = field(default_factory=Counter)
    max_unit: Counter[str] = field(default_factory=Counter)
    held: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))


class Capacity(UseCase):
    def forecast(self, caller: Caller, segment_ident: str) -> dict[str, Fit]:
        """What the failure of each host alone would come to, by the host's name."""
        self._require(caller, "segments:capacity")

        def read(tx: Tx) -> tuple[Segment, list[Host]]:
            segment = SEGMENTS.get(tx, segment_ident)
            return segment, HOSTS.select(tx, segment_uuid=segment.uuid)

        segment, hosts = self._db.read(read)
        nova, names = self._cloud.compute, sorted(host.name for host in hosts if host.watched)
        tiers = self._destinations(segment, hosts)
        groups, by_name = nova.server_groups(), {host.name: host for host in hosts}
        with ThreadPoolExecutor(PARALLEL_REQUESTS, initializer=request_ids.heir()) as pool:
            ledgers = self._ledgers(pool, set(names).union(*tiers))
            servers = dict(zip(names, pool.map(nova.servers_on, names), strict=True))
        refused = self._db.read(lambda tx: _refused_before(tx, segment))
        rooms = {
            name: Room(host=name, free=it.free, max_unit=it.max_unit, servers=frozenset(it.held))
            for name, it in ledgers.items()
        }
        return {
            name: fit(
                self._demands(
                    servers[name], ledgers[name], groups, segment, by_name[name], refused
                ),
                [[rooms[other] for other in tier if other != name] for tier in tiers],
            )
            for name in names
        }

    def _destinations(self, segment: Segment, hosts: list[Host]) -> list[list[str]]:
        """Groups of hosts, in the order in which the segment's method tries them."""
        up = {service.host: service for service in self._cloud.compute.services() if service.up}
        # Nova's scheduler knows nothing of segments, so it may choose any host of the cloud.
        anywhere = [[name for name, service in sorted(up.items()) if service.enabled]]
        spares = [
            [host.name]
            for host in hosts
            if host.reserved and host.name in up and not (host.on_maintenance or host.claimed_by)
        ]
        return {
            RecoveryMethod.AUTO: anywhere,
            RecoveryMethod.RESERVED_HOST: spares,
            RecoveryMethod.AUTO_PRIORITY: anywhere + spares,
            RecoveryMethod.RH_PRIORITY: spares + anywhere,
        }[segment.recovery_method]

    def _ledgers(self, pool: ThreadPoolExecutor, names: set[str]) -> dict[str, _Ledger]:
        placement, host_of = self._cloud.placement, self._cloud.compute.hypervisors()
        providers = [p for p in placement.providers() if host_of.get(p.root_uuid) in names]
        uuids = [provider.uuid for provider in providers]
        answers = pool.map(placement.inventories, uuids), pool.map(placement.allocations, uuids)
        ledgers = {name: _Ledger() for name in names}
        for provider, inventories, allocations in zip(providers, *answers, strict=True):
            ledger = ledgers[host_of[provider.root_uuid]]
            for kind, inventory in inventories.items():
                ledger.free[kind] += inventory.capacity
                ledger.max_unit[kind] = max(ledger.max_unit[kind], inventory.max_unit)
            for consumer, resources in allocations.items():
                ledger.free.subtract(resources)
                ledger.held[consumer].update(resources)
        return ledgers

    def _demands(
        self,
        servers: Sequence[Server],
        ledger: _Ledger,
        groups: Sequence[ServerGroup],
        segment: Segment,
        host: Host,
        refused: Mapping[str, str],
    ) -> list[Demand]:
        key = self._conf.host_failure.priority_metadata_key
        rivals, partners = _peers(groups, "anti-affinity"), _peers(groups, "affinity")
        local = (host.known_storage(segment) or host.storage_seen) is Storage.LOCAL

        def pinned(server: Server) -> str | None:
            stays = (
                local
                and server.has_host_disk
                and not planning.may_rebuild(server, segment, self._conf)
            )
            reason = planning.pinned(server, "affinity" if server.id in partners else None)
            return reason or refused.get(server.id) or (planning.LOCAL_DISK if stays else None)

        return [
            Demand(
                id=server.id,
                name=server.name,
                resources=ledger.held.get(server.id, {}),
                priority=planning.priority(server, key),
                rivals=rivals.get(server.id, frozenset()),
                pinned=pinned(server),
            )
            for server in servers
            if not (planning.left_behind(server, self._conf) or planning.immovable(server))
        ]


def _refused_before(tx: Tx, segment: Segment) -> dict[str, str]:
    """Nova's lists do not show a share or an accelerator port, but its last refusal does."""
    latest = {move.instance_uuid: move for move in moves_in_segment(tx, segment.uuid)}
    return {
        move.instance_uuid: move.stays_because
        for move in latest.values()
        if move.stays_because and move.attempts and move.attempts[-1].get("final")
    }


def _peers(groups: Sequence[ServerGroup], policy: str) -> Mapping[str, frozenset[str]]:
    return {
        member: frozenset(group.members) - {member}
        for group in groups
        if group.policy == policy
        for member in group.members
    }
