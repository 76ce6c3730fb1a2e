"""The Instance HA API. What Masakari also has keeps Masakari's name."""

from typing import Final

from baremetal_ha.policy.personas import rule

PREFIX: Final = "os_masakari_api"
EXTENSIONS: Final = ("extensions", "notifications", "os-hosts", "segments", "vmoves")

_FOR_ADMINS: Final = {
    "extensions:index": "List the API's extensions.",
    "extensions:detail": "See an extension.",
    **{f"{alias}:discoverable": f"See {alias} among the extensions." for alias in EXTENSIONS},
    "segments:index": "List segments.",
    "segments:detail": "See a segment and its settings.",
    "segments:create": "Create a segment.",
    "segments:update": "Change a segment or its settings, and pause it.",
    "segments:delete": "Delete a segment with its hosts.",
    "segments:capacity": "Ask which host failures a segment can absorb.",
    "segments:roll": "Roll a segment, and pause or resume its roll.",
    "segments:continue_roll": "Tell a roll that your own tool has finished with a host.",
    "os-hosts:index": "List hosts.",
    "os-hosts:detail": "See a host and its link.",
    "os-hosts:create": "Add a host to a segment.",
    "os-hosts:update": "Change a host.",
    "os-hosts:delete": "Remove a host.",
    "os-hosts:link": "Link a host to a node, unlink it, or swap two links.",
    "os-hosts:drain": "Migrate the servers off a host, or back to it.",
    "os-hosts:release": "Return a host to service.",
    "os-hosts:recover": "Say that a host is dead, so that it is fenced once it is silent.",
    "os-hosts:power_on": "Power on a host that has stayed off.",
    "os-hosts:fence_test": "Power an empty host off and on.",
    "notifications:index": "List notifications, recoveries and jobs.",
    "notifications:detail": "See a notification, a recovery or a job, and its timeline.",
    "notifications:create": "Report a failure.",
    "notifications:confirm_fence": "Vouch that a failed host is off.",
    "notifications:approve_fence": "Let a fence pass the brake or an outage.",
    "notifications:cancel": "Cancel a recovery or a job.",
    "notifications:retry": "Try a failed recovery or job again.",
    "notifications:rebuild": "Rebuild the servers that wait for their host, and lose their disks.",
    "vmoves:index": "List the moves of a recovery or a job.",
    "vmoves:detail": "See a move.",
    "monitors:index": "List the compute hosts' monitors.",
    "monitors:detail": "See a host's monitor.",
    "monitors:create": "Issue keys for monitors. A key lets its holder speak for the host.",
    "monitors:delete": "Revoke a monitor's keys.",
    "alarms:index": "List alarms.",
    "alarms:delete": "Dismiss an alarm.",
    "report:index": "See failures and downtime, summed up by segment, host or project.",
    "all_outages:index": "List the outages of every project's servers, with their hosts.",
    "audit:index": "See who changed segments and hosts, and the fences and orders.",
}

_ONLY_READ: Final = (":index", ":detail", ":capacity")


def _check(name: str) -> str:
    # Keystone's own reader role is left out, as in Masakari. HTTP Basic users all have this one.
    readers = " or (role:instance_ha_reader and system_scope:all)"
    return "rule:admin_api" + (readers if name.endswith(_ONLY_READ) else "")


RULES = [
    rule(name, check, description, scopes=None)
    for name, check, description in (
        ("context_is_admin", "role:admin", "Who passes the check is_admin:True."),
        ("admin_api", "rule:context_is_admin", "The default for the Instance HA API."),
        (f"{PREFIX}:versions:discoverable", "@", "See versions among the extensions."),
        (
            f"{PREFIX}:outages:own",
            "role:reader or role:member",
            "List the outages of one's own project's servers, without their hosts.",
        ),
        *((f"{PREFIX}:{name}", _check(name), text) for name, text in _FOR_ADMINS.items()),
    )
]
