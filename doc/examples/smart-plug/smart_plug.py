"""Power through a plug that answers GET /state, and POST /on, /off and /cycle."""

from collections.abc import Sequence

import requests

from baremetal_ha.drivers.hardware_types import MANUAL_MANAGEMENT
from baremetal_ha.drivers.interfaces.power import PowerInterface
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.errors import BmcError, Invalid
from baremetal_ha.model.node import Node
from baremetal_ha.model.port import Port
from baremetal_ha.model.power import Power, PowerAction, PowerReading
from baremetal_ha.model.steps import Kind

SMART_PLUG = {**MANUAL_MANAGEMENT, "power": ("smart-plug",)}
COMMANDS = {PowerAction.ON: "on", PowerAction.OFF: "off", PowerAction.REBOOT: "cycle"}


class PlugPower(PowerInterface):
    properties = {"plug_url": "The plug's address. Required."}
    actions = frozenset(COMMANDS)
    # The plug is the machine's only feed, so "off" proves that it runs nothing.
    can_fence = True

    def validate(self, node: Node, ports: Sequence[Port], kind: Kind) -> None:
        if not node.driver_info.get("plug_url"):
            raise Invalid(f"Node {node.label} needs plug_url in its driver_info.")

    def address(self, node: Node) -> str | None:
        return node.driver_info.get("plug_url")

    def read(self, task: NodeTask) -> PowerReading:
        state = self._ask(task.node, "GET", "state")
        return PowerReading({"on": Power.ON, "off": Power.OFF}.get(state))

    def send(self, task: NodeTask, action: PowerAction) -> None:
        task.check_lease()
        self._ask(task.node, "POST", COMMANDS[action])

    def _ask(self, node: Node, method: str, path: str) -> str:
        try:
            answer = requests.request(method, f"{node.driver_info['plug_url']}/{path}", timeout=5)
            answer.raise_for_status()
        except requests.RequestException as error:
            raise BmcError(f"The plug of node {node.label} failed: {error}") from error
        return answer.text
