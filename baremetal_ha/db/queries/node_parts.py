"""Conditions on the node that a record belongs to."""

from typing import Any

import sqlalchemy as sa

from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.rows import Condition, Rows
from baremetal_ha.db.tables.nodes import nodes


def on_nodes(parts: Rows[Any], *where: Condition, **equal: Any) -> Condition:
    matching = sa.select(nodes.c.uuid).where(*where, *NODES.matching(**equal))
    return parts.table.c.node_uuid.in_(matching)


def in_project(parts: Rows[Any], project: str) -> Condition:
    return on_nodes(parts, (nodes.c.owner == project) | (nodes.c.lessee == project))
