"""The brake on destruction."""

from baremetal_ha.policy.personas import SYSTEM_ADMIN, SYSTEM_READER, rule, system

RULES = [
    rule("baremetal:brake:get", SYSTEM_READER, "See the brake on destruction, and what it holds."),
    rule("baremetal:brake:release", SYSTEM_ADMIN, "Release it, which erases the held nodes."),
    rule("baremetal:brake:take_back", system("member"), "Make a held node active again."),
]
