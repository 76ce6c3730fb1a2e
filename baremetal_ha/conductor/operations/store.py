"""Writes an operation's progress and the node's view of it, always in one transaction."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from baremetal_ha.conductor.operations import automated_cleaning, braking, endings, progress
from baremetal_ha.conductor.operations.kinds import KINDS
from baremetal_ha.conductor.operations.planning import Planner, clean_up_steps
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import history
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.operations import OPERATIONS
from baremetal_ha.db.queries.shared_power import note_command
from baremetal_ha.drivers.registry import Drivers
from baremetal_ha.events.nodes import power_set, provision_changed
from baremetal_ha.model.errors import Error
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import Operation
from baremetal_ha.model.states import State
from baremetal_ha.model.steps import Done, Failed, Held, Kind, StepCall, StepResult, Waiting

LOG = logging.getLogger(__name__)


class OperationStore:
    """One node's operations within one transaction, on behalf of the named conductor."""

    def __init__(
        self,
        tx: Tx,
        drivers: Drivers,
        node: Node,
        conductor: str,
        known: Sequence[Operation] | None = None,
    ) -> None:
        """`known` are all of the operations, if the caller has them as they are stored."""
        self.node = node
        self._tx = tx
        self._drivers = drivers
        self._conductor = conductor
        self._runtime = drivers.context.runtime
        self._ended: Operation | None = None
        self._options = drivers.context.conf.conductor
        found = OPERATIONS.select(tx, node_uuid=node.uuid) if known is None else known
        self._stored = {operation.provisions: operation for operation in found}

    @property
    def operations(self) -> list[Operation]:
        """A user's power change goes first."""
        return [self._stored[key] for key in sorted(self._stored)]

    @property
    def provisioning(self) -> Operation | None:
        return self._stored.get(True)

    def begin(self, operation: Operation, **node_changes: Any) -> Operation:
        if replaced := self._stored.pop(operation.provisions, None):
            OPERATIONS.delete(self._tx, replaced)
            self._update_node(endings.abandon(self.node, replaced))
        operation = OPERATIONS.insert(self._tx, replace(operation, due_at=self._tx.now))
        self._stored[operation.provisions] = operation
        if operation.kind is Kind.INSPECT:
            node_changes |= {"inspection_started_at": self._tx.now, "inspection_finished_at": None}
        self._show({"last_error": None} | node_changes)
        if not operation.provisions:
            self._tell_power(operation.current, "start")
        return operation

    def enter(self, state: State) -> None:
        self._update_node({"provision_state": state, "target_provision_state": None})

    def planned(self, operation: Operation) -> Operation:
        if operation.steps or operation.failure:
            return operation
        try:
            return self._with_steps(operation)
        except Error as error:
            # Nothing has acted yet, so there is nothing to clean up.
            return replace(operation, failure=f"{KINDS[operation.kind].title} failed: {error}")

    def after(self, operation: Operation, result: StepResult, *, woken: bool = False) -> Operation:
        """The operation as its current step's result leaves it. It is not saved yet."""
        now = self._tx.now
        match result:
            case Done():
                try:
                    moved = progress.continuing_with(operation, self._rest(operation, result), now)
                except Error as error:
                    return self.failing(operation, f"failed: {error}")
                if moved.aborted and not moved.failure and progress.between_listed_steps(moved):
                    return self.failing(operation, "was aborted.")
                return moved
            case Waiting() if operation.deadline and operation.deadline <= now:
                return self.after(operation, Failed(f"timed out waiting for {result.awaited}."))
            case Waiting():
                timeout = self._options[KINDS[operation.kind].timeout_option]
                return progress.waiting(operation, result, timeout, now, woken=woken)
            case Held():
                return progress.held(operation)
            case Failed():
                if result.hands_off:
                    operation = replace(operation, request=operation.request | {"hands_off": True})
                if operation.provisions:
                    self._tell_power(operation.current, "error")
                listed = progress.listed_step(operation)
                where = f" in step {listed.label}" if listed else ""
                return self.failing(
                    operation, f"failed{where}: {result.reason}", step_failed=bool(listed)
                )

    def failing(self, operation: Operation, how: str, *, step_failed: bool = False) -> Operation:
        """Replace the remaining steps with the clean-up steps. Each runs even if another fails."""
        if operation.failure:
            rest = operation.steps[operation.cursor + 1 :]
            return progress.continuing_with(_untidy(operation, how), rest, self._tx.now)
        title = operation.request.get("title") or KINDS[operation.kind].title
        request = operation.request | {"step_failed": step_failed}
        failed = replace(operation, failure=f"{title} {how}", request=request)
        try:
            clean_up = clean_up_steps(self._drivers.bind(self.node), failed)
        except Error as error:
            failed, clean_up = _untidy(failed, f"failed: {error}"), []
        except Exception as error:
            # If a driver's bug undid this transaction, the node would stay reserved for ever.
            LOG.exception("Node %s: planning the clean-up broke", self.node.label)
            failed, clean_up = _untidy(failed, f"failed: unexpected {type(error).__name__}."), []
        return progress.continuing_with(failed, clean_up, self._tx.now)

    def save(self, operation: Operation) -> Operation:
        stored = self._stored[operation.provisions]
        changes = {k: v for k, v in vars(operation).items() if k not in ("version", "updated_at")}
        saved = self._stored[operation.provisions] = OPERATIONS.update(self._tx, stored, **changes)
        self._show({}, same_steps=saved.provisions and saved.steps is stored.steps)
        return saved

    def end(self, operation: Operation) -> None:
        self._ended = operation
        OPERATIONS.delete(self._tx, self._stored.pop(operation.provisions))
        failure = operation.failure
        self._count(operation)
        if failure or operation.provisions:
            self.note(operation, failure or _success(operation), error=bool(failure))
        if not operation.provisions:
            self._show({"target_power_state": None, "last_error": failure or self.node.last_error})
            self._tell_power(next(iter(operation.steps), None), "error" if failure else "end")
            return
        if operation.kind is Kind.SERVICE:
            # A BMC or a host may still be restarting after its new firmware was read back.
            note_command(self._tx, self.node, goes_off=False)
        instance = self.node.instance_uuid
        if operation.kind is Kind.TEAR_DOWN:
            self.node = endings.forget_instance(self._tx, self.node)
        if operation.kind is Kind.TEAR_DOWN and not failure:
            cleaning = self.begin(
                Operation(
                    node_uuid=self.node.uuid,
                    kind=Kind.CLEAN,
                    provisions=True,
                    target=State.AVAILABLE,
                    request={
                        "requested_by": operation.request.get("requested_by"),
                        "instance_uuid": instance,
                    },
                )
            )
            if braking.is_held(self._tx, self.node):
                self.note(self.save(progress.braked(cleaning)), "The brake holds its erasure.")
        else:
            self._show(endings.conclude(self._tx, self.node, operation))

    def note(self, operation: Operation, event: str, *, error: bool = False) -> None:
        label, level = self.node.label, logging.ERROR if error else logging.INFO
        self._tx.after_commit(
            lambda: LOG.log(
                level,
                "Node %s: %s (operation %s, epoch %d)",
                label,
                event,
                operation.uuid,
                operation.epoch,
            )
        )
        if self._options.node_history:
            history.add(
                self._tx,
                self.node,
                event,
                KINDS[operation.kind].event_type,
                error=error,
                conductor=self._conductor,
                **operation.request.get("requested_by") or {},
            )

    def _count(self, ended: Operation) -> None:
        meters = self._runtime.meters
        seconds = (self._tx.now - ended.created_at).total_seconds()
        outcome = {"failed": bool(ended.failure), "aborted": ended.aborted}
        self._tx.after_commit(lambda: meters.operation_ended(ended.kind, seconds, **outcome))

    def _with_steps(self, operation: Operation) -> Operation:
        conf = self._drivers.context.conf
        providing = operation.target is State.AVAILABLE and not operation.request.get("in_place")
        if operation.kind is Kind.CLEAN and providing:
            if not automated_cleaning.is_wanted(conf, self.node):
                return operation
            if book := automated_cleaning.runbook_for(self._tx, conf, self.node):
                chosen = {"steps": book.ordered_steps, "disable_ramdisk": book.disable_ramdisk}
                chosen["by_project"] = book.owner is not None
                operation = replace(operation, request=operation.request | chosen)
        return replace(operation, steps=self._planner(operation).plan())

    def _rest(self, operation: Operation, done: Done) -> list[StepCall]:
        current = operation.steps[operation.cursor]
        rest = operation.steps[operation.cursor + 1 :]
        if (done.in_band_steps is not None or done.restart) and not operation.failure:
            rest = self._planner(operation).remaining(done.in_band_steps, restart=done.restart)
        return [*(replace(call, child=current.child) for call in done.then), *rest]

    def _planner(self, operation: Operation) -> Planner:
        return Planner(self._tx, self._drivers.bind(self.node), operation)

    def _show(self, changes: JsonObject, *, same_steps: bool = False) -> None:
        if self.provisioning:
            node = replace(self.node, **changes)
            changes |= progress.shown_on_node(node, self.provisioning, same_steps=same_steps)
        reserved = any(operation.reserves for operation in self.operations)
        self._update_node(changes | {"reservation": self._conductor if reserved else None})

    def _update_node(self, changes: JsonObject) -> None:
        if changes.get("provision_state", self.node.provision_state) != self.node.provision_state:
            changes["provision_updated_at"] = self._tx.now
        before, self.node = self.node, NODES.update(self._tx, self.node, **changes)
        cause = self.provisioning or self._ended
        provision_changed(self._runtime, self._tx, before, self.node, cause)

    def _tell_power(self, call: StepCall | None, phase: str) -> None:
        node = self.node
        self._tx.after_commit(lambda: power_set(self._runtime, node, call, phase))


def _success(operation: Operation) -> str:
    """A flash, a burn-in and an erasure are all cleanings, so the steps tell them apart."""
    steps = [call.label for call in operation.steps if call.listed]
    named = steps and operation.kind in (Kind.CLEAN, Kind.SERVICE)
    which = f" Its steps were: {', '.join(steps)}." if named else ""
    return f"{KINDS[operation.kind].title} succeeded.{which}"


def _untidy(operation: Operation, how: str) -> Operation:
    """The operator must learn that the machine may still be on, or on the wrong network."""
    if operation.request.get("clean_up_failed") and how in str(operation.failure):
        return operation
    failure = f"{operation.failure} Cleaning up also {how}"
    return replace(
        operation, failure=failure, request=operation.request | {"clean_up_failed": True}
    )
