"""In a large site, most looks of detection pass over the hosts that are plainly well. No I/O."""

from typing import Final

from baremetal_ha.model.power import Power
from baremetal_ha.model.segment import Host, Segment
from baremetal_ha.monitor.news import State
from baremetal_ha.recovery.detection.snapshot import Snapshot

# With no more hosts than this, there is too little to save.
FEW_HOSTS: Final = 100
# Even a well host is checked at one look in so many.
CHECKED_EVERY: Final = 10


class WellHosts:
    """A host is passed over only if it was well at the last look too, and has not changed since.

    So a late heartbeat, a missed beat or news from a BMC is checked at the very next look.
    """

    def __init__(self) -> None:
        self._looks = 0
        self._records: dict[str, tuple[object, ...]] = {}

    def to_pass_over(self, seen: Snapshot) -> set[str]:
        """Their UUIDs. Call it once for each look."""
        self._looks += 1
        before, self._records = self._records, {}
        if len(seen.hosts) <= FEW_HOSTS:
            return set()
        passed = set()
        for host in seen.hosts:
            segment = seen.segments.get(host.segment_uuid)
            if segment and (records := _records_if_well(seen, segment, host)):
                self._records[host.uuid] = records
                if records == before.get(host.uuid) and (host.id + self._looks) % CHECKED_EVERY:
                    passed.add(host.uuid)
        return passed


def _records_if_well(seen: Snapshot, segment: Segment, host: Host) -> tuple[object, ...] | None:
    """Well means that each witness says so, and that nothing about it waits for time to pass."""
    fencing, pulse = seen.fence_states.get(host.node_uuid), seen.pulses.get(host.name)
    if not (fencing and fencing.power is Power.ON and pulse and pulse.reporting):
        return None
    if fencing.bmc_error or fencing.held_by or fencing.commanded_at or host.link_suspended:
        return None
    if host.down_since or host.back_since or host.last_heard or host.dumping_for:
        return None
    if host.uuid in seen.recoveries or host.uuid in seen.alarmed:
        return None
    records = segment.version, host, fencing, seen.nodes[fencing.node_uuid]
    if (contact := seen.contacts.get(host.name)) is None:
        return *records, seen.host_on.get(host.node_uuid)
    if contact.missed or contact.state is not State.RUNNING or contact.monitor.reported:
        return None
    return *records, seen.host_on.get(host.node_uuid), contact.monitor, seen.node_of.get(host.name)
