from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.inspection import INSPECTION_RULES
from baremetal_ha.inventory.records import Records
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.inspection import InspectionRule
from baremetal_ha.model.json import JsonObject


class InspectionRules(Records[InspectionRule]):
    rows = INSPECTION_RULES
    rules = "baremetal:inspection_rule"

    def change(
        self, tx: Tx, caller: Caller, record: InspectionRule, changes: JsonObject
    ) -> InspectionRule:
        if record.sensitive and "sensitive" in changes:
            raise Invalid(f"Inspection rule {record.uuid} is sensitive, and has to stay so.")
        return super().change(tx, caller, record, changes)
