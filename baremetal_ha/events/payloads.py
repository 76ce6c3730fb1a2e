"""Records as the serialized versioned objects that upstream's listeners read, without secrets."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Final

from baremetal_ha.model.allocation import Allocation
from baremetal_ha.model.inspection import InspectionRule
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.masking import MASK, is_secret, mask_instance_info, mask_secrets
from baremetal_ha.model.node import INTERFACE_KINDS, Chassis, Node
from baremetal_ha.model.port import Port, Portgroup
from baremetal_ha.model.recovery import Notification
from baremetal_ha.model.segment import Host, Segment
from baremetal_ha.model.templates import DeployTemplate, Runbook
from baremetal_ha.model.volume import VolumeConnector, VolumeTarget

WITHHELD: Final = {"redacted_contents": MASK}


@dataclass(frozen=True)
class Shape:
    name: str
    version: str
    # The record's attributes, apart by spaces.
    attributes: str
    namespace: str = "ironic"
    # What differs from the attributes, or is none of them.
    derived: Callable[[Any], JsonObject] = lambda record: {}

    def of(self, record: object, **more: Any) -> JsonObject:
        data = {name: _plain(getattr(record, name)) for name in self.attributes.split()}
        if "instance_info" in data:
            data["instance_info"] = mask_instance_info(data["instance_info"])
        prefix = f"{self.namespace}_object"
        return {
            f"{prefix}.name": self.name,
            f"{prefix}.namespace": self.namespace,
            f"{prefix}.version": self.version,
            f"{prefix}.data": mask_secrets(data | self.derived(record) | more),
        }


def _plain(value: Any) -> Any:
    if isinstance(value, datetime):
        # A record that was never stored has the earliest time.
        return None if value.year == 1 else f"{value:%Y-%m-%dT%H:%M:%SZ}"
    return value


def _rule(rule: InspectionRule) -> JsonObject:
    def shown(clauses: list[JsonObject]) -> list[JsonObject]:
        # A clause has its arguments by position, so a password follows the path that names it.
        return [WITHHELD if is_secret(json.dumps(each)) else each for each in clauses]

    return {
        "scope": None,
        "actions": [WITHHELD] if rule.sensitive else shown(rule.actions),
        "conditions": [WITHHELD] if rule.sensitive else shown(rule.conditions),
    }


def _host(host: Any) -> JsonObject:
    free_text = host.control_attributes
    return {
        "failover_segment": _HOSTS_SEGMENT.of(host.segment),
        "control_attributes": MASK if is_secret(free_text) else free_text,
    }


_COMMON: Final = "uuid created_at updated_at"
_INTERFACES: Final = " ".join(f"{kind}_interface" for kind in INTERFACE_KINDS if kind != "firmware")
_NODE: Final = f"""{_COMMON} {_INTERFACES} boot_mode clean_step conductor_group console_enabled
    deploy_step description disable_power_off driver extra fault inspection_finished_at
    inspection_started_at instance_uuid last_error lessee maintenance maintenance_reason name owner
    power_state properties protected protected_reason provision_state provision_updated_at
    resource_class retired retired_reason secure_boot target_power_state target_provision_state
    traits"""
_PORT_LIKE: Final = f"{_COMMON} address category extra name node_uuid physical_network"
_SEGMENT: Final = "id uuid name service_type description recovery_method enabled"

NODE: Final = Shape("NodePayload", "1.17", _NODE)
POWER_SET: Final = Shape("NodeSetPowerStatePayload", "1.17", _NODE)
POWER_CORRECTED: Final = Shape("NodeCorrectedPowerStatePayload", "1.17", _NODE)
PROVISION_SET: Final = Shape(
    "NodeSetProvisionStatePayload", "1.18", f"{_NODE} instance_info driver_internal_info"
)
FAULT: Final = Shape("ExceptionPayload", "1.0", "", "masakari")
_HOSTS_SEGMENT: Final = Shape(
    "FailoverSegment",
    "1.1",
    f"{_SEGMENT} created_at updated_at",
    "masakari",
    lambda segment: {"deleted": False, "deleted_at": None},
)

# The payloads of create, update and delete. A type's name, in lower case, is in the event's type.
RECORDS: Final[dict[type, Shape]] = {
    Node: Shape("NodeCRUDPayload", "1.15", f"{_NODE} chassis_uuid driver_info instance_info"),
    Port: Shape(
        "PortCRUDPayload",
        "1.8",
        f"""{_PORT_LIKE} available_for_dynamic_portgroup description is_smartnic
        local_link_connection portgroup_uuid pxe_enabled vendor""",
    ),
    Portgroup: Shape(
        "PortgroupCRUDPayload",
        "1.3",
        f"{_PORT_LIKE} dynamic_portgroup mode properties standalone_ports_supported",
    ),
    Chassis: Shape("ChassisCRUDPayload", "1.0", f"{_COMMON} description extra"),
    Allocation: Shape(
        "AllocationCRUDPayload",
        "1.1",
        f"""{_COMMON} candidate_nodes extra last_error name node_uuid owner resource_class state
        traits""",
    ),
    DeployTemplate: Shape("DeployTemplateCRUDPayload", "1.0", f"{_COMMON} extra name steps"),
    Runbook: Shape(
        "RunbookCRUDPayload",
        "1.1",
        f"{_COMMON} description disable_ramdisk extra name owner public steps traits",
    ),
    InspectionRule: Shape(
        "InspectionRuleCRUDPayload",
        "1.0",
        f"{_COMMON} description phase priority sensitive",
        derived=_rule,
    ),
    VolumeConnector: Shape(
        "VolumeConnectorCRUDPayload", "1.0", f"{_COMMON} connector_id extra node_uuid type"
    ),
    VolumeTarget: Shape(
        "VolumeTargetCRUDPayload",
        "1.0",
        f"{_COMMON} boot_index extra node_uuid volume_id volume_type",
        derived=lambda target: {"properties": target.properties and WITHHELD},
    ),
    Segment: Shape("SegmentApiPayload", "1.1", _SEGMENT, "masakari"),
    Host: Shape(
        "HostApiPayload", "1.0", "id uuid name type reserved on_maintenance", "masakari", _host
    ),
    Notification: Shape(
        "NotificationApiPayload",
        "1.0",
        "id generated_time type payload status",
        "masakari",
        lambda report: {"notification_uuid": report.uuid, "source_host_uuid": report.host_uuid},
    ),
}
