"""What a caller can do to a node now. The checks are those that the request itself would meet."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import Final

from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import operations
from baremetal_ha.drivers.registry import Driver, Drivers
from baremetal_ha.inventory import admission, node_rules
from baremetal_ha.inventory.access import node_target
from baremetal_ha.inventory.running_servers import FORCE, needing_force
from baremetal_ha.inventory.transitions import Begin, moves_of
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import Error
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import Power, PowerAction
from baremetal_ha.model.states import Fault, State, Verb
from baremetal_ha.policy.enforcer import Policy

# By the names of `openstack baremetal node`, but for `verify`, which is `manage` in state enroll.
_VERBS: Final = {
    Verb.MANAGE: "manage",
    Verb.INSPECT: "inspect",
    Verb.PROVIDE: "provide",
    Verb.ADOPT: "adopt",
    Verb.ACTIVE: "deploy",
    Verb.REBUILD: "rebuild",
    Verb.DELETED: "undeploy",
    Verb.ABORT: "abort",
    Verb.UNHOLD: "unhold",
    Verb.UNRESCUE: "unrescue",
}
_STOPS: Final = {
    "reboot": PowerAction.REBOOT,
    "shut_down": PowerAction.SOFT_OFF,
    "power_off": PowerAction.OFF,
}
_OF_THE_RECORD: Final = {
    "edit": "node:update",
    "edit_bmc": "node:update:driver_info",
}


def _passes(check: Callable[[], object]) -> bool:
    try:
        check()
    except Error:
        return False
    return True


def _bmc_has_failed(node: Node) -> bool:
    """Power sync or another `verify` ends this, so no order has to be offered as a way to retry."""
    unverified = node.provision_state is State.ENROLL and node.last_error is not None
    return unverified or node.fault is Fault.POWER


class NodeActions:
    """A reservation is passed over: it is brief, and a request waits for it."""

    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        self._conf, self._policy = runtime.conf, policy
        self._drivers = Drivers(runtime)

    def of(
        self, tx: Tx, caller: Caller, nodes: Sequence[Node], unreachable: Collection[str]
    ) -> list[list[str]]:
        """`unreachable` has the UUIDs of protected nodes whose BMCs fail their readings."""
        forced = needing_force(tx, nodes)
        return [
            self._of_one(
                tx,
                caller,
                node,
                forced=node.uuid in forced,
                deaf=node.uuid in unreachable or _bmc_has_failed(node),
            )
            for node in nodes
        ]

    def _of_one(self, tx: Tx, caller: Caller, node: Node, *, forced: bool, deaf: bool) -> list[str]:
        def may(rule: str) -> bool:
            return self._policy.allows(caller, f"baremetal:{rule}", node_target(node))

        driver, names = self._drivers.bind(node), list[str]()
        running = operations.provisioning(tx, node.uuid) if node.target_provision_state else None
        may_drop = _passes(partial(admission.check_power_may_drop, driver, running))
        if may("node:set_provision_state"):
            verbs = self._verbs(driver, may_drop=may_drop)
            images = may("node:update_instance_info")
            names += (each for each in verbs if images or each not in ("deploy", "rebuild"))
        if may("node:set_power_state") and not (node.target_power_state or node.held_by or deaf):
            may_force = self._policy.allows(caller, FORCE, node_target(node))
            may_stop = may_drop and (may_force or not forced)
            powers = _power(driver, may_stop=may_stop, forced=forced)
            # The work under way powers the node on when it is ready for that.
            names += (each for each in powers if not (running and each == "power_on"))
        return [*names, *self._of_the_record(node, may)]

    def _verbs(self, driver: Driver, *, may_drop: bool) -> Iterator[str]:
        node = driver.node
        for verb, move in moves_of(node).items():
            checks: list[Callable[[], object]] = [
                partial(admission.check_verb, self._conf, node, verb)
            ]
            if verb is Verb.INSPECT and node.protected_host:
                checks.append(partial(admission.check_inspected_out_of_band, driver))
            idle = verb is Verb.INSPECT and node.inspect_interface == "no-inspect"
            cuts_short = isinstance(move, Begin) and not may_drop
            if verb in _VERBS and not (idle or cuts_short) and all(map(_passes, checks)):
                yield "verify" if node.provision_state is State.ENROLL else _VERBS[verb]

    def _of_the_record(self, node: Node, may: Callable[[str], bool]) -> Iterator[str]:
        if may("node:clear_maintenance" if node.maintenance else "node:set_maintenance"):
            yield "end_maintenance" if node.maintenance else "start_maintenance"
        if _passes(partial(node_rules.check_editable, node, {})):
            yield from (name for name, rule in _OF_THE_RECORD.items() if may(rule))
        if may("port:create"):
            yield "add_port"
        in_use = node.provision_state is State.ACTIVE or node.instance_uuid
        if may("port:delete") and (node.maintenance or not in_use):
            yield "remove_port"
        if may("node:baseline:read") and not node.target_provision_state:
            yield from ["read_hardware"] * (node.provision_state is not State.ENROLL)
        own = self._conf.api.project_admin_can_manage_own_nodes and may(
            "node:delete:self_owned_node"
        )
        available_too = self._conf.conductor.allow_deleting_available_nodes
        deletable = partial(node_rules.check_deletable, node, even_if_available=available_too)
        if (own or may("node:delete")) and _passes(deletable):
            yield "delete"


def _power(driver: Driver, *, may_stop: bool, forced: bool) -> Iterator[str]:
    """`forced` says that servers may run there, so that only the forced route is sure to work."""
    state = driver.node.power_state
    wanted = {"power_on": PowerAction.ON} if state is not Power.ON else {}
    if may_stop and state is not Power.OFF:
        wanted |= {"force_reboot": PowerAction.REBOOT} if forced else _STOPS
    for name, action in wanted.items():
        if _passes(partial(admission.check_power, driver, action)):
            yield name
