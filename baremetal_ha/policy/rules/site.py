"""The site as a whole: its drivers, conductors, brake and inspection rules."""

from baremetal_ha.policy.personas import SYSTEM_ADMIN, SYSTEM_READER, rule, system

RULES = [
    *(
        rule(f"baremetal:driver:{action}", check, description, scopes=["system"])
        for action, check, description in (
            ("get", SYSTEM_READER, "List and see drivers."),
            ("get_properties", SYSTEM_READER, "See what a driver reads from driver_info."),
            ("get_raid_logical_disk_properties", SYSTEM_READER, "See a driver's RAID options."),
            ("vendor_passthru", SYSTEM_ADMIN, "Call a vendor's method on a driver."),
        )
    ),
    rule("baremetal:conductor:get", SYSTEM_READER, "List and see conductors."),
    rule("baremetal:metrics:get", SYSTEM_READER, "Read /metrics on the API's port."),
    rule("baremetal:audit:get", SYSTEM_READER, "See who changed nodes and other records."),
    rule("baremetal:brake:get", SYSTEM_READER, "See the brake on destruction, and what it holds."),
    rule("baremetal:brake:release", SYSTEM_ADMIN, "Release it, which erases the held nodes."),
    rule("baremetal:brake:take_back", system("member"), "Make a held node active again."),
    rule("baremetal:baseline:get", SYSTEM_READER, "See the baseline that the metric follows."),
    rule("baremetal:baseline:set", SYSTEM_ADMIN, "Replace that baseline."),
    rule("baremetal:node:baseline:read", system("member"), "Read a node's firmware and BIOS now."),
    rule("baremetal:node:rotate_password", SYSTEM_ADMIN, "Rotate the password of a node's BMC."),
    rule("baremetal:erasure:get", SYSTEM_READER, "List and see the records of erasures."),
    rule("baremetal:inspection_rule:get", SYSTEM_READER, "List and show inspection rules."),
    rule("baremetal:inspection_rule:create", SYSTEM_ADMIN, "Create an inspection rule."),
    rule("baremetal:inspection_rule:update", SYSTEM_ADMIN, "Change an inspection rule."),
    rule("baremetal:inspection_rule:delete", SYSTEM_ADMIN, "Delete an inspection rule."),
]
