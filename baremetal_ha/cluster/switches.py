"""How other services reach the networking service."""

from typing import Any, Final

from baremetal_ha.cluster.bus import Topic
from baremetal_ha.cluster.ring import RingCache
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.model.errors import Unavailable
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.member import Role
from baremetal_ha.model.wiring import Wiring

NETWORKING_TOPIC: Final = Topic("baremetal_ha.networking", "1.0")


class SwitchClient:
    """`Unavailable` means that trying again may help. Any other `Error` is a refusal."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._ring_cache = RingCache(runtime, Role.NETWORKING)

    def switches(self) -> dict[str, JsonObject]:
        return dict(self._call("", "get_switches"))

    def update(self, wiring: Wiring, **asker: Any) -> None:
        method = "update_lag" if wiring.members else "update_port"
        self._call(wiring.switch_id, method, wiring=wiring.to_json(), **asker)

    def undo(self, wiring: Wiring, **asker: Any) -> None:
        method = "delete_lag" if wiring.members else "reset_port"
        self._call(wiring.switch_id, method, wiring=wiring.to_json(), **asker)

    def _call(self, key: str, method: str, **arguments: Any) -> Any:
        server = self._runtime.db.read(lambda tx: self._ring_cache.ring(tx, fresh=True).owner(key))
        if server is None:
            raise Unavailable("No networking service is running.")
        return self._runtime.bus.call(NETWORKING_TOPIC, server, method, **arguments)
