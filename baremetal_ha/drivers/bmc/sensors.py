"""Reads BMCs' sensors, for notifications."""

from collections.abc import Sequence

from baremetal_ha.drivers.context import DriverContext
from baremetal_ha.drivers.interfaces.base import NodePeriodic
from baremetal_ha.drivers.interfaces.management import ManagementInterface
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.events.metrics import send_readings
from baremetal_ha.model.states import State


def sensor_periodics(context: DriverContext) -> Sequence[NodePeriodic]:
    options = context.conf.sensor_data
    if not (options.send_sensor_data and options.enable_for_nodes):
        return ()
    states = None if options.enable_for_undeployed_nodes else frozenset({State.ACTIVE})
    return (NodePeriodic("sensor data", options.interval, _send, states),)


def _send(task: NodeTask) -> None:
    node = task.node
    if not node.maintenance:
        send_readings(
            task.runtime,
            f"hardware.{node.driver}.metrics",
            ManagementInterface.of(task).sensors(task),
            instance_uuid=node.instance_uuid,
            node_uuid=node.uuid,
            node_name=node.name,
        )
