"""Reads a node's model, firmware versions and BIOS settings, for comparing with a baseline."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Final

from baremetal_ha.conductor.sweep import Sweep
from baremetal_ha.conductor.tasks import NodeTasks
from baremetal_ha.db.database import DatabaseUnavailable, Tx
from baremetal_ha.db.queries import baselines
from baremetal_ha.db.queries.hardware import FIRMWARE, INVENTORIES
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.operations import nodes_without_operation
from baremetal_ha.drivers.steps import Step, StepRun
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.errors import Error, OwnershipLost
from baremetal_ha.model.node import Node
from baremetal_ha.model.states import State
from baremetal_ha.model.steps import Done, Resume, StepResult

# Seconds between searches for nodes that are due, and before a reading that failed is tried again.
LOOK_EVERY: Final = 60.0
RETRY_AFTER: Final = 3600.0
_VERIFIED: Final = frozenset(State) - {State.ENROLL}


class ReadHardware(Step):
    """A failure is stored with the reading, and leaves the node's `last_error` alone."""

    name = "read_hardware"
    resume = Resume.REPEAT

    def start(self, run: StepRun) -> StepResult:
        read_hardware(run)
        return Done()


def read_hardware(task: NodeTask) -> None:
    uuid, problem = task.node.uuid, None
    try:
        for kind in ("firmware", "bios"):
            task.driver.interface(kind).refresh(task)
    except (DatabaseUnavailable, OwnershipLost):
        raise
    except Error as error:
        problem = str(error)
    task.write(lambda tx: baselines.note_reading(tx, uuid, _model(tx, uuid), problem))


def sweep(tasks: NodeTasks, workers: int) -> Sweep:
    """No BMC is asked until the site has a baseline."""
    interval: float = tasks.drivers.context.conf.conductor.baseline_check_interval

    def due(tx: Tx) -> Sequence[Node]:
        if not baselines.BASELINES.count(tx):
            return []
        limits = (tx.now - timedelta(seconds=age) for age in (interval, min(interval, RETRY_AFTER)))
        unread = baselines.nodes_to_read(*limits)
        return NODES.select(tx, unread, nodes_without_operation(), provision_state=_VERIFIED)

    return Sweep("baseline checks", min(interval, LOOK_EVERY), tasks, due, read_hardware, workers)


def _model(tx: Tx, node_uuid: str) -> str | None:
    """As the BMC gave it with the BIOS's version, or else as the last inspection found it."""
    bios = FIRMWARE.find(tx, node_uuid=node_uuid, component="bios")
    if bios and bios.model:
        return bios.model
    inspected = INVENTORIES.find(tx, node_uuid=node_uuid)
    vendor = inspected and inspected.inventory.get("system_vendor")
    model = vendor.get("product_name") if isinstance(vendor, dict) else None
    return str(model)[:255] if model else None
