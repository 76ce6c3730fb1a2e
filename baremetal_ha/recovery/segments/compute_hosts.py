"""Nova's compute hosts, whether they are in a segment or not."""

from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase

from baremetal_ha.cloud.compute import Compute
from baremetal_ha.conf import Config
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import alarms
from baremetal_ha.db.queries.recovery import HOSTS, SEGMENTS
from baremetal_ha.model.alarm import Alarm, AlarmKind
from baremetal_ha.model.caller import Caller
from baremetal_ha.recovery.segments.use_case import UseCase


@dataclass(frozen=True, kw_only=True)
class ComputeHost:
    name: str
    up: bool
    enabled: bool
    zone: str | None
    aggregates: list[str]
    servers: int
    segment_name: str | None
    # An operator has unlinked it, so nothing links it again unasked.
    link_removed: bool
    # It is in no segment, and `[host_failure] unprotected_hosts` says that it needs none.
    exempt: bool


class ComputeHosts(UseCase):
    def list(self, caller: Caller) -> list[ComputeHost]:
        self._require(caller, "os-hosts:index")
        nova = self._cloud.compute
        services, counts, aggregates = nova.services(), nova.server_counts(), nova.aggregates()
        segments, members = self._db.read(lambda tx: (SEGMENTS.select(tx), HOSTS.select(tx)))
        names, hosts = {s.uuid: s.name for s in segments}, {host.name: host for host in members}
        return [
            ComputeHost(
                name=service.host,
                up=service.up,
                enabled=service.enabled,
                zone=service.zone,
                aggregates=sorted(each.name for each in aggregates if service.host in each.hosts),
                servers=counts[service.host],
                segment_name=names[host.segment_uuid] if host else None,
                link_removed=bool(host and not (host.node_uuid or host.link_by_name)),
                exempt=not host and _is_exempt(self._conf, service.host),
            )
            for service in sorted(services, key=lambda service: service.host)
            for host in [hosts.get(service.host)]
            if service.host in counts
        ]


def unprotected(conf: Config, nova: Compute, enrolled: Collection[str]) -> dict[str, int]:
    """The number of servers on each host that has some and is in no segment."""
    left = [s for s in nova.services() if not (s.host in enrolled or _is_exempt(conf, s.host))]
    counts = nova.server_counts() if left else {}
    found = {
        # A host that is down no longer corrects its own count.
        service.host: counts[service.host] if service.up else len(nova.servers_on(service.host))
        for service in left
        if counts.get(service.host)
    }
    return {name: count for name, count in sorted(found.items()) if count}


def keep_alarm(tx: Tx, found: Collection[str]) -> None:
    names = sorted(set(found) - {host.name for host in HOSTS.select(tx)})
    if not names:
        alarms.clear(tx, alarms.SITE, [AlarmKind.UNPROTECTED])
        return
    subject = (
        f"{len(names)} hosts have servers and are" if names[1:] else "1 host has servers and is"
    )
    message = f"{subject} in no segment: {', '.join(names)}. Run `baremetal-ha protect`."
    alarms.raise_or_reword(tx, Alarm(kind=AlarmKind.UNPROTECTED, message=message))


def _is_exempt(conf: Config, name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in conf.host_failure.unprotected_hosts)
