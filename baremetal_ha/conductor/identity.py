"""Asks a node's BMC which machine it has, before anything is done to that machine."""

import ipaddress
import logging
import socket
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Final

from baremetal_ha.conductor.sweep import Sweep
from baremetal_ha.conductor.tasks import NodeTasks
from baremetal_ha.db.database import DatabaseUnavailable, Tx
from baremetal_ha.db.queries import duplicates, machines
from baremetal_ha.db.queries.machines import MACHINES
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.operations import nodes_without_operation
from baremetal_ha.drivers.bmc.fields import plain_host
from baremetal_ha.drivers.interfaces.inspect import PROCESS_REPORT
from baremetal_ha.drivers.interfaces.power import PowerInterface
from baremetal_ha.drivers.places import enter_machine, is_anonymous, place_of
from baremetal_ha.drivers.registry import Drivers
from baremetal_ha.drivers.steps import StepRun
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.errors import BmcError, Conflict, Error
from baremetal_ha.model.identity import Identity
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.machine import Machine, Place
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import Phase
from baremetal_ha.model.states import State
from baremetal_ha.model.steps import Done, Failed, Kind, StepResult

LOG = logging.getLogger(__name__)

# The pause before a failed check is tried again.
AGAIN_AFTER: Final = timedelta(seconds=60)
# How long to wait, after an upgrade or an import, for each BMC to identify its machine.
FIRST_READINGS: Final = timedelta(minutes=5)
LOOKUP_SECONDS: Final = 5
ENTERED_AT_ONCE: Final = 100
# These leave the disks alone, and an operator needs them to keep a duplicate's machine running.
_HARMLESS: Final = (Kind.CONTROL, Kind.UNRESCUE)
# Their clean-up gives back what they took from other services, and does not reach the machine.
_ELSEWHERE: Final = ("network", "storage")
_EMPTY: Final = duplicates.UNSETTLED | {State.AVAILABLE, State.CLEAN_FAILED}


def instead_of_step(run: StepRun) -> StepResult | None:
    """What becomes of a step that must not run, because the machine may be another node's."""
    operation = run.operation
    if operation.failure:
        # The clean-up after a failure would power the machine off.
        hands_off = operation.request.get("hands_off") or run.node.identity_doubt
        return Done() if hands_off and run.call.interface not in _ELSEWHERE else None
    # A rule may give the node its BMC. What is left of that inspection only reads.
    if any(call.step == PROCESS_REPORT for call in operation.steps[: operation.cursor + 1]):
        return None
    refusal = _obstacle(run)
    return Failed(refusal, hands_off=True) if refusal else None


def _obstacle(run: StepRun) -> str | None:
    operation = run.operation
    begins = operation.provisions and operation.cursor == 0 and operation.phase is not Phase.WAITING
    begins_on_bmc = begins and place_of(run.drivers, run.node) is not None
    # Even an address that nobody has edited may lead to another machine by now.
    if run.node.identity_unchecked or begins_on_bmc:
        chosen = operation.request.get("from_state") in duplicates.UNSETTLED
        if refusal := check(run, any_machine=chosen):
            return refusal
    if run.kind in _HARMLESS:
        return None
    if run.node.duplicate:
        return f"{run.node.duplicate}. Correct or delete the node that is wrong."
    if begins_on_bmc and run.kind is not Kind.VERIFY and not run.call.child:
        relatives = run.runtime.db.read(partial(_relatives, run.node))
        if any(each.protected_host or each.provision_state not in _EMPTY for each in relatives):
            return "its parent or child node has the same machine, and is using it."
    return None


def require_checked(task: NodeTask) -> None:
    if task.node.identity_unchecked and (refusal := check(task)):
        raise Conflict(f"Cannot use the BMC of node {task.node.label}: {refusal}")


def shares_machine(task: NodeTask) -> bool:
    """Whether a duplicate or a parent node also controls this machine's power."""
    node = task.node
    if node.duplicate or not node.parent_node:
        return bool(node.duplicate)
    return bool(task.runtime.db.read(partial(_relatives, node)))


def _relatives(node: Node, tx: Tx) -> list[Node]:
    return [twin.node for twin in machines.sharing(tx, node, machines.of_node(tx, node))]


def all_are_read(task: NodeTask) -> bool:
    """Whether every node is identified. Until then, any of them may have this node's machine."""
    return not task.runtime.db.read(
        lambda tx: machines.first_readings_awaited(tx, tx.now - FIRST_READINGS)
    )


def check(task: NodeTask, *, any_machine: bool = False) -> str | None:
    """Why nothing may be done through the node, if so. Raises if its BMC does not answer.

    With `any_machine`, it need not be the machine that the node had, so long as it is no other's.
    """
    place = place_of(task.drivers, task.node)
    found = _ask(task, place) if place else Identity()

    def store(tx: Tx) -> tuple[Node, str | None]:
        node = NODES.get(tx, task.node.uuid)
        if place_of(task.drivers, node) != place:
            return node, "its BMC's address was changed just now. Try again."
        if duplicates.enter(tx, node, place):
            duplicates.settle_around(tx, node.uuid)
        refusal = _judge(tx, NODES.get(tx, node.uuid), found, any_machine=any_machine)
        return NODES.get(tx, node.uuid), refusal

    task.node, refusal = task.write(store)
    return refusal


def _ask(task: NodeTask, place: Place) -> Identity:
    found = PowerInterface.of(task).identify(task)
    if place.anonymous:
        found = found.anonymous()
    # A bridged controller may answer with the GUID of the BMC in front of it.
    system = found.system or f"at {place.route}"
    return replace(found, system=system, addresses=_ip_addresses(place.host))


def _ip_addresses(host: str) -> tuple[str, ...]:
    """Empty if the name is not known here, as when only a proxy can resolve it."""
    with suppress(ValueError):
        return (str(ipaddress.ip_address(host)),)
    found: list[str] = []

    def look_up() -> None:
        with suppress(OSError, ValueError):
            found.extend({plain_host(str(each[4][0])) for each in socket.getaddrinfo(host, None)})

    # The resolver takes no timeout.
    thread = threading.Thread(target=look_up, name="BMC name lookup", daemon=True)
    thread.start()
    thread.join(LOOKUP_SECONDS)
    return tuple(found)


def _judge(tx: Tx, node: Node, found: Identity, *, any_machine: bool) -> str | None:
    machine = machines.of_node(tx, node)
    last = machine.reading
    replaced = last is not None and found.contradicts(last)
    changes: JsonObject = {"reading_json": _completed(found, last, node).to_json()}
    if replaced:
        changes["inspection_json"] = None
    former = machines.twins(tx, node, machine)
    disputed = machine.disputed
    if disputed and is_anonymous(node):
        disputed = disputed.anonymous()
    rivals = duplicates.rivals(tx, node, replace(machine, **changes), disputed)
    unmanaged = node.provision_state in duplicates.UNMANAGED
    # A node that was in service before its first check is marked as a duplicate, not refused.
    if node.identity_unchecked or unmanaged or last is not None:
        known = {twin.node.uuid for twin in former}
        if rival := next((each for each in rivals if each.node.uuid not in known), None):
            again = None if unmanaged else tx.now + AGAIN_AFTER
            return duplicates.refuse(tx, node, machine, rival, check_at=again)
    machines.save(tx, machine, **changes, disputed_json=None, refused_for=None, check_at=None)
    unproved = node.identity_unchecked and not (last and found.confirms(last))
    outcome: JsonObject = {"identity_unchecked": False}
    # The fence scheduler watches a protected host for another machine, and records its power.
    if (replaced or unproved) and not (unmanaged or node.protected_host):
        # Otherwise power sync would force the previous machine's state on this one.
        outcome["power_state"] = None
    refusal = None
    expected = any_machine or node.provision_state in duplicates.UNSETTLED or node.protected_host
    if last and replaced and not expected:
        refusal = _other_machine(last, found)
        reason = f"Node {node.label} is in maintenance: {refusal} {node.maintenance_reason or ''}"
        # With a fault, the maintenance would end by itself once the BMC answers.
        outcome |= {"maintenance": True, "maintenance_reason": reason.strip(), "fault": None}
        tx.after_commit(lambda: LOG.warning("%s", reason))
    NODES.update(tx, node, **outcome)
    for uuid in (node.uuid, *(twin.node.uuid for twin in former)):
        duplicates.settle_around(tx, uuid)
    return refusal


def _completed(found: Identity, last: Identity | None, node: Node) -> Identity:
    """Some BMCs blank the UUID while the machine is off, and IPMI may fail to give it."""
    if last is None or found.contradicts(last) or node.identity_unchecked:
        return found
    return replace(found, uuid=found.uuid or last.uuid, serial=found.serial or last.serial)


def _other_machine(last: Identity, found: Identity) -> str:
    was, now = (last.uuid, found.uuid) if last.uuid and found.uuid else (last.serial, found.serial)
    return (
        f"its BMC's address led to machine {was}, and now leads to {now}. Correct the address "
        "unless the machine or its board was replaced, then end the maintenance."
    )


def sweep(tasks: NodeTasks, workers: int) -> Sweep:
    """Checks the nodes that were moved or refused, or came from an older release or an import."""
    interval = tasks.drivers.context.conf.cluster.poll_interval
    return Sweep("identity checks", interval, tasks, _due, _visit, workers)


def _due(tx: Tx) -> Sequence[Node]:
    return NODES.select(tx, machines.nodes_due_a_check(tx.now))


def _visit(task: NodeTask) -> None:
    def postpone(tx: Tx) -> Machine | None:
        machine = MACHINES.find(tx, node_uuid=task.node.uuid)
        if machine is None or machine.check_at is None:
            return None
        return MACHINES.update(tx, machine, check_at=tx.now + AGAIN_AFTER)

    find = partial(NODES.find, id=task.node.id)
    # An operation makes its own check. One that was under way at an upgrade has not.
    idle = (nodes_without_operation(),) if task.node.identity_unchecked else ()
    node = task.runtime.db.read(lambda tx: find(tx, *idle))
    if node is None or not task.write(postpone):
        return
    task.node = node
    try:
        check(task)
    except DatabaseUnavailable:
        raise
    except Error as error:
        LOG.warning("Node %s: cannot tell which machine it is: %s", node.label, error)
        raise BmcError(str(error)) from error


def review_stored_nodes(drivers: Drivers) -> None:
    """Enter the nodes that were stored without a check, and keep the duplicates' alarms true."""
    db = drivers.context.runtime.db
    with_bmc = drivers.power_interfaces_with_hardware()

    def enter_some(tx: Tx) -> None:
        for node in unentered(tx):
            enter_machine(tx, drivers, node)
            duplicates.settle_around(tx, node.uuid)

    def unentered(tx: Tx) -> list[Node]:
        new = machines.nodes_not_entered()
        return NODES.page(tx, new, limit=ENTERED_AT_ONCE, power_interface=with_bmc)

    def settle(uuid: str, tx: Tx) -> None:
        if node := NODES.find(tx, uuid=uuid):
            duplicates.settle(tx, node)

    while db.read(unentered):
        db.write(enter_some)
    for node in db.read(lambda tx: NODES.select(tx, machines.duplicated_nodes())):
        db.write(partial(settle, node.uuid))
