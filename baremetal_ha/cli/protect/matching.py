"""Which node is which host's machine, and which segment a host joins. No I/O."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import Final

from baremetal_ha.model.json import JsonObject

# For a host of which Nova names no zone.
DEFAULT_SEGMENT: Final = "compute"


class Grouping(StrEnum):
    ZONE = "zone"
    AGGREGATE = "aggregate"


def by_name(hosts: Collection[str], names: Mapping[str, str]) -> dict[str, str]:
    """The node of each host. `names` are what the nodes are called, by their UUIDs.

    Letter case and a domain that only one side gives do not count, where that leaves no choice.
    """
    found: dict[str, str] = {}
    for form in (str, str.casefold, _without_domain):
        taken = set(found.values())
        open_hosts = _singles((form(host), host) for host in hosts if host not in found)
        open_nodes = _singles(
            (form(name), uuid) for uuid, name in names.items() if uuid not in taken
        )
        # c1 could be c1.lab.example just as well, whether or not that one has its node.
        alike = Counter(map(form, hosts))
        for key in open_hosts.keys() & open_nodes.keys():
            host, node = open_hosts[key], open_nodes[key]
            two_domains = form is _without_domain and "." in host and "." in names[node]
            if alike[key] == 1 and not two_domains:
                found[host] = node
    return found


def _without_domain(name: str) -> str:
    return name.casefold().partition(".")[0]


def _singles(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    grouped = defaultdict[str, list[str]](list)
    for key, value in pairs:
        grouped[key].append(value)
    return {key: values[0] for key, values in grouped.items() if len(values) == 1}


def settle(named: Mapping[str, str], identified: Mapping[str, str]) -> dict[str, str]:
    """A monitor's word goes before a name, for its own host and for the machine that it claims."""
    claimed = set(identified.values())
    return {host: node for host, node in named.items() if node not in claimed} | dict(identified)


def mix_ups(named: Mapping[str, str], identified: Mapping[str, str]) -> dict[str, str]:
    """For each host whose BMC is listed under another host's name, that other host."""
    listed_as = {node: host for host, node in named.items()}
    return {
        host: listed_as[node]
        for host, node in sorted(identified.items())
        if listed_as.get(node, host) != host
    }


def circles(mixed_up: Mapping[str, str]) -> Iterator[list[str]]:
    """The groups of hosts that have only one another's BMCs."""
    left = dict(mixed_up)
    while left:
        chain = [min(left)]
        while chain[-1] in left:
            chain.append(left.pop(chain[-1]))
        if chain[-1] == chain[0]:
            yield chain[:-1]


def tell_mix_ups(mixed_up: Mapping[str, str]) -> Iterator[str]:
    for host, other in mixed_up.items():
        if mixed_up.get(other) != host:
            yield f"The BMC that is listed for {other} is that of {host}, as its monitor shows."
        elif host < other:
            yield f"The BMCs of {host} and {other} are swapped, as their monitors show."


def segments_for(hosts: Sequence[JsonObject], grouping: Grouping | None) -> dict[str, str]:
    """The segment of each host that is in none. It joins its like, where they are all in one."""
    sizes = Counter(name for host in hosts for name in host["aggregates"])

    def zone(host: JsonObject) -> str:
        return host["zone"] or DEFAULT_SEGMENT

    def aggregate(host: JsonObject) -> str:
        """The smallest says most about where the host's servers can go."""
        return min(host["aggregates"], key=lambda name: (sizes[name], name), default=zone(host))

    def segments_of_like(key: Callable[[JsonObject], Hashable]) -> dict[Hashable, set[str]]:
        found = defaultdict[Hashable, set[str]](set)
        for host in hosts:
            found[key(host)] |= {host["segment_name"]} - {None}
        return found

    keys = {Grouping.ZONE: [zone], Grouping.AGGREGATE: [aggregate], None: [aggregate, zone]}[
        grouping
    ]
    known = [(key, segments_of_like(key)) for key in keys]

    def choose(host: JsonObject) -> str:
        joined = (segments[key(host)] for key, segments in known)
        return next((min(names) for names in joined if len(names) == 1), keys[-1](host))

    return {host["name"]: choose(host) for host in hosts if not host["segment_name"]}
