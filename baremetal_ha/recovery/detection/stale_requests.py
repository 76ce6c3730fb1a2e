"""Mends what a dead destination does when it returns and takes the request that waited for it.

The server has moved on since. The old request fails, and Nova marks the server as in error,
although its guest runs undisturbed.
"""

import logging
from contextlib import suppress
from datetime import datetime
from typing import Final

from baremetal_ha.cloud.compute import Server
from baremetal_ha.cloud.errors import CloudError
from baremetal_ha.db.queries.recovery import moves_that_lost_a_destination
from baremetal_ha.model.move import MoveStatus, VMove
from baremetal_ha.model.segment import Host
from baremetal_ha.recovery.detection.snapshot import Snapshot
from baremetal_ha.recovery.reporting import alarms
from baremetal_ha.recovery.run import EngineContext

LOG = logging.getLogger(__name__)

# Nova's words when the destination finds that the server is no longer being rebuilt.
_TOO_LATE: Final = "Conflict updating instance"


class StaleRequests:
    def __init__(self, engine: EngineContext) -> None:
        self._engine = engine
        # For each return of a host: the moves that are still to be watched.
        self._watched: dict[tuple[str, datetime], list[VMove]] = {}

    def mend(self, seen: Snapshot) -> None:
        watched = {}
        for _, hosts in seen.members():
            for host in hosts:
                if host.back_since:
                    key = host.uuid, host.back_since
                    moves = self._watched[key] if key in self._watched else self._sent_to(host)
                    watched[key] = [move for move in moves if not self._settle(host, move)]
        self._watched = watched

    def _sent_to(self, host: Host) -> list[VMove]:
        return [
            move
            for move in self._engine.runtime.db.read(moves_that_lost_a_destination)
            if move.status is MoveStatus.SUCCEEDED and move.wanted_state != "error"
            if any(attempt.get("lost_to") == host.name for attempt in move.attempts)
        ]

    def _settle(self, host: Host, move: VMove) -> bool:
        """Return whether the move needs no further look."""
        nova = self._engine.compute
        with suppress(CloudError):
            server = nova.server(move.instance_uuid)
            if server is None or server.host != move.dest_host:
                return True
            if server.vm_state != "error":
                return False
            if self._is_false_error(server):
                nova.reset_state(server.id, "active")
                LOG.info("Server %s runs, so the error from %s is reset", server.id, host.name)
            else:
                text = (
                    f"It is in error since host {host.name}, to which it was once sent, returned."
                )
                self._engine.runtime.db.write(
                    lambda tx: alarms.about_server(tx, host, server.id, server.name, text)
                )
            return True
        return False

    def _is_false_error(self, server: Server) -> bool:
        if server.shut_down:
            return False
        if not server.rebuilding:
            return _TOO_LATE in (server.fault or "")
        # The old request can also leave its task behind, and Nova then shows no fault. A real
        # rebuild has an entry in the action log, and a real evacuation needs a dead host.
        pulse = self._engine.heartbeats.latest.get(server.host or "")
        actions = self._engine.compute.actions(server.id)
        last = next((each.name for each in actions if each.name not in ("lock", "unlock")), None)
        return last == "evacuate" and pulse is not None and pulse.service.up
