"""`management.update_firmware`: images that name no component, such as a drive's or a PSU's."""

import hashlib
import re
from typing import Final

from baremetal_ha.drivers.bmc.fields import Fields, objects
from baremetal_ha.drivers.redfish.bmc import Bmc
from baremetal_ha.drivers.redfish.firmware import Flash, components, image_url, update_request
from baremetal_ha.drivers.redfish.jobs import Change
from baremetal_ha.drivers.steps import Argument, Step, StepRun
from baremetal_ha.images.sources import Sources, is_web_url, shown
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.steps import Done, Failed, Kind, Resume, StepCall, StepResult
from baremetal_ha.outbound import authors

ALGORITHMS: Final = {40: "sha1", 64: "sha256", 128: "sha512"}
MAX_IMAGE_GIB: Final = 4


def _versions(bmc: Bmc) -> JsonObject:
    inventory = bmc.members(bmc.follow(bmc.root, "UpdateService"), "FirmwareInventory")
    # iDRAC puts the version in an entry's path, and lists the staged and earlier images too.
    listed = [each for each in inventory if not re.match("Available|Previous", str(each.get("Id")))]
    found: dict[str, list[str]] = {}
    for name, version in (
        *((each.component, each.current_version) for each in components(bmc)),
        *((each.get("Name") or each["@odata.id"], each.get("Version")) for each in listed),
    ):
        if version:
            found[name] = sorted({*found.get(name, ()), str(version)})
    return found


class FlashImage(Flash):
    name = "flash_image"

    def plan(self, run: StepRun, bmc: Bmc) -> Change:
        url = run.args["url"]
        target, body = update_request(bmc, url, for_system=True)
        title = f"the update from {shown(url)}"
        return Change(title, target, body, _versions(bmc), reboots=True, pause=run.args["wait"])

    def lacking(self, run: StepRun, bmc: Bmc, change: Change) -> str | None:
        # A part that is missing from the list while the machine starts has not been updated.
        for name, versions in _versions(bmc).items():
            if set(versions) - set(change.expected.get(name, versions)):
                return None
        return "every version in its firmware inventory is as before the update"


class UpdateFirmware(Step):
    name = "update_firmware"
    resume = Resume.REPEAT
    priorities = {Kind.CLEAN: 0, Kind.SERVICE: 0}
    arguments = {
        "firmware_images": Argument(
            "Images to flash in order. Each has a url that the BMC can fetch, and may have a "
            "checksum and seconds to wait before the reboot.",
            required=True,
        )
    }

    def validate(self, node: Node, args: JsonObject) -> None:
        _images(args)

    def start(self, run: StepRun) -> StepResult:
        images = _images(run.args)
        for image in images:
            if image["checksum"] and (problem := _verify(run, image["url"], image["checksum"])):
                return Failed(f"{shown(image['url'])} {problem}. Nothing was flashed.")
        return Done(then=[StepCall("management", FlashImage.name, image) for image in images])


def _images(args: JsonObject) -> list[JsonObject]:
    keys = ("url", "checksum", "wait", "source")
    return [_image(entry) for entry in objects(args, "firmware_images", keys)]


def _image(entry: Fields) -> JsonObject:
    url, checksum = image_url(entry), (entry.text("checksum") or "").strip().lower()
    entry.choice("source", ("http",))
    if checksum and not (len(checksum) in ALGORITHMS and re.fullmatch("[0-9a-f]+", checksum)):
        raise entry.invalid("checksum", "must be a SHA-1, SHA-256 or SHA-512 digest")
    if checksum and not is_web_url(url):
        raise entry.invalid("checksum", "can be verified only for an http or https url")
    return {"url": url, "checksum": checksum, "wait": entry.number("wait", 1, 3600) or 0}


def firmware_sources(run: StepRun, url: str) -> Sources:
    return Sources(run.conf, [url.strip()] if authors.chose_steps(run.operation) else ())


def _verify(run: StepRun, url: str, checksum: str) -> str | None:
    digest, size = hashlib.new(ALGORITHMS[len(checksum)]), 0
    with firmware_sources(run, url).open(url) as download:
        for chunk in download.chunks:
            digest.update(chunk)
            size += len(chunk)
            if size > MAX_IMAGE_GIB * 2**30:
                return f"is larger than {MAX_IMAGE_GIB} GiB"
    return None if digest.hexdigest() == checksum else f"has the checksum {digest.hexdigest()}"
