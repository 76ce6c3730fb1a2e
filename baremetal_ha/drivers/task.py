"""A conductor's hold on one node, through which drivers read it and act on it."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any, Protocol, TypeVar

from baremetal_ha.cluster import plugins
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.ports import PORTS
from baremetal_ha.db.queries.shared_power import note_command
from baremetal_ha.drivers.context import DriverContext
from baremetal_ha.drivers.fence import FenceMethod
from baremetal_ha.model.agent import AgentContact, after_power_cut, agent_contact
from baremetal_ha.model.errors import NodeHeld, Unsupported
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.port import Port
from baremetal_ha.model.power import Power, PowerAction, PowerReading

T = TypeVar("T")


class Registry(Protocol):
    """What a task needs of `Drivers`, which loads the interfaces that act on tasks."""

    context: DriverContext

    def bind(self, node: Node) -> Any: ...

    def fence_methods(self) -> dict[str, FenceMethod]: ...


class Authority(Protocol):
    """The right to act on a node. Both methods raise `OwnershipLost` once it has ended."""

    def check_lease(self) -> None: ...

    def confirm(self, tx: Tx) -> None: ...


def stays_on(node: Node) -> bool:
    """Whether the machine may not or cannot be powered off, and is rebooted instead."""
    actions = plugins.declared("power", node.power_interface, "actions")
    return node.disable_power_off or bool(actions and PowerAction.OFF not in actions)


def refuse_if_held(node: Node) -> None:
    if node.held_by:
        raise NodeHeld(
            f"Cannot power on node {node.label}: recovery {node.held_by} holds it off. "
            "Release the hold first."
        )


class NodeTask:
    def __init__(
        self, drivers: Registry, node: Node, authority: Authority, *, urgent: bool = False
    ) -> None:
        self.drivers = drivers
        self.runtime = drivers.context.runtime
        self.conf = self.runtime.conf
        self.authority = authority
        # As last read or written by this task.
        self.node = node
        # A fence or a protected host's reading, which waits for no minimum interval.
        self.urgent = urgent
        # The agent that the power command under way ends, which the record no longer names.
        self.departing_agent: AgentContact | None = None
        self._powering_on: PowerAction | None = None

    @property
    def driver(self) -> Any:
        """The node's interfaces, by kind. `PowerInterface.of(task)` gives one with its type."""
        return self.drivers.bind(self.node)

    def ports(self) -> list[Port]:
        return self.runtime.db.read(lambda tx: PORTS.select(tx, node_uuid=self.node.uuid))

    def check_lease(self) -> None:
        """Call just before each write to a BMC, an agent or a switch."""
        if action := self._powering_on:
            # A driver may wait for its BMC, or try again, long after a hold was placed.
            self.node = self.write(lambda tx: self._announce(tx, action))
        self.authority.check_lease()

    def write(self, work: Callable[[Tx], T]) -> T:
        """A transaction that commits only while the work is still ours."""

        def guarded(tx: Tx) -> T:
            self.authority.confirm(tx)
            return work(tx)

        return self.runtime.db.write(guarded)

    def edit_node(self, changes: Callable[[Node], JsonObject]) -> None:
        """Apply the field values that `changes` derives from the node as it is stored now."""

        def edit(tx: Tx) -> Node:
            node = NODES.get(tx, self.node.uuid)
            return NODES.update(tx, node, **changes(node))

        self.node = self.write(edit)

    def update_node(self, **changes: Any) -> None:
        self.edit_node(lambda _node: changes)

    def note(self, **entries: Any) -> None:
        """Set keys of `driver_internal_info`. None removes a key."""

        def merged(node: Node) -> JsonObject:
            info = node.driver_internal_info | entries
            kept = {k: v for k, v in info.items() if v is not None or k not in entries}
            return {"driver_internal_info": kept}

        self.edit_node(merged)

    def read_power(self) -> PowerReading:
        reading: PowerReading = self.driver.power.read(self)
        return reading

    def send_power(self, action: PowerAction) -> None:
        """Send one power command, unless a hold forbids it. It does not wait for the effect.

        Steps usually return `Done(then=[power_step(...)])` instead, which does.
        """
        if self.node.disable_power_off and action.ends is Power.OFF:
            raise Unsupported(f"Node {self.node.label} has disable_power_off set.")
        self.departing_agent = agent_contact(self.node.driver_internal_info)
        self.node = self.write(lambda tx: self._announce(tx, action))
        self.check_lease()
        if self.node.protected_host and action.ends is Power.ON:
            self._powering_on = action
        try:
            self.driver.power.send(self, action)
        finally:
            self._powering_on = None

    def note_command(self, *, goes_off: bool = False) -> None:
        """Tell recovery that what a protected host or its BMC does next was asked for."""
        if self.node.protected_host:
            self.write(lambda tx: note_command(tx, self.node, goes_off=goes_off))

    def _announce(self, tx: Tx, action: PowerAction) -> Node:
        node = NODES.get(tx, self.node.uuid)
        changes: JsonObject = {}
        if action is not PowerAction.ON:
            changes["driver_internal_info"] = after_power_cut(node.driver_internal_info)
        if action.ends is Power.ON:
            refuse_if_held(node)
            if node.protected_host:
                doubt = timedelta(seconds=self.conf.conductor.power_state_change_timeout)
                changes["powering_on_until"] = tx.now + doubt
        note_command(tx, node, goes_off=action is not PowerAction.ON)
        return NODES.update(tx, node, **changes)


def check_may_command(task: NodeTask, *, may_power_on: bool) -> None:
    """Call before each try. A command can wait for its BMC until after a fence is proved."""
    if may_power_on:
        refuse_if_held(task.runtime.db.read(lambda tx: NODES.get(tx, task.node.uuid)))
    task.check_lease()
