"""The provision state table: what each verb does in each state."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Final

from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.node import Node
from baremetal_ha.model.states import State as S
from baremetal_ha.model.states import Verb
from baremetal_ha.model.steps import Kind


@dataclass(frozen=True)
class Begin:
    """Start an operation, in place of any that waits."""

    kind: Kind
    target: S


class Steer(Enum):
    """Act on the operation that the node is in."""

    ABORT = auto()
    UNHOLD = auto()


# A bare state is entered at once.
Move = Begin | Steer | S

_RESCUED: Final = (S.RESCUE, S.RESCUE_FAILED, S.UNRESCUE_FAILED)
_HELD: Final = (S.DEPLOY_HOLD, S.CLEAN_HOLD, S.SERVICE_HOLD)
_WAITING: Final = (S.DEPLOY_WAIT, S.CLEAN_WAIT, S.SERVICE_WAIT, S.RESCUE_WAIT, S.INSPECT_WAIT)
_DEPLOYED: Final = (S.ACTIVE, S.ERROR, S.DEPLOY_FAILED)

_ROWS: Final[tuple[tuple[Verb, tuple[S, ...], Move], ...]] = (
    (Verb.MANAGE, (S.ENROLL,), Begin(Kind.VERIFY, S.MANAGEABLE)),
    (Verb.MANAGE, (S.AVAILABLE, S.CLEAN_FAILED, S.INSPECT_FAILED, S.ADOPT_FAILED), S.MANAGEABLE),
    (Verb.PROVIDE, (S.MANAGEABLE,), Begin(Kind.CLEAN, S.AVAILABLE)),
    (Verb.CLEAN, (S.MANAGEABLE,), Begin(Kind.CLEAN, S.MANAGEABLE)),
    (Verb.INSPECT, (S.MANAGEABLE, S.INSPECT_FAILED), Begin(Kind.INSPECT, S.MANAGEABLE)),
    (Verb.ADOPT, (S.MANAGEABLE, S.ADOPT_FAILED), Begin(Kind.ADOPT, S.ACTIVE)),
    (Verb.ACTIVE, (S.AVAILABLE, S.DEPLOY_FAILED), Begin(Kind.DEPLOY, S.ACTIVE)),
    (Verb.REBUILD, _DEPLOYED, Begin(Kind.DEPLOY, S.ACTIVE)),
    (
        Verb.DELETED,
        (*_DEPLOYED, *_RESCUED, S.DEPLOY_WAIT, S.RESCUE_WAIT, S.SERVICE_WAIT, S.SERVICE_FAILED),
        Begin(Kind.TEAR_DOWN, S.AVAILABLE),
    ),
    (Verb.RESCUE, (S.ACTIVE, S.SERVICE_FAILED, *_RESCUED), Begin(Kind.RESCUE, S.RESCUE)),
    (Verb.UNRESCUE, _RESCUED, Begin(Kind.UNRESCUE, S.ACTIVE)),
    (Verb.SERVICE, (S.ACTIVE, S.SERVICE_FAILED, S.SERVICE_HOLD), Begin(Kind.SERVICE, S.ACTIVE)),
    (Verb.UNHOLD, _HELD, Steer.UNHOLD),
    (Verb.ABORT, (*_WAITING, *_HELD), Steer.ABORT),
    # Servicing with no steps of its own only hands the machine back to its tenant.
    (Verb.ABORT, (S.SERVICE_FAILED,), Begin(Kind.SERVICE, S.ACTIVE)),
)

TRANSITIONS: Final[dict[tuple[S, Verb], Move]] = {
    (state, verb): move for verb, states, move in _ROWS for state in states
}


_AT_REST: Final = (S.MANAGEABLE, S.AVAILABLE, S.ACTIVE)
_SERVICING: Final = (S.SERVICE_WAIT, S.SERVICE_HOLD, S.SERVICE_FAILED)


def moves_of(node: Node) -> dict[Verb, Move]:
    """A protected host's node is also inspected and serviced, and then returns to its state."""
    state, origin = node.provision_state, node.target_provision_state
    moves = {verb: TRANSITIONS[state, verb] for verb in Verb if (state, verb) in TRANSITIONS}
    if node.protected_host and state in _AT_REST:
        return moves | {
            Verb.INSPECT: Begin(Kind.INSPECT, state),
            Verb.SERVICE: Begin(Kind.SERVICE, state),
        }
    # The next two hold even once the host is unlinked, or the node would end in a false state.
    if state is S.INSPECT_FAILED and origin and origin is not S.MANAGEABLE:
        return {Verb.INSPECT: Begin(Kind.INSPECT, origin), Verb.ABORT: origin}
    if state in _SERVICING and origin and origin is not S.ACTIVE:
        own: dict[Verb, Move] = {Verb.SERVICE: Begin(Kind.SERVICE, origin), Verb.ABORT: origin}
        return {
            verb: move if isinstance(move, Steer) else own[verb]
            for verb, move in moves.items()
            if isinstance(move, Steer) or verb in own
        }
    return moves


def move_for(node: Node, verb: Verb) -> Move:
    moves, state = moves_of(node), node.provision_state
    if verb in moves:
        return moves[verb]
    way_out = f"It accepts: {', '.join(moves)}." if moves else "Wait for that to end."
    raise Invalid(f'Node {node.label} cannot take "{verb}" in state "{state}". {way_out}')
