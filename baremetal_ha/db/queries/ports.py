from typing import Final

from baremetal_ha.db.rows import Condition, Rows
from baremetal_ha.db.tables.ports import portgroups, ports
from baremetal_ha.model.port import Port, Portgroup

PORTS: Final = Rows(ports, Port, "port")
PORTGROUPS: Final = Rows(portgroups, Portgroup, "port group")


def description_contains(text: str) -> Condition:
    return ports.c.description.icontains(text, autoescape=True)
