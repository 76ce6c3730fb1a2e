"""What an evacuation has to know about the host that its servers leave."""

from collections.abc import Mapping
from datetime import datetime
from typing import Protocol

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import HOSTS
from baremetal_ha.recovery.detection.heartbeats import Pulse
from baremetal_ha.recovery.segments import links


class CannotMove(Exception):
    """No further server is to leave the host. The message says why they stay."""


class Source(Protocol):
    """Each method raises `Wait` or `CannotMove` unless servers may leave now."""

    def heed_outage(self) -> None: ...

    def uphold_fence(self, known: Pulse | None = None) -> Pulse:
        """`known` saves asking Nova for the host's heartbeat."""


def proved_off(tx: Tx, pulses: Mapping[str, Pulse]) -> dict[str, datetime]:
    """The hosts whose own recoveries have proved them off, each with the start of its hold."""
    forced_down = [name for name, pulse in pulses.items() if pulse.service.forced_down]
    return {
        host.name: fencing.held_at
        for host in HOSTS.select(tx, name=forced_down, on_maintenance=True, link_suspended=None)
        if host.failed
        and (fencing := links.fence_state_of(tx, host))
        and fencing.fenced_at
        and fencing.held_at
    }
