"""Turns a user's request into an operation. It runs in the API, which has checked policy."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Final, TypeVar

from baremetal_ha.cluster.conductors import ConductorClient, patiently, refuse_if_reserved
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.conductor.operations import braking, progress
from baremetal_ha.conductor.operations.planning import Planner, one_step, power_operation
from baremetal_ha.conductor.operations.store import OperationStore
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import operations
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.ports import PORTS
from baremetal_ha.drivers.registry import Drivers
from baremetal_ha.drivers.steps import CORE
from baremetal_ha.drivers.task import refuse_if_held
from baremetal_ha.inventory import admission
from baremetal_ha.inventory.transitions import Begin, Move, Steer, move_for
from baremetal_ha.model.errors import Invalid, Unavailable
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import Operation
from baremetal_ha.model.power import PowerAction
from baremetal_ha.model.states import State, Verb
from baremetal_ha.model.steps import Done, Kind, StepCall
from baremetal_ha.outbound import authors

T = TypeVar("T")

# For the others, clients expect 202 and then the reason in last_error.
VALIDATED_AT_ONCE: Final = frozenset(Verb) - {Verb.MANAGE, Verb.PROVIDE, Verb.ADOPT}


@dataclass(frozen=True)
class ProvisionRequest:
    verb: Verb
    # Clean, service or deploy steps, as the API has checked their shape.
    steps: list[JsonObject] | None = field(default=None, repr=False)
    disable_ramdisk: bool = False
    configdrive: str | JsonObject | None = field(default=None, repr=False)
    rescue_password: str | None = field(default=None, repr=False)
    user: str | None = None
    project: str | None = None
    # The client is known not to be Nova, so a tear-down can be refused whatever the node holds.
    by_hand: bool = False
    # A project chose the steps and the config drive, so the address guard applies to their URLs.
    by_project: bool = False
    # A cleaning of an idle node, available or manageable, that ends in the state where it began.
    in_place: bool = False

    def move(self, node: Node) -> Move:
        return (
            Begin(Kind.CLEAN, node.provision_state) if self.in_place else move_for(node, self.verb)
        )


class NodeRequests:
    def __init__(self, runtime: Runtime, drivers: Drivers) -> None:
        self._runtime = runtime
        self._drivers = drivers
        self._conductors = ConductorClient(runtime)

    def when_free(self, node_uuid: str, work: Callable[[Tx, Node], T]) -> T:
        """Run a write as soon as no operation reserves the node, or raise `NodeLocked`."""

        def attempt(tx: Tx) -> T:
            node = NODES.get(tx, node_uuid)
            refuse_if_reserved(node)
            return work(tx, node)

        return patiently(self._runtime.conf, lambda: self._runtime.db.write(attempt))

    def provision(self, node_uuid: str, request: ProvisionRequest) -> Node:
        with braking.applied_on_refusal(self._runtime):
            return self.when_free(node_uuid, lambda tx, node: self.provision_in(tx, node, request))

    def provision_in(self, tx: Tx, node: Node, request: ProvisionRequest) -> Node:
        """`provision`, for a caller that writes more, and that uses `applied_on_refusal` itself."""
        move = request.move(node)
        store = self._store(tx, node)
        admission.check_verb(self._runtime.conf, node, request.verb)
        if isinstance(move, Begin):
            admission.check_power_may_drop(self._drivers.bind(node), store.provisioning)
            self._begin(tx, store, move, self._sparing_the_host(node, move, request))
        elif not isinstance(move, Steer):
            store.enter(move)
        elif store.provisioning is None:
            raise Unavailable(f"Node {node.label} has lost its operation, and will be reset soon.")
        elif move is Steer.UNHOLD:
            store.save(store.after(store.provisioning, Done()))
        else:
            _abort(store, store.provisioning)
        return store.node

    def power(self, node_uuid: str, action: PowerAction, timeout: float | None = None) -> Node:
        return self.when_free(node_uuid, lambda tx, node: self.power_in(tx, node, action, timeout))

    def power_in(
        self, tx: Tx, node: Node, action: PowerAction, timeout: float | None = None
    ) -> Node:
        admission.check_power(self._drivers.bind(node), action)
        operation = power_operation(node, action, timeout)
        return self._control(tx, node, "power", operation, target_power_state=action.ends)

    def wake(self, ident: str, kind: Kind) -> None:
        """Have a waiting step look now at what it awaits, as a heartbeat does."""

        def request(tx: Tx) -> None:
            node = NODES.get(tx, ident)
            operation = operations.provisioning(tx, node.uuid)
            if operation is None or operation.kind is not kind:
                raise Invalid(
                    f"Node {node.label} is in no {kind} step: it is {node.provision_state}."
                )
            operations.wake(tx, operation)
            self._conductors.wake(tx, node)

        self._runtime.db.write(request)

    def set_boot_mode(self, node_uuid: str, mode: str) -> Node:
        return self._set_boot_setting(node_uuid, "boot_mode", mode)

    def set_secure_boot(self, node_uuid: str, *, enabled: bool) -> Node:
        return self._set_boot_setting(node_uuid, "secure_boot", enabled)

    def _set_boot_setting(self, node_uuid: str, name: str, value: str | bool) -> Node:
        def request(tx: Tx, node: Node) -> Node:
            refuse_if_held(node)
            admission.check_not_cleaning(node, f"change {name} of")
            call = StepCall(CORE, "set_boot_setting", {"name": name, "value": value})
            return self._control(tx, node, "management", one_step(node, call, f"Setting {name}"))

        return self.when_free(node_uuid, request)

    def beside(self, tx: Tx, node: Node, operation: Operation, **shown: object) -> None:
        """Begin an operation that leaves the node's power and provision state alone."""
        self._store(tx, node).begin(operation, **shown)

    def _control(
        self, tx: Tx, node: Node, interface: str, operation: Operation, **shown: object
    ) -> Node:
        ports = PORTS.select(tx, node_uuid=node.uuid)
        driver = self._drivers.bind(node)
        driver.validate((interface,), ports, Kind.CONTROL)
        store = self._store(tx, node)
        if operation.current and operation.current.args.get("target") != PowerAction.ON:
            admission.check_power_may_drop(driver, store.provisioning)
        store.begin(operation, **shown)
        return store.node

    def _sparing_the_host(
        self, node: Node, move: Begin, request: ProvisionRequest
    ) -> ProvisionRequest:
        """A compute host's disks are never erased. Only a node that we deployed boots a ramdisk."""
        if move.kind is Kind.INSPECT and (
            node.protected_host or move.target is not State.MANAGEABLE
        ):
            admission.check_inspected_out_of_band(self._drivers.bind(node))
        if move.kind is Kind.SERVICE and (node.protected_host or move.target is not State.ACTIVE):
            admission.check_erases_nothing(node, request.steps)
            if move.target is not State.ACTIVE:
                return replace(request, disable_ramdisk=True)
        return request

    def _begin(self, tx: Tx, store: OperationStore, move: Begin, request: ProvisionRequest) -> None:
        operation = Operation(
            node_uuid=store.node.uuid,
            kind=move.kind,
            provisions=True,
            target=move.target,
            request={
                "verb": request.verb,
                "from_state": store.node.provision_state,
                "steps": [] if request.verb is Verb.ABORT else request.steps,
                "disable_ramdisk": request.disable_ramdisk,
                "by_project": request.by_project,
                "requested_by": {"user": request.user, "project": request.project},
                "in_place": request.in_place,
            },
        )
        given = {"configdrive": request.configdrive, "rescue_password": request.rescue_password}
        info = store.node.instance_info | {key: value for key, value in given.items() if value}
        node = replace(store.node, instance_info=info)
        noted = authors.signed(store.node, node, by_project=request.by_project)
        planner = Planner(tx, self._drivers.bind(node), operation)
        out_of_band = request.in_place or (node.protected_host and request.disable_ramdisk)
        if move.kind is Kind.DEPLOY or out_of_band:
            planner.plan()
        elif request.verb in VALIDATED_AT_ONCE:
            planner.validate()
        self._check_limits(tx, store.node, request)
        changes = {"instance_info": info} if any(given.values()) else {}
        store.node = NODES.update(tx, store.node, driver_internal_info=noted)
        store.begin(operation, **changes)

    def _check_limits(self, tx: Tx, node: Node, request: ProvisionRequest) -> None:
        conf, verb = self._runtime.conf, request.verb
        destroys = braking.destroys(tx, node, verb, request.steps)
        if not destroys or braking.let_pass(tx, conf, self._drivers.bind(node)):
            admission.check_room(tx, conf, node, verb)
            return
        # Nova gives up on a server whose tear-down is refused or slow, and leaves it in ERROR.
        from_nova = node.instance_uuid and not (node.allocation_uuid or request.by_hand)
        if not (verb is Verb.DELETED and from_nova):
            raise braking.refusal(conf, node, verb)
        braking.hold_erasure(tx, conf, node)

    def _store(self, tx: Tx, node: Node) -> OperationStore:
        owner = self._conductors.owner(tx, node)
        members = self._conductors.ring_cache.ring(tx).members
        workers = next((member.workers for member in members if member.name == owner), None)
        if workers is None:
            raise Unavailable(f"Conductor {owner} has just left. Try again.")
        if operations.backlog(tx, owner) >= workers:
            raise Unavailable(f"All {workers} workers of conductor {owner} are busy. Try again.")
        self._conductors.wake(tx, node)
        return OperationStore(tx, self._drivers, node, owner)


def _abort(store: OperationStore, operation: Operation) -> None:
    step, operation = progress.listed_step(operation), replace(operation, aborted=True)
    if step is None or step.abortable:
        # A new epoch voids the result of a poll that may be running now.
        operation = replace(store.failing(operation, "was aborted."), epoch=operation.epoch + 1)
    store.save(operation)
