"""What the end of a provisioning operation leaves in the node's record."""

from baremetal_ha.conductor.operations.kinds import KINDS
from baremetal_ha.conductor.operations.progress import wiped_from_node
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import allocations
from baremetal_ha.db.queries.brake import HELD_ERASURES
from baremetal_ha.db.queries.nodes import NODES, VOLUME_TARGETS
from baremetal_ha.db.queries.ports import PORTGROUPS, PORTS
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import Operation
from baremetal_ha.model.port import TENANT_VIF
from baremetal_ha.model.states import Fault, State
from baremetal_ha.model.steps import Kind

OF_ONE_INSTANCE = {"instance", "root_uuid_or_disk_id", "is_whole_disk_image", "automatic_lessee"}
# The key of `driver_internal_info` by which a flow learns how the servicing that it began ended.
LAST_SERVICING = "last_servicing"
RESCUE_SECRETS = {"rescue_password", "hashed_rescue_password"}


def conclude(tx: Tx, node: Node, operation: Operation) -> JsonObject:
    """The node's changed fields. An operation that a new one replaces has no conclusion."""
    rules, failure = KINDS[operation.kind], operation.failure
    changes = abandon(node, operation)
    if failure:
        # As clients of Ironic expect, a failed state keeps its target.
        keeps_target = rules.failed not in (State.ENROLL, State.ERROR)
        changes |= {
            "provision_state": rules.failed,
            "target_provision_state": operation.target if keeps_target else None,
            "last_error": failure,
        }
        if fault := _fault(operation):
            changes |= {"maintenance": True, "maintenance_reason": failure, "fault": fault}
    else:
        retiring = node.retired and operation.target is State.AVAILABLE
        state = State.MANAGEABLE if retiring else operation.target
        changes |= {"provision_state": state, "target_provision_state": None}
    if operation.kind is Kind.INSPECT:
        changes |= {
            "inspection_started_at": None,
            "inspection_finished_at": None if failure else tx.now,
        }
    if operation.kind is Kind.SERVICE and node.protected_host:
        begun = sum(call.listed for call in operation.so_far)
        done = max(0, begun - bool(failure))
        ending = {"operation": operation.uuid, "succeeded": not failure, "steps_done": done}
        changes["driver_internal_info"] |= {LAST_SERVICING: ending}
    if operation.kind in (Kind.DEPLOY, Kind.ADOPT):
        changes["conductor_affinity"] = node.reservation
    if operation.kind is Kind.ADOPT and not failure:
        HELD_ERASURES.delete_where(tx, node_uuid=node.uuid)
    return changes


def _fault(failed: Operation) -> Fault | None:
    if failed.kind is Kind.RESCUE and failed.aborted and failed.request.get("clean_up_failed"):
        return Fault.RESCUE_ABORT
    return KINDS[failed.kind].fault if failed.request.get("step_failed") else None


def abandon(node: Node, operation: Operation) -> JsonObject:
    kept = {key: value for key, value in node.instance_info.items() if key not in RESCUE_SECRETS}
    return wiped_from_node(node, operation) | {"instance_info": kept}


def forget_instance(tx: Tx, node: Node) -> Node:
    """After a tear-down, even a failed one, the node belongs to no tenant."""
    for port in PORTS.select(tx, node_uuid=node.uuid):
        PORTS.update(tx, port, internal_info=_without_vif(port.internal_info))
    for group in PORTGROUPS.select(tx, node_uuid=node.uuid):
        PORTGROUPS.update(tx, group, internal_info=_without_vif(group.internal_info))
    # They name the tenant's volumes, and hold the secrets that open them.
    VOLUME_TARGETS.delete_where(tx, node_uuid=node.uuid)
    node = allocations.release(tx, node)
    info = node.driver_internal_info
    return NODES.update(
        tx,
        node,
        instance_uuid=None,
        instance_name=None,
        instance_info={},
        lessee=None if info.get("automatic_lessee") else node.lessee,
        conductor_affinity=None,
        driver_internal_info={k: v for k, v in info.items() if k not in OF_ONE_INSTANCE},
    )


def _without_vif(internal_info: JsonObject) -> JsonObject:
    return {key: value for key, value in internal_info.items() if key != TENANT_VIF}
