from typing import Final

from baremetal_ha.db.rows import Rows
from baremetal_ha.db.tables.neutron import neutron_visits
from baremetal_ha.model.port import NeutronVisit

NEUTRON_VISITS: Final = Rows(neutron_visits, NeutronVisit, "visit to a Neutron network")
