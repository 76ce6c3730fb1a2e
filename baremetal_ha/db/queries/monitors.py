from collections import Counter
from collections.abc import Collection
from typing import Final

from baremetal_ha.db.database import Tx
from baremetal_ha.db.rows import Rows
from baremetal_ha.db.tables.monitors import monitor_listeners, monitors
from baremetal_ha.model.monitor import HEEDED_FOR, Monitor, MonitorListener
from baremetal_ha.monitor.news import State

MONITORS: Final = Rows(monitors, Monitor, "monitor")
LISTENERS: Final = Rows(monitor_listeners, MonitorListener, "monitor listener")


def heard_by_engine(tx: Tx) -> dict[str, int]:
    """For each engine that has said so lately, a number with each heard monitor's id as a bit."""
    fresh = (each for each in LISTENERS.select(tx) if abs(tx.now - each.seen_at) < HEEDED_FOR)
    return {listener.name: int(listener.heard, 16) for listener in fresh}


def share_storage(tx: Tx, failed: str, others: Collection[str | None]) -> bool:
    """Whether the monitors of all these hosts say that they see the same disks.

    A host's storage may have changed since its monitor was stopped or killed, so those of the
    others have to beat. The caller knows whether that of the failed host ran to the end.
    """
    hosts, hearing = {failed, *others}, heard_by_engine(tx).values()
    current = [
        monitor
        for monitor in MONITORS.select(tx, name=[name for name in hosts if name])
        if monitor.state != State.STOPPED.value
        if monitor.name == failed or any(heard >> monitor.id & 1 for heard in hearing)
    ]
    stores = {monitor.storage_id for monitor in current}
    return len(current) == len(hosts) and len(stores) == 1 and None not in stores


def with_local_storage(tx: Tx) -> set[str]:
    """The hosts whose monitors say that their disks are their own, and that no other sees them."""
    found = MONITORS.select(tx)
    sharers = Counter(monitor.storage_id for monitor in found if monitor.storage_id)
    return {
        monitor.name
        for monitor in found
        if monitor.facts.get("storage_remote") is False and sharers[monitor.storage_id or ""] < 2
    }
