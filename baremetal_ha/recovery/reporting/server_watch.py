"""Asks Nova which servers went down with a host, and which of them run again.

A recovery or a job that brings a server back says so itself, to the second. This finds the rest,
such as a server that its owner has started or deleted.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Final

from baremetal_ha.cloud.compute import Server
from baremetal_ha.cloud.errors import CloudError, CloudFault
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.downtime import OUTAGES
from baremetal_ha.db.queries.recovery import HOSTS, unfinished
from baremetal_ha.model.downtime import Cause, Ending, ServerOutage
from baremetal_ha.model.host_failure import ServerList, Staying
from baremetal_ha.model.recovery import Status
from baremetal_ha.model.segment import Host
from baremetal_ha.recovery.detection.snapshot import Snapshot
from baremetal_ha.recovery.moves import planning
from baremetal_ha.recovery.moves.action_log import last_stop, started_since
from baremetal_ha.recovery.reporting import downtime
from baremetal_ha.recovery.reporting.failure_watch import known_cause, last_sign_of_life
from baremetal_ha.recovery.run import EngineContext

# In detection intervals: the time that a recovery has to list the servers itself, and the pause
# between questions about a host that is up, down with servers, or down with none.
_RECOVERY_FIRST: Final = 3
_WHILE_UP: Final = 5
_WHILE_DOWN: Final = 15
_WHILE_EMPTY: Final = 60
# After a power cut every host is due, and starting their servers must not wait for all that.
_HOSTS_AT_ONCE: Final = 5
# In report intervals. Nova logs an error when it is asked about a guest that does not run, and
# it finds those by itself within a minute of its start.
_PROBE_AFTER: Final = 9
_SET_ASIDE: Final = ("paused", "suspended", "rescued", "shelved", "shelved_offloaded")


class ServerWatch:
    def __init__(self, engine: EngineContext) -> None:
        self._engine = engine
        self._db = engine.runtime.db
        self._options = engine.runtime.conf.host_failure
        # When Nova was last asked about each host, and about each guest.
        self._asked: dict[str, datetime] = {}
        self._probed: dict[str, datetime] = {}
        self._unanswered: set[str] = set()
        # The last change of each stopped server whose action log has been read since.
        self._unchanged: dict[str, datetime | None] = {}

    def survey(self, seen: Snapshot, with_servers_down: Collection[str]) -> None:
        hosts, due, asked = {host.name: host for host in seen.hosts}, [], {}
        for host in (host for _, members in seen.members() for host in members):
            cause, followed = known_cause(seen, host), host.uuid in with_servers_down
            if not (cause or followed) or self._is_left_to_recovery(seen, host):
                continue
            pause = _WHILE_DOWN if followed else _WHILE_EMPTY
            if host.down_since is None or host.uuid in self._unanswered:
                pause = _WHILE_UP
            if last := self._asked.get(host.uuid):
                asked[host.uuid] = last
            if last is None or abs(seen.now - last) >= self._intervals(pause):
                due.append((last.timestamp() if last else 0, host, cause))
        self._asked = asked
        for _, host, cause in sorted(due, key=lambda each: each[0])[:_HOSTS_AT_ONCE]:
            asked[host.uuid] = seen.now
            try:
                self._ask(seen, host, cause, hosts)
            except CloudError:
                self._unanswered.add(host.uuid)
                return
            self._unanswered.discard(host.uuid)
        if not with_servers_down:
            self._probed.clear()
            self._unchanged.clear()

    def _intervals(self, count: int) -> timedelta:
        return timedelta(seconds=count * self._options.detection_interval)

    def _is_left_to_recovery(self, seen: Snapshot, host: Host) -> bool:
        """Nova is never slower to move servers for the sake of these questions."""
        recovery = seen.recoveries.get(host.uuid)
        if recovery and recovery.has(ServerList):
            paused = seen.segments[host.segment_uuid].paused
            return recovery.status is Status.RUNNING and not (recovery.has(Staying) or paused)
        since = recovery.created_at if recovery else host.down_since
        return bool(since and abs(seen.now - since) < self._intervals(_RECOVERY_FIRST))

    def _ask(
        self, seen: Snapshot, host: Host, cause: Cause | None, hosts: Mapping[str, Host]
    ) -> None:
        nova = self._engine.compute
        outages, busy = self._db.read(
            lambda tx: (
                OUTAGES.select(tx, host_uuid=host.uuid, ended_at=None),
                {work.uuid for work in unfinished(tx, host_uuid=host.uuid)},
            )
        )
        here = {server.id: server for server in nova.servers_on(host.name)}
        known = {outage.instance_uuid for outage in outages}
        new = [
            s for s in here.values() if s.id not in known and planning.wanted_state(s) == "active"
        ]
        if cause and new:
            self._db.write(partial(self._begin, host, new, cause))
        for outage in outages:
            if outage.cause is Cause.CRASH and outage.work_uuid in busy:
                continue
            with suppress(CloudFault):
                server = here.get(outage.instance_uuid) or nova.server(outage.instance_uuid)
                if ending := self._ending(seen, outage, server, hosts):
                    self._db.write(partial(_end, outage, *ending))

    def _begin(self, seen_host: Host, servers: list[Server], cause: Cause, tx: Tx) -> None:
        # The host may have come back while Nova answered.
        for host in HOSTS.select(tx, uuid=seen_host.uuid, down_since=seen_host.down_since):
            began_at = last_sign_of_life(self._engine, host, tx.now)
            downtime.begin_outages(tx, host, servers, cause, began_at)

    def _ending(
        self, seen: Snapshot, outage: ServerOutage, server: Server | None, hosts: Mapping[str, Host]
    ) -> tuple[Ending, datetime | None] | None:
        """How the outage has ended, and when if that was before now."""
        nova, since = self._engine.compute, outage.nova_time
        if server is None or server.vm_state in ("deleted", "soft-delete"):
            return Ending.DELETED, None
        if server.task_state or server.vm_state == "error":
            return None
        if server.vm_state in _SET_ASIDE:
            return Ending.STOPPED, None
        if server.vm_state == "stopped":
            # A restart that has failed leaves a stop of ours, which Nova's log shows as a user's.
            if outage.cause is Cause.CRASH or self._unchanged.get(server.id) == server.updated_at:
                return None
            if (stop := last_stop(nova, server)) and not stop.by_nova and stop.at > since:
                return Ending.STOPPED, None
            self._unchanged[server.id] = server.updated_at
            return None
        host = hosts.get(server.host or "")
        if host and host.down_since:
            return None
        if server.host != outage.host_name or started_since(nova, server, since):
            return Ending.RUNNING, None
        # A guest that hangs still runs, for its hypervisor.
        if host and outage.cause is not Cause.CRASH and self._came_back_with(seen, host, server):
            return Ending.RUNNING, host.back_since
        return None

    def _came_back_with(self, seen: Snapshot, host: Host, server: Server) -> bool:
        """Nova may resume guests when it starts, and shows a dead one as active until it looks."""
        pause = timedelta(seconds=_PROBE_AFTER * self._options.report_interval)
        latest = max(filter(None, (host.back_since, self._probed.get(server.id))), default=None)
        if latest and abs(seen.now - latest) < pause:
            return False
        self._probed[server.id] = seen.now
        runs = self._engine.compute.guest_runs(server.id)
        # Without an answer, Nova's own look has had `power_sync_wait` to find it stopped.
        return host.back_since is None if runs is None else runs


def _end(outage: ServerOutage, ending: Ending, at: datetime | None, tx: Tx) -> None:
    downtime.end_outages(tx, OUTAGES.select(tx, id=outage.id, ended_at=None), ending, at)
