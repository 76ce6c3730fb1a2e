"""Reads a protected host's BMC, and stores what is new for the engine."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Final

from baremetal_ha.conductor.power.prober import ProbeRequest, ProbeResult, probe_of
from baremetal_ha.conductor.power.record import changes_for
from baremetal_ha.db.database import DatabaseUnavailable, Tx
from baremetal_ha.db.queries.fence_states import FENCE_STATES
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.operations import OPERATIONS
from baremetal_ha.db.queries.shared_power import ancestors
from baremetal_ha.drivers.interfaces.power import PowerInterface
from baremetal_ha.drivers.registry import Drivers
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.events.nodes import power_found
from baremetal_ha.model.errors import Error, OwnershipLost
from baremetal_ha.model.fence_state import FenceState
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import Power, PowerReading

# Seconds by which a probe may delay the news that a BMC has gone silent.
PROBE_PATIENCE: Final = 5.0


def take_reading(task: NodeTask, fencing: FenceState, *, switched_off: bool = False) -> FenceState:
    """Return the fence state with this reading in it. If nothing is new, nothing is written.

    Some chassis say on in standby, so they are not heeded once we have `switched_off` the system.
    """
    before, started = task.node, task.runtime.clock.now()
    reading, error, address = PowerReading(None), None, fencing.bmc_address
    try:
        address = PowerInterface.of(task).address(before)
        reading = task.read_power()
    except DatabaseUnavailable:
        raise
    except Error as failure:
        error = str(failure)
    if switched_off and reading.chassis_on:
        reading = replace(reading, power=Power.OFF)
    seen = _seen(fencing, reading, error, address)
    if fencing.readings_wanted <= fencing.readings_served and not _is_new(
        before, fencing, reading, seen
    ):
        return fencing

    def store(tx: Tx) -> FenceState:
        stored, node = FENCE_STATES.find(tx, id=fencing.id), NODES.find(tx, id=before.id)
        if stored is None or node is None:
            raise OwnershipLost(f"node {before.label} no longer protects a host")
        changes = {"readings_served": max(stored.readings_served, fencing.readings_wanted)}
        # A stored time in the future means that the clock was set back, so overwrite it.
        if stored.read_at is None or not started < stored.read_at <= tx.now:
            changes |= _with_reading(stored, seen, started)
        if node.version == before.version:
            # An operation may have asked for a power-off that has yet to show.
            if _back_on(fencing, reading) and not _has_operation(tx, node):
                changes["off_on_request"] = False
            node = NODES.update(tx, node, **changes_for(node, reading, before))
            tx.after_commit(partial(power_found, task.runtime, before, node))
        task.node = node
        return FENCE_STATES.update(tx, stored, **changes)

    # The stored fence state may hold a later reading, but the caller must judge by its own.
    return replace(task.write(store), **seen)


def routine_probe(
    drivers: Drivers, node: Node, fencing: FenceState, report: Callable[[ProbeResult], None]
) -> ProbeRequest | None:
    """A probe that shows if `take_reading` would store nothing. None if it must be called."""
    if fencing.bmc_error or fencing.readings_wanted > fencing.readings_served:
        return None
    probe = probe_of(drivers, node)
    if probe is None:
        return None
    address = drivers.bind(node).power.address(node)

    def expects(reading: PowerReading) -> bool:
        return not _is_new(node, fencing, reading, _seen(fencing, reading, None, address))

    return ProbeRequest(probe, expects, report, PROBE_PATIENCE)


def _seen(
    fencing: FenceState, reading: PowerReading, error: str | None, address: str | None
) -> JsonObject:
    return {
        "power": reading.power,
        "bmc_error": error,
        "identity": fencing.identity if error else reading.identity,
        "bmc_address": address,
    }


def _is_new(node: Node, fencing: FenceState, reading: PowerReading, seen: JsonObject) -> bool:
    differs = any(getattr(fencing, name) != value for name, value in seen.items())
    return differs or _back_on(fencing, reading) or bool(changes_for(node, reading, node))


def _back_on(fencing: FenceState, reading: PowerReading) -> bool:
    return reading.power is Power.ON and fencing.off_on_request


def _has_operation(tx: Tx, node: Node) -> bool:
    return any(OPERATIONS.count(tx, node_uuid=each.uuid) for each in (node, *ancestors(tx, node)))


def _with_reading(stored: FenceState, seen: JsonObject, started: datetime) -> JsonObject:
    changes = seen | {"read_at": started}
    if seen["power"] != stored.power:
        changes["power_changed_at"] = started
    changes["linked_address"] = stored.linked_address or seen["bmc_address"]
    if seen["bmc_error"] is None:
        changes["linked_identity"] = stored.linked_identity or seen["identity"]
    return changes
