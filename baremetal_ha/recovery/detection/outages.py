"""When most of a segment is down at once, the cause is not in the hosts, and we stand back."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Final

from baremetal_ha.conf import Config
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.fence_states import FENCE_STATES
from baremetal_ha.db.queries.recovery import HOSTS, NOTIFICATIONS
from baremetal_ha.model.fence_state import FenceState
from baremetal_ha.model.host_failure import Staying
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.recovery import UNFINISHED, Notification, NotificationType
from baremetal_ha.model.segment import Host, Segment
from baremetal_ha.recovery.detection import presence
from baremetal_ha.recovery.detection.heartbeats import Pulse
from baremetal_ha.recovery.detection.verdicts import is_outage

STANDING_BACK: Final = "Most of the segment's hosts are down, so nothing is fenced or moved."
_EXCUSED: Final = "The host went down in an outage, and is given boot_wait to come back."


@dataclass(frozen=True)
class Census:
    """Counts of a segment's hosts that are in service."""

    hosts: int
    down: int
    doubted: int

    @property
    def outage(self) -> bool:
        return is_outage(self.down, self.hosts)

    @property
    def looks_like_outage(self) -> bool:
        """The first host of an outage is seen to be down some seconds before the last."""
        return is_outage(self.doubted, self.hosts)


def take_census(
    conf: Config,
    hosts: Iterable[Host],
    fence_states: Mapping[str | None, FenceState],
    pulses: Mapping[str, Pulse],
    recoveries: Iterable[Notification],
    now: datetime,
    unheard: Collection[str] = (),
) -> Census:
    """`unheard` names hosts whose monitors have missed a beat, which shows an outage first."""
    # A host that was taken a moment before the others failed belongs to the same event.
    being_emptied = {each.host_uuid for each in recoveries if not each.has(Staying)}
    in_service = down = doubted = 0
    for host in hosts:
        fencing, pulse = fence_states.get(host.node_uuid), pulses.get(host.name)
        taken = host.failed and host.uuid in being_emptied
        if pulse is None or not (host.watched or taken):
            continue
        is_doubted = taken or host.name in unheard or presence.is_doubted(host, fencing, pulse)
        if is_doubted and not taken and _is_explained(conf, host, fencing, pulse, now):
            continue
        in_service += 1
        doubted += is_doubted
        down += taken or presence.is_down(host, fencing, pulse)
    return Census(in_service, down, doubted)


def _is_explained(
    conf: Config, host: Host, fencing: FenceState | None, pulse: Pulse, now: datetime
) -> bool:
    if host.in_outage:
        return False
    if fencing and (fencing.off_on_request or presence.is_booting(conf, fencing, now)):
        return True
    process_stopped = host.on_maintenance and not presence.reads_off(host, fencing)
    return process_stopped or presence.disabled_by_a_person(conf, pulse.service)


def read_census(
    tx: Tx,
    conf: Config,
    segment_uuid: str,
    pulses: Mapping[str, Pulse],
    unheard: Collection[str] = (),
) -> Census:
    hosts = HOSTS.select(tx, segment_uuid=segment_uuid)
    fence_states = FENCE_STATES.select(
        tx, node_uuid=[host.node_uuid for host in hosts if host.node_uuid]
    )
    recoveries = NOTIFICATIONS.select(
        tx, segment_uuid=segment_uuid, type=NotificationType.COMPUTE_HOST, status=UNFINISHED
    )
    return take_census(
        conf, hosts, {g.node_uuid: g for g in fence_states}, pulses, recoveries, tx.now, unheard
    )


def reason_to_wait(
    tx: Tx, conf: Config, host: Host, pulses: Mapping[str, Pulse], unheard: Collection[str] = ()
) -> str | None:
    if read_census(tx, conf, host.segment_uuid, pulses, unheard).looks_like_outage:
        return STANDING_BACK
    return reason_for(host) if host.in_outage else None


def reason_for(host: Host) -> str:
    """For a host that went down in an outage."""
    return _EXCUSED if host.excused_until else STANDING_BACK


def excuse(conf: Config, host: Host, census: Census, now: datetime) -> JsonObject:
    """A host's part in an outage, as changes to its record."""
    over = {"in_outage": False, "excused_until": None}
    if host.down_since is None or not host.watched:
        return over
    if census.outage:
        return {"in_outage": True, "excused_until": None}
    if not host.in_outage:
        return over
    until = host.excused_until or now + timedelta(seconds=conf.host_failure.boot_wait)
    return {"in_outage": True, "excused_until": until} if now < until else over


def alarm_text(segment: Segment, census: Census) -> str:
    return (
        f"Most hosts of segment {segment.name} went down together ({census.down} of "
        f"{census.hosts} so far), as in a power cut or a fault of Nova's broker. Nothing is fenced "
        "or moved, and servers are started again as their hosts return. To power on the hosts "
        f"that stay off, run `baremetal-ha segment start {segment.name}`. For a host that will "
        "not return, run `baremetal-ha host recover HOST`."
    )
