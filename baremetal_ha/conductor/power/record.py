"""What a power reading changes in a node's record."""

from baremetal_ha.cloud.power_updates import PowerUpdates
from baremetal_ha.drivers.context import DriverContext
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.agent import after_power_cut
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import Power, PowerReading
from baremetal_ha.model.states import State


def changes_for(node: Node, reading: PowerReading, before: Node) -> JsonObject:
    """Usually nothing. `before` is the node as it was before the BMC was asked."""
    shown: JsonObject = {"health": reading.health or node.health}
    if reading.power:
        shown["power_state"] = reading.power
    if reading.power is Power.OFF:
        shown["driver_internal_info"] = after_power_cut(node.driver_internal_info)
    # A BMC can accept a power-on and read off for a while, so only "on" shows that it arrived.
    if reading.power is Power.ON and node.powering_on_until == before.powering_on_until:
        shown["powering_on_until"] = None
    return {name: value for name, value in shown.items() if getattr(node, name) != value}


def record_power(task: NodeTask, reading: PowerReading, *, tell_nova: bool = True) -> None:
    before = task.node
    if changes_for(before, reading, before):
        task.edit_node(lambda node: changes_for(node, reading, before))
        if tell_nova:
            report_change(task, before)


def report_change(task: NodeTask, before: Node) -> None:
    node = task.node
    running_instance = node.provision_state in (State.ACTIVE, State.RESCUE) and node.instance_uuid
    if running_instance and node.power_state and node.power_state != before.power_state:
        task.drivers.context.shared(_power_updates).send(running_instance, node.power_state)


def _power_updates(context: DriverContext) -> PowerUpdates:
    return PowerUpdates(context.conf)
