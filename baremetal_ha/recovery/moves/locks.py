"""Our locks on servers. Each carries a reason that tells it from anybody else's."""

from typing import Final

from baremetal_ha.cloud.compute import Server
from baremetal_ha.cloud.errors import CloudRefused
from baremetal_ha.model.recovery import EntryKind, Notification
from baremetal_ha.recovery.run import Run

_PREFIX: Final = "baremetal-ha recovery "


def holder(server: Server) -> str | None:
    """The recovery that has the server locked."""
    reason = server.locked_reason or ""
    return reason.removeprefix(_PREFIX) if server.locked and reason.startswith(_PREFIX) else None


def lock(run: Run[Notification], server: Server) -> None:
    """Save the intent first. A lock that is there already stays as it is."""
    if not server.locked:
        run.nova.lock(server.id, _PREFIX + run.work.uuid)


def unlock(run: Run[Notification], server: Server | None) -> None:
    if server is None or holder(server) != run.work.uuid:
        return
    try:
        run.nova.unlock(server.id)
    except CloudRefused as error:
        if error.status != 404:
            run.tell(f"Server {server.id} stays locked. {error}", EntryKind.EVIDENCE)
