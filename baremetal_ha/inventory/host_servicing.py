"""Servicing of a drained host's machine through its BMC, for flows such as a roll."""

from dataclasses import asdict, dataclass, replace
from typing import Final

from baremetal_ha.cluster.conductors import refuse_if_reserved
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.conductor.operations import progress
from baremetal_ha.conductor.operations.endings import LAST_SERVICING
from baremetal_ha.conductor.operations.planning import Planner
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import operations
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.drivers.registry import Drivers
from baremetal_ha.inventory import admission
from baremetal_ha.inventory.node_requests import NodeRequests, ProvisionRequest
from baremetal_ha.inventory.node_states import NodeStates, RunbookChoice
from baremetal_ha.inventory.running_servers import RunningServers, require_maintenance
from baremetal_ha.inventory.transitions import move_for
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import Invalid, Unsupported
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import Operation
from baremetal_ha.model.power import PowerAction
from baremetal_ha.model.states import Fault, Verb
from baremetal_ha.model.steps import Kind
from baremetal_ha.policy.enforcer import Policy

# In an order: the failed operation whose successful steps have been taken out of it.
_CUT_AFTER: Final = "cut_after"


@dataclass(frozen=True)
class Outcome:
    ended: bool
    # The step that it is at, as a user named it.
    step: str | None = None
    failure: str | None = None


class HostServicing:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._drivers = Drivers(runtime)
        self._requests = NodeRequests(runtime, self._drivers)
        self._servers = RunningServers(runtime)

    def vet(
        self,
        tx: Tx,
        policy: Policy,
        caller: Caller,
        node_uuid: str,
        *,
        steps: list[JsonObject] | None = None,
        runbook: str | None = None,
    ) -> JsonObject:
        """Check the caller's rights and the steps, and return the order that `start` takes.

        The order holds the steps' arguments, which may be passwords.
        """
        request = ProvisionRequest(Verb.SERVICE, steps)
        choice = RunbookChoice(runbook, by_traits=True) if runbook else None
        node, request = NodeStates(self._runtime, policy).vet(
            tx, caller, node_uuid, request, choice
        )
        move_for(node, Verb.SERVICE)
        admission.check_erases_nothing(node, request.steps)
        asked = {"steps": request.steps, "disable_ramdisk": True}
        trial = Operation(node_uuid=node.uuid, kind=Kind.SERVICE, provisions=True, request=asked)
        Planner(tx, self._drivers.bind(node), trial).plan()
        return asdict(request) | asked

    def require_drained(self, node_uuid: str) -> None:
        """Asks Nova, so call it before the transaction of `start`. Raises `Conflict`."""
        self._servers.require_drained(self._runtime.db.read(lambda tx: NODES.get(tx, node_uuid)))

    def shut_down(self, tx: Tx, node_uuid: str) -> bool:
        """Ask the operating system to shut down. Return False if the driver cannot do that."""
        node = NODES.get(tx, node_uuid)
        refuse_if_reserved(node)
        require_maintenance(tx, node)
        try:
            self._requests.power_in(tx, node, PowerAction.SOFT_OFF)
        except (Invalid, Unsupported):
            return False
        return True

    def start(self, tx: Tx, node_uuid: str, order: JsonObject) -> str:
        """Return the operation's UUID. Stored in the same transaction, it rules out a second start.

        `NodeLocked` and `Unavailable` pass, and any other `Error` is a refusal.
        """
        node = NODES.get(tx, node_uuid)
        refuse_if_reserved(node)
        require_maintenance(tx, node)
        if node.fault is Fault.SERVICE:
            # Whoever asks for this again has seen the last one fail.
            node = NODES.update(tx, node, maintenance=False, maintenance_reason=None, fault=None)
        given = {name: value for name, value in order.items() if name != _CUT_AFTER}
        self._requests.provision_in(tx, node, replace(ProvisionRequest(**given), verb=Verb.SERVICE))
        operation = operations.provisioning(tx, node_uuid)
        assert operation is not None
        return operation.uuid


def outcome(tx: Tx, node_uuid: str, operation_uuid: str) -> Outcome:
    running = operations.provisioning(tx, node_uuid)
    if running and running.uuid == operation_uuid:
        step = progress.listed_step(running)
        return Outcome(ended=False, step=step.label if step else None)
    node = NODES.find(tx, uuid=node_uuid)
    last = _ending(node, operation_uuid)
    if node is None or not last:
        return Outcome(ended=True, failure="Another request for the node has taken its place.")
    failure = node.last_error or "It failed. The node's history tells why."
    return Outcome(ended=True, failure=None if last["succeeded"] else failure)


def still_owed(tx: Tx, node_uuid: str, operation_uuid: str, order: JsonObject) -> JsonObject | None:
    """The order without the steps that this operation has completed. Safe to repeat."""
    last = _ending(NODES.find(tx, uuid=node_uuid), operation_uuid)
    if last.get("succeeded"):
        return None
    # A step for child nodes runs once for each, so the count of steps would mislead.
    for_children = any(step.get("execute_on_child_nodes") for step in order["steps"])
    if not last or for_children or order.get(_CUT_AFTER) == operation_uuid:
        return order
    steps = order["steps"][last.get("steps_done", 0) :]
    return order | {"steps": steps, _CUT_AFTER: operation_uuid}


def _ending(node: Node | None, operation_uuid: str) -> JsonObject:
    last: JsonObject = node.driver_internal_info.get(LAST_SERVICING, {}) if node else {}
    return last if last.get("operation") == operation_uuid else {}
