from collections import Counter
from collections.abc import Collection
from typing import Final

from baremetal_ha.db.database import Tx
from baremetal_ha.db.rows import Rows
from baremetal_ha.db.tables.monitors import monitor_listeners, monitors
from baremetal_ha.model.monitor import Monitor, MonitorListener
from baremetal_ha.monitor.news import State

MONITORS: Final = Rows(monitors, Monitor, "monitor")
LISTENERS: Final = Rows(monitor_listeners, MonitorListener, "monitor listener")


def share_storage(tx: Tx, hosts: Collection[str | None]) -> bool:
    """Whether the monitors of all these hosts say that they see the same disks."""
    found = MONITORS.select(tx, name=[name for name in hosts if name])
    # A host's storage may have changed since its monitor was stopped.
    stores = {None if each.state == State.STOPPED.value else each.storage_id for each in found}
    return len(found) == len(set(hosts)) and len(stores) == 1 and None not in stores


def with_local_storage(tx: Tx) -> set[str]:
    """The hosts whose monitors say that their disks are their own, and that no other sees them."""
    found = MONITORS.select(tx)
    sharers = Counter(monitor.storage_id for monitor in found if monitor.storage_id)
    return {
        monitor.name
        for monitor in found
        if monitor.facts.get("storage_remote") is False and sharers[monitor.storage_id or ""] < 2
    }
