"""The nodes that log in with one BMC account, and its passwords while they change."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from baremetal_ha.db.columns import TEXT
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import machines
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.tables.nodes import nodes
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.machine import Machine
from baremetal_ha.model.node import ROTATED_AT, Node


@dataclass(frozen=True)
class Holder:
    """A node, and the prefixes under which its driver_info has the account's login."""

    node: Node
    prefixes: list[str]


def holders(tx: Tx, node: Node, prefix: str) -> list[Holder]:
    """The node comes first. The others are systems of the same BMC, as in an enclosure."""
    own = machines.of_node(tx, node)
    hosts, login = _hosts(own), _login(node, prefix)
    found = []
    for each in (node, *_neighbours(tx, own)):
        # A BMC has one set of accounts, whether it is reached by Redfish or by IPMI.
        prefixes = [
            key.removesuffix("_address")
            for key, address in each.driver_info.items()
            if key.endswith("_address")
            and _login(each, key.removesuffix("_address")) == login
            and (key == f"{prefix}_address" or _names_one_of(hosts, address))
        ]
        if prefixes or each is node:
            found.append(Holder(each, prefixes or [prefix]))
    return found


def outlet_users(tx: Tx, node: Node, prefix: str) -> list[Node]:
    """The protected nodes whose power outlets are switched through the same account."""
    hosts = _hosts(machines.of_node(tx, node))
    return [
        each
        for each in NODES.select(tx, nodes.c.protected_host.is_not(None))
        if _login(each, "pdu") == _login(node, prefix)
        and _names_one_of(hosts, each.driver_info.get("pdu_outlets"))
    ]


def set_next(tx: Tx, found: Collection[Holder], password: str | None) -> None:
    """Store the password that is tried when the present one is refused. None takes it away."""
    for holder in found:
        NODES.update(tx, holder.node, driver_info=_with(holder, next_password=password))


def set_present(tx: Tx, holder: Holder, password: str) -> Node:
    noted = holder.node.driver_internal_info | {ROTATED_AT: tx.now.isoformat()}
    info = _with(holder, password=password, next_password=None)
    return NODES.update(tx, holder.node, driver_info=info, driver_internal_info=noted)


def _with(holder: Holder, **values: str | None) -> JsonObject:
    own = {f"{prefix}_{key}": value for prefix in holder.prefixes for key, value in values.items()}
    info = holder.node.driver_info | own
    return {key: value for key, value in info.items() if value is not None or key not in own}


def _login(node: Node, prefix: str) -> tuple[str, ...]:
    return tuple(str(node.driver_info.get(f"{prefix}_{key}")) for key in ("username", "password"))


def _names_one_of(hosts: Collection[str], address: object) -> bool:
    """192.0.2.12 does not name 192.0.2.1."""
    text = str(address).lower()
    return any(re.search(rf"(?<![\w.-]){re.escape(host)}(?![\w-])", text) for host in hosts)


def _hosts(machine: Machine) -> set[str]:
    """The BMC's name as it was typed, and the addresses that the name led to."""
    typed = [machine.place.host] if machine.place else []
    return {*typed, *(machine.reading.addresses if machine.reading else ())}


def _neighbours(tx: Tx, own: Machine) -> list[Node]:
    if own.place is None:
        return []
    table = machines.MACHINES.table.c
    mentions = (
        sa.type_coerce(column, TEXT).contains(json.dumps(host), autoescape=True)
        for column in (table.place_json, table.reading_json)
        for host in _hosts(own)
    )
    uuids = [
        other.node_uuid
        for other in machines.MACHINES.select(tx, sa.or_(*mentions), table.id != own.id)
        if other.place and _hosts(other) & _hosts(own) and own.place.has_bmc_of(other.place)
    ]
    return NODES.select(tx, uuid=uuids)
