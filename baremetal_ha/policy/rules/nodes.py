"""Nodes and their sub-resources."""

from baremetal_ha.policy import personas as who
from baremetal_ha.policy.personas import rule

_BY_PERSONA = {
    who.API_READER: {"list": "List the nodes that one's project owns or leases."},
    "role:admin or role:service": {"create:self_owned_node": "Enroll a node for one's project."},
    who.system("admin", "service"): {"create": "Enroll a node for any owner."},
    who.owner("admin"): {"delete:self_owned_node": "Delete a node that one's project owns."},
    who.SYSTEM_READER: {
        "list_all": "List the nodes of every project.",
        "get:filter_threshold": "See every field, without a check for each.",
    },
    who.SYSTEM_OR_PROJECT_READER: {
        "get": "See a node. To others it does not exist.",
        "get_states": "See a node's states.",
        "get_indicator_state": "See a node's indicators.",
        "vif:list": "List a node's VIFs.",
        "traits:list": "List a node's traits.",
        "bios:get": "See a node's BIOS settings.",
        "firmware:get": "See a node's firmware versions.",
        "vmedia:get": "See a node's virtual media.",
    },
    who.SYSTEM_OR_OWNER_READER: {
        "get:last_error": "See last_error.",
        "get:reservation": "See reservation.",
        "get:driver_internal_info": "See driver_internal_info.",
        "get:driver_info": "See driver_info.",
        "history:get": "See a node's history.",
        "inventory:get": "See a node's inspection data.",
    },
    who.SYSTEM_OR_PROJECT_MEMBER: {
        "update": "Change a field that has no rule of its own.",
        "update_extra": "Change extra.",
        "set_power_state": "Power a node on or off, or reboot it.",
        "set_boot_mode": "Switch between BIOS and UEFI.",
        "set_secure_boot": "Turn secure boot on or off.",
        "vmedia:attach": "Attach virtual media.",
        "vmedia:detach": "Detach virtual media.",
    },
    who.SYSTEM_OR_OWNER_MEMBER_AND_LESSEE_ADMIN: {
        "update_instance_info": "Change instance_info and instance_name.",
        "validate": "Validate a node's interfaces.",
        "set_maintenance": "Put a node in maintenance.",
        "clear_maintenance": "Take a node out of maintenance.",
        "set_provision_state": "Send a provision verb.",
        "set_provision_state:clean_steps": "Choose clean steps without a runbook.",
        "set_provision_state:service_steps": "Choose service steps without a runbook.",
        "vif:attach": "Attach a VIF.",
        "vif:detach": "Detach a VIF.",
    },
    who.SYSTEM_MEMBER_OR_OWNER_MEMBER: {
        "update:driver_info": "Change driver_info.",
        "update:properties": "Change properties.",
        "update:instance_uuid": "Change instance_uuid.",
        "update:lessee": "Change lessee.",
        "update:network_data": "Change network_data.",
        "update:name": "Rename a node.",
        "update:retired": "Change retired and retired_reason.",
        "set_indicator_state": "Switch an indicator.",
        "set_raid_state": "Set the target RAID configuration.",
        "get_console": "See how to reach a node's console.",
        "set_console_state": "Start or stop a node's console.",
    },
    who.SYSTEM_MEMBER_OR_OWNER_ADMIN: {
        "update:driver_interfaces": "Change the driver or an interface.",
        "get_boot_device": "See the boot device.",
        "set_boot_device": "Set the boot device.",
        "inject_nmi": "Send a non-maskable interrupt.",
        "traits:set": "Add or replace traits.",
        "traits:delete": "Remove traits.",
    },
    who.SYSTEM_MEMBER: {
        "update:owner": "Change owner.",
        "update:conductor_group": "Change conductor_group.",
        "update:parent_node": "Change parent_node.",
    },
    who.SYSTEM_ADMIN: {
        "update:chassis_uuid": "Change chassis_uuid.",
        "update:shard": "Change shard.",
        "update:disable_power_off": "Change disable_power_off.",
        "disable_cleaning": "Turn automated cleaning off for a node.",
        "vendor_passthru": "Call a vendor's method on a node.",
        "force": "Stop, reboot or service a protected host although servers run on it.",
        "delete": "Delete any node.",
    },
}

RULES = [
    *(
        rule(f"baremetal:node:{action}", check, description)
        for check, actions in _BY_PERSONA.items()
        for action, description in actions.items()
    ),
    rule(
        "baremetal:node:update_owner_provisioned",
        who.SYSTEM_ADMIN,
        "Change the owner of an active node.",
        scopes=["system"],
    ),
    rule(
        "baremetal:node:name_any_address",
        # Only an operator grants both roles, whichever project they are on.
        who.any_of(
            who.system("member", "service"), "rule:service_role", "role:admin and role:service"
        ),
        "Give a BMC address or a URL that leads to the service's own addresses.",
    ),
    rule(
        "baremetal:node:scan",
        who.SYSTEM_ADMIN,
        "Have the API's host ask addresses whether they are BMCs, and log in to those that are.",
    ),
    rule("baremetal:shards:get", who.SYSTEM_READER, "List shards."),
]
