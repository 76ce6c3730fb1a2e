"""Requests that change a node's provision state, power, boot settings or RAID target."""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Final

from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.conductor.operations.braking import applied_on_refusal
from baremetal_ha.conductor.operations.kinds import KINDS
from baremetal_ha.conductor.operations.planning import Planner
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.ports import PORTS
from baremetal_ha.drivers.registry import Drivers
from baremetal_ha.inventory.access import NodeAccess, node_target, refuse_if_reserved
from baremetal_ha.inventory.admission import check_instance_traits, check_power, check_verb
from baremetal_ha.inventory.node_requests import NodeRequests, ProvisionRequest
from baremetal_ha.inventory.node_rules import AUTOMATIC_LESSEE
from baremetal_ha.inventory.project_addresses import is_guarded
from baremetal_ha.inventory.running_servers import FORCE, RunningServers, how_to_force
from baremetal_ha.inventory.templates import Runbooks
from baremetal_ha.inventory.transitions import move_for
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import Conflict, Invalid, NotFound
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import INTERFACE_KINDS, Node
from baremetal_ha.model.operation import Operation
from baremetal_ha.model.power import PowerAction
from baremetal_ha.model.states import State, Verb
from baremetal_ha.model.steps import Kind
from baremetal_ha.policy.enforcer import Policy

_PROVISION: Final = "baremetal:node:set_provision_state"
_PROJECT: Final = re.compile(r"[!-~]{1,255}")
_WAITING: Final = (
    State.DEPLOY_WAIT,
    State.CLEAN_WAIT,
    State.SERVICE_WAIT,
    State.INSPECT_WAIT,
    State.RESCUE_WAIT,
)
# What a refusal calls the action, and what `baremetal-ha host power` does.
_STOPPING: Final = {
    PowerAction.OFF: ("power off", "off"),
    PowerAction.SOFT_OFF: ("shut down", "shutdown"),
    PowerAction.REBOOT: ("reboot", "reboot"),
    PowerAction.SOFT_REBOOT: ("reboot", "soft-reboot"),
}


@dataclass(frozen=True)
class RunbookChoice:
    ident: str
    # Whether the runbook's traits approve it for a node, rather than its name.
    by_traits: bool


class NodeStates:
    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        self._runtime = runtime
        self._policy = policy
        self._access = NodeAccess(runtime, policy)
        self._drivers = Drivers(runtime)
        self._requests = NodeRequests(runtime, self._drivers)
        self._runbooks = Runbooks(runtime, policy)
        self._servers = RunningServers(runtime)

    def get(self, caller: Caller, ident: str) -> Node:
        return self._access.get(caller, ident, "baremetal:node:get_states")

    def provision(
        self,
        caller: Caller,
        ident: str,
        request: ProvisionRequest,
        runbook: RunbookChoice | None = None,
        admit: Callable[[Node], None] = lambda node: None,
        *,
        forced: bool = False,
    ) -> None:
        """`admit` may refuse a move that the state table allows."""

        def admissible(node: Node) -> None:
            refuse_if_reserved(node)
            request.move(node)
            admit(node)

        def begin(tx: Tx) -> None:
            node, final = self.vet(tx, caller, ident, request, runbook, admissible)
            if request.verb in (Verb.ACTIVE, Verb.REBUILD):
                node = self._leased(tx, caller, node)
            self._requests.provision_in(tx, node, final)

        with (
            self._sparing_servers(caller, ident, request.verb, forced=forced),
            applied_on_refusal(self._runtime),
        ):
            self._access.write_unreserved(begin)

    def vet(
        self,
        tx: Tx,
        caller: Caller,
        ident: str,
        request: ProvisionRequest,
        runbook: RunbookChoice | None,
        admit: Callable[[Node], None] = lambda node: None,
    ) -> tuple[Node, ProvisionRequest]:
        """Check the caller's rights, and return the request with the runbook's steps in it."""
        node = self._access.find(tx, caller, ident, _PROVISION)
        if request.steps and request.verb in (Verb.CLEAN, Verb.SERVICE):
            self._policy.require(caller, f"{_PROVISION}:{request.verb}_steps", node_target(node))
        admit(node)
        final, vetted = replace(request, user=caller.user_id, project=caller.project_id), False
        if runbook:
            book = self._runbooks.approved(
                tx, caller, runbook.ident, node, by_traits=runbook.by_traits
            )
            final = replace(final, steps=book.ordered_steps, disable_ramdisk=book.disable_ramdisk)
            vetted = book.owner is None  # only the system writes such a runbook
        self._check_steps(tx, caller, node, final, vetted=vetted)
        by_project = not vetted if runbook else is_guarded(self._policy, caller, node)
        return node, replace(final, by_project=by_project)

    def set_power(
        self,
        caller: Caller,
        ident: str,
        action: PowerAction,
        timeout: int | None,
        *,
        forced: bool = False,
    ) -> None:
        node = self._access.get(caller, ident, "baremetal:node:set_power_state", *[FORCE] * forced)
        if action is PowerAction.ON:
            self._requests.power(node.uuid, action, timeout)
            self._servers.note_power_on(node)
            return
        if node.protected_host:
            # Do not advise forcing what would be refused anyway.
            check_power(self._drivers.bind(node), action)
        act, word = _STOPPING[action]
        how = how_to_force(node, "states/power", word)
        with self._servers.disturbing(node, act, how, forced=forced, goes_off=True):
            self._requests.power(node.uuid, action, timeout)

    def set_boot_mode(self, caller: Caller, ident: str, mode: str) -> None:
        node = self._at_rest(caller, ident, "set_boot_mode")
        with self._servers.disturbing(node, "change the boot mode of, and so reboot,"):
            self._requests.set_boot_mode(node.uuid, mode)

    def set_secure_boot(self, caller: Caller, ident: str, *, enabled: bool) -> None:
        node = self._at_rest(caller, ident, "set_secure_boot")
        with self._servers.disturbing(node, "change secure boot of, and so reboot,"):
            self._requests.set_secure_boot(node.uuid, enabled=enabled)

    def set_raid_target(self, caller: Caller, ident: str, config: JsonObject) -> None:
        def store(tx: Tx) -> None:
            node = self._access.find(tx, caller, ident, "baremetal:node:set_raid_state")
            refuse_if_reserved(node)
            if config and not self._drivers.bind(node).interface("raid").supported:
                raise NotFound(f"Node {node.label} has no RAID interface. Set raid_interface.")
            NODES.update(tx, node, target_raid_config=config)

        self._access.write_unreserved(store)

    def validate(self, caller: Caller, ident: str) -> dict[str, str | None]:
        """What is wrong with each interface, if anything."""
        node = self._access.get(caller, ident, "baremetal:node:validate")
        driver = self._drivers.bind(node)

        def check(tx: Tx) -> dict[str, str | None]:
            ports = PORTS.select(tx, node_uuid=node.uuid)
            found = {
                kind: _complaint(partial(driver.validate, [kind], ports, Kind.DEPLOY))
                for kind in INTERFACE_KINDS
                if kind != "vendor"
            }
            found["deploy"] = found["deploy"] or _complaint(lambda: check_instance_traits(node))
            trial = Operation(node_uuid=node.uuid, kind=Kind.DEPLOY, provisions=True)
            planner = Planner(tx, driver, trial)
            found["storage"] = found["storage"] or _complaint(planner.validate_volumes)
            # A plan tries the deploy templates, but would first repeat any of these complaints.
            if not any(found[kind] for kind in KINDS[Kind.DEPLOY].validates):
                found["deploy"] = _complaint(planner.plan)
            return found

        return self._runtime.db.read(check)

    def _sparing_servers(
        self, caller: Caller, ident: str, verb: Verb, *, forced: bool
    ) -> AbstractContextManager[None]:
        # Judged by the verb, since a reserved node's state may change while the request waits.
        if verb in (Verb.MANAGE, Verb.ADOPT) and not forced:
            return nullcontext()
        node = self._access.get(caller, ident, _PROVISION, *[FORCE] * forced)
        # An abort stops work, except that after a failed servicing it reboots the machine.
        deployed = (node.target_provision_state or State.ACTIVE) is State.ACTIVE
        if verb is Verb.ABORT and not (node.provision_state is State.SERVICE_FAILED and deployed):
            return nullcontext()
        if verb is Verb.INSPECT and node.protected_host:
            return nullcontext()  # It is refused unless it only reads the BMC.
        if node.protected_host and not node.reservation:
            # Do not advise forcing what would be refused anyway.
            move_for(node, verb)
            check_verb(self._runtime.conf, node, verb)
        how = how_to_force(node, "states/provision")
        undeployed = State.ACTIVE not in (node.provision_state, node.target_provision_state)
        if verb is Verb.SERVICE and node.protected_host and undeployed and not forced:
            self._servers.require_drained(node)
        return self._servers.disturbing(node, f'send "{verb}" to', how, forced=forced)

    def _leased(self, tx: Tx, caller: Caller, node: Node) -> Node:
        """Leases the node to its instance's project, until it is undeployed."""
        source = self._runtime.conf.conductor.automatic_lessee_source
        projects = {"instance": node.instance_info.get("project_id"), "request": caller.project_id}
        project = projects.get(source)
        if node.lessee or not isinstance(project, str) or not _PROJECT.fullmatch(project):
            return node
        noted = node.driver_internal_info | {AUTOMATIC_LESSEE: True}
        return NODES.update(tx, node, lessee=project, driver_internal_info=noted)

    def _at_rest(self, caller: Caller, ident: str, action: str) -> Node:
        node = self._access.get_unreserved(caller, ident, f"baremetal:node:{action}")
        if node.provision_state in _WAITING:
            raise Conflict(
                f"Cannot change how node {node.label} boots in state '{node.provision_state}'. "
                "Wait for that to end."
            )
        return node

    def _check_steps(
        self, tx: Tx, caller: Caller, node: Node, request: ProvisionRequest, *, vetted: bool
    ) -> None:
        kind = request.verb if request.verb in (Verb.CLEAN, Verb.SERVICE) else "deploy"
        option = f"disallow_{kind}_steps"
        for step in request.steps or ():
            label = f"{step['interface']}.{step['step']}"
            if label in self._runtime.conf.api[option]:
                raise Invalid(f"Step {label} is forbidden by [api] {option}.")
            if not vetted:
                rule = f"baremetal:step:execute:{label}"
                self._policy.require_if_defined(caller, rule, node_target(node))
            if step.get("execute_on_child_nodes"):
                self._check_children(tx, caller, node, step.get("limit_child_node_execution"))

    def _check_children(
        self, tx: Tx, caller: Caller, node: Node, only: Sequence[str] | None
    ) -> None:
        for uuid in only or ():
            if self._access.find(tx, caller, uuid, _PROVISION).parent_node != node.uuid:
                raise Invalid(f"Node {uuid} is not a child of node {node.label}.")
        for child in () if only else NODES.select(tx, parent_node=node.uuid):
            self._policy.require(caller, _PROVISION, node_target(child))


def _complaint(check: Callable[[], object]) -> str | None:
    try:
        check()
    except Invalid as error:
        return str(error)
    return None
