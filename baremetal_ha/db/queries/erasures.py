"""The records of erasures."""

import json
from typing import Final

import sqlalchemy as sa

from baremetal_ha.db.columns import TEXT
from baremetal_ha.db.rows import Condition, Rows
from baremetal_ha.db.tables.hardware import erasures
from baremetal_ha.model.erasure import Erasure

ERASURES: Final = Rows(erasures, Erasure, "erasure")


def of_node(ident: str, uuid_now: str | None) -> Condition:
    """By UUID, by the name that the node had then, or by the node that has that name now."""
    return (erasures.c.node_name == ident) | erasures.c.node_uuid.in_([ident.lower(), uuid_now])


def with_serial(serial: str) -> Condition:
    """Of the machine or of one of its disks, in any letter case."""
    disks = sa.func.lower(sa.type_coerce(erasures.c.disks, TEXT))
    entry = f'"serial":{json.dumps(serial.lower())}'
    of_machine = sa.func.lower(erasures.c.system_serial) == serial.lower()
    return of_machine | disks.contains(entry, autoescape=True)
