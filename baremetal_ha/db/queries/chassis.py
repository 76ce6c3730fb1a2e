from typing import Final

from baremetal_ha.db.rows import Rows
from baremetal_ha.db.tables.chassis import chassis
from baremetal_ha.model.chassis import Chassis

CHASSIS: Final = Rows(chassis, Chassis, "chassis")
