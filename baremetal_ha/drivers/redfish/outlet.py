from collections.abc import Callable, Sequence
from typing import Final

from sushy.exceptions import HTTPError

from baremetal_ha.drivers.bmc.fields import Fields, driver_info
from baremetal_ha.drivers.fence import FenceMethod
from baremetal_ha.drivers.redfish.access import Access, read_access
from baremetal_ha.drivers.redfish.bmc import Bmc
from baremetal_ha.drivers.redfish.power import power_of
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import Power
from baremetal_ha.outbound import authors

EXAMPLE: Final = "https://pdu1/redfish/v1/PowerEquipment/RackPDUs/1/Outlets/A1"
MAX_OUTLETS: Final = 16


class RedfishOutlet(FenceMethod):
    """Outlets of Redfish PDUs, from `pdu_outlets` and the other `pdu_` keys of driver_info."""

    def devices(self, node: Node) -> Sequence[JsonObject]:
        fields = driver_info(node)
        outlets = fields.values.get("pdu_outlets") or []
        if isinstance(outlets, str):
            outlets = outlets.replace(",", " ").split()
        if not isinstance(outlets, list) or len(outlets) > MAX_OUTLETS:
            raise fields.invalid("pdu_outlets", f"must be a list of up to {MAX_OUTLETS} URLs")
        shared = {key: value for key, value in fields.values.items() if key.startswith("pdu_")}
        if authors.wrote(node, "pdu_outlets"):
            shared["guarded"] = True
        devices = [shared | {"pdu_outlets": url} for url in outlets]
        found = {self._access(Fields(device, fields.source)) for device in devices}
        # The slip would leave the other feed on, under a proof that both are off.
        if len(found) < len(devices):
            raise fields.invalid("pdu_outlets", "names an outlet twice")
        return devices

    def read(self, device: JsonObject) -> Power | None:
        with self._connect(device, lambda: None) as pdu:
            return power_of(pdu.read(pdu.system_path))

    def switch(self, device: JsonObject, power: Power, check_lease: Callable[[], None]) -> None:
        with self._connect(device, check_lease) as pdu:
            target = pdu.action(pdu.read(pdu.system_path), "Outlet.PowerControl")
            try:
                pdu.post(target, {"PowerState": "On" if power is Power.ON else "Off"})
            except HTTPError:
                if power_of(pdu.read(pdu.system_path)) is not power:
                    raise

    def _access(self, fields: Fields) -> Access:
        guarded = "guarded" in fields.values
        access = read_access(fields, "pdu_outlets", "pdu_", self.context.conf, guarded=guarded)
        # A system or a whole circuit also has a PowerState, and is not one machine's feed.
        if "/Outlets/" not in (access.path or ""):
            raise fields.invalid("pdu_outlets", f"must hold outlets' URLs, such as {EXAMPLE}")
        return access

    def _connect(self, device: JsonObject, check_lease: Callable[[], None]) -> Bmc:
        access = self._access(Fields(device, "driver_info"))
        user = f"{access.service.name}{access.path}"
        return Bmc(self.context, access, user, check_lease, urgent=True)
