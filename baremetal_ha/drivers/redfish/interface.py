import logging
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import ClassVar

from sushy.exceptions import HTTPError

from baremetal_ha.drivers.interfaces.base import Interface
from baremetal_ha.drivers.redfish.access import PROPERTIES, node_access, place_of
from baremetal_ha.drivers.redfish.bmc import Bmc, connect
from baremetal_ha.drivers.redfish.documents import links
from baremetal_ha.drivers.redfish.nics import system_interfaces
from baremetal_ha.drivers.steps import Step, StepRun
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.errors import BmcError, Unsupported
from baremetal_ha.model.identity import Identity, real_serial, real_uuid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.machine import Place
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import Operation
from baremetal_ha.model.port import Port
from baremetal_ha.model.steps import Done, Kind, Resume, StepCall, StepResult

LOG = logging.getLogger(__name__)


class RedfishInterface(Interface):
    properties = PROPERTIES

    def validate(self, node: Node, ports: Sequence[Port], kind: Kind) -> None:
        node_access(node, self.context.conf)

    def place(self, node: Node) -> Place:
        return place_of(node_access(node, self.context.conf))

    def identify(self, task: NodeTask) -> Identity:
        with connect(task) as bmc:
            return read_identity(bmc)


def read_identity(bmc: Bmc) -> Identity:
    """One request, unless the serial number is all there is to go by."""
    bmc.timeout = bmc.options.power_read_timeout
    system = bmc.system()
    uuid, serial = real_uuid(system.get("UUID")), real_serial(system.get("SerialNumber"))
    macs: tuple[str, ...] = ()
    if serial and not uuid:
        # These only tell machines apart, so to go without them is to err on the safe side.
        with suppress(HTTPError):
            macs = tuple(nic["mac_address"] for nic in system_interfaces(bmc, system))
        with suppress(HTTPError):
            serial = None if serial in _shared_serials(bmc, system) else serial
    name = str(system.get("Id") or "").casefold()[:255] or None
    return Identity(uuid=uuid, serial=serial, system=name, macs=macs)


def _shared_serials(bmc: Bmc, system: JsonObject) -> set[str | None]:
    """Those of the chassis that hold other machines too, or are built to."""
    shared = set()
    for own in bmc.chassis(system):
        for chassis in (own, bmc.follow(own, "Links", "ContainedBy")):
            several = len(links(chassis, "Links", "ComputerSystems")) > 1
            if several or chassis.get("ChassisType") == "Enclosure":
                shared.add(real_serial(chassis.get("SerialNumber")))
    return shared


class ReadBack(Step):
    """Refreshes what the API shows of the hardware. No operation fails for the lack of that."""

    resume = Resume.REPEAT
    priorities = {Kind.VERIFY: 0}

    @abstractmethod
    def record(self, run: NodeTask, bmc: Bmc) -> None: ...

    def start(self, run: StepRun) -> StepResult:
        try:
            with connect(run) as bmc:
                self.record(run, bmc)
        except (BmcError, Unsupported) as error:
            LOG.info("Node %s: skipped %s: %s", run.node.label, self.name, error)
        return Done()


class ReadsBack(RedfishInterface):
    read_back: ClassVar[StepCall]

    def after(self, node: Node, operation: Operation) -> Sequence[StepCall]:
        return (self.read_back,)

    def refresh(self, task: NodeTask) -> None:
        [step] = (each for each in self.steps() if isinstance(each, ReadBack))
        with connect(task) as bmc:
            step.record(task, bmc)
