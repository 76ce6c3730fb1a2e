"""Fails an inspection that has found another node's machine."""

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import duplicates, machines
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.drivers.places import is_anonymous
from baremetal_ha.inspection.findings import InspectionFailed
from baremetal_ha.inspection.hooks.interfaces import mac_address, mac_addresses
from baremetal_ha.model.identity import MOST_MACS, Identity, real_serial, real_uuid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node


def dispute(tx: Tx, seen: Node, inventory: JsonObject) -> str | None:
    """Why the report is refused, if it is. The node is then stopped until the cause is gone."""
    node = NODES.get(tx, seen.uuid)
    machine, found = machines.of_node(tx, node), _identity(node, inventory)
    rivals = duplicates.rivals(tx, node, machine, found)
    if not rivals:
        return None
    asked_again = None if node.provision_state in duplicates.UNMANAGED else tx.now
    return duplicates.refuse(
        tx, node, machine, rivals[0], disputed_json=found.to_json(), check_at=asked_again
    )


def record(tx: Tx, node: Node, inventory: JsonObject) -> None:
    found = _identity(node, inventory)
    machine = machines.save(tx, machines.of_node(tx, node), inspection_json=found.to_json())
    if duplicates.rivals(tx, node, machine, found):
        raise InspectionFailed("another node was found to be this machine just now.")


def _identity(node: Node, inventory: JsonObject) -> Identity:
    vendor = inventory.get("system_vendor")
    said = vendor if isinstance(vendor, dict) else {}
    found = Identity(
        uuid=real_uuid(said.get("system_uuid")),
        serial=real_serial(said.get("serial_number")),
        macs=tuple(_own_macs(inventory)[:MOST_MACS]),
    )
    return found.anonymous() if is_anonymous(node) else found


def _own_macs(inventory: JsonObject) -> list[str]:
    """The USB link to a BMC has a made-up address, often the same in each machine of a model.

    A virtual machine has only made-up ones, so there they count.
    """
    macs = mac_addresses(inventory)
    boot = inventory.get("boot")
    booted = mac_address(boot.get("pxe_interface")) if isinstance(boot, dict) else None
    burnt_in = [mac for mac in macs if not int(mac[:2], 16) & 0b10]
    return [mac for mac in macs if mac in burnt_in or mac == booted] if burnt_in else macs
