from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.chassis import CHASSIS
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.inventory.records import Records
from baremetal_ha.model.chassis import Chassis
from baremetal_ha.model.errors import Invalid


class ChassisRecords(Records[Chassis]):
    rows = CHASSIS
    rules = "baremetal:chassis"

    def remove(self, tx: Tx, record: Chassis) -> None:
        if NODES.count(tx, chassis_uuid=record.uuid):
            raise Invalid(f"Chassis {record.uuid} has nodes. Move or delete them first.")
        super().remove(tx, record)
