# mypy: disable-error-code="empty-body"
from baremetal_ha.model.json import JsonObject
from baremetal_ha.rpc.topic import PublicTopic


class Networking(PublicTopic):
    """The switch ports that a node's ports name in their `local_link_connection`.

    A node whose `network_interface` is `ironic-networking` is refused: its conductor wires it.
    """

    topic = "baremetal_ha.rpc.networking"
    version = "1.0"
    api_version = (1, 115)

    def get_switches(self) -> JsonObject:
        """The switches by name, each with its `switch_id`."""

    def update_port(
        self,
        node_id: str,
        switch_id: str,
        port_name: str,
        native_vlan: int,
        allowed_vlans: list[int] | None = None,
    ) -> None:
        """Put a port in a VLAN. With `allowed_vlans`, it is a trunk that carries those tagged."""

    def reset_port(self, node_id: str, switch_id: str, port_name: str) -> None:
        """Return a port that was updated to the idle VLAN."""

    def update_lag(
        self,
        node_id: str,
        switch_id: str,
        lag_name: str,
        members: list[str],
        native_vlan: int,
        allowed_vlans: list[int] | None = None,
        lacp: bool = True,
    ) -> None:
        """Bond the ports in `members`, and set the bond's VLANs as `update_port` does."""

    def delete_lag(self, node_id: str, switch_id: str, lag_name: str) -> None:
        """Undo a bond, and return its ports to the idle VLAN."""
