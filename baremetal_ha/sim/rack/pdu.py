import socket

from baremetal_ha.sim.rack.machine import Machine, Outlet
from baremetal_ha.sim.rack.redfish import http
from baremetal_ha.sim.rack.redfish.http import ROOT, Refusal, Reply, Request

OUTLETS = f"{ROOT}/PowerEquipment/RackPDUs/1/Outlets"


class Pdu:
    """A Redfish power strip. A machine loses mains when all of its outlets, on any PDU, are off."""

    username = "pdu-admin"
    password = "pdu-secret"

    def __init__(self) -> None:
        self.url = ""
        self.silent = False
        self._outlets: dict[str, tuple[Outlet, Machine]] = {}

    def plug(self, machine: Machine, *, listed: bool = True) -> Outlet:
        """Feed the machine from a new outlet. If `listed`, its driver_info() then names it."""
        outlet = Outlet()
        path = f"{OUTLETS}/A{len(self._outlets) + 1}"
        self._outlets[path] = outlet, machine
        machine.feeds.append(outlet)
        if not listed:
            return outlet
        machine.access["pdu"] = {
            "pdu_outlets": [*machine.access.get("pdu", {}).get("pdu_outlets", []), self.url + path],
            "pdu_username": self.username,
            "pdu_password": self.password,
        }
        return outlet

    def serve(self, connection: socket.socket) -> None:
        http.converse(connection, self._answer)

    def _answer(self, request: Request) -> Reply:
        if self.silent:
            raise http.Silence
        if request.path == ROOT:
            return Reply({"Id": "RootService", "Name": "Simulated PDU", "RedfishVersion": "1.15.0"})
        if request.basic_credentials != (self.username, self.password):
            raise Refusal(401, "NoValidSession", "Wrong user name or password.")
        path, _, action = request.path.partition("/Actions/")
        if path not in self._outlets:
            raise http.missing(request)
        outlet, machine = self._outlets[path]
        if (request.method, action) == ("POST", "Outlet.PowerControl"):
            self._switch(outlet, machine, request.choice("PowerState", ("On", "Off")))
            return Reply()
        target = f"{path}/Actions/Outlet.PowerControl"
        return http.resource(
            path,
            "Outlet.v1_4_0",
            PowerState="On" if outlet.on else "Off",
            Actions={"#Outlet.PowerControl": {"target": target}},
        )

    def _switch(self, outlet: Outlet, machine: Machine, state: str) -> None:
        outlet.commands.append(state)
        if outlet.stuck:
            return
        outlet.on = state == "On"
        if outlet.on:
            machine.restore_mains()
        elif not any(feed.on for feed in machine.feeds):
            machine.lose_mains()
