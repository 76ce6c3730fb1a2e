import email
import json
import re
from dataclasses import replace

from baremetal_ha.sim.rack.machine import Command, Machine, after
from baremetal_ha.sim.rack.redfish import http
from baremetal_ha.sim.rack.redfish.http import ROOT, Refusal, Reply, Request, Routes, link
from baremetal_ha.sim.rack.redfish.tasks import Task, Tasks

SERVICE = f"{ROOT}/UpdateService"
INVENTORY = f"{SERVICE}/FirmwareInventory"
UPDATE = f"{SERVICE}/Actions/UpdateService.SimpleUpdate"
PUSH = {"MultipartHttpPushUri": f"{SERVICE}/multipart", "HttpPushUri": f"{SERVICE}/push"}
IMAGE_NAME = re.compile(r"(bmc|bios|nic|psu)-([\d.]+)\.bin")


class Firmware:
    """The update service. It fetches nothing: an image named bios-2.1.bin holds BIOS 2.1.

    So does one that is pushed to it, if its name or its first bytes say that.
    """

    def __init__(self, machine: Machine, tasks: Tasks) -> None:
        self._machine = machine
        self._tasks = tasks
        self.versions = {"bmc": "1.0", "bios": "1.0", "nic": "1.0", "psu": "1.0"}
        self.flashing: Task | None = None
        self.pushed: list[bytes] = []
        self._staged: dict[str, str] = {}
        machine.on_power_on(self._activate)

    def routes(self) -> Routes:
        return {
            ("GET", SERVICE): self._show_service,
            ("GET", INVENTORY): lambda _: http.collection(INVENTORY, self.versions),
            ("GET", f"{INVENTORY}/*"): self._show,
            ("POST", UPDATE): self._start,
            **{("POST", path): self._take_push for path in PUSH.values()},
        }

    def finish_flash(self) -> None:
        task, quirks = self.flashing, self._machine.quirks
        if task is None:
            return
        image = IMAGE_NAME.search(task.request.body["ImageURI"])
        if image is None or quirks.flash_fails:
            task.end(f"The signature is not valid for {task.request.body['ImageURI']}.")
        else:
            if not quirks.flash_changes_nothing:
                staged = image[1] != "bmc"
                (self._staged if staged else self.versions)[image[1]] = image[2]
            task.end()
        self.flashing = None

    def _show_service(self, _: Request) -> Reply:
        quirks = self._machine.quirks
        simple = {"#UpdateService.SimpleUpdate": {"target": UPDATE}}
        return http.resource(
            SERVICE,
            "UpdateService.v1_8_0",
            ServiceEnabled=True,
            FirmwareInventory=link(INVENTORY),
            MaxImageSizeBytes=quirks.largest_image,
            Actions=simple if "SimpleUpdate" in quirks.takes_images_by else {},
            **{name: path for name, path in PUSH.items() if name in quirks.takes_images_by},
        )

    def _take_push(self, request: Request) -> Reply:
        if status := self._machine.quirks.push_refusal:
            raise Refusal(status, "GeneralError", "The upload is not understood.")
        image, name, parameters = request.upload, "", {}
        if request.path == PUSH["MultipartHttpPushUri"]:
            kind = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
            form = email.message_from_bytes(kind + request.upload).walk()
            parts = {part.get_param("name", header="Content-Disposition"): part for part in form}
            parameters = json.loads(str(parts["UpdateParameters"].get_payload()))
            image = bytes(parts["UpdateFile"].get_payload(decode=True))
            name = parts["UpdateFile"].get_filename("")
        self.pushed.append(image)
        named = {"ImageURI": name or image[:64].decode(errors="replace")}
        return self._start(replace(request, body=parameters | named), "Push")

    def _show(self, request: Request) -> Reply:
        version = self.versions.get(request.path.rpartition("/")[2])
        if version is None:
            raise http.missing(request)
        return http.resource(request.path, "SoftwareInventory.v1_3_0", Version=version)

    def _start(self, request: Request, action: str = "SimpleUpdate") -> Reply:
        for name in ("ImageURI", *self._machine.quirks.flash_needs):
            request.require(name)
        self._machine.commands.append(Command("redfish", action, request.body))
        if self.flashing:
            raise Refusal(409, "ResourceInUse", "Another update is running.")
        task = self.flashing = self._tasks.start(request)
        if self._machine.quirks.flash_needs_reboot:
            task.state, task.message = "Pending", "The update is scheduled for the next reboot."
        elif self._machine.quirks.flash_starts_at_reboot:
            task.state = "Starting"
        reply = task.accepted()
        if (status := self._machine.quirks.flash_status) != reply.status:
            reply = Reply(status=status, headers={"Location": f"{UPDATE}/"})
        if task.state == "Running":
            after(self._machine.quirks.flash_seconds, self.finish_flash)
        return reply

    def _activate(self) -> None:
        if self.flashing and self.flashing.state in ("Pending", "Starting"):
            self.finish_flash()
        self.versions.update(self._staged)
        self._staged.clear()
