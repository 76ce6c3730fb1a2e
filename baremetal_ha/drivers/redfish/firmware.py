"""The steps that flash firmware, and that record which versions a machine has."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import requests

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.hardware import FIRMWARE, replace_firmware
from baremetal_ha.drivers.bmc.fields import Fields, objects
from baremetal_ha.drivers.redfish import delivery
from baremetal_ha.drivers.redfish.bmc import Bmc
from baremetal_ha.drivers.redfish.components import components, find, image_of, installed_images
from baremetal_ha.drivers.redfish.documents import link, text
from baremetal_ha.drivers.redfish.interface import ReadBack, ReadsBack
from baremetal_ha.drivers.redfish.jobs import BmcJob, Change
from baremetal_ha.drivers.steps import CORE, ON_REQUEST, Argument, Step, StepRun
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.images.sources import shown
from baremetal_ha.model.baseline import folded
from baremetal_ha.model.errors import Error, Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.steps import Done, Kind, Resume, StepCall, StepResult, Waiting


class CacheComponents(ReadBack):
    name = "cache_firmware_components"

    def record(self, run: NodeTask, bmc: Bmc) -> None:
        with bmc.tolerant() as unread:
            found = {each.name: each.to_record() for each in components(bmc, bmc.system())}
        by_serial = {f"nic:{each.serial_number}": name for name, each in found.items()}

        def store(tx: Tx) -> None:
            stored = {old.component: old for old in FIRMWARE.select(tx, node_uuid=run.node.uuid)}
            for serial, name in by_serial.items():
                # A row that came from Ironic keeps its first version under our name.
                if serial in stored and serial not in found and name not in stored:
                    stored[name] = FIRMWARE.update(tx, stored.pop(serial), component=name)
            # A part that could not be read is not gone.
            replace_firmware(tx, run.node.uuid, ((stored if unread else {}) | found).values())

        run.write(store)


class Flash(BmcJob):
    name = "flash"
    is_flash = True
    needs_steady_power = True

    def plan(self, run: StepRun, bmc: Bmc) -> Change | None:
        name, system = run.args["component"], bmc.system()
        before = find(bmc, system, name)
        if before is None:
            with bmc.tolerant():
                present = ", ".join(each.name for each in components(bmc, system)) or "none"
            raise Invalid(
                f"BMC {bmc.name} shows no version for {name}, so an update could not be checked. "
                f"Its components are: {present}."
            )
        if _is_version(before.version, run.args["version"]):
            return None
        with bmc.tolerant():
            image = image_of(bmc, system, name, before.part)
        usual = before.part if name == "bmc" else system
        targets = [path for each in (usual, image, before.part) if (path := link(each))]
        change = self._change(run, bmc, f"the update of {name}", targets, before.version)
        if name.startswith("nic:"):
            patience = run.conf.redfish.firmware_update_nic_starting_wait
            return replace(change, reboots_if_starting_for=patience)
        return change

    def send(self, run: StepRun, bmc: Bmc, change: Change) -> requests.Response:
        return delivery.send(run, bmc, change.body)

    def lacking(self, run: StepRun, bmc: Bmc, change: Change) -> str | None:
        name, wanted = run.args["component"], run.args["version"]
        found = find(bmc, bmc.system(), name)
        version = found.version if found else None
        if wanted:
            wrong = f"{name} is at version {version}, not {wanted}"
            return None if _is_version(version, wanted) else wrong
        if version in (None, change.expected):
            return f"{name} shows no version other than {change.expected}, as before the update"
        return None

    def record(self, run: StepRun, bmc: Bmc, change: Change | None) -> None:
        CacheComponents().record(run, bmc)

    def start(self, run: StepRun) -> StepResult:
        return self.reattach(run)

    def reattach(self, run: StepRun) -> StepResult:
        try:
            result = super().reattach(run)
        except Error:
            delivery.withdraw(run)
            raise
        # A BMC may fetch the image only during the reboot that `then` holds.
        if not (isinstance(result, Waiting) or (isinstance(result, Done) and result.then)):
            delivery.withdraw(run)
        return result

    def _change(
        self, run: StepRun, bmc: Bmc, title: str, targets: list[str], expected: object
    ) -> Change:
        of_bmc = run.args.get("component") == "bmc"
        # Or the first version on record would be the new one.
        CacheComponents().record(run, bmc)
        (path, *others), prepared = delivery.prepare(run, bmc, targets, of_bmc=of_bmc)
        return Change(title, path, prepared, expected, reboots=not of_bmc, other_targets=others)


class FlashImage(Flash):
    """Of an image that names no component, such as a drive's or a power supply's."""

    name = "flash_image"

    def plan(self, run: StepRun, bmc: Bmc) -> Change:
        title = f"the update from {shown(run.args['url'])}"
        change = self._change(run, bmc, title, [bmc.system_path], _versions(bmc))
        return replace(change, pause=run.args["wait"])

    def lacking(self, run: StepRun, bmc: Bmc, change: Change) -> str | None:
        # A part that is missing from the list while the machine starts has not been updated.
        for name, versions in _versions(bmc).items():
            if set(versions) - set(change.expected.get(name, versions)):
                return None
        return "every version in its firmware inventory is as before the update"


def _is_version(shown: str | None, wanted: str | None) -> bool:
    """As a baseline compares them."""
    return bool(shown and wanted) and folded(str(shown)) == folded(str(wanted))


def _versions(bmc: Bmc) -> JsonObject:
    found: dict[str, list[str]] = {}
    with bmc.tolerant():
        # By name, because iDRAC puts the version in an entry's path.
        for name, version in (
            *((each.name, each.version) for each in components(bmc, bmc.system())),
            *((text(each, "Name") or each["@odata.id"], v) for each, v in installed_images(bmc)),
        ):
            found[name] = sorted({*found.get(name, ()), version})
    return found


class Update(Step):
    name = "update"
    resume = Resume.REPEAT
    priorities: ClassVar[Mapping[Kind, int]] = ON_REQUEST
    arguments = {
        "settings": Argument(
            "Updates to make in order. Each has a component (bios, bmc, nic:ID or nic:SERIAL) and "
            "a url, and may have a checksum, a source, the version to expect and seconds to wait "
            "afterwards.",
            required=True,
        )
    }

    def validate(self, node: Node, args: JsonObject) -> None:
        self._calls(args)

    def start(self, run: StepRun) -> StepResult:
        calls = self._calls(run.args)
        # All are verified before the first is flashed.
        for call in calls:
            if call.args.get("checksum"):
                delivery.fetch(run, call.args)
        return Done(then=calls)

    def _calls(self, args: JsonObject) -> list[StepCall]:
        calls, keys = [], ("component", "url", "checksum", "source", "version", "wait")
        for update in objects(args, "settings", keys):
            calls.append(StepCall("firmware", Flash.name, _read_update(update)))
            if seconds := update.number("wait", 1, 86400):
                calls.append(StepCall(CORE, "wait", {"seconds": seconds}))
        return calls


def _read_update(update: Fields) -> JsonObject:
    component = update.text("component") or ""
    if component not in ("bios", "bmc") and not component.startswith("nic:"):
        raise update.invalid("component", f"must be bios, bmc or nic:ID, not {component!r}")
    return delivery.read_image(update) | {"component": component, "version": update.text("version")}


class UpdateFirmware(Update):
    name = "update_firmware"
    priorities = {Kind.CLEAN: 0, Kind.SERVICE: 0}
    arguments = {
        "firmware_images": Argument(
            "Images to flash in order. Each has a url, and may have a checksum, a source and "
            "seconds to wait before the reboot.",
            required=True,
        )
    }

    def _calls(self, args: JsonObject) -> list[StepCall]:
        return [
            StepCall(
                "management",
                FlashImage.name,
                delivery.read_image(entry) | {"wait": entry.number("wait", 1, 3600) or 0},
            )
            for entry in objects(args, "firmware_images", ("url", "checksum", "wait", "source"))
        ]


class RedfishFirmware(ReadsBack):
    read_back = StepCall("firmware", CacheComponents.name)

    def steps(self) -> Sequence[Step]:
        return (Update(), Flash(), CacheComponents())
