"""Moves the members of a server group one at a time.

Nova's scheduler does not see moves in progress, so it could send two members to one host.
"""

from collections.abc import Sequence

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import VMOVES
from baremetal_ha.model.move import MoveStatus, MoveType, VMove


class GroupBusy(Exception):
    """Another member of the server's group is moving."""


def busy(tx: Tx, moves: Sequence[VMove]) -> set[str]:
    """The groups of these moves that have a member on its way, whichever host it leaves."""
    return {other.server_group or "" for other in _rivals(tx, moves) if other.in_flight}


def claim(tx: Tx, move: VMove) -> None:
    for other in _rivals(tx, [move]):
        if other.id != move.id:
            if other.in_flight:
                raise GroupBusy
            # Of two flows that claim the group at once, only one can commit.
            VMOVES.touch(tx, other)


def _rivals(tx: Tx, moves: Sequence[VMove]) -> list[VMove]:
    if not (groups := {move.server_group for move in moves if move.server_group}):
        return []
    unended = [MoveStatus.PENDING, MoveStatus.ONGOING]
    found = VMOVES.select(tx, server_group=groups, status=unended)
    if moves[0].type != MoveType.EVACUATION:
        return found
    # A server that is down does not wait for a migration, which can take minutes. Its destination
    # checks the group once more, and counts the migrations that are on their way to it.
    return [other for other in found if other.type == MoveType.EVACUATION]
