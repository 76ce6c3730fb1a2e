"""Nova behind its API, as time passes."""

from collections.abc import Callable
from datetime import datetime

from baremetal_ha.sim.cloud import cold_migration, evacuation, hypervisor, live_migration
from baremetal_ha.sim.cloud.fleet import Fleet
from baremetal_ha.sim.cloud.records import EvacuateRequest, Server, Timing

ADVANCE = {
    "evacuation": evacuation.advance,
    "live-migration": live_migration.advance,
    "migration": cold_migration.advance,
}


class Compute(Fleet):
    """Nothing changes between two calls of `tick`. The caller holds the cloud's lock."""

    def __init__(self, timing: Timing, now: Callable[[], datetime]) -> None:
        super().__init__(timing, now)
        self.peak_evacuations = 0
        self._last_states: dict[str, object] = {}

    def evacuate(self, server: Server, request: EvacuateRequest | None = None) -> None:
        evacuation.begin(self, server, request or EvacuateRequest())
        self.peak_evacuations = max(self.peak_evacuations, len(self.evacuations()))

    def tick(self) -> None:
        for host in self.hosts.values():
            hypervisor.tick(self, host)
            if host.working:
                evacuation.take_queued(self, host)
        now = self.now()
        for migration in self.migrations:
            if migration.running and migration.due_at <= now:
                ADVANCE[migration.kind](self, migration)
        for server in self.servers.values():
            if server.task_ends_at and server.task_ends_at <= now:
                hypervisor.finish_power_change(self, server)
            # Tests change records directly, so a change is found rather than announced.
            state = (server.host, server.vm_state, server.task_state, server.locked)
            if self._last_states.setdefault(server.id, state) != state:
                self._last_states[server.id], server.updated_at = state, now
