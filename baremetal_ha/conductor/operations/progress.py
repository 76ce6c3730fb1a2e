"""How a step's result moves an operation on, and what clients see of it. Pure functions."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from operator import is_

from baremetal_ha.conductor.operations.kinds import KINDS
from baremetal_ha.conductor.operations.planning import WIND_UP
from baremetal_ha.model import brake
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import Operation, Phase
from baremetal_ha.model.steps import StepCall, Waiting


def continuing_with(operation: Operation, rest: Sequence[StepCall], now: datetime) -> Operation:
    """The operation, with its current step over and `rest` still to run."""
    steps = [*operation.so_far, *rest]
    return replace(
        operation,
        # The very same list needs neither comparing nor describing when it is saved.
        steps=operation.steps if _are_same(steps, operation.steps) else steps,
        cursor=len(operation.so_far),
        step_started_at=now,
        phase=Phase.NEW,
        checkpoint={},
        awaited=None,
        reserves=True,
        due_at=now,
        deadline=None,
    )


def waiting(
    operation: Operation, wait: Waiting, usual_timeout: float, now: datetime, *, woken: bool
) -> Operation:
    deadline = operation.deadline
    timeout = usual_timeout if wait.timeout is None else wait.timeout
    if operation.phase is not Phase.WAITING and timeout:
        deadline = now + timedelta(seconds=timeout)
    poll_at = None if wait.poll_after is None else now + timedelta(seconds=wait.poll_after)
    has_wait_state = KINDS[operation.kind].waiting and not operation.failure
    return replace(
        operation,
        phase=Phase.WAITING,
        checkpoint=operation.checkpoint if wait.checkpoint is None else wait.checkpoint,
        awaited=wait.awaited,
        reserves=wait.reserved or not has_wait_state,
        due_at=now if woken else min((at for at in (poll_at, deadline) if at), default=None),
        deadline=deadline,
    )


def held(operation: Operation) -> Operation:
    return replace(operation, phase=Phase.HELD, awaited="unhold", reserves=False, due_at=None)


def braked(cleaning: Operation) -> Operation:
    """A cleaning that has no steps yet, and that no conductor takes up until it is released."""
    return replace(held(cleaning), awaited=brake.RELEASE)


def is_braked(operation: Operation) -> bool:
    return operation.awaited == brake.RELEASE


def listed_step(operation: Operation) -> StepCall | None:
    """The listed step that the current one is, or is part of."""
    if operation.failure or WIND_UP in (call for call in operation.so_far if not call.listed):
        return None
    return next((call for call in reversed(operation.so_far) if call.listed), None)


def between_listed_steps(operation: Operation) -> bool:
    upcoming = operation.current
    return upcoming is None or upcoming.listed or upcoming == WIND_UP


def shown_on_node(node: Node, operation: Operation, *, same_steps: bool = False) -> JsonObject:
    """The node's fields while a provisioning operation lasts."""
    rules = KINDS[operation.kind]
    state = rules.working
    if not operation.reserves:
        # Nova takes "clean wait" for the end of a tear-down, and not "clean hold".
        on_hold = operation.phase is Phase.HELD and not is_braked(operation)
        state = rules.held if on_hold else rules.waiting
    shown: JsonObject = {"provision_state": state, "target_provision_state": operation.target}
    if field := rules.step_field:
        current = listed_step(operation)
        shown[field] = _describe(current) if current else {}
        if current and operation.aborted:
            shown[field]["abort_after"] = True
        started = sum(call.listed for call in operation.so_far)
        described = same_steps and node.driver_internal_info.get(f"{field}s")
        shown["driver_internal_info"] = node.driver_internal_info | {
            f"{field}s": described or [_describe(call) for call in operation.steps if call.listed],
            f"{field}_index": started - 1 if current else None,
        }
    return shown


def wiped_from_node(node: Node, operation: Operation) -> JsonObject:
    """Undoes `shown_on_node`, but for the states."""
    field = KINDS[operation.kind].step_field
    if field is None:
        return {}
    info = {k: v for k, v in node.driver_internal_info.items() if k != f"{field}_index"}
    return {field: {}, "driver_internal_info": info | {f"{field}s": None}}


def _are_same(some: list[StepCall], others: list[StepCall]) -> bool:
    return len(some) == len(others) and all(map(is_, some, others))


def _describe(call: StepCall) -> JsonObject:
    return (call.in_band or {}) | {
        "interface": call.interface,
        "step": call.step,
        "args": call.args,
        "priority": call.priority,
        "abortable": call.abortable,
    }
