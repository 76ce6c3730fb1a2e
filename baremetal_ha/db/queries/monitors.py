from collections.abc import Collection
from typing import Final

from baremetal_ha.db.database import Tx
from baremetal_ha.db.rows import Rows
from baremetal_ha.db.tables.monitors import monitor_listeners, monitors
from baremetal_ha.model.monitor import Monitor, MonitorListener

MONITORS: Final = Rows(monitors, Monitor, "monitor")
LISTENERS: Final = Rows(monitor_listeners, MonitorListener, "monitor listener")


def share_storage(tx: Tx, hosts: Collection[str | None]) -> bool:
    """Whether the monitors of all these hosts say that they see the same disks."""
    found = MONITORS.select(tx, name=[name for name in hosts if name])
    stores = {monitor.storage_id for monitor in found}
    return len(found) == len(set(hosts)) and len(stores) == 1 and None not in stores
