"""Moves a node's switch ports from network to network, through the networking service."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Final

from baremetal_ha.cluster.switches import SwitchClient
from baremetal_ha.db.queries.ports import PORTGROUPS, SWITCH_LINKS
from baremetal_ha.drivers.interfaces.base import NodePeriodic
from baremetal_ha.drivers.interfaces.network import PURPOSE_OF_KIND, NetworkInterface
from baremetal_ha.drivers.network.plan import IDLE, TENANT, far_end, named_network, wirings
from baremetal_ha.drivers.steps import Step, StepRun
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.errors import Error, Invalid, NotFound, Unavailable
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import Operation
from baremetal_ha.model.port import Port
from baremetal_ha.model.states import State
from baremetal_ha.model.steps import Done, Kind, Resume, StepCall, StepResult, Waiting
from baremetal_ha.model.wiring import SwitchLink, Wiring, moment_of

LOG = logging.getLogger(__name__)

_PURPOSE_AT_REST: Final = {
    State.MANAGEABLE: IDLE,
    State.AVAILABLE: IDLE,
    State.ACTIVE: TENANT,
    State.RESCUE: TENANT,
}


class Join(Step):
    """Without a `purpose`, joins the network of the operation's kind."""

    name = "join"
    resume = Resume.REPEAT

    def start(self, run: StepRun) -> StepResult:
        try:
            _rewire(run, run.args.get("purpose") or PURPOSE_OF_KIND[run.kind], run.operation)
        except Unavailable as error:
            options = run.conf.ironic_networking
            return Waiting(
                poll_after=options.retry_interval,
                timeout=options.wait_timeout,
                awaited=f"the switch ports to change ({str(error).rstrip('.')})",
                reserved=True,
            )
        return Done()


_JOIN_RAMDISK: Final = StepCall("network", Join.name)
_JOIN_IDLE: Final = StepCall("network", Join.name, {"purpose": IDLE})
_JOIN_TENANT: Final = StepCall("network", Join.name, {"purpose": TENANT})


class SwitchedNetwork(NetworkInterface):
    properties = {
        f"{purpose}_network": f"The node's {purpose} network, as access/native_vlan=10. Optional."
        for purpose in (IDLE, *PURPOSE_OF_KIND.values())
    }

    def validate(self, node: Node, ports: Sequence[Port], kind: Kind) -> None:
        for purpose in (IDLE, TENANT, PURPOSE_OF_KIND.get(kind, IDLE)):
            wirings(self.context.conf, node, ports, (), purpose)

    def steps(self) -> Sequence[Step]:
        return (Join(),)

    def to_ramdisk_network(self, node: Node) -> Sequence[StepCall]:
        return [_JOIN_RAMDISK]

    def to_tenant_network(self, node: Node) -> Sequence[StepCall]:
        return [_JOIN_TENANT]

    def after(self, node: Node, operation: Operation) -> Sequence[StepCall]:
        if operation.kind is Kind.INSPECT:
            # An inspection through the BMC leaves a running machine where it is.
            return [_JOIN_IDLE] if _has_moved(operation) else []
        return [_JOIN_IDLE if operation.kind in (Kind.CLEAN, Kind.TEAR_DOWN) else _JOIN_TENANT]

    def on_failure(self, node: Node, operation: Operation) -> Sequence[StepCall]:
        return [_JOIN_IDLE] if _has_moved(operation) or operation.kind is Kind.TEAR_DOWN else []

    def periodics(self) -> Sequence[NodePeriodic]:
        interval = self.context.conf.ironic_networking.sync_interval
        return [NodePeriodic("switch-ports", interval, _follow_edits, frozenset(_PURPOSE_AT_REST))]


def _has_moved(operation: Operation) -> bool:
    return _JOIN_RAMDISK in operation.so_far


def _follow_edits(task: NodeTask) -> None:
    purpose = _PURPOSE_AT_REST.get(task.node.provision_state)
    # A machine that was never ours to wire may be in production, waiting to be adopted.
    if purpose and (task.node.provision_state is not State.MANAGEABLE or _links(task)):
        try:
            _rewire(task, purpose, None)
        except Error as error:
            LOG.warning("Node %s: cannot bring its ports up to date: %s", task.node.label, error)


def _links(task: NodeTask) -> list[SwitchLink]:
    return task.runtime.db.read(partial(SWITCH_LINKS.select, node_uuid=task.node.uuid))


def _rewire(task: NodeTask, purpose: str, operation: Operation | None) -> None:
    node, client = task.node, SwitchClient(task.runtime)
    groups = task.runtime.db.read(partial(PORTGROUPS.select, node_uuid=node.uuid))
    plan = partial(wirings, task.conf, node, task.ports(), groups)
    if operation and operation.kind is Kind.DEPLOY and not operation.failure:
        plan(TENANT)  # `validate` sees no port groups, and a bad LAG must show before the write.
    wanted = plan(purpose)
    idle = named_network(task.conf, node, IDLE)
    asker = {
        "node_uuid": node.uuid,
        "moment": moment_of(node, operation),
        "idle_vlan": idle and idle.native,
    }
    places = {(wiring.switch_id, wiring.name) for wiring in wanted}
    for link in _links(task):
        wiring = Wiring.from_json(link.wiring)
        # Each operation writes a port at least once, which undoes changes made by hand.
        recent = operation is None or (link.updated_at or link.created_at) >= operation.created_at
        if wiring in wanted and link.settled and recent:
            wanted.remove(wiring)
        elif (wiring.switch_id, wiring.name) not in places:
            task.check_lease()
            try:
                client.undo(wiring, **asker)
            except (Invalid, NotFound) as refusal:
                _forget_if_recabled(task, link, refusal)
    for wiring in wanted:
        task.check_lease()
        client.update(wiring, **asker)


def _forget_if_recabled(task: NodeTask, link: SwitchLink, refusal: Error) -> None:
    """A mistyped port, or a switch that is gone, must not block the node once that is put right."""
    wiring = Wiring.from_json(link.wiring)
    if {far_end(port) for port in task.ports()} & {(wiring.switch_id, n) for n in wiring.names}:
        raise refusal
    LOG.warning("Node %s: leaving %s as it is: %s", task.node.label, link.name, refusal)
    task.write(partial(SWITCH_LINKS.delete_where, id=link.id))
