"""The `agent` power interface, for a machine with no BMC that was booted by hand."""

from collections.abc import Sequence

from baremetal_ha.drivers.agent.client import AgentClient, AgentRefused, Status
from baremetal_ha.drivers.boot.steps import on_fast_track
from baremetal_ha.drivers.interfaces.power import PowerInterface
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.agent import agent_contact
from baremetal_ha.model.errors import Invalid, Unsupported
from baremetal_ha.model.node import Node
from baremetal_ha.model.port import Port
from baremetal_ha.model.power import Power, PowerAction, PowerReading
from baremetal_ha.model.steps import Kind


class AgentPower(PowerInterface):
    actions = frozenset({PowerAction.REBOOT, PowerAction.SOFT_REBOOT})
    reads_hardware = False
    needs_agent = True

    def validate(self, node: Node, ports: Sequence[Port], kind: Kind) -> None:
        # Any other network interface would cut the agent off before it is told to reboot.
        if node.network_interface != "noop" or not on_fast_track(self.context.conf, node):
            raise Invalid(
                f"The power interface agent of node {node.label} needs the network interface "
                "noop, and fast_track in its driver_info or in [deploy]."
            )

    def read(self, task: NodeTask) -> PowerReading:
        heard = agent_contact(task.node.driver_internal_info)
        return PowerReading(Power.ON if heard else task.node.power_state)

    def send(self, task: NodeTask, action: PowerAction) -> None:
        if task.departing_agent is None or action not in self.actions:
            raise Unsupported(
                f"Node {task.node.label} can only be rebooted, and only by its agent. Boot the "
                "machine from the agent's ramdisk by hand, and wait for a heartbeat."
            )
        client = AgentClient(task.conf, task.departing_agent, task.check_lease)
        command = client.send("standby.run_image", {})
        if command.status is Status.FAILED:
            raise AgentRefused(f"The agent failed to reboot its machine: {command.error}")
        task.update_node(power_state=Power.ON)
