from collections.abc import Iterator, Sequence
from typing import Final
from urllib.parse import urlsplit

import requests
from sushy.exceptions import HTTPError

from baremetal_ha.db.queries.hardware import replace_firmware
from baremetal_ha.drivers.bmc.fields import Fields, is_url, objects
from baremetal_ha.drivers.redfish.bmc import Bmc
from baremetal_ha.drivers.redfish.documents import dig, link
from baremetal_ha.drivers.redfish.interface import ReadBack, ReadsBack
from baremetal_ha.drivers.redfish.jobs import BmcJob, Change
from baremetal_ha.drivers.steps import CORE, ON_REQUEST, Argument, Step, StepRun
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.hardware import FirmwareComponent
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.steps import Done, Resume, StepCall, StepResult

SCHEMES: Final = ("http", "https", "nfs", "cifs", "ftp", "sftp", "scp", "tftp")


def components(bmc: Bmc) -> Iterator[FirmwareComponent]:
    system = bmc.system()
    if system.get("BiosVersion"):
        yield _component("bios", system["BiosVersion"], system)
    manager = next(bmc.managers(system), {})
    if manager.get("FirmwareVersion"):
        yield _component("bmc", manager["FirmwareVersion"], manager)
    for chassis in bmc.chassis(system):
        for adapter in bmc.members(chassis, "NetworkAdapters"):
            versions = (
                dig(each, "FirmwarePackageVersion") for each in adapter.get("Controllers") or ()
            )
            if version := next(filter(None, versions), None):
                yield _component(f"nic:{adapter['Id']}", version, adapter)


def _component(name: str, version: object, part: JsonObject) -> FirmwareComponent:
    def text(value: object) -> str | None:
        return str(value).strip()[:255] if value else None

    return FirmwareComponent(
        component=name[:255],
        current_version=text(version),
        vendor=text(part.get("Manufacturer")),
        model=text(part.get("Model")),
        serial_number=text(part.get("SerialNumber")),
    )


def _version(bmc: Bmc, name: str) -> str | None:
    return next((each.current_version for each in components(bmc) if each.component == name), None)


def update_request(bmc: Bmc, url: str, *, for_system: bool) -> tuple[str, JsonObject]:
    target = bmc.action(bmc.require(bmc.root, "UpdateService"), "UpdateService.SimpleUpdate")
    body: JsonObject = {"ImageURI": url}
    # Without a target, a BMC of several systems may flash them all.
    if for_system and len(bmc.paths(bmc.follow(bmc.root, "Systems"))) > 1:
        body["Targets"] = [bmc.system_path]
    return target, body


class CacheComponents(ReadBack):
    name = "cache_firmware_components"

    def record(self, run: NodeTask, bmc: Bmc) -> None:
        found = list(components(bmc))
        run.write(lambda tx: replace_firmware(tx, run.node.uuid, found))


class Flash(BmcJob):
    name = "flash"
    is_flash = True
    needs_steady_power = True

    def plan(self, run: StepRun, bmc: Bmc) -> Change | None:
        name = run.args["component"]
        before = _version(bmc, name)
        if before is None:
            present = ", ".join(each.component for each in components(bmc)) or "none"
            raise Invalid(
                f"BMC {bmc.name} shows no version for {name}, so an update could not be checked. "
                f"Its components are: {present}."
            )
        if before == run.args["version"]:
            return None
        target, body = update_request(bmc, run.args["url"], for_system=name != "bmc")
        return Change(f"the update of {name}", target, body, before, reboots=name != "bmc")

    def send(self, bmc: Bmc, change: Change) -> requests.Response:
        body = change.body
        for _ in range(2):
            try:
                return bmc.post(change.target, body)
            except HTTPError as refusal:
                # A 400 that names what is missing has started nothing.
                extra = {k: v for k, v in self._optional(bmc, change).items() if k in str(refusal)}
                if refusal.status_code != 400 or extra.keys() <= body.keys():
                    raise
                body = body | extra
        return bmc.post(change.target, body)

    def lacking(self, run: StepRun, bmc: Bmc, change: Change) -> str | None:
        name, wanted = run.args["component"], run.args["version"]
        version = _version(bmc, name)
        if wanted:
            return None if version == wanted else f"{name} is at version {version}, not {wanted}"
        if version in (None, change.expected):
            return f"{name} shows no version other than {change.expected}, as before the update"
        return None

    def record(self, run: StepRun, bmc: Bmc, change: Change | None) -> None:
        CacheComponents().record(run, bmc)

    def _optional(self, bmc: Bmc, change: Change) -> JsonObject:
        target = bmc.system_path if change.reboots else link(next(bmc.managers(bmc.system()), {}))
        protocol = urlsplit(change.body["ImageURI"]).scheme.upper()
        return {"Targets": [target], "TransferProtocol": protocol}


class Update(Step):
    name = "update"
    resume = Resume.REPEAT
    priorities = ON_REQUEST
    arguments = {
        "settings": Argument(
            "Updates to make in order. Each has a component (bios, bmc or nic:ID) and a url that "
            "the BMC can fetch, and may have the version to expect and seconds to wait afterwards.",
            required=True,
        )
    }

    def validate(self, node: Node, args: JsonObject) -> None:
        self._calls(args)

    def start(self, run: StepRun) -> StepResult:
        return Done(then=self._calls(run.args))

    def _calls(self, args: JsonObject) -> list[StepCall]:
        calls = []
        for update in objects(args, "settings", ("component", "url", "version", "wait")):
            calls.append(StepCall("firmware", Flash.name, _read_update(update)))
            if seconds := update.number("wait", 1, 86400):
                calls.append(StepCall(CORE, "wait", {"seconds": seconds}))
        return calls


def _read_update(update: Fields) -> JsonObject:
    component = update.text("component") or ""
    if component not in ("bios", "bmc") and not component.startswith("nic:"):
        raise update.invalid("component", f"must be bios, bmc or nic:ID, not {component!r}")
    return {"component": component, "url": image_url(update), "version": update.text("version")}


def image_url(update: Fields) -> str:
    url = update.text("url") or ""
    if not is_url(url) or urlsplit(url).scheme not in SCHEMES:
        raise update.invalid("url", f"must be a URL that the BMC fetches: {', '.join(SCHEMES)}")
    return url


class RedfishFirmware(ReadsBack):
    read_back = StepCall("firmware", CacheComponents.name)

    def steps(self) -> Sequence[Step]:
        return (Update(), Flash(), CacheComponents())
