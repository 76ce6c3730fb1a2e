"""Sets up on this conductor what a node needs from its owner between operations."""

import logging
from collections.abc import Sequence
from functools import partial

from baremetal_ha.conductor.tasks import NodeTasks
from baremetal_ha.db.database import DatabaseUnavailable, Tx
from baremetal_ha.db.queries.nodes import NODES, not_set_up_by
from baremetal_ha.db.queries.operations import nodes_without_operation
from baremetal_ha.drivers.interfaces.console import ConsoleInterface
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.events.nodes import console_change
from baremetal_ha.model.errors import Error
from baremetal_ha.model.node import INTERFACE_KINDS, Node
from baremetal_ha.model.states import State

LOG = logging.getLogger(__name__)


def take_over(task: NodeTask, *, is_news: bool = True) -> None:
    for kind in INTERFACE_KINDS:
        task.driver.interface(kind).take_over(task)
    _restore_console(task, is_news=is_news)


def _restore_console(task: NodeTask, *, is_news: bool) -> None:
    if not task.node.console_enabled:
        return
    try:
        with console_change(task, "restore", is_news=is_news):
            ConsoleInterface.of(task).start(task)
    except DatabaseUnavailable:
        raise
    except Error as error:
        task.update_node(console_enabled=False, last_error=f"The console failed: {error}")
        return
    # It may have been switched off meanwhile.
    if not task.runtime.db.read(partial(NODES.count, id=task.node.id, console_enabled=True)):
        ConsoleInterface.of(task).stop(task)


class Takeover:
    def __init__(self, tasks: NodeTasks) -> None:
        self._membership = tasks.membership
        self._visited: set[str] = set()

    def pending(self, tx: Tx) -> Sequence[Node]:
        idle, moved = nodes_without_operation(), not_set_up_by(self._membership.name)
        deployed = NODES.select(
            tx, idle, moved, provision_state=(State.ACTIVE, State.RESCUE), console_enabled=False
        )
        # A console ends with its process, so it is started again whoever ran it last.
        consoles = NODES.select(tx, console_enabled=True)
        return [*consoles, *deployed]

    def visit(self, task: NodeTask) -> None:
        moved = task.node.conductor_affinity not in (None, self._membership.name)
        is_news = moved or task.node.uuid not in self._visited
        self._visited.add(task.node.uuid)
        find = partial(NODES.find, id=task.node.id)
        idle = task.runtime.db.read(lambda tx: find(tx, nodes_without_operation()))
        if idle is None:
            # A node with an operation is left to that operation, which sets up its boot.
            _restore_console(task, is_news=is_news)
            return
        task.node = idle
        take_over(task, is_news=is_news)
        if task.node.conductor_affinity != self._membership.name:
            task.update_node(conductor_affinity=self._membership.name)
            LOG.info("Node %s: taken over", task.node.label)
