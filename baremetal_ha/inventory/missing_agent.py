"""Why a node's agent may not have been heard, for its explanation."""

from dataclasses import replace
from typing import Final

from baremetal_ha.conductor import unknown_machines
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.ports import PORTS
from baremetal_ha.drivers.boot.plan import stored_plan
from baremetal_ha.inventory.cloud_access import is_confined
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.explanation import Advice, Explanation, command
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import Operation
from baremetal_ha.model.states import State

CALLS_SHOWN: Final = 3
_FAILED: Final = (State.CLEAN_FAILED, State.DEPLOY_FAILED, State.INSPECT_FAILED)


def with_missing_agent(
    told: Explanation, tx: Tx, caller: Caller, node: Node, operation: Operation | None
) -> Explanation:
    waits = operation is not None and unknown_machines.awaits_first_call(operation)
    if not (waits or node.provision_state in _FAILED):
        return told
    since = operation.created_at if operation else node.created_at
    # Those machines may be other projects'.
    calls = [] if is_confined(caller) else unknown_machines.heard_since(tx, since)
    addresses = [port.address for port in PORTS.select(tx, node_uuid=node.uuid)]
    plan = stored_plan(node)
    if calls:
        has = f"has the ports {', '.join(addresses)}" if addresses else "has no port"
        more = f"{' '.join(calls[:CALLS_SHOWN])} This node {has}."
        text = "If that is its machine, give it a port with that address, and delete wrong ones."
    elif not addresses and plan and plan.by_network:
        more = "It has no port, so only iPXE can find its boot script, by the system's UUID."
        text = "If the machine boots something else, give the node a port, and reboot it."
    else:
        return told
    add = Advice(text, f"{command('openstack baremetal port create --node', node.uuid)} MAC")
    return replace(told, summary=f"{told.summary} {more}", advice=[add, *told.advice])
