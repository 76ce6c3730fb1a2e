"""Wires, for another service, the switch ports of a node that its conductor leaves alone."""

from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.cluster.switches import SwitchClient
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import operations
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.ports import PORTS
from baremetal_ha.drivers.network.plan import IDLE, far_end, named_network
from baremetal_ha.model.errors import Conflict, Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.wiring import Vlans, Wiring, moment_of


class Switching:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._client = SwitchClient(runtime)

    def switches(self) -> dict[str, JsonObject]:
        return self._client.switches()

    def update(self, ident: str, wiring: Wiring) -> None:
        def admit(tx: Tx) -> JsonObject:
            asker = self._asker(tx, ident)
            cabled = {far_end(port) for port in PORTS.select(tx, node_uuid=asker["node_uuid"])}
            # Any other port may be an uplink.
            for name in wiring.members or [wiring.name]:
                if (wiring.switch_id, name) not in cabled:
                    raise Invalid(
                        f"No port of node {ident} has {name} of switch {wiring.switch_id} in its "
                        "local_link_connection."
                    )
            return asker

        self._client.update(wiring, **self._runtime.db.read(admit))

    def undo(self, ident: str, switch_id: str, name: str) -> None:
        asker = self._runtime.db.read(lambda tx: self._asker(tx, ident))
        # The service undoes what it has on record under this name, whatever the VLANs here.
        self._client.undo(Wiring(switch_id, name, Vlans(1)), **asker)

    def _asker(self, tx: Tx, ident: str) -> JsonObject:
        node = NODES.get(tx, ident)
        if node.network_interface == "ironic-networking":
            raise Conflict(
                f"The conductor wires node {node.label}, and would undo this. Edit its ports, or "
                "give it another network_interface."
            )
        idle = named_network(self._runtime.conf, node, IDLE)
        moment = moment_of(node, operations.provisioning(tx, node.uuid))
        return {"node_uuid": node.uuid, "moment": moment, "idle_vlan": idle and idle.native}
