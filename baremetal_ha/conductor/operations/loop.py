"""The step loop: claim an operation, save the intent, act, save the result."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial

from baremetal_ha.cluster.membership import Membership
from baremetal_ha.conductor import identity
from baremetal_ha.conductor.operations.kinds import KINDS
from baremetal_ha.conductor.operations.planning import find_step
from baremetal_ha.conductor.operations.store import OperationStore
from baremetal_ha.db.database import DatabaseUnavailable, Tx
from baremetal_ha.db.queries import members, operations
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.operations import OPERATIONS
from baremetal_ha.drivers.registry import Drivers
from baremetal_ha.drivers.steps import Step, StepRun
from baremetal_ha.model import request_ids
from baremetal_ha.model.errors import Conflict, Error, OwnershipLost
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import Operation, Phase
from baremetal_ha.model.steps import Failed, Resume, StepResult

LOG = logging.getLogger(__name__)

Around = Callable[[], AbstractContextManager[None]]


@dataclass(frozen=True)
class Claim:
    """The right to run an operation's current step once."""

    membership: Membership
    node: Node
    operation: Operation
    # This claim saved the intent, so nothing can have acted on it yet.
    first: bool
    # All of the node's operations, as the claim's own writes have left them.
    stored: list[Operation]

    def check_lease(self) -> None:
        self.membership.check(self.operation.owner)

    def confirm(self, tx: Tx, **changes: JsonObject) -> None:
        # It writes the row, so that a takeover at the same time conflicts with this transaction.
        if not operations.touch_at_epoch(tx, self.operation, **changes):
            raise self._lost()
        tx.after_commit(partial(self._note_write, deepcopy(changes)))

    def save_checkpoint(self, checkpoint: JsonObject, tx: Tx) -> None:
        self.confirm(tx, checkpoint=checkpoint)

    def find_in(self, stored: list[Operation]) -> Operation:
        for operation in stored:
            if (operation.id, operation.epoch) == (self.operation.id, self.operation.epoch):
                return operation
        raise self._lost()

    def _note_write(self, changes: JsonObject) -> None:
        before = self.find_in(self.stored)
        others = (operation for operation in self.stored if operation is not before)
        self.stored[:] = [*others, replace(before, version=before.version + 1, **changes)]

    def _lost(self) -> OwnershipLost:
        operation = self.operation
        return OwnershipLost(f"operation {operation.uuid} is past epoch {operation.epoch}")


class StepLoop:
    def __init__(self, drivers: Drivers, membership: Membership) -> None:
        self._drivers = drivers
        self._db = drivers.context.runtime.db
        self._membership = membership
        self._draining = False

    def drain(self) -> None:
        """Let each running step end, and leave the next one to another conductor."""
        self._draining = True

    def run(self, node_uuid: str, around_step: Around) -> bool:
        """Run the node's due operation until it waits or ends. False if another has it."""
        try:
            claim = self._db.write(partial(self._claim, node_uuid))
        except Conflict:
            return False
        except Exception as error:
            reason = self._reason(error, node_uuid)
            claim = self._db.write(partial(self._claim, node_uuid, give_up=reason))
        while claim:
            claim = self._advance(claim, around_step)
        return True

    def _advance(self, claim: Claim, around_step: Around) -> Claim | None:
        try:
            with around_step():
                result = self._run_step(claim)
            return self._db.write(partial(self._record, claim, result))
        except Exception as error:
            # A result that cannot be stored fails the step too, or it would be repeated for ever.
            failed = Failed(self._reason(error, claim.node.label))
            return self._db.write(partial(self._record, claim, failed))

    def _reason(self, error: Exception, label: str) -> str:
        """Why the work has failed. Raise the error instead if the work can go on later."""
        if isinstance(error, OwnershipLost | DatabaseUnavailable):
            raise error
        if isinstance(error, Error):
            return str(error)
        LOG.error("Node %s: its operation broke", label, exc_info=error)
        # The message of an unknown error may hold a secret.
        return f"unexpected {type(error).__name__}; see {self._membership.name}'s log."

    def _claim(self, node_uuid: str, tx: Tx, give_up: str | None = None) -> Claim | None:
        self._membership.check()
        node, session = NODES.find(tx, uuid=node_uuid), self._membership.session
        if node is None:
            return None
        store = OperationStore(tx, self._drivers, node, self._membership.name)
        for operation in store.operations:
            if operation.owner not in (None, session) and members.is_online(tx, operation.owner):
                raise Conflict(f"Another conductor is at work on node {node.label}.")
        due = next((op for op in store.operations if op.due_at and op.due_at <= tx.now), None)
        if due is None:
            return None
        request_ids.adopt(due.request_id)
        for operation in store.operations:
            if operation.owner and operation is not due:
                store.save(_let_go(replace(operation, epoch=operation.epoch + 1)))
        if due.owner not in (None, session):
            LOG.info("Node %s: taking over operation %s from a dead owner", node.label, due.uuid)
        if give_up and not due.steps:
            due = replace(due, failure=f"{KINDS[due.kind].title} failed: {give_up}")
        return self._next_claim(store, self._owned(due), polling=True)

    def _record(self, claim: Claim, result: StepResult, tx: Tx) -> Claim | None:
        node, found = operations.refreshed(tx, claim.node, claim.stored)
        if node is None:
            return None
        store = OperationStore(tx, self._drivers, node, self._membership.name, found)
        stored = claim.find_in(store.operations)
        moved = store.after(stored, result, woken=stored.wakes != claim.operation.wakes)
        return self._next_claim(store, moved, polling=False)

    def _next_claim(
        self, store: OperationStore, operation: Operation, *, polling: bool
    ) -> Claim | None:
        operation = store.planned(operation)
        if operation.current is None:
            store.end(operation)
            return None
        first = operation.phase is Phase.NEW
        if self._draining or not (first or polling):
            store.save(_let_go(operation))
            return None
        saved = store.save(replace(operation, phase=Phase.STARTED) if first else operation)
        return Claim(self._membership, store.node, saved, first, store.operations)

    def _owned(self, operation: Operation) -> Operation:
        return replace(
            operation,
            owner=self._membership.session,
            epoch=operation.epoch + 1,
            running_on=operation.node_uuid,
        )

    def _run_step(self, claim: Claim) -> StepResult:
        call = claim.operation.steps[claim.operation.cursor]
        node = claim.node
        if call.child:
            node = self._db.read(partial(_free_child, node.uuid, call.child))
        step = find_step(self._drivers.bind(node), call)
        if step is None:
            return Failed(f"this conductor has no step {call.label}.")
        claim.check_lease()
        run = StepRun(self._drivers, node, claim, claim.operation, partial(self._save, claim))
        return identity.instead_of_step(run) or _start_or_resume(step, run, first=claim.first)

    def _save(self, claim: Claim, checkpoint: JsonObject) -> None:
        self._db.write(partial(claim.save_checkpoint, checkpoint))


def _start_or_resume(step: Step, run: StepRun, *, first: bool) -> StepResult:
    if first:
        return step.start(run)
    if run.operation.phase is Phase.WAITING or step.resume is Resume.REATTACH:
        return step.reattach(run)
    if step.resume is Resume.REPEAT:
        return step.start(run)
    return Failed("its conductor stopped, and the step is not safe to repeat.")


def _free_child(parent_uuid: str, child_uuid: str, tx: Tx) -> Node:
    """Nothing reserves a child, so it may have changed since the steps were planned."""
    child = NODES.get(tx, child_uuid)
    if child.parent_node != parent_uuid:
        raise Conflict(f"node {child.label} is no longer a child of this node.")
    if child.protected:
        raise Conflict(f"child node {child.label} is protected.")
    if OPERATIONS.count(tx, node_uuid=child_uuid):
        raise Conflict(f"child node {child.label} is busy with an operation of its own.")
    if child.protected_host:
        raise Conflict(f"child node {child.label} protects host {child.protected_host}.")
    return child


def _let_go(operation: Operation) -> Operation:
    return replace(operation, owner=None, running_on=None)
