"""How an inspect interface passes what it has found to the hooks and rules."""

from typing import Final

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.hardware import REPORTS
from baremetal_ha.drivers.steps import CORE, StepRun
from baremetal_ha.model.inspection import InspectionReport
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.steps import StepCall

PROCESS_REPORT: Final = "process_report"


def process_report(hooks: str) -> StepCall:
    """Run the hooks, named with commas between them, and the rules on the operation's report."""
    return StepCall(CORE, PROCESS_REPORT, {"hooks": hooks})


def hand_over(run: StepRun, inventory: JsonObject, plugin_data: JsonObject, hooks: str) -> StepCall:
    """Store the operation's report, and return the step that processes it."""
    uuid = run.operation.uuid

    def store(tx: Tx) -> None:
        REPORTS.delete_where(tx, operation_uuid=uuid)
        report = InspectionReport(operation_uuid=uuid, inventory=inventory, plugin_data=plugin_data)
        REPORTS.insert(tx, report)

    run.write(store)
    return process_report(hooks)
