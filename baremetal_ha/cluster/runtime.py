from dataclasses import dataclass, field
from functools import cached_property

from baremetal_ha.cluster.bus import Bus
from baremetal_ha.cluster.meters import Meters
from baremetal_ha.cluster.notifier import Notifier
from baremetal_ha.cluster.right_of_way import RightOfWay
from baremetal_ha.conf import Config
from baremetal_ha.db.database import Database
from baremetal_ha.model.record import Clock


@dataclass(frozen=True)
class Runtime:
    """What every service is built from. Nothing is global, so several can share a process."""

    conf: Config
    db: Database
    clock: Clock
    bus: Bus
    meters: Meters = field(default_factory=Meters)
    right_of_way: RightOfWay = field(default_factory=RightOfWay)

    @cached_property
    def notifier(self) -> Notifier:
        return Notifier(self.conf)
