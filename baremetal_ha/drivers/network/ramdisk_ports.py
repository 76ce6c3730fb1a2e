"""The Neutron ports that are made for one operation's ramdisk, and must not outlive it.

Such a port names its node and its operation from the request that creates it, and a visit is
stored before that request. So it can be found whether or not anybody learnt its id.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from functools import partial
from typing import Final

from baremetal_ha.cloud.errors import CloudError
from baremetal_ha.cloud.neutron import Neutron, Vif
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.operations import OPERATIONS
from baremetal_ha.db.queries.ports import NEUTRON_VISITS, PORTS
from baremetal_ha.drivers.network.bindings import CLIENT_ID_OPTION, binding, client_id
from baremetal_ha.drivers.steps import StepRun
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.port import RAMDISK_VIFS, NeutronVisit, Port

LOG = logging.getLogger(__name__)

DEVICE_OWNER: Final = "baremetal:none"
# Neutron may still act on a request that timed out, or that a paused conductor sends late.
LATE_PORTS: Final = timedelta(minutes=15)
_MARK: Final = "baremetal-ha operation "


def is_ramdisk_port(vif: Vif) -> bool:
    return vif["device_owner"] == DEVICE_OWNER and str(vif["description"]).startswith(_MARK)


def recorded(ports: Sequence[Port]) -> set[str]:
    return {p.internal_info[key] for p in ports for key in RAMDISK_VIFS if key in p.internal_info}


def create(run: StepRun, purpose: str, network_id: str, ports: Sequence[Port]) -> list[Vif]:
    """Give each of these ports a Neutron port, unless an earlier attempt has."""
    neutron, mark = Neutron.of(run.conf), _MARK + run.operation.uuid
    run.write(partial(_announce, run))
    addresses = {port.address for port in ports}
    made = {
        vif["mac_address"]: vif
        for vif in _of_node(neutron, run.node.uuid)
        if (vif["description"], vif["network_id"]) == (mark, network_id)
        and vif["mac_address"] in addresses
    }
    remove(run, but={vif.id for vif in made.values()})
    some_boot = any(port.pxe_enabled for port in ports)
    for port in (port for port in ports if port.address not in made):
        fields: JsonObject = binding(run.node, port, ports) | {
            "network_id": network_id,
            "name": f"{purpose}-{port.uuid}",
            "description": mark,
            "device_id": run.node.uuid,
            "device_owner": DEVICE_OWNER,
        }
        if groups := run.conf.neutron[f"{purpose}_network_security_groups"]:
            fields["security_groups"] = groups
        if some_boot and not port.pxe_enabled:
            fields["fixed_ips"] = []
        if client := client_id(port):
            fields["extra_dhcp_opts"] = [{"opt_name": CLIENT_ID_OPTION, "opt_value": client}]
        run.check_lease()
        made[port.address] = neutron.create_port(fields)
    shown = {address: {f"{purpose}_vif_port_id": vif.id} for address, vif in made.items()}
    run.write(partial(_record, run.node.uuid, shown))
    return list(made.values())


def remove(run: StepRun, but: set[str] | None = None) -> None:
    neutron, ports = Neutron.of(run.conf), run.ports()
    # The records also name ports that Ironic made, before an import.
    known = recorded(ports) | {vif.id for vif in _of_node(neutron, run.node.uuid)}
    for port_id in sorted(known - (but or set())):
        run.check_lease()
        neutron.delete_port(port_id)
    if but is None and recorded(ports):
        run.write(partial(_record, run.node.uuid, {}))


def sweep(runtime: Runtime, owns: Callable[[str], bool]) -> None:
    """Delete the ports of operations that have ended, even if their nodes are gone."""

    def ended(tx: Tx) -> list[NeutronVisit]:
        under_way = {operation.uuid for operation in OPERATIONS.select(tx)}
        return [
            visit
            for visit in NEUTRON_VISITS.select(tx)
            if visit.operation_uuid not in under_way
            and (visit.swept_at is None or visit.swept_at + LATE_PORTS <= tx.now)
        ]

    for visit in runtime.db.read(ended):
        if owns(visit.node_uuid):
            try:
                _sweep_visit(runtime, visit)
            except CloudError as error:
                LOG.warning("Node %s may have ports left in Neutron: %s", visit.node_uuid, error)


def _sweep_visit(runtime: Runtime, visit: NeutronVisit) -> None:
    neutron, left = Neutron.of(runtime.conf), set()
    ports = runtime.db.read(partial(PORTS.select, node_uuid=visit.node_uuid))
    for vif in _of_node(neutron, visit.node_uuid):
        if vif["description"] == _MARK + visit.operation_uuid:
            LOG.warning("Node %s: deleting leftover Neutron port %s", visit.node_uuid, vif.id)
            neutron.delete_port(vif.id)
        else:
            left.add(vif.id)
    gone = {port_id for port_id in recorded(ports) - left if neutron.port(port_id) is None}

    def note(tx: Tx) -> None:
        for port in PORTS.select(tx, node_uuid=visit.node_uuid):
            info = port.internal_info.items()
            kept = {k: v for k, v in info if not (k in RAMDISK_VIFS and v in gone)}
            PORTS.update(tx, port, internal_info=kept)
        for stored in NEUTRON_VISITS.select(tx, id=visit.id, version=visit.version):
            if stored.swept_at:
                NEUTRON_VISITS.delete(tx, stored)
            else:
                NEUTRON_VISITS.update(tx, stored, swept_at=tx.now)

    runtime.db.write(note)


def _of_node(neutron: Neutron, node_uuid: str) -> list[Vif]:
    return list(filter(is_ramdisk_port, neutron.ports(device_id=node_uuid)))


def _announce(run: StepRun, tx: Tx) -> None:
    if not NEUTRON_VISITS.count(tx, operation_uuid=run.operation.uuid):
        visit = NeutronVisit(operation_uuid=run.operation.uuid, node_uuid=run.node.uuid)
        NEUTRON_VISITS.insert(tx, visit)


def _record(node_uuid: str, by_address: Mapping[str, JsonObject], tx: Tx) -> None:
    for port in PORTS.select(tx, node_uuid=node_uuid):
        kept = {key: value for key, value in port.internal_info.items() if key not in RAMDISK_VIFS}
        PORTS.update(tx, port, internal_info=kept | by_address.get(port.address, {}))
