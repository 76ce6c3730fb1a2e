"""Reads nodes, and what is stored about them."""

from typing import Final, TypeVar

from baremetal_ha.cluster.conductors import ConductorClient
from baremetal_ha.cluster.ring import Ring
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.hardware import BIOS_SETTINGS, FIRMWARE, INVENTORIES
from baremetal_ha.db.queries.history import HISTORY
from baremetal_ha.db.queries.nodes import CHASSIS, NODES, of_project, passing, shard_sizes
from baremetal_ha.db.rows import Condition, Rows
from baremetal_ha.inventory.access import NodeAccess
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import Forbidden, NotFound
from baremetal_ha.model.hardware import BiosSetting, FirmwareComponent, Inventory
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import HistoryEvent
from baremetal_ha.model.record import Record
from baremetal_ha.model.requests import ListQuery
from baremetal_ha.policy.enforcer import Policy

R = TypeVar("R", bound=Record)

_SCAN: Final = 1000


def conductor_of(node: Node, ring: Ring) -> str | None:
    return ring.owner(node.uuid, node.driver, node.conductor_group)


class NodeQueries:
    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        self._db = runtime.db
        self._policy = policy
        self._access = NodeAccess(runtime, policy)
        self._ring_cache = ConductorClient(runtime).ring_cache

    def get(self, caller: Caller, ident: str, *rules: str) -> Node:
        return self._access.get(caller, ident, *rules)

    def ring(self) -> Ring:
        return self._ring_cache.current()

    def page(self, caller: Caller, query: ListQuery) -> list[Node]:
        project = self._project(caller)
        visible = [of_project(project)] if project else []
        filters = dict(query.filters)
        (sort_key, descending), *_ = query.sort
        if project and filters.get("project", project) != project:
            raise Forbidden("With a project's token, only that project's nodes can be listed.")
        if project and sort_key in ("last_error", "reservation"):
            raise Forbidden(f"With a project's token, nodes cannot be sorted by {sort_key}.")
        conductor = filters.pop("conductor", None)
        if not filters.pop("include_children", False):
            filters.setdefault("parent_node", None)

        def select(tx: Tx) -> list[Node]:
            parent = filters.get("parent_node")
            named = parent and NODES.find(tx, *visible, name=parent)
            where = [*visible, *passing(filters | ({"parent_node": named.uuid} if named else {}))]
            if "chassis_uuid" in filters and not project:
                CHASSIS.get(tx, filters["chassis_uuid"])
            after = NODES.get(tx, query.marker, *visible) if query.marker else None
            size = _SCAN if conductor else query.limit
            found: list[Node] = []
            # The ring is not in the database, so a page by conductor may take several scans.
            while len(found) < query.limit:
                batch = NODES.page(
                    tx, *where, limit=size, after=after, sort_key=sort_key, descending=descending
                )
                found += self._served_by(tx, conductor, batch) if conductor else batch
                if len(batch) < size:
                    break
                after = batch[-1]
            return found[: query.limit]

        return self._db.read(select)

    def children(self, caller: Caller, ident: str) -> tuple[Node, list[Node]]:
        parent = self.get(caller, ident)
        visible = self._visible(caller)
        return parent, self._db.read(lambda tx: NODES.select(tx, *visible, parent_node=parent.uuid))

    def shards(self, caller: Caller) -> list[tuple[str | None, int]]:
        self._policy.require(caller, "baremetal:shards:get")
        visible = self._visible(caller)
        return self._db.read(lambda tx: shard_sizes(tx, *visible))

    def history(self, caller: Caller, ident: str, query: ListQuery) -> list[HistoryEvent]:
        (sort_key, descending), *_ = query.sort

        def select(tx: Tx) -> list[HistoryEvent]:
            node = self._access.find(tx, caller, ident, "baremetal:node:history:get")
            after = HISTORY.get(tx, query.marker, node_uuid=node.uuid) if query.marker else None
            return HISTORY.page(
                tx,
                limit=query.limit,
                after=after,
                sort_key=sort_key,
                descending=descending,
                node_uuid=node.uuid,
            )

        return self._db.read(select)

    def event(self, caller: Caller, ident: str, event: str) -> HistoryEvent:
        node = self.get(caller, ident, "baremetal:node:history:get")
        return self._db.read(lambda tx: HISTORY.get(tx, event, node_uuid=node.uuid))

    def bios_settings(self, caller: Caller, ident: str) -> list[BiosSetting]:
        return self._parts(BIOS_SETTINGS, caller, ident, "baremetal:node:bios:get")

    def firmware(self, caller: Caller, ident: str) -> list[FirmwareComponent]:
        return self._parts(FIRMWARE, caller, ident, "baremetal:node:firmware:get")

    def inventory(self, caller: Caller, ident: str) -> Inventory:
        found = self._parts(INVENTORIES, caller, ident, "baremetal:node:inventory:get")
        if not found:
            raise NotFound(f"Node {ident} has no inventory. Inspect it first.")
        return found[0]

    def _parts(self, rows: Rows[R], caller: Caller, ident: str, rule: str) -> list[R]:
        return self._db.read(
            lambda tx: rows.select(tx, node_uuid=self._access.find(tx, caller, ident, rule).uuid)
        )

    def _served_by(self, tx: Tx, conductor: str, nodes: list[Node]) -> list[Node]:
        ring = self._ring_cache.ring(tx)
        return [node for node in nodes if conductor_of(node, ring) == conductor]

    def _project(self, caller: Caller) -> str | None:
        return self._policy.list_scope(caller, "baremetal:node:list_all", "baremetal:node:list")

    def _visible(self, caller: Caller) -> list[Condition]:
        project = self._project(caller)
        return [of_project(project)] if project else []
