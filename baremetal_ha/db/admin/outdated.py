"""Takes out of a restored backup whatever would act on a world that has since moved on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Final

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.downtime import OUTAGES
from baremetal_ha.db.queries.fence_states import FENCE_STATES
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.operations import OPERATIONS
from baremetal_ha.db.queries.recovery import HOSTS, SEGMENTS, VMOVES, WATCHES, WORK
from baremetal_ha.db.rows import Rows
from baremetal_ha.model.downtime import Ending
from baremetal_ha.model.move import MoveStatus
from baremetal_ha.model.recovery import UNFINISHED, Status
from baremetal_ha.model.states import State

_ENDED: Final = "The database was restored from a backup made before this had ended."
_MAY_BE_IN_USE: Final = "Restored from a backup. It may have been deployed since."


@dataclass(frozen=True)
class Disarmed:
    """Each is a list of names."""

    interrupted_nodes: Sequence[str]
    available_nodes: Sequence[str]
    released_nodes: Sequence[str]
    interrupted_hosts: Sequence[str]
    paused_segments: Sequence[str]


def disarm(tx: Tx) -> Disarmed:
    def change(rows: Rows[Any], changes: dict[str, Any], **equal: Any) -> list[Any]:
        return [rows.update(tx, each, **changes) for each in rows.select(tx, **equal)]

    # A cleaning that resumed would erase whatever has been deployed since. Without its operation,
    # a conductor moves the node to its failed state and touches no hardware.
    busy = {operation.node_uuid for operation in OPERATIONS.select(tx)}
    OPERATIONS.delete_where(tx)
    available = NODES.select(tx, provision_state=State.AVAILABLE)
    for node in available:
        reason = f"{_MAY_BE_IN_USE} {node.maintenance_reason or ''}".strip()
        # With a fault, the maintenance would end by itself once the BMC answers.
        NODES.update(tx, node, maintenance=True, maintenance_reason=reason, fault=None)
    # A hold, or a recorded power state that is enforced, would turn off a machine that is back.
    before = NODES.select(tx)
    change(NODES, dict.fromkeys(("held_by", "power_state", "powering_on_until")))
    unheld = dict.fromkeys(("held_by", "held_at", "fenced_at", "fenced_through", "fence_error"))
    change(FENCE_STATES, unheld | {"power_on_wanted": False, "commanded_at": None})

    # They stay due, so that an engine takes our locks off their servers.
    failed = {"status": Status.FAILED, "message": _ENDED}
    ended = failed | {"open_key": None, "awaiting": None}
    works = change(WORK, ended, status=UNFINISHED)
    unended = (MoveStatus.PENDING, MoveStatus.ONGOING)
    change(VMOVES, failed | {"status": MoveStatus.FAILED}, status=unended)
    change(HOSTS, dict.fromkeys(("claimed_by", "dumping_for", "last_heard", "back_since")))
    # Nobody knows how long they lasted. A server that is still down gets a new one.
    for outage in OUTAGES.select(tx, ended_at=None):
        OUTAGES.update(
            tx, outage, ended_at=outage.created_at, ending=Ending.GIVEN_UP, open_key=None
        )
    # Servers that have stopped since the backup are not ours to start.
    WATCHES.delete_where(tx)
    return Disarmed(
        [node.label for node in before if node.uuid in busy],
        [node.label for node in available],
        [node.label for node in before if node.held_by],
        [work.host_name for work in works],
        [segment.name for segment in change(SEGMENTS, {"paused": True}, paused=False)],
    )
