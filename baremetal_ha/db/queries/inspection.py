from typing import Final

from baremetal_ha.db.rows import Rows
from baremetal_ha.db.tables.inspection import inspection_reports, inspection_rules
from baremetal_ha.model.inspection import InspectionReport, InspectionRule

INSPECTION_RULES: Final = Rows(inspection_rules, InspectionRule, "inspection rule")
REPORTS: Final = Rows(inspection_reports, InspectionReport, "inspection report")
