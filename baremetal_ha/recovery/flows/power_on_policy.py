"""Whether a failed host may be powered on. When it starts, it deletes what has left it."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Final

from baremetal_ha.cloud.compute import Compute
from baremetal_ha.conf import Config
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.monitors import share_storage
from baremetal_ha.db.queries.recovery import HOSTS, NOTIFICATIONS, SEGMENTS, created_since
from baremetal_ha.model.host_failure import Taken
from baremetal_ha.model.move import MoveStatus, VMove
from baremetal_ha.model.recovery import Notification, NotificationType
from baremetal_ha.model.segment import Host, Segment, Storage

# A host that starts destroys the guest, and the disk, of each evacuation with such a record.
_DESTROYED_AT_START: Final = ("accepted", "pre-migrating", "done")


def doomed_disks(nova: Compute, host_name: str) -> str | None:
    """Why the host's start would destroy a server that has no other home, if it would."""
    records = nova.evacuations(host_name)
    fatal = [record for record in records if record.status in _DESTROYED_AT_START]
    here = {server.id: server for server in nova.servers_on(host_name)} if fatal else {}
    for record in fatal:
        if (server := here.get(record.server_id)) is None:
            continue
        way_out = (
            f"copy the disk, run `baremetal-ha host release {host_name} --force`, and then "
            f"`nova-manage placement heal_allocations --instance {server.id}`."
        )
        # A second request takes the first one's record, and leaves its own to nobody.
        left_over = any(
            other.server_id == server.id
            and other.failed
            and (other.updated_at or other.created_at) >= record.created_at
            for other in records
        )
        advice = (
            "Nothing will end that record, so"
            if left_over
            else "If its destination is down, bringing that back ends the record. Otherwise"
        )
        return (
            f"The host must stay off, as its start could delete the disk of {server.name}: "
            f"Nova's evacuation {record.id} is still `{record.status}`, and the server has not "
            f"arrived elsewhere. {advice} {way_out}"
        )
    return None


def obstacle(tx: Tx, conf: Config, recovery: Notification, moves: Sequence[VMove]) -> str | None:
    """Why the host is not powered on unless an operator asks for it, if so."""
    host = HOSTS.get(tx, recovery.host_uuid)
    segment = SEGMENTS.get(tx, host.segment_uuid)
    release = f"`baremetal-ha host release {host.name}`"
    if recovery.get(Taken).planned:
        return f"A person had taken it out of service. Once it may be powered on, run {release}."
    if flapping := flap_reason(tx, conf, host, segment):
        return flapping
    unsure = [move for move in departed(moves) if move.disk_checked]
    monitored = recovery.get(Taken).monitored and share_storage(
        tx, host.name, [move.dest_host for move in unsure]
    )
    if unsure and not monitored and host.known_storage(segment) is not Storage.SHARED:
        return (
            f"Its start would delete its copy of the disk of {unsure[0].instance_name}, and its "
            "storage is not known to be shared. If it is, run "
            f"`baremetal-ha host set {host.name} --storage shared`. If not, see that the servers "
            f"that moved have their data, and then run {release}."
        )
    return None


def departed(moves: Sequence[VMove]) -> list[VMove]:
    return [m for m in moves if not m.stays and (not m.on_source or m.status is MoveStatus.IGNORED)]


def flap_reason(tx: Tx, conf: Config, host: Host, segment: Segment) -> str | None:
    window = conf.host_failure.flap_window
    recent = created_since(NOTIFICATIONS, tx.now - timedelta(seconds=window))
    reports = NOTIFICATIONS.select(
        tx, recent, host_uuid=host.uuid, type=NotificationType.COMPUTE_HOST
    )
    failures = sum(report.has(Taken) for report in reports)
    if failures <= segment.flap_limit:
        return None
    return (
        f"Host {host.name} has failed {failures} times within {window:g} s, so it stays off until "
        f"you run `baremetal-ha host release {host.name}`."
    )
