import logging
from collections.abc import Sequence
from typing import Final

from baremetal_ha.drivers.interfaces.inspect import hand_over
from baremetal_ha.drivers.redfish.bmc import Bmc, connect
from baremetal_ha.drivers.redfish.interface import RedfishInterface
from baremetal_ha.drivers.redfish.inventory import collect
from baremetal_ha.drivers.redfish.raid_plan import GIB
from baremetal_ha.drivers.steps import Step, StepRun
from baremetal_ha.model.capabilities import format_capabilities, parse_capabilities
from baremetal_ha.model.inspection import UNREAD
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import Operation
from baremetal_ha.model.steps import Done, Resume, StepCall, StepResult

LOG = logging.getLogger(__name__)

# The agent passes smaller disks over when it chooses where to deploy.
SMALLEST_ROOT_DISK: Final = 4 * GIB


class ReadInventory(Step):
    name = "read_inventory"
    resume = Resume.REPEAT

    def __init__(self, interface: "RedfishInspect") -> None:
        self._interface = interface

    def start(self, run: StepRun) -> StepResult:
        with connect(run) as bmc, bmc.tolerant() as unread:
            system = bmc.system()
            inventory, plugin_data = collect(bmc, system)
            self._interface.amend(bmc, system, inventory, plugin_data)
            secure_boot = bmc.follow(system, "SecureBoot").get("SecureBootEnable")
        plugin_data[UNREAD] = unread
        if unread:
            path, why = next(iter(unread.items()))
            LOG.warning(
                "Node %s: inspection could not read %d resources, such as %r: %s",
                *(run.node.label, len(unread), path, why),
            )
        run.edit_node(
            lambda node: {
                "properties": node.properties | _properties(node, inventory),
                "boot_mode": inventory["boot"].get("current_boot_mode"),
                "secure_boot": secure_boot if isinstance(secure_boot, bool) else None,
            }
        )
        hooks = run.conf.redfish.inspection_hooks
        return Done(then=[hand_over(run, inventory, plugin_data, hooks)])


def _properties(node: Node, inventory: JsonObject) -> JsonObject:
    sizes = [disk["size"] for disk in inventory["disks"] if disk["size"] >= SMALLEST_ROOT_DISK]
    capabilities = parse_capabilities(node.properties)
    mode = None if "boot_mode" in capabilities else inventory["boot"].get("current_boot_mode")
    found = {
        "memory_mb": inventory["memory"].get("physical_mb"),
        # One GiB is left for the partition table and the config drive.
        "local_gb": min(sizes) // GIB - 1 if sizes else node.properties.get("local_gb", 0),
        "vendor": inventory["system_vendor"].get("manufacturer"),
        "capabilities": mode and format_capabilities(capabilities | {"boot_mode": mode}),
    }
    return {name: value for name, value in found.items() if value is not None}


class RedfishInspect(RedfishInterface):
    out_of_band = True

    def steps(self) -> Sequence[Step]:
        return (ReadInventory(self),)

    def before(self, node: Node, operation: Operation) -> Sequence[StepCall]:
        return (StepCall("inspect", ReadInventory.name),)

    def amend(
        self, bmc: Bmc, system: JsonObject, inventory: JsonObject, plugin_data: JsonObject
    ) -> None:
        """Add what a vendor's own resources say. One that cannot be read counts as empty."""
