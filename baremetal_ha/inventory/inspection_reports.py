"""Takes an agent's inventory in. It only writes rows, so any API process does it by itself."""

import ipaddress
import logging
import uuid
from contextlib import suppress
from dataclasses import replace
from typing import Final

from baremetal_ha.cluster.conductors import ConductorClient
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.conductor.operations.store import OperationStore
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import operations
from baremetal_ha.db.queries.hardware import REPORTS
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.operations import OPERATIONS
from baremetal_ha.db.queries.ports import PORTS
from baremetal_ha.drivers.agent.inspect import awaited_report
from baremetal_ha.drivers.interfaces.inspect import process_report
from baremetal_ha.drivers.registry import Drivers
from baremetal_ha.inspection.hooks.interfaces import mac_addresses
from baremetal_ha.inventory.heartbeats import AgentRequests
from baremetal_ha.model.errors import Invalid, NotFound, Unavailable
from baremetal_ha.model.inspection import InspectionReport
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.member import choose_interfaces
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import Operation
from baremetal_ha.model.states import State
from baremetal_ha.model.steps import Kind

LOG = logging.getLogger(__name__)

_DISCOVERED: Final = uuid.UUID("0d5c7a86-3f0b-4c53-9d0e-6b1f2f6f8a41")


class InspectionReports:
    def __init__(self, runtime: Runtime) -> None:
        self._db = runtime.db
        self._conf = runtime.conf
        self._conductors = ConductorClient(runtime)
        self._agents = AgentRequests(runtime)
        self._drivers = Drivers(runtime)

    def accept(
        self,
        inventory: JsonObject,
        plugin_data: JsonObject,
        node_uuid: str | None,
        *,
        with_token: bool,
    ) -> JsonObject:
        """Answer as a lookup does. Of several reports for one inspection, the first counts."""
        macs, bmcs = mac_addresses(inventory), _bmc_addresses(inventory)
        if not (macs or bmcs or node_uuid):
            raise Invalid("The inventory has no MAC or BMC address, and node_uuid is not given.")

        def store(tx: Tx) -> JsonObject:
            operation = self._awaiting(tx, macs, bmcs, node_uuid)
            data = {key: value for key, value in plugin_data.items() if key != "auto_discovered"}
            if operation is None:
                operation = self._discover(tx, _discovered_uuid(macs or sorted(bmcs)))
                data["auto_discovered"] = True
            node = NODES.get(tx, operation.node_uuid)
            if not REPORTS.count(tx, operation_uuid=operation.uuid):
                operations.wake(tx, operation)
                REPORTS.insert(
                    tx,
                    InspectionReport(
                        operation_uuid=operation.uuid, inventory=inventory, plugin_data=data
                    ),
                )
                self._conductors.wake(tx, node)
            return self._agents.introduce(tx, node, with_token=with_token)

        # Anybody can ask, so a miss must not take the write lock.
        self._db.read(lambda tx: self._awaiting(tx, macs, bmcs, node_uuid))
        return self._db.write(store)

    def _awaiting(
        self, tx: Tx, macs: list[str], bmcs: set[str], node_uuid: str | None
    ) -> Operation | None:
        """The operation that the report is for, or None if its machine is to be enrolled."""
        waits = [
            (operation, call)
            for operation in OPERATIONS.select(tx, kind=Kind.INSPECT)
            if (call := awaited_report(operation))
        ]
        named = {port.node_uuid for port in PORTS.select(tx, address=macs)}
        named |= {node_uuid} if node_uuid else set()
        by_bmc = {op.node_uuid for op, call in waits if bmcs & {*call.args["bmc_addresses"]}}
        # Several nodes may share a BMC's address, so it only has to agree with the other signs.
        candidates = named if named & by_bmc else named | by_bmc
        if candidates & {op.node_uuid for op, _ in waits} == {node_uuid}:
            # We booted it for this node. If it has another's ports, the inspection will say so.
            candidates = {str(node_uuid)}
        if len(candidates) > 1:
            LOG.warning("An inspection report fits several nodes: %s", sorted(candidates))
        elif candidates:
            if awaiting := next((op for op, _ in waits if op.node_uuid in candidates), None):
                return awaiting
        elif self._conf.auto_discovery.enabled:
            earlier = NODES.find(tx, uuid=_discovered_uuid(macs or sorted(bmcs)))
            if earlier is None:
                return None
            for operation in OPERATIONS.select(tx, node_uuid=earlier.uuid):
                if awaited_report(operation) or REPORTS.count(tx, operation_uuid=operation.uuid):
                    return operation
        # Every case gets the same answer, so that a stranger learns nothing.
        raise NotFound("No node that is being inspected matches the report.")

    def _discover(self, tx: Tx, node_uuid: str) -> Operation:
        conf = self._conf
        if NODES.count(tx, provision_state=State.ENROLL) >= conf.auto_discovery.max_enrolled:
            raise Unavailable("Discovery has reached [auto_discovery] max_enrolled.")
        node = Node(
            uuid=node_uuid,
            driver=conf.auto_discovery.driver or "",
            resource_class=conf.default_resource_class,
            conductor_group=conf.default_conductor_group.lower(),
        )
        owner = self._conductors.owner(tx, node)
        conductor = next(m for m in self._conductors.ring_cache.ring(tx).members if m.name == owner)
        node = NODES.insert(tx, replace(node, **choose_interfaces(node, conductor)))
        tx.after_commit(lambda: LOG.info("Discovered a machine, which is now node %s", node_uuid))
        return OperationStore(tx, self._drivers, node, owner).begin(
            Operation(
                node_uuid=node_uuid,
                kind=Kind.CONTROL,
                provisions=False,
                steps=[process_report(conf.inspector.hooks)],
                request={"title": "Discovery"},
            )
        )


def _discovered_uuid(addresses: list[str]) -> str:
    """The same for each report of one machine, so that it is enrolled once even without ports."""
    return str(uuid.uuid5(_DISCOVERED, ",".join(addresses)))


def _bmc_addresses(inventory: JsonObject) -> set[str]:
    found = set()
    for key in ("bmc_address", "bmc_v6address"):
        with suppress(ValueError):
            address = ipaddress.ip_address(str(inventory.get(key)))
            if not (address.is_unspecified or address.is_loopback):
                found.add(str(address))
    return found
