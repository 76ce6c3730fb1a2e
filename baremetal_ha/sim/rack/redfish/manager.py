import itertools
from datetime import UTC, datetime, timedelta

from baremetal_ha.model.json import JsonObject
from baremetal_ha.sim.rack.machine import Command, Machine
from baremetal_ha.sim.rack.redfish import http
from baremetal_ha.sim.rack.redfish.events import SUBSCRIPTIONS
from baremetal_ha.sim.rack.redfish.http import MANAGER, ROOT, Reply, Request, Routes, link


class Manager:
    """The BMC's view of itself: its clock and its event subscriptions."""

    def __init__(self, machine: Machine, versions: dict[str, str]) -> None:
        self._machine = machine
        self._versions = versions
        self._numbers = itertools.count(1)
        self.clock_error = timedelta()
        self.subscriptions: dict[str, JsonObject] = {}

    def routes(self) -> Routes:
        return {
            ("GET", f"{ROOT}/Managers"): lambda request: http.collection(request.path, ["1"]),
            ("GET", MANAGER): self._show,
            ("PATCH", MANAGER): self._set_clock,
            ("GET", SUBSCRIPTIONS): lambda _: http.collection(SUBSCRIPTIONS, self.subscriptions),
            ("POST", SUBSCRIPTIONS): self._subscribe,
            ("GET", f"{SUBSCRIPTIONS}/*"): self._show_subscription,
            ("DELETE", f"{SUBSCRIPTIONS}/*"): self._unsubscribe,
        }

    def _show(self, _: Request) -> Reply:
        has_media = self._machine.quirks.media_under == "manager"
        return http.resource(
            MANAGER,
            "Manager.v1_10_0",
            ManagerType="BMC",
            Model="Simulated BMC",
            FirmwareVersion=self._versions["bmc"],
            DateTime=(datetime.now(UTC) + self.clock_error).isoformat(timespec="seconds"),
            DateTimeLocalOffset="+00:00",
            **({"VirtualMedia": link(f"{MANAGER}/VirtualMedia")} if has_media else {}),
        )

    def _set_clock(self, request: Request) -> Reply:
        self._machine.commands.append(Command("redfish", "SetClock", request.body))
        self.clock_error = datetime.fromisoformat(request.require("DateTime")) - datetime.now(UTC)
        return Reply()

    def _subscribe(self, request: Request) -> Reply:
        request.require("Destination")
        request.choice("Protocol", ("Redfish",))
        number = str(next(self._numbers))
        self.subscriptions[number] = request.body
        return Reply(status=201, headers={"Location": f"{SUBSCRIPTIONS}/{number}"})

    def _number(self, request: Request) -> str:
        number = request.path.rpartition("/")[2]
        if number not in self.subscriptions:
            raise http.missing(request)
        return number

    def _show_subscription(self, request: Request) -> Reply:
        fields = self.subscriptions[self._number(request)]
        return http.resource(request.path, "EventDestination.v1_7_0", **fields)

    def _unsubscribe(self, request: Request) -> Reply:
        del self.subscriptions[self._number(request)]
        return Reply()
