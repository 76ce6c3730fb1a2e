import itertools
from collections.abc import Callable

from baremetal_ha.model.json import JsonObject
from baremetal_ha.sim.rack.machine import Command, Machine
from baremetal_ha.sim.rack.redfish import http
from baremetal_ha.sim.rack.redfish.http import SYSTEM, Refusal, Reply, Request, Routes, link
from baremetal_ha.sim.rack.redfish.tasks import Task, Tasks

CONTROLLER = f"{SYSTEM}/Storage/RAID1"
VOLUMES = f"{CONTROLLER}/Volumes"
RAID_TYPES = ("RAID0", "RAID1", "RAID5", "RAID6", "RAID10")
GIB = 2**30
DRIVES = {
    f"{CONTROLLER}/Drives/{number}": {
        "CapacityBytes": size * GIB,
        "MediaType": kind,
        "Protocol": bus,
    }
    for number, (size, kind, bus) in enumerate(
        [(480, "SSD", "SATA")] * 2 + [(2000, "HDD", "SAS")] * 4
    )
}


class Storage:
    """One RAID controller with two SSDs and four hard disks."""

    def __init__(self, machine: Machine, tasks: Tasks) -> None:
        self._machine = machine
        self._tasks = tasks
        self._numbers = itertools.count(1)
        self._scheduled: list[tuple[Task, Callable[[], object]]] = []
        self.volumes: dict[str, JsonObject] = {}
        machine.on_power_on(self._run_scheduled)

    def routes(self) -> Routes:
        return {
            ("GET", f"{SYSTEM}/Storage"): lambda request: http.collection(request.path, ["RAID1"]),
            ("GET", CONTROLLER): lambda _: http.resource(
                CONTROLLER,
                "Storage.v1_9_0",
                StorageControllers=[{"MemberId": "0", "SupportedRAIDTypes": RAID_TYPES}],
                Drives=[link(path) for path in DRIVES],
                Volumes=link(VOLUMES),
            ),
            ("GET", f"{CONTROLLER}/Drives/*"): self._show_drive,
            ("GET", VOLUMES): self._list,
            ("POST", VOLUMES): self._create,
            ("GET", f"{VOLUMES}/*"): lambda request: http.resource(
                request.path, "Volume.v1_5_0", **self.volumes[self._number(request)]
            ),
            ("DELETE", f"{VOLUMES}/*"): self._delete,
        }

    def _show_drive(self, request: Request) -> Reply:
        if request.path not in DRIVES:
            raise http.missing(request)
        name = f"Drive {request.path.rpartition('/')[2]}"
        drive = DRIVES[request.path] | {"Status": self._machine.parts.status(name)}
        return http.resource(request.path, "Drive.v1_9_0", **drive)

    def _list(self, _: Request) -> Reply:
        when = "OnReset" if self._machine.quirks.raid_needs_reboot else "Immediate"
        support = {"@Redfish.OperationApplyTimeSupport": {"SupportedValues": [when]}}
        return http.collection(VOLUMES, self.volumes, **support)

    def _number(self, request: Request) -> str:
        number = request.path.rpartition("/")[2]
        if number not in self.volumes:
            raise http.missing(request)
        return number

    def _create(self, request: Request) -> Reply:
        for name in self._machine.quirks.raid_unknown_properties:
            if name in request.body:
                raise Refusal(400, "PropertyUnknown", f"The property {name} is unknown.", name)
        if "VolumeType" not in request.body or "RAIDType" in request.body:
            request.choice("RAIDType", RAID_TYPES)
        for drive in request.body.get("Drives") or request.require("Links").get("Drives", [{}]):
            http.one_of("Drives", drive.get("@odata.id"), DRIVES)
        if request.require("CapacityBytes") <= 0:
            raise Refusal(400, "PropertyValueOutOfRange", "The volume is empty.", "CapacityBytes")
        self._machine.commands.append(Command("redfish", "CreateVolume", request.body))
        volume = {name: value for name, value in request.body.items() if "@" not in name}
        number = str(next(self._numbers))
        return self._schedule(request, lambda: self.volumes.update({number: volume}))

    def _delete(self, request: Request) -> Reply:
        number = self._number(request)
        self._machine.commands.append(Command("redfish", "DeleteVolume", {"Id": number}))
        return self._schedule(request, lambda: self.volumes.pop(number, None))

    def _schedule(self, request: Request, change: Callable[[], object]) -> Reply:
        task = self._tasks.start(request)
        self._scheduled.append((task, change))
        if self._machine.quirks.raid_needs_reboot:
            task.state = "Pending"
        reply = task.accepted()
        if task.state == "Running":
            self._run_scheduled()
        return reply

    def _run_scheduled(self) -> None:
        while self._scheduled:
            task, change = self._scheduled.pop(0)
            if not self._machine.quirks.raid_changes_nothing:
                change()
            task.end()
