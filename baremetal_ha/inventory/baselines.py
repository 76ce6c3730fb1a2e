"""The site's baselines, how nodes differ from them, and mending the nodes that are idle."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.conductor.hardware_readings import ReadHardware
from baremetal_ha.conductor.operations.planning import one_step
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import baselines, operations
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.drivers.registry import Drivers
from baremetal_ha.drivers.steps import CORE
from baremetal_ha.inventory.access import NodeAccess
from baremetal_ha.inventory.node_requests import NodeRequests, ProvisionRequest
from baremetal_ha.inventory.node_states import NodeStates
from baremetal_ha.model.baseline import Baseline
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.drift import Compliance, Drift
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.hardware import HardwareReading
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import Power
from baremetal_ha.model.states import State, Verb
from baremetal_ha.model.steps import StepCall
from baremetal_ha.policy.enforcer import Policy

_READ_RULES = ("baremetal:node:firmware:get", "baremetal:node:bios:get")


@dataclass(frozen=True)
class NodeDrift:
    node: Node
    reading: HardwareReading | None
    drift: Drift
    # Whether `apply` has begun on the node, and has not ended.
    under_way: bool
    # Whether the caller allows the reboot of a manageable node that is powered on.
    reboot: bool


class Baselines:
    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        self._db = runtime.db
        self._policy = policy
        self._access = NodeAccess(runtime, policy)
        self._requests = NodeRequests(runtime, Drivers(runtime))
        self._states = NodeStates(runtime, policy)

    def stored(self, caller: Caller) -> list[Baseline]:
        self._policy.require(caller, "baremetal:baseline:get")
        return self._db.read(baselines.BASELINES.select)

    def store(self, caller: Caller, wanted: Sequence[Baseline]) -> list[Baseline]:
        def replace(tx: Tx) -> list[Baseline]:
            baselines.replace_all(tx, wanted)
            return baselines.BASELINES.select(tx)

        self._policy.require(caller, "baremetal:baseline:set")
        return self._db.write(replace)

    def drifted(
        self, caller: Caller, limit: int, offset: int
    ) -> tuple[Counter[Compliance], list[tuple[Node, str, Drift]]]:
        """Counts of all nodes, and a page of the drifted and then the unknown, with models."""

        def compare(tx: Tx) -> tuple[Counter[Compliance], list[tuple[Node, str, Drift]]]:
            found = baselines.drift_of_site(tx, baselines.BASELINES.select(tx))
            results = {uuid: drift.compliance for uuid, (_, drift) in found.items()}
            listed = (Compliance.DRIFTED, Compliance.UNKNOWN)
            page = [uuid for r in listed for uuid in results if results[uuid] is r][offset:][:limit]
            nodes = {node.uuid: node for node in NODES.select(tx, uuid=page)}
            return Counter(results.values()), [(nodes[u], *found[u]) for u in page if u in nodes]

        self._policy.require(caller, "baremetal:baseline:get")
        self._policy.require(caller, "baremetal:node:list_all")
        return self._db.read(compare)

    def read_hardware(self, caller: Caller, ident: str) -> None:
        """Have the node's conductor read its firmware versions and BIOS settings afresh."""

        def begin(tx: Tx, node: Node) -> None:
            if node.target_provision_state and operations.provisioning(tx, node.uuid):
                raise Conflict(f"Node {node.label} is in state '{node.provision_state}'.")
            operation = one_step(node, StepCall(CORE, ReadHardware.name), "Reading the hardware")
            self._requests.beside(tx, node, operation, last_error=node.last_error)

        node = self._access.get(caller, ident, "baremetal:node:baseline:read")
        self._requests.when_free(node.uuid, begin)

    def check(
        self, caller: Caller, ident: str, wanted: Sequence[Baseline], *, reboot: bool
    ) -> NodeDrift:
        """Compare what was last read from the node. No BMC is asked."""

        def compare(tx: Tx) -> NodeDrift:
            node = self._access.find(tx, caller, ident, *_READ_RULES)
            running = operations.provisioning(tx, node.uuid)
            under_way = bool(running and running.request.get("in_place"))
            reading, drift = baselines.drift_of_node(tx, node.uuid, wanted)
            return NodeDrift(node, reading, drift, under_way, reboot)

        return self._db.read(compare)

    def apply(
        self, caller: Caller, ident: str, wanted: Sequence[Baseline], *, reboot: bool
    ) -> NodeDrift:
        """Begin a cleaning that boots no ramdisk and erases nothing. It is safe to repeat."""

        def admit(node: Node) -> None:
            if why := why_not_idle(node, reboot=reboot):
                raise Conflict(f"Node {node.label} is not idle: {why}")
            if node.power_state != found.node.power_state:
                raise Conflict(f"The power of node {node.label} has just changed. Try again.")

        self._access.get(caller, ident, "baremetal:node:set_provision_state")
        found = self.check(caller, ident, wanted, reboot=reboot)
        if found.under_way or not found.drift.steps:
            return found
        steps = list(found.drift.steps)
        if found.node.power_state is Power.OFF and not found.node.disable_power_off:
            steps.append({"interface": "power", "step": "power_off"})
        request = ProvisionRequest(Verb.CLEAN, steps, disable_ramdisk=True, in_place=True)
        self._states.provision(caller, ident, request, admit=admit)
        return self.check(caller, ident, wanted, reboot=reboot)


def why_not_idle(node: Node, *, reboot: bool) -> str | None:
    state = node.provision_state
    if node.protected_host:
        return f"it is the machine of host {node.protected_host}, which must be drained first."
    if node.instance_uuid:
        return "it belongs to an instance."
    if state not in (State.MANAGEABLE, State.AVAILABLE):
        return f"it is in state '{state}'."
    if node.maintenance:
        return "it is in maintenance."
    # A machine that was enrolled while it ran, and was not adopted, may be in production.
    if state is State.MANAGEABLE and node.power_state is not Power.OFF and not reboot:
        return "it is not powered off. If nothing on it matters, allow a reboot with --reboot."
    return None
