"""What a server's action log in Nova tells about who stopped or started it."""

from collections.abc import Collection
from datetime import datetime
from typing import Final

from baremetal_ha.cloud.compute import Compute, Server, ServerAction

STARTS: Final = frozenset(
    {"start", "reboot", "unpause", "resume", "rebuild", "create", "unshelve", "unrescue", "restore"}
)
ARRIVALS: Final = STARTS | {"evacuate", "live-migration", "migrate", "resize", "revertResize"}


def last_stop(nova: Compute, server: Server) -> ServerAction | None:
    return next((action for action in nova.actions(server.id) if action.name == "stop"), None)


def stopped_by_nova_since(nova: Compute, server: Server, since: datetime) -> bool:
    """Whether it ran until Nova found its guest gone, and nobody has touched it since."""
    # Nova shows a server's time in whole seconds.
    unchanged = server.updated_at and server.updated_at < since.replace(microsecond=0)
    if server.vm_state != "stopped" or unchanged:
        return False
    changes = [a for a in nova.actions(server.id) if a.name in {"stop", "pause", *STARTS}]
    if not changes or changes[0].name != "stop":
        return False
    # A paused server was not running, and must not start afresh unasked.
    was_paused = len(changes) > 1 and changes[1].name == "pause"
    return changes[0].by_nova and changes[0].at >= since and not was_paused


def started_since(
    nova: Compute, server: Server, since: datetime, names: Collection[str] = STARTS
) -> bool:
    return any(a.name in names and a.at > since for a in nova.actions(server.id))
