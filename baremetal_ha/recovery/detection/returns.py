"""Notes when hosts go down and come back, and finds the servers that went down with them.

Nova shows such a server as active until its host is back, and then marks it stopped. A guest that
its owner shuts down from inside is marked in the same way, so the host must have restarted too.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Final

from baremetal_ha.cloud.compute import Server
from baremetal_ha.cloud.errors import CloudError, CloudFault
from baremetal_ha.db.database import Stale, Tx
from baremetal_ha.db.queries.recovery import HOSTS, JOBS, WATCHES, created_since
from baremetal_ha.db.rows import Duplicate
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.power import Power
from baremetal_ha.model.recovery import JobKind
from baremetal_ha.model.segment import Absence, Host, Segment, SegmentWatch
from baremetal_ha.recovery.detection import presence
from baremetal_ha.recovery.detection.heartbeats import Pulse, Rhythm
from baremetal_ha.recovery.detection.snapshot import Snapshot
from baremetal_ha.recovery.flows.restart_servers import RestartServers, StoppedServers
from baremetal_ha.recovery.moves import planning
from baremetal_ha.recovery.moves.action_log import ARRIVALS, started_since, stopped_by_nova_since
from baremetal_ha.recovery.reporting import alarms, failure_watch
from baremetal_ha.recovery.run import EngineContext

# In report intervals: how often a segment's latest heartbeat is stored.
_STORE_EVERY: Final = 6
# In detection intervals.
_ASK_EVERY: Final = 3


class Returns:
    def __init__(self, engine: EngineContext) -> None:
        self._engine = engine
        self._conf = engine.runtime.conf
        self._asked_at: datetime | None = None
        # Stopped servers that are not ours to start, each as of its last change.
        self._passed_over: set[tuple[str, datetime | None]] = set()

    def note_presence(self, seen: Snapshot, host: Host) -> Host:
        fencing, pulse = seen.fence_states.get(host.node_uuid), seen.pulses.get(host.name)
        if presence.is_down(host, fencing, pulse):
            return seen.update(host, **presence.going_down(host, fencing, pulse, seen.now))
        if host.down_since and pulse:
            proof = "power cycle" if _was_cycled_alone(seen, host, pulse) else None
            return seen.update(
                host, down_since=None, back_since=seen.now, link_proof=host.link_proof or proof
            )
        window = timedelta(seconds=self._conf.host_failure.power_sync_wait)
        if host.back_since and seen.now - host.back_since > window and not _is_held_up(seen, host):
            return seen.update(host, back_since=None, last_heard=None, absence=None)
        return host

    def note_gap(self, seen: Snapshot, segment: Segment, hosts: list[Host]) -> list[Host]:
        """While no engine watched, as in a power cut that took us too, any host may have gone."""
        pulses = [seen.pulses[host.name] for host in hosts if host.name in seen.pulses]
        heard = max(
            (p.service.updated_at for p in pulses if p.reporting and p.service.updated_at),
            default=None,
        )
        watch, rhythm = seen.watches.get(segment.uuid), Rhythm.of(self._conf)
        period = _STORE_EVERY * rhythm.interval
        if heard is None or (watch and abs(heard - watch.heard_at) < period):
            return hosts

        def store(tx: Tx) -> None:
            if stored := WATCHES.find(tx, segment_uuid=segment.uuid):
                WATCHES.update(tx, stored, heard_at=heard)
            else:
                try:
                    WATCHES.insert(tx, SegmentWatch(segment_uuid=segment.uuid, heard_at=heard))
                except Duplicate:
                    raise Stale from None

        if watch and heard - watch.heard_at > period + rhythm.silence:
            unseen = {
                "absence": Absence.UNSEEN,
                "last_heard": watch.heard_at,
                "back_since": seen.now,
            }
            hosts = [host if host.last_heard else seen.update(host, **unseen) for host in hosts]
        # The segment may have been deleted meanwhile.
        with suppress(Conflict):
            self._engine.runtime.db.write(store)
        return hosts

    def restart_servers(self, seen: Snapshot) -> bool:
        """Open a job for each host that is back with servers to start. Return if there was one."""
        returned = {
            host.name: (host, host.last_heard)
            for segment, hosts in seen.members()
            for host in hosts
            if segment.enabled and not segment.observe
            if host.back_since and host.last_heard and not host.failed
        }
        pause = timedelta(seconds=_ASK_EVERY * self._conf.host_failure.detection_interval)
        if not returned:
            self._passed_over.clear()
        if not returned or (self._asked_at and abs(seen.now - self._asked_at) < pause):
            return False
        self._asked_at, opened = seen.now, False
        stopped = defaultdict[str | None, list[Server]](list)
        with suppress(CloudError):
            earliest = min(since for _, since in returned.values())
            for server in self._engine.compute.servers_stopped_since(earliest):
                if server.host in returned and self._is_ours_to_start(
                    server, *returned[server.host]
                ):
                    stopped[server.host].append(server)
        many = sum(map(len, stopped.values())) > 1
        for name, (host, since) in returned.items():
            if stopped[name] and (many or host.absence is not Absence.UNSEEN):
                with suppress(CloudError):
                    opened |= self._open_job(host, since, stopped[name])
        return opened

    def _is_ours_to_start(self, server: Server, host: Host, since: datetime) -> bool:
        key = server.id, server.updated_at
        if (
            server.task_state
            or key in self._passed_over
            or planning.left_behind(server, self._conf)
        ):
            return False
        try:
            if stopped_by_nova_since(self._engine.compute, server, since):
                return True
        except CloudFault as error:
            text = f"It is stopped, perhaps because its host was down, and is not started. {error}"
            self._engine.runtime.db.write(
                lambda tx: alarms.about_server(tx, host, server.id, server.name, text)
            )
            return False
        self._passed_over.add(key)
        return False

    def _open_job(self, host: Host, since: datetime, stopped: Sequence[Server]) -> bool:
        nova, db = self._engine.compute, self._engine.runtime.db
        recent = created_since(JOBS, host.back_since or host.created_at)
        earlier = db.read(
            lambda tx: JOBS.select(tx, recent, host_uuid=host.uuid, kind=JobKind.RESTART_SERVERS)
        )
        # A guest that shuts down again after we have started it means to.
        tried = {server_id for job in earlier for server_id in job.get(StoppedServers).priorities}
        if not (stopped := [server for server in stopped if server.id not in tried]):
            return False
        others = [server for server in nova.servers_on(host.name) if server.id not in tried]
        # Nova stops them all within moments, and the order of their start needs them all.
        if any(server.task_state == "powering-off" for server in others):
            return False
        if host.absence is not Absence.POWER_LOST and any(
            server.vm_state == "active" and not started_since(nova, server, since, ARRIVALS)
            for server in others
        ):
            return False
        key = self._conf.host_failure.priority_metadata_key
        priorities = {server.id: planning.priority(server, key) for server in stopped}
        request = StoppedServers(priorities=priorities, nova_time=since)

        def open_job(tx: Tx) -> None:
            RestartServers().open(tx, stored := HOSTS.get(tx, host.uuid), None, request)
            failure_watch.note_restarted(tx, stored, stopped, since)

        try:
            db.write(open_job)
        except Conflict:
            return False
        return True


def _is_held_up(seen: Snapshot, host: Host) -> bool:
    """A host that is back may wait for its release, and its servers with it."""
    return host.failed or host.uuid in seen.recoveries


def _was_cycled_alone(seen: Snapshot, host: Host, pulse: Pulse) -> bool:
    """Its node went off and on, and no other host went down or came back in that time."""
    fencing = seen.fence_states.get(host.node_uuid)
    if not (fencing and host.down_since and host.absence is Absence.POWER_LOST):
        return False
    if fencing.power is not Power.ON or presence.distrust(host, fencing):
        return False
    start = host.down_since - pulse.rhythm.silence
    # A BMC that erred for a moment while the host was silent proves nothing.
    if presence.power_since(fencing) < host.down_since:
        return False
    return not any(
        (other.down_since and other.down_since >= start)
        or (other.back_since and other.back_since >= host.down_since)
        for other in seen.hosts
        if other.uuid != host.uuid
    )
