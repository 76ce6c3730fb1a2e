"""The hosts that Nova's scheduler would allow a server: by zone, aggregate and trait. No I/O.

No API tells which of its optional filters a scheduler runs. So each is taken to be on, unless the
server's own host would not have passed it.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache
from typing import Final

from oslo_utils import specs_matcher

from baremetal_ha.cloud.compute import Aggregate, Server
from baremetal_ha.recovery.segments.fit import Limit

_TRAIT: Final = re.compile(r"trait[\w-]*:(.+)")
_AGGREGATE_SCOPE: Final = "aggregate_instance_extra_specs:"


def names_traits(server: Server) -> bool:
    return any(map(_TRAIT.fullmatch, server.extra_specs))


class Limits:
    def __init__(
        self,
        zones: Mapping[str, str | None],
        aggregates: Collection[Aggregate],
        traits: Mapping[str, Collection[str]],
    ) -> None:
        """`zones` has every host of the cloud. `traits` are those of each host's providers."""
        self._zones, self._traits = zones, traits
        self._metadata = defaultdict[str, defaultdict[str, set[str]]](lambda: defaultdict(set))
        self._projects, self._isolated_by = (
            defaultdict[str, set[str]](set),
            defaultdict[str, set[str]](set),
        )
        for aggregate in aggregates:
            for key, text in aggregate.metadata.items():
                values = {value.strip() for value in text.split(",")}
                for host in aggregate.hosts:
                    self._metadata[host][key] |= values
                    if key.startswith("filter_tenant_id"):
                        self._projects[host] |= values
                    elif key.startswith("trait:") and text == "required":
                        self._isolated_by[host].add(key.removeprefix("trait:"))
        self._known: dict[tuple[str, ...], Limit] = {}

    def of(self, server: Server, host: str, zone: str | None) -> tuple[Limit, ...]:
        """`zone` is the one that the server may not leave."""
        certain = [*self._by_traits(server)]
        if zone:
            words = f"is in availability zone {zone}"
            certain.append(self._limit(words, lambda name: self._zones[name] == zone))
        optional = [*self._by_extra_specs(server), self._by_project(server, host)]
        optional.append(self._by_isolation(server, host))
        found = certain + [limit for limit in optional if host in limit.hosts]
        return tuple(limit for limit in found if len(limit.hosts) < len(self._zones))

    def _limit(self, words: str, passes: Callable[[str], bool], *key: str) -> Limit:
        if (words, *key) not in self._known:
            self._known[words, *key] = Limit(words, frozenset(filter(passes, self._zones)))
        return self._known[words, *key]

    def _by_traits(self, server: Server) -> Iterator[Limit]:
        def having(trait: str, wanted: bool) -> Limit:
            words = f"{'has' if wanted else 'is without'} trait {trait}"
            return self._limit(words, lambda name: (trait in self._traits.get(name, ())) == wanted)

        return (having(trait, wanted) for trait, wanted in _traits_of(server).items())

    def _by_extra_specs(self, server: Server) -> Iterator[Limit]:
        def matching(key: str, spec: str) -> Limit:
            def passes(name: str) -> bool:
                return any(_matches(value, spec) for value in self._metadata[name].get(key, ()))

            return self._limit(f"is in an aggregate with {key}={spec}", passes)

        return (
            matching(key.removeprefix(_AGGREGATE_SCOPE), spec)
            for key, spec in sorted(server.extra_specs.items())
            if key.startswith(_AGGREGATE_SCOPE) or ":" not in key
        )

    def _by_project(self, server: Server, host: str) -> Limit:
        project = server.project_id or ""
        if project in self._projects[host]:
            words = f"is in an aggregate of project {project}"
            return self._limit(words, lambda name: project in self._projects[name])
        return self._limit("is open to all projects", lambda name: not self._projects[name])

    def _by_isolation(self, server: Server, host: str) -> Limit:
        # What its own host demands, its image may ask for, and Nova's list does not show that.
        asked = self._isolated_by[host] | {t for t, wanted in _traits_of(server).items() if wanted}
        words = "is outside the aggregates that are kept for other flavors"
        return self._limit(words, lambda name: self._isolated_by[name] <= asked, *sorted(asked))


def _traits_of(server: Server) -> dict[str, bool]:
    """Whether each trait that its flavor names is required, or else forbidden."""
    return {
        named[1]: value == "required"
        for key, value in sorted(server.extra_specs.items())
        if (named := _TRAIT.fullmatch(key)) and value in ("required", "forbidden")
    }


@lru_cache(maxsize=4096)
def _matches(value: str, spec: str) -> bool:
    try:
        return value == spec or bool(specs_matcher.match(value, spec))
    except (ValueError, TypeError, SyntaxError):
        return False
