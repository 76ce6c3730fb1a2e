"""The conductor's topic. Each method checks its arguments, and calls one use case."""

from typing import Any, Final

from baremetal_ha.api.baremetal.allocations import ALLOCATION
from baremetal_ha.api.baremetal.crud import record_ident
from baremetal_ha.api.baremetal.fleet import no_vendor_method
from baremetal_ha.api.baremetal.node_management import (
    BOOT_DEVICE,
    EJECT,
    INDICATOR,
    PASSTHRU_VERBS,
    parse_media,
    shown_indicators,
)
from baremetal_ha.api.baremetal.node_states import BOOT_MODE, POWER, RAID_TARGET, verdicts
from baremetal_ha.api.baremetal.nodes import NODE, shown_node
from baremetal_ha.api.baremetal.ports import PORT, PORTGROUP
from baremetal_ha.api.baremetal.provision_body import ProvisionBody
from baremetal_ha.api.baremetal.ramdisk import HEARTBEAT, REPORT, require_enabled, with_links
from baremetal_ha.api.baremetal.vifs import VIF_ID, parse_vif
from baremetal_ha.api.baremetal.volumes import CONNECTOR, TARGET
from baremetal_ha.api.resource import Resource
from baremetal_ha.api.rpc.endpoints import Endpoint, given
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.drivers.registry import Drivers
from baremetal_ha.inventory.allocations import Allocations
from baremetal_ha.inventory.fleet import Fleet
from baremetal_ha.inventory.heartbeats import AgentRequests, Heartbeat
from baremetal_ha.inventory.inspection_reports import InspectionReports
from baremetal_ha.inventory.node_management import NodeManagement
from baremetal_ha.inventory.node_queries import NodeQueries
from baremetal_ha.inventory.node_requests import NodeRequests
from baremetal_ha.inventory.node_states import NodeStates
from baremetal_ha.inventory.nodes import Nodes
from baremetal_ha.inventory.ports import Portgroups, Ports
from baremetal_ha.inventory.vifs import Vifs
from baremetal_ha.inventory.volumes import VolumeConnectors, VolumeTargets
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.masking import mask_secrets
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import PowerAction
from baremetal_ha.model.requests import RecordStore
from baremetal_ha.model.steps import Kind
from baremetal_ha.policy.enforcer import Policy
from baremetal_ha.rpc.conductor import Conductor
from baremetal_ha.schemas.fields import Field
from baremetal_ha.schemas.node_values import LOGICAL_DISK_PROPERTIES
from baremetal_ha.schemas.records import TRAITS
from baremetal_ha.schemas.types import Choice, Uuid

_UUID: Final = Field("node_id", Uuid())
_VERB: Final = Field("http_method", Choice(*PASSTHRU_VERBS))


class ConductorEndpoint(Endpoint, Conductor):
    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        super().__init__(*(needs := (runtime, policy)))
        self._nodes, self._queries = Nodes(*needs), NodeQueries(*needs)
        self._states, self._bmc = NodeStates(*needs), NodeManagement(*needs)
        self._vifs, self._fleet = Vifs(*needs), Fleet(*needs)
        self._agents, self._reports = AgentRequests(runtime), InspectionReports(runtime)
        self._requests = NodeRequests(runtime, Drivers(runtime))
        self._stores: dict[Resource[Any], RecordStore[Any]] = {
            PORT: Ports(*needs),
            PORTGROUP: Portgroups(*needs),
            CONNECTOR: VolumeConnectors(*needs),
            TARGET: VolumeTargets(*needs),
            ALLOCATION: Allocations(*needs),
        }

    def get_node(self, node_id: str) -> JsonObject:
        return self._shown(self._queries.get(self._caller, node_id))

    def create_node(self, node: JsonObject) -> JsonObject:
        return self._shown(self._nodes.create(self._caller, NODE.values(node, self._call)))

    def update_node(
        self, node_id: str, patch: list[JsonObject], reset_interfaces: bool = False
    ) -> JsonObject:
        edit = NODE.patch(patch, self._call)
        node = self._nodes.update(self._caller, node_id, edit, reset_interfaces=reset_interfaces)
        return self._shown(node)

    def destroy_node(self, node_id: str) -> None:
        self._nodes.delete(self._caller, node_id)

    def add_node_traits(self, node_id: str, traits: list[str], replace: bool = False) -> None:
        self._nodes.set_traits(
            self._caller, node_id, **self._parse(TRAITS, traits=traits), add=not replace
        )

    def remove_node_traits(self, node_id: str, traits: list[str] | None = None) -> None:
        if traits != []:
            checked = self._parse(TRAITS, traits=traits or [])["traits"]
            self._nodes.remove_traits(self._caller, node_id, *checked)

    def create_port(self, port: JsonObject) -> JsonObject:
        return self._create(PORT, port)

    def update_port(self, port_id: str, patch: list[JsonObject]) -> JsonObject:
        return self._update(PORT, port_id, patch)

    def destroy_port(self, port_id: str) -> None:
        self._destroy(PORT, port_id)

    def update_portgroup(self, portgroup_id: str, patch: list[JsonObject]) -> JsonObject:
        return self._update(PORTGROUP, portgroup_id, patch)

    def update_portgroup_physical_network(
        self, portgroup_id: str, new_physical_network: str | None
    ) -> JsonObject:
        change = {"op": "add", "path": "/physical_network", "value": new_physical_network}
        return self.update_portgroup(portgroup_id, [change])

    def destroy_portgroup(self, portgroup_id: str) -> None:
        self._destroy(PORTGROUP, portgroup_id)

    def update_volume_connector(self, connector_id: str, patch: list[JsonObject]) -> JsonObject:
        return self._update(CONNECTOR, connector_id, patch)

    def destroy_volume_connector(self, connector_id: str) -> None:
        self._destroy(CONNECTOR, connector_id)

    def update_volume_target(self, target_id: str, patch: list[JsonObject]) -> JsonObject:
        return self._update(TARGET, target_id, patch)

    def destroy_volume_target(self, target_id: str) -> None:
        self._destroy(TARGET, target_id)

    def create_allocation(self, allocation: JsonObject) -> JsonObject:
        return self._create(ALLOCATION, allocation)

    def get_allocation(self, allocation_id: str) -> JsonObject:
        ident = record_ident(ALLOCATION, allocation_id, call := self._call)
        return ALLOCATION.render(self._stores[ALLOCATION].get(call.caller, ident), call)

    def destroy_allocation(self, allocation_id: str) -> None:
        self._destroy(ALLOCATION, allocation_id)

    def do_provisioning_action(self, node_id: str, action: str) -> None:
        self._provision(node_id, action)

    def inspect_hardware(self, node_id: str) -> None:
        self._provision(node_id, "inspect")

    def do_node_deploy(
        self,
        node_id: str,
        rebuild: bool = False,
        configdrive: str | JsonObject | None = None,
        deploy_steps: list[JsonObject] | None = None,
    ) -> None:
        verb = "rebuild" if rebuild else "active"
        self._provision(node_id, verb, configdrive=configdrive, deploy_steps=deploy_steps)

    def do_node_tear_down(self, node_id: str) -> None:
        self._provision(node_id, "deleted")

    def do_node_clean(
        self, node_id: str, clean_steps: list[JsonObject], disable_ramdisk: bool | None = None
    ) -> None:
        self._provision(node_id, "clean", clean_steps=clean_steps, disable_ramdisk=disable_ramdisk)

    def do_node_service(
        self, node_id: str, service_steps: list[JsonObject], disable_ramdisk: bool | None = None
    ) -> None:
        self._provision(
            node_id, "service", service_steps=service_steps, disable_ramdisk=disable_ramdisk
        )

    def do_node_rescue(self, node_id: str, rescue_password: str) -> None:
        self._provision(node_id, "rescue", rescue_password=rescue_password)

    def do_node_unrescue(self, node_id: str) -> None:
        self._provision(node_id, "unrescue")

    def continue_node_clean(self, node_id: str) -> None:
        self._requests.wake(node_id, Kind.CLEAN)

    def continue_node_deploy(self, node_id: str) -> None:
        self._requests.wake(node_id, Kind.DEPLOY)

    def continue_node_service(self, node_id: str) -> None:
        self._requests.wake(node_id, Kind.SERVICE)

    def validate_driver_interfaces(self, node_id: str) -> JsonObject:
        return verdicts(self._states.validate(self._caller, node_id))

    def change_node_power_state(
        self, node_id: str, new_state: str, timeout: int | None = None
    ) -> None:
        action = PowerAction(self._parse(POWER, target=new_state, timeout=timeout)["target"])
        self._states.set_power(self._caller, node_id, action, timeout, forced=False)

    def change_node_boot_mode(self, node_id: str, new_state: str) -> None:
        self._states.set_boot_mode(
            self._caller, node_id, self._parse(BOOT_MODE, target=new_state)["target"]
        )

    def change_node_secure_boot(self, node_id: str, new_state: bool) -> None:
        self._states.set_secure_boot(self._caller, node_id, enabled=new_state)

    def get_boot_device(self, node_id: str) -> JsonObject:
        return dict(self._bmc.ask(self._caller, node_id, "boot_device"))

    def set_boot_device(self, node_id: str, device: str, persistent: bool = False) -> None:
        override = self._parse(BOOT_DEVICE, boot_device=device, persistent=persistent)
        self._bmc.order(self._caller, node_id, "set_boot_device", **override)

    def get_supported_boot_devices(self, node_id: str) -> list[str]:
        return list(self._bmc.ask(self._caller, node_id, "supported_boot_devices"))

    def inject_nmi(self, node_id: str) -> None:
        self._bmc.inject_nmi(self._caller, node_id, forced=False)

    def get_supported_indicators(
        self, node_id: str, component: str | None = None
    ) -> list[JsonObject]:
        found = shown_indicators(
            self._bmc.ask(self._caller, node_id, "indicators"), node_id, self._call
        )
        return [each for each in found if component in (None, each["component"])]

    def get_indicator_state(self, node_id: str, component: str, indicator: str) -> str:
        which = {"name": indicator, "component": component}
        return str(self._bmc.ask(self._caller, node_id, "indicator_state", **which))

    def set_indicator_state(self, node_id: str, component: str, indicator: str, state: str) -> None:
        change = {"name": indicator, "component": component} | self._parse(INDICATOR, state=state)
        self._bmc.order(self._caller, node_id, "set_indicator_state", **change)

    def get_console_information(self, node_id: str) -> JsonObject:
        return dict(self._bmc.ask(self._caller, node_id, "console"))

    def set_console_mode(self, node_id: str, enabled: bool) -> None:
        self._bmc.order(self._caller, node_id, "set_console", enabled=enabled)

    def get_virtual_media(self, node_id: str) -> list[JsonObject]:
        return list(mask_secrets(self._bmc.ask(self._caller, node_id, "virtual_media")))

    def attach_virtual_media(
        self, node_id: str, device_type: str, image_url: str, image_download_source: str = "http"
    ) -> None:
        media = given(device_type=device_type, image_url=image_url)
        kind, url, keep_copy = parse_media(
            media | {"image_download_source": image_download_source}, self.api_version
        )
        self._bmc.insert_media(self._caller, node_id, kind, url, keep_copy=keep_copy)

    def detach_virtual_media(self, node_id: str, device_types: list[str] | None = None) -> None:
        self._parse(EJECT, device_types=device_types)
        self._bmc.order(self._caller, node_id, "eject_media", media_types=device_types or None)

    def set_target_raid_config(self, node_id: str, target_raid_config: JsonObject) -> None:
        config = RAID_TARGET.parse(target_raid_config, self.api_version)
        self._states.set_raid_target(self._caller, node_id, config)

    def vif_list(self, node_id: str) -> list[JsonObject]:
        return [{"id": vif} for vif in self._vifs.attached(self._caller, node_id)]

    def vif_attach(self, node_id: str, vif_info: JsonObject) -> None:
        self._vifs.attach(self._caller, node_id, *parse_vif(vif_info, self.api_version))

    def vif_detach(self, node_id: str, vif_id: str) -> None:
        self._vifs.detach(self._caller, node_id, VIF_ID.parse(vif_id, self.api_version))

    def get_node_vendor_passthru_methods(self, node_id: str) -> JsonObject:
        return dict(self._bmc.ask(self._caller, node_id, "passthru_methods"))

    def vendor_passthru(
        self, node_id: str, driver_method: str, http_method: str, info: JsonObject | None = None
    ) -> Any:
        _VERB.parse(http_method, self.api_version)
        outcome = self._bmc.passthru(self._caller, node_id, driver_method, http_method, info or {})
        return None if outcome["async"] else outcome["result"]

    def get_driver_vendor_passthru_methods(self, driver_name: str) -> JsonObject:
        self._fleet.driver(self._caller, driver_name)
        return {}

    def driver_vendor_passthru(
        self, driver_name: str, driver_method: str, http_method: str, info: JsonObject | None = None
    ) -> Any:
        self._fleet.driver(self._caller, driver_name)
        raise no_vendor_method(driver_name, driver_method)

    def get_driver_properties(self, driver_name: str) -> JsonObject:
        return self._fleet.properties(self._caller, driver_name)

    def get_raid_logical_disk_properties(self, driver_name: str) -> JsonObject:
        self._fleet.require_raid(self._caller, driver_name)
        return LOGICAL_DISK_PROPERTIES

    def get_node_with_token(self, node_id: str) -> JsonObject:
        require_enabled(call := self._call)
        found = self._agents.look_up([], _UUID.parse(node_id, call.version), with_token=True)
        return with_links(found, call)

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
        require_enabled(self._call)
        beat = self._parse(
            HEARTBEAT,
            callback_url=callback_url,
            agent_token=agent_token,
            agent_version=agent_version,
            agent_verify_ca=agent_verify_ca,
            agent_status=agent_status,
            agent_status_message=agent_status_message,
        )
        self._agents.heartbeat(node_id, Heartbeat(**beat))

    def continue_inspection(
        self, node_id: str, inventory: JsonObject, plugin_data: JsonObject | None = None
    ) -> JsonObject:
        require_enabled(call := self._call)
        report = REPORT.parse({**(plugin_data or {}), "inventory": inventory}, call.version)
        uuid = _UUID.parse(node_id, call.version)
        found = self._reports.accept(report.pop("inventory"), report, uuid, with_token=True)
        return with_links(found, call)

    def _shown(self, node: Node) -> JsonObject:
        return shown_node(node, self._queries, self._call)

    def _provision(self, node_id: str, target: str, **options: Any) -> None:
        body = ProvisionBody(given(target=target, **options), self.api_version)
        self._states.provision(self._caller, node_id, body.request, None, body.admit, forced=False)

    def _create(self, kind: Resource[Any], body: JsonObject) -> JsonObject:
        call = self._call
        return kind.render(self._stores[kind].create(call.caller, kind.values(body, call)), call)

    def _update(self, kind: Resource[Any], text: str, patch: list[JsonObject]) -> JsonObject:
        ident, edit = record_ident(kind, text, call := self._call), kind.patch(patch, call)
        return kind.render(self._stores[kind].update(call.caller, ident, edit), call)

    def _destroy(self, kind: Resource[Any], text: str) -> None:
        self._stores[kind].delete(self._caller, record_ident(kind, text, self._call))
