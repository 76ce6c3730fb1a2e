"""Reasons to refuse a request that the state table alone would allow."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Final

from baremetal_ha.conductor.operations import braking, progress
from baremetal_ha.conductor.operations.planning import find_step
from baremetal_ha.conf import Config
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import brake
from baremetal_ha.drivers.registry import Driver
from baremetal_ha.drivers.task import refuse_if_held
from baremetal_ha.model.errors import Conflict, Forbidden, Invalid, Unavailable
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import Operation
from baremetal_ha.model.power import Power, PowerAction
from baremetal_ha.model.states import State, Verb
from baremetal_ha.model.steps import Kind

_DESTROY_INSTANCE: Final = frozenset({Verb.REBUILD, Verb.DELETED})
_BOOT_RAMDISK: Final = _DESTROY_INSTANCE | {
    Verb.ACTIVE,
    Verb.CLEAN,
    Verb.PROVIDE,
    Verb.RESCUE,
}
_NOT_IN_MAINTENANCE: Final = frozenset(
    {Verb.ACTIVE, Verb.REBUILD, Verb.CLEAN, Verb.SERVICE, Verb.RESCUE, Verb.UNRESCUE}
)


def check_verb(conf: Config, node: Node, verb: Verb) -> None:
    refusal = f'Node {node.label} cannot take "{verb}"'
    if node.protected_host and verb in _BOOT_RAMDISK:
        raise Conflict(
            f"{refusal}: it is the machine of host {node.protected_host}, which recovery "
            "protects. Unlink the host first."
        )
    # A node that is unchecked may pass its next check, but a tear-down that fails loses its tenant.
    stands = not node.identity_unchecked or verb in _DESTROY_INSTANCE
    if node.duplicate and stands and verb in (*_BOOT_RAMDISK, Verb.INSPECT, Verb.SERVICE):
        raise Conflict(f"{refusal}: {node.duplicate}. Correct or delete the node that is wrong.")
    if verb in (Verb.SERVICE, Verb.UNRESCUE):
        refuse_if_held(node)
    if node.protected and verb in _DESTROY_INSTANCE:
        raise Forbidden(f"{refusal} while it is protected. Unset protected first.")
    if node.maintenance and _needs_no_maintenance(conf, node, verb):
        raise Invalid(f"{refusal} while it is in maintenance. Unset maintenance first.")
    if node.retired and verb is Verb.PROVIDE:
        raise Invalid(f"{refusal} while it is retired. Unset retired first.")
    if verb in (Verb.ACTIVE, Verb.REBUILD):
        check_instance_traits(node)


def check_erases_nothing(node: Node, steps: Sequence[JsonObject] | None) -> None:
    for step in filter(braking.overwrites, steps or ()):
        raise Conflict(
            f"Step {step['interface']}.{step['step']} can erase disks, and node {node.label} is "
            "the machine of a compute host. Unlink the host and clean the node instead."
        )


def check_inspected_out_of_band(driver: Driver) -> None:
    node = driver.node
    if not driver.interface("inspect").out_of_band:
        raise Conflict(
            f"Node {node.label} is the machine of a compute host, so it is inspected only through "
            f"its BMC, which inspect interface {node.inspect_interface} does not do. Choose "
            "redfish, or unlink the host first."
        )


def check_power_may_drop(driver: Driver, running: Operation | None) -> None:
    if running is None or running.current is None:
        return
    listed = progress.listed_step(running)
    # A BMC applies a staged flash during a reboot, while the step that follows it up is to come.
    rest_of_it = takewhile(lambda call: not call.listed, running.steps[running.cursor + 1 :])
    steps = (find_step(driver, call) for call in (running.current, *rest_of_it))
    # The agent does not say which steps flash, so any that cannot be aborted may.
    may_flash = running.kind is Kind.SERVICE and listed and not listed.abortable
    if may_flash or any(step and step.needs_steady_power for step in steps):
        raise Conflict(
            f"Node {driver.node.label} is in step {(listed or running.current).label}, which "
            "must not be cut short. Wait for its end."
        )


def _needs_no_maintenance(conf: Config, node: Node, verb: Verb) -> bool:
    if verb is Verb.PROVIDE:
        return not conf.conductor.allow_provisioning_in_maintenance
    if verb is Verb.ABORT:
        return node.provision_state is State.SERVICE_FAILED
    return verb in _NOT_IN_MAINTENANCE


def check_instance_traits(node: Node) -> None:
    wanted = node.instance_info.get("traits", [])
    if not isinstance(wanted, list) or not all(isinstance(trait, str) for trait in wanted):
        raise Invalid(f"instance_info.traits of node {node.label} must be a list of strings.")
    if lacking := sorted(set(wanted) - set(node.traits)):
        raise Invalid(f"Node {node.label} lacks the instance's traits: {', '.join(lacking)}.")


def check_power(driver: Driver, action: PowerAction) -> None:
    node = driver.node
    check_not_cleaning(node, "change the power of")
    if action.ends is Power.ON:
        refuse_if_held(node)
    elif node.disable_power_off:
        raise Conflict(f"Cannot power off node {node.label}: it has disable_power_off set.")
    if action not in driver.power.actions:
        raise Invalid(f'Driver {node.driver} of node {node.label} does not support "{action}".')


def check_not_cleaning(node: Node, act: str) -> None:
    if node.provision_state in (State.CLEANING, State.CLEAN_WAIT):
        raise Invalid(f"Cannot {act} node {node.label} while it is cleaned. Abort that first.")


_DEPLOY: Final = ("max_concurrent_deploy", "deployed", (Kind.DEPLOY,))
_CLEAN: Final = ("max_concurrent_clean", "torn down or cleaned", (Kind.TEAR_DOWN, Kind.CLEAN))
# As in Ironic, `provide` is never refused, though its cleaning counts.
_LIMITS: Final = {
    Verb.ACTIVE: _DEPLOY,
    Verb.REBUILD: _DEPLOY,
    Verb.DELETED: _CLEAN,
    Verb.CLEAN: _CLEAN,
}
# With more room than this, the requests that one count can miss cannot fill it. They then need
# not all write the same row, which would serialise them.
_AMPLE_ROOM: Final = 128


def check_room(tx: Tx, conf: Config, node: Node, verb: Verb) -> None:
    if verb not in _LIMITS:
        return
    (option, done, kinds), options = _LIMITS[verb], conf.conductor
    group = node.conductor_group if options.max_concurrent_per_conductor_group else None
    room = options[option] - brake.under_way(tx, kinds, group)
    if room <= 0:
        raise Unavailable(
            f'Node {node.label} cannot take "{verb}" now: as many nodes are being {done} as '
            f"[conductor] {option} allows. Try again when one has ended."
        )
    if room <= _AMPLE_ROOM:
        brake.store(tx, brake.site_brake(tx))
