"""Counts and searches over the whole fleet, and what each member is doing."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Final

import sqlalchemy as sa

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.rows import Condition
from baremetal_ha.db.tables.fence_states import fence_states
from baremetal_ha.db.tables.hardware import machines
from baremetal_ha.db.tables.nodes import nodes
from baremetal_ha.db.tables.operations import operations
from baremetal_ha.db.tables.ports import ports
from baremetal_ha.db.tables.recovery import work
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import Phase
from baremetal_ha.model.power import Power
from baremetal_ha.model.recovery import UNFINISHED
from baremetal_ha.model.states import FAILED_STATES, Concern

_BY_RANK: Final = (*Concern, None)
_UNREACHABLE: Final = sa.select(fence_states.c.node_uuid).where(
    fence_states.c.bmc_error.is_not(None)
)
_SEARCHED: Final = (
    "name",
    "uuid",
    "instance_uuid",
    "instance_name",
    "description",
    "resource_class",
    "conductor_group",
    "driver",
    "shard",
    "protected_host",
    "provision_state",
    "maintenance_reason",
    "fault",
    "owner",
    "lessee",
)
# Shorter runs of hex digits would be found in some MAC address by chance, as would a name's digits.
_PART_OF_A_MAC: Final = re.compile(
    r"[0-9a-f]{6,12}|[0-9a-f]{2}(-[0-9a-f]{2}){2,5}|[0-9a-f]{4}(\.[0-9a-f]{4}){1,2}", re.IGNORECASE
)
_HOST_OF_A_URL: Final = re.compile(r"(?:\w+://)?(?:\[([^\]]+)\]|([^:/]+))(?::(\d+))?(?:/.*)?")
# A place names no port if it is one of these.
_USUAL_PORTS: Final = ("80", "443", "623")
_POWER_WORDS: Final = {"on": [Power.ON], "off": [Power.OFF], "power": [Power.ON, Power.OFF]}


@dataclass(frozen=True)
class Census:
    states: Counter[str] = field(default_factory=Counter)
    power: Counter[str] = field(default_factory=Counter)
    concerns: Counter[Concern] = field(default_factory=Counter)


def _rank(with_errors: bool) -> sa.ColumnElement[int]:
    """A node's place in `_BY_RANK`. An operator's maintenance says that a failure is known."""
    tests = {
        Concern.HELD: nodes.c.held_by.is_not(None),
        Concern.FAULT: nodes.c.fault.is_not(None),
        Concern.UNREACHABLE: nodes.c.uuid.in_(_UNREACHABLE) if with_errors else sa.false(),
        Concern.MAINTENANCE: nodes.c.maintenance,
        Concern.FAILED: nodes.c.provision_state.in_(FAILED_STATES),
        Concern.BUSY: nodes.c.target_provision_state.is_not(None)
        | nodes.c.target_power_state.is_not(None),
        Concern.ERROR: nodes.c.last_error.is_not(None) if with_errors else sa.false(),
    }
    ranks = [(test, _BY_RANK.index(concern)) for concern, test in tests.items()]
    return sa.case(*ranks, else_=_BY_RANK.index(None))


def census(tx: Tx, *where: Condition, with_errors: bool = True) -> Census:
    keys = nodes.c.provision_state, nodes.c.power_state, _rank(with_errors).label("urgency")
    counted = Census()
    query = sa.select(*keys, sa.func.count()).where(*where).group_by(*keys)
    for state, power, rank, count in tx.sql.execute(query):
        counted.states[state] += count
        counted.power[power or "unknown"] += count
        if concern := _BY_RANK[rank]:
            counted.concerns[concern] += count
    return counted


def mentioning(word: str, *, with_bmcs: bool) -> Condition:
    found = [
        sa.type_coerce(nodes.c[name], sa.String).icontains(word, autoescape=True)
        for name in _SEARCHED
    ]
    in_mac = ports.c.address.icontains(word, autoescape=True)
    if _PART_OF_A_MAC.fullmatch(word):
        in_mac = sa.func.replace(ports.c.address, ":", "").icontains(re.sub("[-.]", "", word))
    found.append(nodes.c.uuid.in_(sa.select(ports.c.node_uuid).where(in_mac)))
    if powers := _POWER_WORDS.get(word.lower()):
        # Otherwise "on" would find every node whose words merely contain those two letters.
        return nodes.c.power_state.in_(powers) | (nodes.c.name == word)
    if with_bmcs:
        found.append(nodes.c.uuid.in_(sa.select(machines.c.node_uuid).where(_at_bmc(word))))
    return sa.or_(*found)


def _at_bmc(word: str) -> Condition:
    """driver_info may be encrypted, but the BMC's place is also kept to find duplicates."""
    host, port = (
        sa.cast(sa.func.json_extract(machines.c.place_json, f"$.{part}"), sa.String)
        for part in ("host", "port")
    )
    url = _HOST_OF_A_URL.fullmatch(word)
    at_host = host.icontains(url[1] or url[2] if url else word, autoescape=True)
    if url is None or url[3] is None:
        return at_host | port.like(word) if word.isdecimal() else at_host
    usual = sa.func.coalesce(port, "null").like("null") if url[3] in _USUAL_PORTS else sa.false()
    return at_host & (port.like(url[3]) | usual)


def concerning(concerns: Collection[Concern], *, with_errors: bool) -> Condition:
    return _rank(with_errors).in_([_BY_RANK.index(concern) for concern in concerns])


def most_urgent(
    tx: Tx, *where: Condition, limit: int, offset: int, with_errors: bool
) -> list[tuple[Node, Concern | None]]:
    # Only the page's own rows are loaded whole: a sort would carry their JSON along.
    rank = _rank(with_errors).label("urgency")
    order = rank, nodes.c.name.is_(None), nodes.c.name, nodes.c.id
    query = sa.select(nodes.c.id, rank).where(*where).order_by(*order).limit(limit).offset(offset)
    ranks = {row.id: row.urgency for row in tx.sql.execute(query)}
    loaded = {node.id: node for node in NODES.select(tx, id=list(ranks))}
    return [(loaded[key], _BY_RANK[rank]) for key, rank in ranks.items() if key in loaded]


def ring_keys(tx: Tx, *, of_operations: bool = False) -> Sequence[Any]:
    """The UUID, driver and conductor group of each node, or of each operation's node."""
    query = sa.select(nodes.c.uuid, nodes.c.driver, nodes.c.conductor_group)
    if of_operations:
        query = query.join_from(operations, nodes, operations.c.node_uuid == nodes.c.uuid)
    return tx.sql.execute(query).all()


def running_by_session(tx: Tx) -> Counter[str]:
    """The operations, recoveries and jobs that each lease has taken."""
    recoveries = _count_by(tx, work.c.owner, work.c.status.in_(UNFINISHED))
    return _count_by(tx, operations.c.owner) + recoveries


def queued_by_conductor(tx: Tx) -> Counter[str]:
    """Operations that wait for a worker, by the name of the conductor that has reserved them."""
    ready = operations.c.phase.in_((Phase.NEW, Phase.STARTED)), operations.c.owner.is_(None)
    return _count_by(tx, nodes.c.reservation, operations.c.node_uuid == nodes.c.uuid, *ready)


def _count_by(tx: Tx, key: sa.Column[Any], *where: Condition) -> Counter[str]:
    query = sa.select(key, sa.func.count()).where(key.is_not(None), *where).group_by(key)
    return Counter({row[0]: row[1] for row in tx.sql.execute(query)})
