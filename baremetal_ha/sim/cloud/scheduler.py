"""Where Nova sends a server that leaves its host."""

from collections import Counter, defaultdict

from baremetal_ha.sim.cloud.fleet import Fleet
from baremetal_ha.sim.cloud.records import Host, Server


def choose(fleet: Fleet, server: Server, wanted: str | None) -> Host | None:
    """The emptiest host that passes the filters. Moves in progress count only for their room."""
    used = _usage(fleet)
    # An affinity group stays on its host, even if that is dead and the server is alone.
    tied = any(g.policy == "affinity" and server.id in g.members for g in fleet.groups)
    taken = {server.host, *(rival.host for rival in fleet.peers(server, "anti-affinity"))}
    candidates = [
        host
        for host in fleet.hosts.values()
        if wanted in (None, host.name)
        and not (tied or host.name in taken or host.disabled or host.disabled_trait)
        and fleet.is_up(host)
        and host.name not in server.refused_by
        and server.zone in (None, fleet.zone(host.name))
        and _fits(server, host, used[host.name])
    ]
    return max(
        candidates, key=lambda h: h.totals["MEMORY_MB"] - used[h.name]["MEMORY_MB"], default=None
    )


def force(fleet: Fleet, server: Server, host: Host) -> Host | None:
    """Without the scheduler only Placement can object. The host may be disabled, or dead."""
    fits = _fits(server, host, _usage(fleet)[host.name])
    # An earlier source keeps its allocation until it restarts, and so does a dead destination.
    complex_allocations = server.several_providers or len(server.allocated_on) > 1
    return host if fits and not complex_allocations else None


def _usage(fleet: Fleet) -> defaultdict[str, Counter[str]]:
    used = defaultdict[str, Counter[str]](Counter)
    for server in fleet.servers.values():
        for name in server.allocated_on:
            used[name].update(server.resources)
    return used


def _fits(server: Server, host: Host, used: Counter[str]) -> bool:
    return all(used[kind] + n <= host.totals[kind] for kind, n in server.resources.items())
