"""Whether a host could be fenced now, and if not, why."""

from collections.abc import Mapping

from baremetal_ha.model.fence_state import FenceState
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import Power
from baremetal_ha.model.segment import Host, ProtectionState
from baremetal_ha.recovery.segments import links

# As the query `confirmers` gives them.
Confirmers = Mapping[str | None, str | None]


def protection_state_of(
    host: Host, fencing: FenceState | None, confirmers: Confirmers
) -> ProtectionState:
    if fencing and fencing.held_by:
        proved = fencing.fenced_at or fencing.confirmer(confirmers)
        return ProtectionState.FENCED if proved else ProtectionState.BEING_FENCED
    if host.on_maintenance:
        return ProtectionState.MAINTENANCE
    if fencing is None:
        return ProtectionState.NOT_LINKED
    if host.link_suspended or fencing.other_machine:
        return ProtectionState.LINK_SUSPENDED
    if host.down_since or fencing.power is Power.OFF:
        return ProtectionState.DOWN
    return ProtectionState.BMC_UNREACHABLE if fencing.bmc_error else ProtectionState.PROTECTED


def reason_for(
    host: Host, fencing: FenceState | None, namesake: Node | None, confirmers: Confirmers
) -> str | None:
    """A sentence, for a host that is not simply protected. `namesake` is the node of its name."""
    state = protection_state_of(host, fencing, confirmers)
    if state is ProtectionState.MAINTENANCE:
        if host.maintenance_cause is None:
            return "An operator put it on maintenance, so its failure starts no recovery."
        return f"It is on maintenance for a {host.maintenance_cause}."
    if fencing is None:
        return _why_unlinked(host, namesake)
    if confirmer := fencing.confirmer(confirmers):
        return f"{confirmer} has confirmed that it is off. It is held off until it is released."
    return {
        ProtectionState.BEING_FENCED: fencing.fence_error
        or fencing.bmc_error
        or "There is no proof yet.",
        ProtectionState.FENCED: "It is held off until it is released.",
        ProtectionState.LINK_SUSPENDED: (
            f"Its link is not trusted: {host.link_suspended or fencing.other_machine}."
        ),
        ProtectionState.DOWN: (
            "Its BMC reports power off."
            if fencing.power is Power.OFF
            else "It does not report to Nova."
        ),
        ProtectionState.BMC_UNREACHABLE: fencing.bmc_error,
    }.get(state)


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
