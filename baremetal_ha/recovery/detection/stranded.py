"""Keeps an alarm raised for as long as a host is down with servers on it."""

from datetime import datetime, timedelta
from typing import Final

from baremetal_ha.cloud.errors import CloudError
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.host_failure import Judgement, Staying
from baremetal_ha.model.recovery import Status
from baremetal_ha.model.segment import Host, Segment
from baremetal_ha.recovery.detection import presence
from baremetal_ha.recovery.detection.snapshot import Snapshot
from baremetal_ha.recovery.run import EngineContext

# In detection intervals.
_RECOUNT_AFTER: Final = 15
# Each of these says that the host's servers are down, and names a better way out.
_MORE_EXACT: Final = (
    AlarmKind.SILENT,
    AlarmKind.CONFIRMATION,
    AlarmKind.UNFENCED,
    AlarmKind.RESTART_BLOCKED,
    AlarmKind.NOVA_SLOW,
)

_Key = tuple[str, bool]


def _key(seen: Snapshot, host: Host) -> _Key:
    """A recovery moves servers, so a count that was made during it is void once it has ended."""
    return host.uuid, host.uuid in seen.recoveries


class StrandedServers:
    def __init__(self, engine: EngineContext) -> None:
        self._engine = engine
        self._options = engine.runtime.conf.host_failure
        # When Nova was asked, and whether it has servers on the host that should run.
        self._found: dict[_Key, tuple[datetime, bool]] = {}

    def count(self, seen: Snapshot) -> None:
        """Ask Nova. `check` runs on another thread, and uses the answers."""
        fresh_for = timedelta(seconds=_RECOUNT_AFTER * self._options.detection_interval)
        found = {}
        for segment, hosts in seen.members():
            for host in hosts:
                if not self._is_unattended(seen, segment, host):
                    continue
                key = _key(seen, host)
                known = self._found.get(key)
                if known and abs(seen.now - known[0]) < fresh_for:
                    found[key] = known
                else:
                    found[key] = seen.now, self._has_servers(host, known is None or known[1])
        self._found = found

    def check(self, seen: Snapshot, segment: Segment, host: Host, calm: bool) -> None:
        found = self._found.get(_key(seen, host))
        told = any(seen.is_raised(kind, host) for kind in _MORE_EXACT)
        if told or not self._is_unattended(seen, segment, host) or (found and not found[1]):
            seen.clear(AlarmKind.DOWN, host)
        elif found and calm:
            seen.sound(AlarmKind.DOWN, host, _text(seen, segment, host))

    def _is_unattended(self, seen: Snapshot, segment: Segment, host: Host) -> bool:
        if host.down_since is None or host.in_outage:
            return False
        recovery = seen.recoveries.get(host.uuid)
        if recovery is None:
            # Detection may be about to open one.
            return seen.now - host.down_since > timedelta(
                seconds=2 * self._options.detection_interval
            )
        if segment.paused or recovery.status is Status.ERROR:
            return True
        if recovery.get(Judgement).braked or recovery.has(Staying):
            return False
        return seen.now - recovery.created_at >= timedelta(seconds=self._options.nova_alarm_after)

    def _has_servers(self, host: Host, if_unknown: bool) -> bool:
        try:
            servers = self._engine.compute.servers_on(host.name)
        except CloudError:
            return if_unknown
        # An evacuation that fails leaves its server in error.
        return any(
            presence.is_running(s) or (host.failed and s.vm_state == "error") for s in servers
        )


def _text(seen: Snapshot, segment: Segment, host: Host) -> str:
    if (contact := seen.contacts.get(host.name)) and contact.beating:
        return (
            f"Host {host.name} does not report to Nova, so its servers cannot be managed. Its "
            "monitor beats, so look at its nova-compute and its link to the broker."
        )
    text = f"Host {host.name} is down, and so are the servers on it."
    if segment.paused:
        return f"{text} To recover them, run `baremetal-ha segment resume {segment.name}`."
    if host.uuid in seen.recoveries:
        return f"{text} To see what its recovery waits for, run `baremetal-ha explain {host.name}`."
    if host.failed:
        return f"{text} To restart them there, run `baremetal-ha host release {host.name}`."
    return (
        f"{text} They are started again when it returns. To move them instead, run "
        f"`baremetal-ha host recover {host.name}`."
    )
