"""What every topic's endpoint shares, and the two small ones."""

from typing import Any, Final

from baremetal_ha.api.call import Call
from baremetal_ha.api.instance_ha.notifications import NOTIFICATION, in_detail, parse_report
from baremetal_ha.cloud.clients import Cloud
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.inventory.switching import Switching
from baremetal_ha.model import request_ids
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.wiring import VLAN_IDS, Vlans, Wiring
from baremetal_ha.policy.enforcer import Policy
from baremetal_ha.recovery.notifications import Notifications
from baremetal_ha.rpc.engine import Engine
from baremetal_ha.rpc.networking import Networking
from baremetal_ha.rpc.topic import PublicTopic
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.ports import SwitchId
from baremetal_ha.schemas.types import Integer, ListOf, Text

_VLAN: Final = Integer(VLAN_IDS[0], VLAN_IDS[-1])
_WIRING: Final = Object(
    Field("switch_id", SwitchId()),
    Field("name", Text()),
    Field("native_vlan", _VLAN),
    Field("allowed_vlans", ListOf(_VLAN, max_items=len(VLAN_IDS))),
    Field("members", ListOf(Text(), 1, 64)),
    extra=True,
)


class Endpoint(PublicTopic):
    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        self._conf, self._policy = runtime.conf, policy

    @property
    def _caller(self) -> Caller:
        # The broker has authenticated the caller.
        return Caller(trusted=True, request_id=request_ids.current())

    @property
    def _call(self) -> Call:
        return Call(
            caller=self._caller,
            version=self.api_version,
            base_url=(self._conf.api.public_endpoint or "").rstrip("/"),
            conf=self._conf,
            policy=self._policy,
        )

    def _parse(self, form: Object, **arguments: Any) -> JsonObject:
        return form.parse(given(**arguments), self.api_version)


def given(**values: Any) -> JsonObject:
    return {name: value for name, value in values.items() if value is not None}


class EngineEndpoint(Endpoint, Engine):
    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        super().__init__(runtime, policy)
        self._notifications = Notifications(runtime, policy, Cloud(runtime.conf))

    def process_notification(self, notification: JsonObject) -> JsonObject:
        report = parse_report({"notification": notification}, call := self._call)
        return NOTIFICATION.resource.render(self._notifications.report(call.caller, *report), call)

    def get_notification(self, notification_id: str) -> JsonObject:
        found = self._notifications.with_timeline(self._caller, notification_id)
        return dict(in_detail(*found, self._call)["notification"])


class NetworkingEndpoint(Endpoint, Networking):
    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        super().__init__(runtime, policy)
        self._switching = Switching(runtime)

    def get_switches(self) -> JsonObject:
        return self._switching.switches()

    def update_port(
        self,
        node_id: str,
        switch_id: str,
        port_name: str,
        native_vlan: int,
        allowed_vlans: list[int] | None = None,
    ) -> None:
        self._wire(node_id, native_vlan, allowed_vlans, switch_id=switch_id, name=port_name)

    def reset_port(self, node_id: str, switch_id: str, port_name: str) -> None:
        self._switching.undo(node_id, **self._parse(_WIRING, switch_id=switch_id, name=port_name))

    def update_lag(
        self,
        node_id: str,
        switch_id: str,
        lag_name: str,
        members: list[str],
        native_vlan: int,
        allowed_vlans: list[int] | None = None,
        lacp: bool = True,
    ) -> None:
        lag = {"switch_id": switch_id, "name": lag_name, "members": members, "lacp": lacp}
        self._wire(node_id, native_vlan, allowed_vlans, **lag)

    def delete_lag(self, node_id: str, switch_id: str, lag_name: str) -> None:
        self.reset_port(node_id, switch_id, lag_name)

    def _wire(self, node_id: str, native: int, allowed: list[int] | None, **place: Any) -> None:
        fields = self._parse(_WIRING, native_vlan=native, allowed_vlans=allowed or [], **place)
        vlans = Vlans(fields.pop("native_vlan"), sorted({*fields.pop("allowed_vlans")} - {native}))
        self._switching.update(node_id, Wiring(**fields, vlans=vlans))
