# mypy: disable-error-code="empty-body"
from typing import Any

from baremetal_ha.model.json import JsonObject
from baremetal_ha.rpc.topic import PublicTopic


class Conductor(PublicTopic):
    """Nodes and their records. An id is a UUID or a name; a record is as the API shows it."""

    topic = "baremetal_ha.rpc.conductor"
    version = "1.0"
    api_version = (1, 115)

    def get_node(self, node_id: str) -> JsonObject:
        """The node. Poll it to see a request through."""

    def create_node(self, node: JsonObject) -> JsonObject:
        """Enroll a node, and return it."""

    def update_node(
        self, node_id: str, patch: list[JsonObject], reset_interfaces: bool = False
    ) -> JsonObject:
        """Apply a JSON patch, and return the node."""

    def destroy_node(self, node_id: str) -> None:
        """Delete the node."""

    def add_node_traits(self, node_id: str, traits: list[str], replace: bool = False) -> None:
        """Add traits, or with `replace` set them."""

    def remove_node_traits(self, node_id: str, traits: list[str] | None = None) -> None:
        """Remove these traits, or all."""

    def create_port(self, port: JsonObject) -> JsonObject:
        """Create a port, and return it."""

    def update_port(self, port_id: str, patch: list[JsonObject]) -> JsonObject:
        """Apply a JSON patch, and return the port."""

    def destroy_port(self, port_id: str) -> None:
        """Delete the port."""

    def update_portgroup(self, portgroup_id: str, patch: list[JsonObject]) -> JsonObject:
        """Apply a JSON patch, and return the port group."""

    def update_portgroup_physical_network(
        self, portgroup_id: str, new_physical_network: str | None
    ) -> JsonObject:
        """Move the group and its ports to a physical network, and return the group."""

    def destroy_portgroup(self, portgroup_id: str) -> None:
        """Delete the port group."""

    def update_volume_connector(self, connector_id: str, patch: list[JsonObject]) -> JsonObject:
        """Apply a JSON patch, and return the volume connector."""

    def destroy_volume_connector(self, connector_id: str) -> None:
        """Delete the volume connector."""

    def update_volume_target(self, target_id: str, patch: list[JsonObject]) -> JsonObject:
        """Apply a JSON patch, and return the volume target, with its passwords masked."""

    def destroy_volume_target(self, target_id: str) -> None:
        """Delete the volume target."""

    def create_allocation(self, allocation: JsonObject) -> JsonObject:
        """Create an allocation, and return it."""

    def get_allocation(self, allocation_id: str) -> JsonObject:
        """The allocation, whose `state` says whether it has a node."""

    def destroy_allocation(self, allocation_id: str) -> None:
        """Delete the allocation."""

    def do_provisioning_action(self, node_id: str, action: str) -> None:
        """Begin `manage`, `provide`, `adopt`, `unhold` or `abort`."""

    def inspect_hardware(self, node_id: str) -> None:
        """Begin an inspection."""

    def do_node_deploy(
        self,
        node_id: str,
        rebuild: bool = False,
        configdrive: str | JsonObject | None = None,
        deploy_steps: list[JsonObject] | None = None,
    ) -> None:
        """Begin a deployment, or a rebuild."""

    def do_node_tear_down(self, node_id: str) -> None:
        """Begin to undeploy and clean the node."""

    def do_node_clean(
        self, node_id: str, clean_steps: list[JsonObject], disable_ramdisk: bool | None = None
    ) -> None:
        """Begin a manual cleaning."""

    def do_node_service(
        self, node_id: str, service_steps: list[JsonObject], disable_ramdisk: bool | None = None
    ) -> None:
        """Begin servicing."""

    def do_node_rescue(self, node_id: str, rescue_password: str) -> None:
        """Begin to boot the rescue ramdisk."""

    def do_node_unrescue(self, node_id: str) -> None:
        """Begin to boot the instance again."""

    def continue_node_clean(self, node_id: str) -> None:
        """Have the waiting clean step look at once whether its work is done."""

    def continue_node_deploy(self, node_id: str) -> None:
        """Have the waiting deploy step look at once whether its work is done."""

    def continue_node_service(self, node_id: str) -> None:
        """Have the waiting service step look at once whether its work is done."""

    def validate_driver_interfaces(self, node_id: str) -> JsonObject:
        """For each interface, a `result` and, if that is false, the `reason`."""

    def change_node_power_state(
        self, node_id: str, new_state: str, timeout: int | None = None
    ) -> None:
        """Begin `power on`, `power off`, `rebooting`, `soft power off` or `soft rebooting`."""

    def change_node_boot_mode(self, node_id: str, new_state: str) -> None:
        """Begin a change to `bios` or `uefi`."""

    def change_node_secure_boot(self, node_id: str, new_state: bool) -> None:
        """Begin to switch secure boot on or off."""

    def get_boot_device(self, node_id: str) -> JsonObject:
        """The `boot_device`, and whether it is `persistent`."""

    def set_boot_device(self, node_id: str, device: str, persistent: bool = False) -> None:
        """Set the device for the next boot, or for all."""

    def get_supported_boot_devices(self, node_id: str) -> list[str]:
        """The devices that the BMC offers."""

    def inject_nmi(self, node_id: str) -> None:
        """Send a non-maskable interrupt."""

    def get_supported_indicators(
        self, node_id: str, component: str | None = None
    ) -> list[JsonObject]:
        """The indicators of one component, or of all."""

    def get_indicator_state(self, node_id: str, component: str, indicator: str) -> str:
        """The indicator's state."""

    def set_indicator_state(self, node_id: str, component: str, indicator: str, state: str) -> None:
        """Set the indicator's state."""

    def get_console_information(self, node_id: str) -> JsonObject:
        """`console_enabled` and `console_info`."""

    def set_console_mode(self, node_id: str, enabled: bool) -> None:
        """Start or stop the console."""

    def get_virtual_media(self, node_id: str) -> list[JsonObject]:
        """The BMC's media slots."""

    def attach_virtual_media(
        self, node_id: str, device_type: str, image_url: str, image_download_source: str = "http"
    ) -> None:
        """Insert an image as a `cdrom`, `disk` or `floppy`."""

    def detach_virtual_media(self, node_id: str, device_types: list[str] | None = None) -> None:
        """Eject the media of these types, or all."""

    def set_target_raid_config(self, node_id: str, target_raid_config: JsonObject) -> None:
        """Store the RAID layout that the next RAID step builds."""

    def vif_list(self, node_id: str) -> list[JsonObject]:
        """The attached VIFs, each with its `id`."""

    def vif_attach(self, node_id: str, vif_info: JsonObject) -> None:
        """Attach the VIF whose `id` is in `vif_info`."""

    def vif_detach(self, node_id: str, vif_id: str) -> None:
        """Detach a VIF."""

    def get_node_vendor_passthru_methods(self, node_id: str) -> JsonObject:
        """The node's vendor methods, by name."""

    def vendor_passthru(
        self, node_id: str, driver_method: str, http_method: str, info: JsonObject | None = None
    ) -> Any:
        """Call a node's vendor method. An asynchronous one returns null."""

    def get_driver_vendor_passthru_methods(self, driver_name: str) -> JsonObject:
        """The driver's vendor methods. The built-in drivers have none."""

    def driver_vendor_passthru(
        self, driver_name: str, driver_method: str, http_method: str, info: JsonObject | None = None
    ) -> Any:
        """Call a driver's vendor method."""

    def get_driver_properties(self, driver_name: str) -> JsonObject:
        """The keys of `driver_info`, each with its meaning."""

    def get_raid_logical_disk_properties(self, driver_name: str) -> JsonObject:
        """The keys of a logical disk, each with its meaning."""

    def get_node_with_token(self, node_id: str) -> JsonObject:
        """An agent's lookup, by UUID: `node`, and `config` with the token, which is shown once."""

    def heartbeat(
        self,
        node_id: str,
        callback_url: str,
        agent_token: str,
        agent_version: str | None = None,
        agent_verify_ca: str | None = None,
        agent_status: str | None = None,
        agent_status_message: str | None = None,
    ) -> None:
        """An agent's heartbeat."""

    def continue_inspection(
        self, node_id: str, inventory: JsonObject, plugin_data: JsonObject | None = None
    ) -> JsonObject:
        """An agent's inventory, for the node with this UUID. Returns as `get_node_with_token`."""
