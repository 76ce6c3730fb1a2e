"""How other services reach the conductor that owns a node."""

import time
from collections.abc import Callable
from typing import Any, Final, TypeVar

from baremetal_ha.cluster.bus import Topic
from baremetal_ha.cluster.ring import RingCache
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.conf import Config
from baremetal_ha.db.admin.disks import require_room
from baremetal_ha.db.database import Tx
from baremetal_ha.model.errors import Invalid, NodeLocked, Unavailable
from baremetal_ha.model.member import Role
from baremetal_ha.model.node import Node

CONDUCTOR_TOPIC: Final = Topic("baremetal_ha.conductor", "1.0")


class ConductorClient:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._conf = runtime.conf
        self.ring_cache = RingCache(runtime, Role.CONDUCTOR)

    def find_owner(self, tx: Tx, node: Node) -> str | None:
        key = (node.uuid, node.driver, node.conductor_group)
        ring = self.ring_cache.ring
        return ring(tx).owner(*key) or ring(tx, fresh=True).owner(*key)

    def owner(self, tx: Tx, node: Node) -> str:
        if name := self.find_owner(tx, node):
            return name
        if not self.ring_cache.ring(tx).members:
            # A full disk would explain it: no conductor can then renew its lease.
            require_room(self._conf)
            raise Unavailable("No conductor is running. Start one, and try again.")
        group = f" in conductor group {node.conductor_group}" if node.conductor_group else ""
        raise Invalid(f"No running conductor{group} supports driver {node.driver}.")

    def wake(self, tx: Tx, node: Node) -> None:
        """Once `tx` commits, tell the owner to look at its due operations and fences."""
        if name := self.find_owner(tx, node):
            bus, protected = self._runtime.bus, node.protected_host is not None
            tx.after_commit(lambda: bus.cast(CONDUCTOR_TOPIC, name, "wake", guards=protected))

    def call(self, node: Node, method: str, /, **arguments: Any) -> Any:
        """Call the owner, which gets `node_uuid` besides the arguments."""
        name = self._runtime.db.read(lambda tx: self.owner(tx, node))
        return self._runtime.bus.call(
            CONDUCTOR_TOPIC, name, method, node_uuid=node.uuid, **arguments
        )


T = TypeVar("T")

FIRST_PAUSE: Final = 0.01
LONGEST_PAUSE: Final = 0.25


def refuse_if_reserved(node: Node) -> None:
    if node.reservation:
        raise NodeLocked(
            f"Node {node.label} is locked by host {node.reservation}. "
            "Try again when its current operation has ended."
        )


def patiently(conf: Config, attempt: Callable[[], T]) -> T:
    """Repeat `attempt` for as long as it raises `NodeLocked` and the options allow."""
    options, pause = conf.conductor, FIRST_PAUSE
    patience = options.node_locked_retry_attempts * options.node_locked_retry_interval
    give_up = time.monotonic() + patience
    while True:
        try:
            return attempt()
        except NodeLocked:
            if time.monotonic() >= give_up:
                raise
        time.sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE)
