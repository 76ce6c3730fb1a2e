"""A machine's power feeds, and whether those that are listed can be all of them."""

import logging

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.fence_states import FENCE_STATES
from baremetal_ha.drivers.fence import FenceMethod
from baremetal_ha.drivers.interfaces.power import PowerInterface
from baremetal_ha.drivers.task import NodeTask, Registry
from baremetal_ha.model.errors import BmcError, Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import Power

LOG = logging.getLogger(__name__)

# The method's name, the method, and one of its devices.
Feed = tuple[str, FenceMethod, JsonObject]


def feeds_of(drivers: Registry, node: Node) -> list[Feed]:
    return [
        (name, method, device)
        for name, method in drivers.fence_methods().items()
        for device in method.devices(node)
    ]


def too_few_feeds(listed: int, supplies: int | None) -> str | None:
    if supplies is None or listed >= supplies:
        return None
    return (
        f"The machine has {supplies} power supplies, but pdu_outlets lists {listed}, so its "
        "outlets cannot prove it off and are left on. List the outlet of each supply."
    )


def learn_supplies(task: NodeTask) -> bool:
    """Store how many supplies a machine with listed feeds has. Return False to be called again."""
    try:
        listed = feeds_of(task.drivers, task.node)
        count = PowerInterface.of(task).count_supplies(task) if listed else None
    except Invalid:
        return True
    except BmcError as error:
        LOG.debug("Node %s: cannot count its power supplies: %s", task.node.label, error)
        return False

    def store(tx: Tx) -> None:
        fencing = FENCE_STATES.find(tx, node_uuid=task.node.uuid)
        # Some BMCs list fewer power supplies while the machine is off.
        if (
            fencing
            and count
            and (fencing.power is Power.ON or count > (fencing.power_supplies or 0))
        ):
            FENCE_STATES.update(tx, fencing, power_supplies=count)

    if count:
        task.write(store)
    return True
