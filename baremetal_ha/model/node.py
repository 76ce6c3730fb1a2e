from dataclasses import dataclass, field
from datetime import datetime
from typing import Final

from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.power import Power
from baremetal_ha.model.record import PublicRecord
from baremetal_ha.model.states import Fault, State

INTERFACE_KINDS: Final = (
    "bios",
    "boot",
    "console",
    "deploy",
    "firmware",
    "inspect",
    "management",
    "network",
    "power",
    "raid",
    "rescue",
    "storage",
    "vendor",
)

# A key of driver_internal_info. With "password" in its name, the API would mask it.
ROTATED_AT: Final = "bmc_login_rotated_at"


@dataclass(frozen=True, kw_only=True)
class Node(PublicRecord):
    driver: str
    name: str | None = None
    description: str | None = None
    resource_class: str | None = None
    conductor_group: str = ""
    shard: str | None = None
    owner: str | None = None
    lessee: str | None = None
    chassis_uuid: str | None = None
    parent_node: str | None = None
    allocation_uuid: str | None = None
    instance_uuid: str | None = None
    instance_name: str | None = None
    traits: list[str] = field(default_factory=list)

    driver_info: JsonObject = field(default_factory=dict, repr=False)
    driver_internal_info: JsonObject = field(default_factory=dict, repr=False)
    instance_info: JsonObject = field(default_factory=dict, repr=False)
    properties: JsonObject = field(default_factory=dict)
    extra: JsonObject = field(default_factory=dict)
    network_data: JsonObject = field(default_factory=dict)
    raid_config: JsonObject = field(default_factory=dict)
    target_raid_config: JsonObject = field(default_factory=dict)

    bios_interface: str | None = None
    boot_interface: str | None = None
    console_interface: str | None = None
    deploy_interface: str | None = None
    firmware_interface: str | None = None
    inspect_interface: str | None = None
    management_interface: str | None = None
    network_interface: str | None = None
    power_interface: str | None = None
    raid_interface: str | None = None
    rescue_interface: str | None = None
    storage_interface: str | None = None
    vendor_interface: str | None = None

    provision_state: State = State.ENROLL
    target_provision_state: State | None = None
    provision_updated_at: datetime | None = None
    power_state: Power | None = None
    target_power_state: Power | None = None
    last_error: str | None = None
    inspection_started_at: datetime | None = None
    inspection_finished_at: datetime | None = None
    boot_mode: str | None = None
    secure_boot: bool | None = None
    health: str | None = None
    console_enabled: bool = False

    # Shown from the node's operations, and written in the same transaction as they are.
    reservation: str | None = None
    clean_step: JsonObject = field(default_factory=dict, repr=False)
    deploy_step: JsonObject = field(default_factory=dict, repr=False)
    service_step: JsonObject = field(default_factory=dict, repr=False)
    # The conductor that last set up what a deployed node needs, such as its console.
    conductor_affinity: str | None = None

    maintenance: bool = False
    maintenance_reason: str | None = None
    fault: Fault | None = None
    protected: bool = False
    protected_reason: str | None = None
    retired: bool = False
    retired_reason: str | None = None
    automated_clean: bool | None = None
    disable_power_off: bool = False

    # The compute host that recovery protects through this node's BMC.
    protected_host: str | None = None
    # The recovery that holds this node off.
    held_by: str | None = None
    # While a power-on may be on its way to the BMC, no reading proves a fence.
    powering_on_until: datetime | None = None

    # Its BMC's address is new, or led to another node's machine. Nothing is sent there until a
    # check has shown that no other node has that machine.
    identity_unchecked: bool = False
    # Why another node is the same machine, in words that this node's owner may read.
    duplicate: str | None = None

    @property
    def identity_doubt(self) -> str | None:
        """Why the machine behind the node may not be its own, if so."""
        if self.identity_unchecked and not self.duplicate:
            return "the machine at its BMC's address has not been identified yet"
        return self.duplicate

    @property
    def label(self) -> str:
        return self.name or self.uuid


@dataclass(frozen=True, kw_only=True)
class Chassis(PublicRecord):
    description: str | None = None
    extra: JsonObject = field(default_factory=dict)
