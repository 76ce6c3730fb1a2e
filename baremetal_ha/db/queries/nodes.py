from collections.abc import Mapping
from typing import Any, Final

import sqlalchemy as sa

from baremetal_ha.db.database import Tx
from baremetal_ha.db.rows import Condition, Rows
from baremetal_ha.db.tables.nodes import chassis, nodes, volume_connectors, volume_targets
from baremetal_ha.model.node import Chassis, Node
from baremetal_ha.model.volume import VolumeConnector, VolumeTarget

NODES: Final = Rows(nodes, Node, "node")


def of_project(project: str) -> Condition:
    return (nodes.c.owner == project) | (nodes.c.lessee == project)


def not_set_up_by(conductor: str) -> Condition:
    return nodes.c.conductor_affinity.is_distinct_from(conductor)


def passing(filters: Mapping[str, Any]) -> list[Condition]:
    """A filter is a column's name, or one of the API's own tests."""
    return [_condition(name, value) for name, value in filters.items()]


def _condition(name: str, value: Any) -> Condition:
    match name:
        case "project":
            return of_project(value)
        case "associated" | "sharded":
            column = nodes.c.instance_uuid if name == "associated" else nodes.c.shard
            return column.is_not(None) if value else column.is_(None)
        case "description_contains":
            return nodes.c.description.icontains(value, autoescape=True)
        case _:
            return NODES.matching(**{name: value})[0]


def shard_sizes(tx: Tx, *where: Condition) -> list[tuple[str | None, int]]:
    """The largest shard comes first."""
    size = sa.func.count()
    query = sa.select(nodes.c.shard, size).where(*where).group_by(nodes.c.shard)
    return [(row[0], row[1]) for row in tx.sql.execute(query.order_by(size.desc(), nodes.c.shard))]


CHASSIS: Final = Rows(chassis, Chassis, "chassis")

VOLUME_CONNECTORS: Final = Rows(volume_connectors, VolumeConnector, "volume connector")
VOLUME_TARGETS: Final = Rows(volume_targets, VolumeTarget, "volume target")


def on_nodes(parts: Rows[Any], *where: Condition, **equal: Any) -> Condition:
    matching = sa.select(nodes.c.uuid).where(*where, *NODES.matching(**equal))
    return parts.table.c.node_uuid.in_(matching)


def in_project(parts: Rows[Any], project: str) -> Condition:
    return on_nodes(parts, (nodes.c.owner == project) | (nodes.c.lessee == project))
