"""Keeps a request for a node from stopping the servers of a protected host by mistake."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Final

from baremetal_ha.cloud.clients import Cloud
from baremetal_ha.cloud.compute import Server
from baremetal_ha.cloud.errors import CloudError
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import shared_power
from baremetal_ha.db.queries.fence_states import FENCE_STATES
from baremetal_ha.db.queries.recovery import HOSTS
from baremetal_ha.model.errors import ConfigurationError, Conflict
from baremetal_ha.model.node import Node
from baremetal_ha.model.segment import Maintenance

# The policy rule of the routes that pass this check.
FORCE: Final = "baremetal:node:force"
_AT_REST: Final = ("stopped", "suspended", "shelved", "shelved_offloaded", "soft-delete", "deleted")


class RunningServers:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    @contextmanager
    def disturbing(
        self,
        node: Node,
        act: str,
        how_to_force: str | None = None,
        *,
        forced: bool = False,
        goes_off: bool = False,
    ) -> Iterator[None]:
        """Refuse, or let the block make the request. `act` completes "Cannot ... node N"."""
        db = self._runtime.db
        concerned = db.read(lambda tx: shared_power.hosts_concerned(tx, node))
        force = f" To force it, {how_to_force}." if how_to_force else ""
        for machine in () if forced else concerned:
            if db.read(partial(_in_doubt, machine=machine)):
                raise Conflict(
                    f"Cannot {act} node {node.label}: the link of node {machine.label} to host "
                    f"{machine.protected_host} is suspended, so another host's servers may run "
                    f"there. Correct or remove the link first.{force}"
                )
            if db.read(partial(_in_service, machine=machine)):
                self._refuse_if_in_use(node, machine, act, force)
        yield
        # The conductor does this for the node itself, when it sends the command.
        if any(machine.uuid != node.uuid for machine in concerned):
            db.write(lambda tx: _tell_relatives(tx, node, goes_off=goes_off))

    def require_drained(self, node: Node) -> None:
        """Of a protected node's own host: that it is on maintenance, with no running server."""
        self._runtime.db.read(lambda tx: require_maintenance(tx, node))
        if why := self._why_in_use(str(node.protected_host)):
            raise _not_drained(node, why)

    def note_power_on(self, node: Node) -> None:
        """The hosts that went off with this node now need time to boot."""

        def waiting(tx: Tx) -> list[Node]:
            below = shared_power.descendants(tx, node)
            return [
                n for n in below if FENCE_STATES.count(tx, node_uuid=n.uuid, off_on_request=True)
            ]

        def note(tx: Tx) -> None:
            for machine in waiting(tx):
                shared_power.note_command(tx, machine, goes_off=False)

        if self._runtime.db.read(waiting):
            self._runtime.db.write(note)

    @cached_property
    def _cloud(self) -> Cloud:
        return Cloud(self._runtime.conf)

    def _why_in_use(self, host: str) -> str | None:
        """Completes "it is the machine of host H, ..."."""
        try:
            running = sum(map(_may_run, self._cloud.compute.servers_on(host)))
        except (CloudError, ConfigurationError) as error:
            return f"and Nova cannot be asked whether servers run there. {str(error).rstrip('.')}."
        return (
            f"where Nova lists {running} running server{'s' * (running > 1)}." if running else None
        )

    def _refuse_if_in_use(self, node: Node, machine: Node, act: str, force: str) -> None:
        host = str(machine.protected_host)
        if not (why := self._why_in_use(host)):
            return
        own = machine.uuid == node.uuid
        subject = "it" if own else f"node {machine.label}, its parent or child,"
        raise Conflict(
            f"Cannot {act} node {node.label}: {subject} is the machine of host {host}, {why} "
            f"Move the servers with `baremetal-ha host drain {host}`, or stop them. If they may go "
            "down, put the host on maintenance with `openstack segment host update SEGMENT "
            f"{host} --on_maintenance True`.{force}"
        )


def needing_force(tx: Tx, nodes: Sequence[Node]) -> set[str]:
    """The UUIDs of those that `disturbing` refuses unless Nova lists no running server."""
    concerned = shared_power.hosts_concerned_by_each(tx, nodes)
    machines = set[str]().union(*concerned.values())
    free = {host.node_uuid for host in HOSTS.select(tx, node_uuid=machines) if not host.watched}
    for fencing in FENCE_STATES.select(tx, node_uuid=machines):
        if fencing.suspended or fencing.other_machine:
            free.discard(fencing.node_uuid)
    return {uuid for uuid, own in concerned.items() if own - free}


def require_maintenance(tx: Tx, node: Node) -> None:
    if node.protected_host is None:
        raise Conflict(f"Cannot service node {node.label}: it is no longer linked to a host.")
    if _in_doubt(tx, node):
        raise Conflict(
            f"Cannot service node {node.label}: its link to host {node.protected_host} is "
            "suspended, so another host's servers may run there. Correct the link first."
        )
    if _in_service(tx, node):
        raise _not_drained(node, "which is not on maintenance.")


def _not_drained(node: Node, why: str) -> Conflict:
    host = node.protected_host
    return Conflict(
        f"Cannot service node {node.label}: it is the machine of host {host}, {why} "
        f"Run `baremetal-ha host drain {host}` first."
    )


def how_to_force(node: Node, route: str, power_action: str | None = None) -> str:
    if node.protected_host and power_action:
        return f"run `baremetal-ha host power {node.protected_host} {power_action} --force`"
    return f"send the same request to PUT /v1/nodes/{node.uuid}/forced/{route}"


def _in_doubt(tx: Tx, machine: Node) -> bool:
    fencing = FENCE_STATES.find(tx, node_uuid=machine.uuid)
    return bool(fencing and (fencing.suspended or fencing.other_machine))


def _in_service(tx: Tx, machine: Node) -> bool:
    """The node's own maintenance does not count: faults set it, and recovery ignores it."""
    host = HOSTS.find(tx, node_uuid=machine.uuid)
    # No person chose the maintenance that follows a stopped process, and the servers run on.
    return not (host and host.on_maintenance and host.maintenance_cause is not Maintenance.PROCESS)


def _may_run(server: Server) -> bool:
    return bool(server.task_state) or not (server.shut_down or server.vm_state in _AT_REST)


def _tell_relatives(tx: Tx, node: Node, *, goes_off: bool) -> None:
    for below in shared_power.descendants(tx, node):
        shared_power.note_command(tx, below, goes_off=goes_off)
    for above in shared_power.ancestors(tx, node):
        shared_power.note_command(tx, above, goes_off=False)
