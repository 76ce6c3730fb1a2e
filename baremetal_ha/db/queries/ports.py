from typing import Final

from baremetal_ha.db.rows import Condition, Rows
from baremetal_ha.db.tables.ports import (
    neutron_visits,
    portgroups,
    ports,
    switch_links,
    switch_turns,
)
from baremetal_ha.model.port import NeutronVisit, Port, Portgroup
from baremetal_ha.model.wiring import SwitchLink, SwitchLock

PORTS: Final = Rows(ports, Port, "port")
PORTGROUPS: Final = Rows(portgroups, Portgroup, "port group")


def description_contains(text: str) -> Condition:
    return ports.c.description.icontains(text, autoescape=True)


NEUTRON_VISITS: Final = Rows(neutron_visits, NeutronVisit, "visit to a Neutron network")

SWITCH_LINKS: Final = Rows(switch_links, SwitchLink, "switch link")
SWITCH_LOCKS: Final = Rows(switch_turns, SwitchLock, "switch lock")
