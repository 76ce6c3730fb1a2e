"""Raises an alarm while this host's state disk is filling, when there is still room to store it."""

import uuid
from functools import partial
from typing import Final

from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.cluster.workers import Periodics
from baremetal_ha.db.admin.disks import state_disks
from baremetal_ha.db.queries import alarms
from baremetal_ha.model.alarm import Alarm, AlarmKind

# The alarm clears only with this much more room, so that it does not come and go.
MARGIN: Final = 1.2


class DiskWatch(Periodics):
    def __init__(self, runtime: Runtime) -> None:
        self._conf = conf = runtime.conf
        self._db = runtime.db
        # Processes that share a folder share the alarm.
        self._subject = str(uuid.uuid5(uuid.NAMESPACE_URL, f"{conf.host}:{conf.state_path}"))
        super().__init__()
        self.add("disks", 2 * conf.cluster.renew_interval, self._look, at_start=True)

    def _look(self) -> None:
        disks, kind, subject = state_disks(self._conf), AlarmKind.DISK, self._subject
        if disks and disks[0].is_low():
            alarm = Alarm(kind=kind, message=disks[0].describe(self._conf.host))
            self._db.write(partial(alarms.raise_or_reword, alarm=alarm, subject=subject))
        elif not any(disk.is_low(MARGIN) for disk in disks) and self._db.read(
            lambda tx: alarms.is_raised(tx, kind, subject)
        ):
            self._db.write(lambda tx: alarms.clear(tx, subject, [kind]))
