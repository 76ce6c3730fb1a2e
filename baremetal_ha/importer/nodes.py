"""What must change about one of Ironic's nodes before a conductor of ours can own it."""

import re
from collections.abc import Callable
from typing import Final, cast

from baremetal_ha.conductor.operations.kinds import KIND_OF_BUSY_STATE, KINDS
from baremetal_ha.drivers.hardware_types import HARDWARE_TYPE, stand_in
from baremetal_ha.drivers.interfaces.power import PowerInterface
from baremetal_ha.drivers.registry import Drivers
from baremetal_ha.images.catalog import named_image
from baremetal_ha.importer.records import CannotCarry
from baremetal_ha.model.agent import without_agent
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import INTERFACE_KINDS, Node
from baremetal_ha.model.port import NEUTRON_INTERFACES
from baremetal_ha.model.states import State

Note = Callable[[str], None]

_STEP_PROGRESS: Final = re.compile(r"(clean|deploy|service)_step(s|_index)")
_IDLE: Final[JsonObject] = {"clean_step": {}, "deploy_step": {}, "service_step": {}}
# Ironic copies these anew at each deployment. We would hold the next image to the last one's.
_FROM_GLANCE: Final = (
    *("image_checksum", "image_os_hash_algo", "image_os_hash_value"),
    *("image_disk_format", "image_type", "image_url", "kernel", "ramdisk"),
)


def adopt(node: JsonObject, drivers: Drivers, offer: JsonObject, note: Note) -> JsonObject:
    """`offer` is what our conductors serve, in the shape of `Member.hardware_types`."""
    # Ironic's agents report to Ironic, and their certificates are files on its conductors.
    info = without_agent(node["driver_internal_info"])
    node = node | _drivers(node, offer, note) | {"driver_internal_info": info, "reservation": None}
    _note_what_keeps_it_unserved(node, drivers, note)
    instance = node.get("instance_info", {})
    if named_image(instance.get("image_source")):
        node["instance_info"] = {k: v for k, v in instance.items() if k not in _FROM_GLANCE}
    if node["target_power_state"]:
        # With the old state on record, power sync would undo the change.
        node |= {"power_state": None, "target_power_state": None}
        note("Its power was changing, so the state is left for power sync to read.")
    if node["provision_state"] in KIND_OF_BUSY_STATE:
        node |= _interrupted(node, note)
    deployed = node["provision_state"] in (State.ACTIVE, State.RESCUE)
    booted_by_ironic = (
        node["provision_state"] is State.RESCUE
        or node["deploy_interface"] == "ramdisk"
        or node["storage_interface"] in ("cinder", "external")
    )
    if deployed and booted_by_ironic:
        note(
            "If it boots from files that Ironic serves, it will not come up after a reboot. "
            "Rebuild or unrescue it before Ironic's boot server goes."
        )
    return node


def _note_what_keeps_it_unserved(node: JsonObject, drivers: Drivers, note: Note) -> None:
    group = node.get("conductor_group")
    if group and group != drivers.context.conf.conductor.conductor_group.lower():
        note(f"It needs a conductor with [conductor] conductor_group = {group}.")
    power = drivers.interface("power", node["power_interface"])
    known = Node(uuid=node["uuid"], driver=node["driver"], driver_info=node["driver_info"])
    try:
        cast(PowerInterface, power).address(known)
    except Invalid as problem:
        cause = str(problem).replace(f" of node {known.label}", "")
        note(f"Its BMC cannot be used until this is changed: {cause}")


def _drivers(node: JsonObject, offer: JsonObject, note: Note) -> JsonObject:
    driver = node["driver"] if node["driver"] in offer else stand_in(HARDWARE_TYPE, node["driver"])
    if driver not in offer:
        raise CannotCarry(
            f"Driver {node['driver']} is not enabled here. Enable it, or give the node one of "
            f"these in Ironic: {', '.join(sorted(offer))}."
        )
    chosen, notes = {"driver": driver}, []
    if driver != node["driver"]:
        notes.append(f"Driver {node['driver']} becomes {driver}, without the vendor's own steps.")
    for kind in INTERFACE_KINDS:
        enabled = offer[driver][kind]["enabled"]
        old = node.get(f"{kind}_interface") or offer[driver][kind]["default"]
        new = next((n for n in (old, stand_in(kind, old), f"no-{kind}") if n in enabled), None)
        if new is None:
            raise CannotCarry(
                f"The {kind} interface {old} is not enabled here. Enable it, or give the node "
                f"one of these in Ironic: {', '.join(enabled)}."
            )
        if new != old:
            notes.append(f"The {kind} interface {old} becomes {new}.")
        chosen[f"{kind}_interface"] = new
    for text in notes:
        note(text)
    return chosen


def _interrupted(node: JsonObject, note: Note) -> JsonObject:
    """An operation cannot move: its steps and its agent are Ironic's."""
    state = node["provision_state"]
    rules = KINDS[KIND_OF_BUSY_STATE[state]]
    note(f"It is in '{state}', and becomes '{rules.failed}'. Let it finish and import again.")
    if node["network_interface"] in NEUTRON_INTERFACES:
        note("If it does not finish in Ironic, delete the Neutron ports made for its ramdisk.")
    info = node["driver_internal_info"]
    keeps_target = rules.failed not in (State.ENROLL, State.ERROR)
    return _IDLE | {
        "provision_state": rules.failed,
        "target_provision_state": node["target_provision_state"] if keeps_target else None,
        "last_error": f"{rules.title} was under way in Ironic when the node was imported.",
        "power_state": None,
        "driver_internal_info": {k: v for k, v in info.items() if not _STEP_PROGRESS.fullmatch(k)},
    }
