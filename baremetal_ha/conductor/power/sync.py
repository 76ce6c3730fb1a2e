"""Keeps the recorded power of idle nodes true. `fencing` reads protected hosts instead."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from baremetal_ha.conductor import identity
from baremetal_ha.conductor.operations.planning import power_operation
from baremetal_ha.conductor.operations.store import OperationStore
from baremetal_ha.conductor.power.polling import PowerSweep
from baremetal_ha.conductor.power.record import changes_for, report_change
from baremetal_ha.conductor.sweep import Sweep
from baremetal_ha.conductor.tasks import NodeTasks
from baremetal_ha.db.database import DatabaseUnavailable, Tx
from baremetal_ha.db.queries import history
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.operations import nodes_without_operation
from baremetal_ha.db.queries.shared_power import hosts_concerned
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.events.nodes import power_found
from baremetal_ha.model.errors import BmcError, Error
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import PowerAction, PowerReading
from baremetal_ha.model.states import Fault, State

LOG = logging.getLogger(__name__)


class PowerSync:
    def __init__(self, tasks: NodeTasks, wake_loop: Callable[[], None]) -> None:
        self._tasks = tasks
        self._wake_loop = wake_loop
        self._options = tasks.drivers.context.conf.conductor
        self._failures: Counter[str] = Counter()

    def sweeps(self) -> tuple[PowerSweep, Sweep]:
        pause = self._options.power_failure_recovery_interval
        workers = self._options.sync_power_state_workers
        return (
            PowerSweep(self._tasks, self._sync, troubled=self._failures),
            Sweep("fault recovery", pause, self._tasks, _faulty, self._recover, workers),
        )

    def _sync(self, task: NodeTask) -> None:
        node, options = task.node, self._options
        try:
            reading = _read(task)
            drifted = None not in (reading.power, node.power_state) and (
                reading.power != node.power_state
            )
            # An unexpected power state may mean that the address leads to another machine.
            if (drifted or node.identity_unchecked) and not _is_its_own(task):
                return
        except BmcError as error:
            LOG.warning("Node %s: cannot read its power: %s", node.label, error)
            self._failures[node.uuid] += 1
            if self._failures[node.uuid] >= options.power_state_sync_max_retries:
                self._give_up(task, PowerReading(None), f"its BMC keeps failing: {error}")
            raise
        forced = options.force_power_state_during_sync and not node.disable_power_off
        if not (drifted and forced and not identity.shares_machine(task)):
            self._failures.pop(node.uuid, None)
            if changes := changes_for(node, reading, node):
                _if_unchanged(task, lambda tx: NODES.update(tx, node, **changes))
        elif self._failures[node.uuid] >= options.power_state_sync_max_retries:
            self._give_up(task, reading, f"it does not stay in {node.power_state}.")
        else:
            self._failures[node.uuid] += 1
            _if_unchanged(task, lambda tx: self._restore(tx, node, reading))

    def _restore(self, tx: Tx, node: Node, reading: PowerReading) -> Node:
        action = PowerAction(str(node.power_state))
        if action is PowerAction.OFF and hosts_concerned(tx, node):
            # A protected host would go down with this parent or child of its node.
            return NODES.update(tx, node, **changes_for(node, reading, node))
        store = OperationStore(tx, self._tasks.drivers, node, self._tasks.membership.name)
        # Nobody asked for this, so nobody may have seen the last error yet.
        shown = {"target_power_state": action.ends, "last_error": node.last_error}
        operation = store.begin(power_operation(node, action), **shown)
        store.note(operation, f"Found in {reading.power}, so going back to {action}.")
        tx.after_commit(self._wake_loop)
        return store.node

    def _give_up(self, task: NodeTask, reading: PowerReading, why: str) -> None:
        node = task.node
        reason = f"Power sync put node {node.label} in maintenance: {why}"

        def enter_maintenance(tx: Tx) -> Node:
            self._note(tx, node, reason, error=True)
            return NODES.update(
                tx,
                node,
                power_state=reading.power,
                last_error=_cause_of_failure(node) or reason,
                maintenance=True,
                maintenance_reason=reason,
                fault=Fault.POWER,
            )

        del self._failures[node.uuid]
        _if_unchanged(task, enter_maintenance)

    def _recover(self, task: NodeTask) -> None:
        node, reading = task.node, _read(task)
        if node.identity_unchecked and not _is_its_own(task):
            return

        def leave_maintenance(tx: Tx) -> Node:
            self._note(tx, node, f"The BMC of node {node.label} answers again.", error=False)
            cleared = {"maintenance_reason": None, "fault": None}
            kept = None if node.last_error == node.maintenance_reason else node.last_error
            return NODES.update(
                tx,
                node,
                maintenance=False,
                last_error=kept,
                **cleared,
                **changes_for(node, reading, node),
            )

        if reading.power:
            _if_unchanged(task, leave_maintenance)

    def _note(self, tx: Tx, node: Node, event: str, *, error: bool) -> None:
        tx.after_commit(lambda: LOG.warning("%s", event))
        if self._options.node_history:
            conductor = self._tasks.membership.name
            history.add(tx, node, event, "monitoring", error=error, conductor=conductor)


def _cause_of_failure(node: Node) -> str | None:
    failed = node.provision_state.endswith("failed") or node.provision_state is State.ERROR
    return node.last_error if failed else None


def _faulty(tx: Tx) -> Sequence[Node]:
    return NODES.select(tx, nodes_without_operation(), maintenance=True, fault=Fault.POWER)


def _read(task: NodeTask) -> PowerReading:
    with _blaming_the_bmc():
        return task.read_power()


def _is_its_own(task: NodeTask) -> bool:
    """False too if the node has changed meanwhile, since a reading from before is void then."""
    before = task.node
    with _blaming_the_bmc():
        refusal = identity.check(task)
    return not refusal and task.node.version == before.version and identity.all_are_read(task)


@contextmanager
def _blaming_the_bmc() -> Iterator[None]:
    try:
        yield
    except DatabaseUnavailable:
        raise
    except Error as error:
        raise BmcError(str(error)) from error


def _if_unchanged(task: NodeTask, write: Callable[[Tx], Node]) -> None:
    """A reading says nothing about a node that was changed while the BMC was being asked."""
    before = task.node

    def attempt(tx: Tx) -> Node:
        return write(tx) if NODES.count(tx, id=before.id, version=before.version) else before

    task.node = task.write(attempt)
    report_change(task, before)
    power_found(task.runtime, before, task.node)
