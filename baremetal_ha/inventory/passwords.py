"""Requests for a new password on a node's BMC."""

from dataclasses import dataclass, replace

from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.conductor.operations.planning import one_step
from baremetal_ha.conductor.operations.rotation import RotatePassword
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import bmc_accounts
from baremetal_ha.db.queries.fence_states import FENCE_STATES
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.operations import OPERATIONS
from baremetal_ha.drivers.registry import Drivers
from baremetal_ha.drivers.steps import CORE
from baremetal_ha.inventory.access import NodeAccess
from baremetal_ha.inventory.node_requests import NodeRequests
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import Conflict, Invalid
from baremetal_ha.model.node import ROTATED_AT, Node
from baremetal_ha.model.states import State
from baremetal_ha.model.steps import StepCall
from baremetal_ha.policy.enforcer import Policy

_RULE = "baremetal:node:rotate_password"


@dataclass(frozen=True)
class PasswordState:
    rotated_at: str | None
    under_way: bool
    # Two passwords are stored, since it is not known which one the BMC has.
    unsettled: bool
    # The other nodes that log in with the same account, and so get the new password too.
    shared_with: list[str]
    # Why it cannot be rotated now.
    obstacle: str | None
    # The name of the key that encrypts the passwords, and where this API process has it.
    key: str | None
    key_file: str


class BmcPasswords:
    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        self._db = runtime.db
        self._access = NodeAccess(runtime, policy)
        self._drivers = Drivers(runtime)
        self._requests = NodeRequests(runtime, self._drivers)

    def show(self, caller: Caller, ident: str) -> PasswordState:
        return self._db.read(
            lambda tx: self._state(tx, self._access.find(tx, caller, ident, _RULE))
        )

    def rotate(self, caller: Caller, ident: str, copied_key: str | None) -> PasswordState:
        """`copied_key` is the name of the key of which the caller says that a copy exists."""

        def begin(tx: Tx, node: Node) -> PasswordState:
            state = self._state(tx, node)
            if state.obstacle:
                raise Conflict(f"Cannot rotate the password of node {node.label}: {state.obstacle}")
            if state.key and copied_key != state.key:
                raise Invalid(
                    f"The new password will exist only in the database, encrypted with key "
                    f"{state.key}. Keep a copy of the key file, and give that name as copied_key."
                )
            # Of two requests for one account, one must start again and see the other.
            for uuid in state.shared_with:
                NODES.touch(tx, NODES.get(tx, uuid))
            step = one_step(node, StepCall(CORE, RotatePassword.name), "Rotating the password")
            asker = {"requested_by": {"user": caller.user_id, "project": caller.project_id}}
            operation = replace(step, request=step.request | asker)
            self._requests.beside(tx, node, operation, last_error=_earlier_error(node))
            return replace(state, under_way=True)

        return self._requests.when_free(self._access.get(caller, ident, _RULE).uuid, begin)

    def _state(self, tx: Tx, node: Node) -> PasswordState:
        account, key = self._drivers.bind(node).power.account, self._db.keyring.in_use()
        holders = bmc_accounts.holders(tx, node, account.prefix) if account else []
        others = [holder.node for holder in holders[1:]]
        running = OPERATIONS.find(tx, node_uuid=node.uuid, provisions=False)
        return PasswordState(
            rotated_at=node.driver_internal_info.get(ROTATED_AT),
            under_way=bool(running and running.steps[0].step == RotatePassword.name),
            unsettled=bool(account and node.driver_info.get(f"{account.prefix}_next_password")),
            shared_with=[other.uuid for other in others],
            obstacle=_obstacle(tx, node, others, account.prefix)
            if account
            else f"its driver, {node.driver}, cannot change a password.",
            key=key.name if key else None,
            key_file=str(self._db.keyring.path),
        )


def _earlier_error(node: Node) -> str | None:
    """Why a deployment or a cleaning failed stays on show."""
    failed = node.provision_state.endswith("failed") or node.provision_state is State.ERROR
    return node.last_error if failed else None


def _obstacle(tx: Tx, node: Node, others: list[Node], prefix: str) -> str | None:
    if not node.driver_info.get(f"{prefix}_username"):
        return f"it has no {prefix}_username."
    if node.duplicate:
        return f"{node.duplicate}."
    for each in (node, *others):
        who = "it" if each is node else f"node {each.label}, which has the same account,"
        fencing = FENCE_STATES.find(tx, node_uuid=each.uuid)
        if fencing and (fencing.held_by or fencing.power_on_wanted):
            return f"{who} is held off, or is being released."
        if fencing and (fencing.suspended or fencing.other_machine):
            return f"{who} has a suspended link to its host."
        # A flash may restart the BMC, or reset its accounts.
        if OPERATIONS.count(tx, node_uuid=each.uuid):
            return f"{who} is busy with an operation."
    if users := bmc_accounts.outlet_users(tx, node, prefix):
        return f"the same account switches the outlets of node {users[0].label}."
    return None
