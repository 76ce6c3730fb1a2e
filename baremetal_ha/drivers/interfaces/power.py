from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from typing import ClassVar

from baremetal_ha.drivers.interfaces.account import BmcAccount
from baremetal_ha.drivers.interfaces.base import Interface
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.identity import Identity, real_serial, real_uuid
from baremetal_ha.model.machine import Place
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import PowerAction, PowerReading

# Takes the most seconds to wait, if that is less than a reading's own timeout.
Probe = Callable[[float | None], Awaitable[PowerReading | None]]


class PowerInterface(Interface, ABC):
    kind = "power"
    actions: ClassVar[frozenset[PowerAction]] = frozenset(PowerAction)
    # False if `read` only repeats the node's record, so that polling it tells nothing.
    reads_hardware: ClassVar[bool] = True
    # None if the password of its BMC cannot be rotated.
    account: ClassVar[BmcAccount | None] = None
    # True if a reading of off proves that the machine runs nothing. Only such a node can be linked
    # to a protected host. Give it an `address` too, so that a change of machine is noticed.
    can_fence: ClassVar[bool] = False
    # True if commands go through the agent, which must then be kept until the reboot.
    needs_agent: ClassVar[bool] = False
    # The driver_info key that holds the address of the machine's BMC.
    address_key: ClassVar[str | None] = None

    @abstractmethod
    def read(self, task: NodeTask) -> PowerReading:
        """Ask the BMC now, never a cache. Raise `BmcError` if it does not say."""

    @abstractmethod
    def send(self, task: NodeTask, action: PowerAction) -> None:
        """Send the command once, and do not wait for its effect. Call `task.send_power` instead.

        A refusal because the machine is in that state already is success.
        """

    def force_off(self, task: NodeTask) -> bool:
        """Send a fence's power-off, whatever the machine's state is said to be.

        True if the BMC accepted it, or said that the machine is off already. False if it refused
        in a way that may mean the same. Any other failure raises `BmcError`.
        """
        self.send(task, PowerAction.OFF)
        return True

    def count_supplies(self, task: NodeTask) -> int | None:
        """How many power supplies are fitted, if the BMC says."""
        return None

    def glimpse(self, node: Node) -> Probe | None:
        """A cheaper way to poll, if there is one: a coroutine that never blocks. No I/O here.

        It returns None or raises `BmcError` if it cannot tell. What it shows is never stored:
        unless that is what the record says, `read` is called.
        """
        return None

    def place(self, node: Node) -> Place | None:
        """Equal for two nodes of one machine. No I/O. `Invalid` if the record does not say."""
        address = self.address(node)
        return Place(protocol=type(self).__name__, host=address) if address else None

    def identify(self, task: NodeTask) -> Identity:
        """Ask the BMC now which machine it has."""
        said = self.read(task).identity
        uuid = real_uuid(said)
        return Identity(uuid=uuid, serial=None if uuid else real_serial(said))

    def address(self, node: Node) -> str | None:
        """Names the machine's BMC and system however they were spelt, with no secret. No I/O."""
        return None
