"""The networking service: an RPC server in front of the switches."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from baremetal_ha.cluster.bus import Methods
from baremetal_ha.cluster.membership import Membership
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.cluster.switches import NETWORKING_TOPIC
from baremetal_ha.model.errors import NotFound
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.member import Role
from baremetal_ha.model.wiring import Wiring
from baremetal_ha.networking.locks import SwitchLocks
from baremetal_ha.networking.rewiring import Rewiring
from baremetal_ha.networking.switch_file import read_switches


class NetworkingService:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._switches = read_switches(runtime.conf)
        self.membership = Membership(runtime, Role.NETWORKING)
        self._locks = SwitchLocks(runtime.db, self.membership)

    def start(self) -> None:
        self.membership.start()
        methods: Methods = {
            "get_switches": self._get_switches,
            "update_port": self._update,
            "update_lag": self._update,
            "reset_port": self._undo,
            "delete_lag": self._undo,
        }
        self.membership.serve(NETWORKING_TOPIC, methods)

    def stop(self) -> None:
        self.membership.stop()

    def _get_switches(self) -> JsonObject:
        return {switch.name: switch.summary for switch in self._switches.values()}

    def _update(self, wiring: JsonObject, **asker: Any) -> None:
        with self._rewiring(wiring["switch_id"], **asker) as rewiring:
            rewiring.update(Wiring.from_json(wiring))

    def _undo(self, wiring: JsonObject, **asker: Any) -> None:
        with self._rewiring(wiring["switch_id"], **asker) as rewiring:
            rewiring.undo(wiring["name"])

    @contextmanager
    def _rewiring(
        self, switch_id: str, node_uuid: str, moment: str, idle_vlan: int | None
    ) -> Iterator[Rewiring]:
        switch = self._switches.get(switch_id)
        if switch is None:
            raise NotFound(f"No switch in the switch_config_file has mac_address {switch_id}.")
        if idle_vlan:
            switch.admit_vlans(idle_vlan)
        with self._locks.take(switch.name) as session:
            check_lease = partial(self.membership.check, session)
            idle_vlan = idle_vlan or switch.native_vlan
            yield Rewiring(self._runtime.db, check_lease, switch, node_uuid, moment, idle_vlan)
