"""Whether a host could be fenced now, and if not, why."""

from baremetal_ha.model.fence_state import Guard
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import Power
from baremetal_ha.model.recovery import Host, Standing
from baremetal_ha.recovery.segments import links


def standing_of(host: Host, guard: Guard | None) -> Standing:
    if guard and guard.held_by:
        return Standing.FENCED if guard.fenced_at else Standing.BEING_FENCED
    if host.on_maintenance:
        return Standing.MAINTENANCE
    if guard is None:
        return Standing.NOT_LINKED
    if host.link_suspended or guard.other_machine:
        return Standing.LINK_SUSPENDED
    if host.down_since or guard.power is Power.OFF:
        return Standing.DOWN
    return Standing.BMC_UNREACHABLE if guard.bmc_error else Standing.PROTECTED


def reason_for(host: Host, guard: Guard | None, namesake: Node | None) -> str | None:
    """A sentence, for a host that is not simply protected. `namesake` is the node of its name."""
    standing = standing_of(host, guard)
    if standing is Standing.MAINTENANCE:
        if host.maintenance_cause is None:
            return "An operator put it on maintenance, so its failure starts no recovery."
        return f"It is on maintenance for a {host.maintenance_cause}."
    if guard is None:
        return _why_unlinked(host, namesake)
    return {
        Standing.BEING_FENCED: guard.fence_error or guard.bmc_error or "There is no proof yet.",
        Standing.FENCED: "It is held off until it is released.",
        Standing.LINK_SUSPENDED: (
            f"Its link is not trusted: {host.link_suspended or guard.other_machine}."
        ),
        Standing.DOWN: (
            "Its BMC reports power off."
            if guard.power is Power.OFF
            else "It does not report to Nova."
        ),
        Standing.BMC_UNREACHABLE: guard.bmc_error,
    }.get(standing)


def _why_unlinked(host: Host, node: Node | None) -> str:
    if not host.link_by_name:
        return "An operator removed its link."
    if node is None:
        return "No node has its name. Enroll one, or link it to a node of another name."
    if node.owner not in (None, host.project_id):
        return "The node of its name belongs to another project. Link the two explicitly."
    if obstacle := links.obstacle_to(host, node, host_is_up=True):
        return f"The node of its name cannot be linked: {obstacle}."
    return "It is linked to the node of its name once an engine hears from Nova that it is up."
