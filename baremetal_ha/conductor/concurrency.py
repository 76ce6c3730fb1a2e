"""Ironic's limits on how many nodes are deployed or cleaned at one time."""

from typing import Final

from baremetal_ha.conf import Config
from baremetal_ha.db import brake
from baremetal_ha.db.database import Tx
from baremetal_ha.model.errors import Unavailable
from baremetal_ha.model.node import Node
from baremetal_ha.model.states import Verb
from baremetal_ha.model.steps import Kind

_DEPLOY: Final = ("max_concurrent_deploy", "deployed", (Kind.DEPLOY,))
_CLEAN: Final = ("max_concurrent_clean", "torn down or cleaned", (Kind.TEAR_DOWN, Kind.CLEAN))
# As in Ironic, `provide` is never refused, though its cleaning counts.
_LIMITS: Final = {
    Verb.ACTIVE: _DEPLOY,
    Verb.REBUILD: _DEPLOY,
    Verb.DELETED: _CLEAN,
    Verb.CLEAN: _CLEAN,
}
# With more room than this, the requests that one count can miss cannot fill it. They then need
# not all write the same row, which would make them take turns.
_AMPLE_ROOM: Final = 128


def check_room(tx: Tx, conf: Config, node: Node, verb: Verb) -> None:
    if verb not in _LIMITS:
        return
    (option, done, kinds), options = _LIMITS[verb], conf.conductor
    group = node.conductor_group if options.max_concurrent_per_conductor_group else None
    room = options[option] - brake.under_way(tx, kinds, group)
    if room <= 0:
        raise Unavailable(
            f'Node {node.label} cannot take "{verb}" now: as many nodes are being {done} as '
            f"[conductor] {option} allows. Try again when one has ended."
        )
    if room <= _AMPLE_ROOM:
        brake.store(tx, brake.site_brake(tx))
