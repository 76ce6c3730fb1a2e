import ssl
from collections.abc import Iterator
from typing import Self

from baremetal_ha.model.json import JsonObject
from baremetal_ha.sim.rack.ipmi.bmc import IpmiBmc
from baremetal_ha.sim.rack.machine import Machine
from baremetal_ha.sim.rack.network import Network
from baremetal_ha.sim.rack.pdu import Pdu
from baremetal_ha.sim.rack.quirks import Quirks
from baremetal_ha.sim.rack.recorded import RecordedBmc
from baremetal_ha.sim.rack.redfish.bmc import RedfishBmc
from baremetal_ha.sim.rack.redfish.http import SYSTEM


class Rack:
    """A machine answers from the moment it is added until the rack is stopped."""

    def __init__(self, host: str = "127.0.0.1") -> None:
        self._network = Network(host)
        self.machines: dict[str, Machine] = {}
        self.redfish: dict[str, RedfishBmc] = {}
        self.ipmi: dict[str, IpmiBmc] = {}

    def add(
        self,
        name: str | None = None,
        *,
        on: bool = False,
        ipmi: bool = False,
        nics: int = 1,
        macs: tuple[str, ...] = (),
        quirks: Quirks | None = None,
        tls: ssl.SSLContext | None = None,
        port: int = 0,
    ) -> Machine:
        """A machine added with `on` is already running, so no listener hears it boot."""
        number = len(self.machines) + 1
        name = name or f"machine-{number}"
        if name in self.machines:
            raise ValueError(f"The rack already has a machine named {name}")
        macs = macs or tuple(
            bytes([0x52, 0x54, 0, nic, *number.to_bytes(2)]).hex(":") for nic in range(nics)
        )
        machine = self.machines[name] = Machine(name, macs, quirks or Quirks(), on=on)
        self.redfish[name] = RedfishBmc(machine, tls)
        authority = self._network.authority(
            self._network.listen_tcp(self.redfish[name].serve, port)
        )
        machine.access["redfish"] = {
            "redfish_address": f"{'https' if tls else 'http'}://{authority}",
            "redfish_system_id": SYSTEM,
            "redfish_username": machine.username,
            "redfish_password": machine.password,
        }
        if ipmi:
            self.ipmi[name] = IpmiBmc(machine)
            machine.access["ipmi"] = {
                "ipmi_address": self._network.host,
                "ipmi_port": self._network.listen_udp(self.ipmi[name].lan.receive),
                "ipmi_username": machine.username,
                "ipmi_password": machine.password,
            }
        return machine

    def add_recording(self, pages: JsonObject, port: int = 0) -> RecordedBmc:
        bmc = RecordedBmc(pages)
        bmc.url = f"http://{self._network.authority(self._network.listen_tcp(bmc.serve, port))}"
        return bmc

    def add_pdu(self) -> Pdu:
        pdu = Pdu()
        pdu.url = f"http://{self._network.authority(self._network.listen_tcp(pdu.serve))}"
        return pdu

    def stop(self) -> None:
        self._network.close()

    def __getitem__(self, name: str) -> Machine:
        return self.machines[name]

    def __iter__(self) -> Iterator[Machine]:
        return iter(self.machines.values())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
