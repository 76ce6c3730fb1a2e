"""A booting machine is known by its MAC addresses: its boot script, and its agent's lookup."""

import logging

from oslo_utils import netutils

from baremetal_ha.db.database import Tx
from baremetal_ha.db.ports import PORTS
from baremetal_ha.drivers.steps import StepRun
from baremetal_ha.model.errors import BmcError, Invalid, Unsupported
from baremetal_ha.model.port import Port
from baremetal_ha.model.steps import Kind

LOG = logging.getLogger(__name__)


def create_ports(run: StepRun) -> None:
    """One for each address that the BMC lists."""
    try:
        listed = [mac.lower() for mac in run.driver.management.mac_addresses(run)]
    except (BmcError, Unsupported) as error:
        LOG.warning("Node %s: cannot list its MAC addresses: %s", run.node.label, error)
        return

    def create(tx: Tx) -> None:
        known = {port.address for port in PORTS.select(tx, address=listed)}
        for address in sorted(filter(netutils.is_valid_mac, set(listed) - known)):
            PORTS.insert(tx, Port(node_uuid=run.node.uuid, address=address))

    run.write(create)


def require_port(run: StepRun) -> None:
    """Without one the agent would be turned away until the operation timed out."""
    if run.kind is Kind.INSPECT or run.ports():
        return
    if run.conf.inspector.pre_create_ports:
        create_ports(run)
    if not run.ports():
        raise Invalid(
            f"Node {run.node.label} has no port, so its agent could not be recognised. Inspect it "
            "with the inspect interface agent, or create a port with its MAC address."
        )
