"""Asks a BMC about each feature, with the code that the drivers themselves read it by."""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from typing import Final

from sushy.resources.system.system import System

from baremetal_ha.api.bulk.enroll.machines import Reader, ask
from baremetal_ha.drivers.interfaces.management import BootDevice
from baremetal_ha.drivers.ipmi import boot as ipmi_boot
from baremetal_ha.drivers.ipmi.chassis import CHASSIS_STATUS, SYSTEM_GUID
from baremetal_ha.drivers.redfish import boot, delivery, media, power, sensors
from baremetal_ha.drivers.redfish.bios import read_settings
from baremetal_ha.drivers.redfish.bmc import Bmc
from baremetal_ha.drivers.redfish.components import components
from baremetal_ha.drivers.redfish.documents import dig, link, text, texts
from baremetal_ha.drivers.redfish.inventory import collect, system_vendor
from baremetal_ha.drivers.redfish.raid import raid_types_of
from baremetal_ha.model.errors import BmcError, Unsupported
from baremetal_ha.model.identity import real_serial, real_uuid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import PowerAction

# Whether it works, if the BMC says, and why.
Answer = tuple[bool | None, str]
_NO_IDENTITY: Final = "so a swap of this machine for another at its address goes unnoticed"


@dataclass(frozen=True)
class Feature:
    name: str
    works: bool | None
    detail: str
    # Without it, no deployment can work.
    essential: bool = False


@dataclass(frozen=True)
class Report:
    system: str
    machine: str
    driver: str
    features: list[Feature]
    unread: dict[str, str] = field(default_factory=dict)


def redfish_report(bmc: Bmc, system: JsonObject) -> Report:
    asked = _Redfish(bmc, system)
    questions: dict[str, Callable[[], Answer]] = {
        "power": asked.power,
        "fencing": asked.fencing,
        "soft power off": lambda: asked.reset(*power.RESET_TYPES[PowerAction.SOFT_OFF]),
        "NMI": lambda: asked.reset("Nmi"),
        "identity": asked.identity,
        "health": asked.health,
        "boot device": asked.boot_device,
        "boot mode": asked.boot_mode,
        "secure boot": asked.secure_boot,
        "virtual media": asked.virtual_media,
        "inspection": asked.inspection,
        "MAC addresses": asked.mac_addresses,
        "BIOS settings": asked.bios,
        "firmware versions": asked.firmware_versions,
        "firmware update": asked.firmware_update,
        "RAID": asked.raid,
        "sensors": asked.sensors,
    }
    features = []
    with bmc.tolerant() as unread:
        for name, question in questions.items():
            try:
                with bmc:  # It turns whatever goes wrong into an error that names the cause.
                    works, detail = question()
            except (BmcError, Unsupported) as error:
                works, detail = False, str(error)
            features.append(Feature(name, works, detail, name in ("power", "boot device")))
        manager, made = next(bmc.managers(system), {}), system_vendor(bmc, system)
    maker, model = made.get("manufacturer", ""), made.get("product_name", "")
    machine = model if model.startswith(maker) else f"{maker} {model}".strip()
    driver = "idrac" if dig(manager, "Links", "Oem", "Dell") else "redfish"
    return Report(system["@odata.id"], machine or "A machine", driver, features, unread)


def ipmi_report(reader: Reader, node: Node) -> Report:
    with closing(reader.ipmi_session(node)) as process:
        status, flags, guid = (
            ask(process, *request) for request in (CHASSIS_STATUS, ipmi_boot.GET_FLAGS, SYSTEM_GUID)
        )
    reads, boots, named = (
        len(status) >= 3,
        len(flags) >= 4,
        len(guid) == 16 and real_uuid(guid.hex()),
    )
    state = f"It is {'on' if status[0] & 1 else 'off'}." if reads else "It gives no chassis status."
    features = [
        Feature("power", reads, state, essential=True),
        Feature("fencing", reads, "Off can be read back." if reads else state),
        Feature("identity", bool(named), "By its GUID." if named else f"No GUID, {_NO_IDENTITY}."),
        Feature("boot device", boots, f"It gives {'its' if boots else 'no'} boot flags.", True),
        Feature("inspection", None, "Only through the agent, which boots the machine."),
        *(
            Feature(name, False, "It needs Redfish.")
            for name in ("virtual media", "secure boot", "BIOS settings", "firmware update")
        ),
    ]
    return Report(f"ipmi://{node.name}", "A machine", "ipmi", features)


def _listing(names: Iterable[object]) -> str:
    return ", ".join(dict.fromkeys(map(str, names)))


@dataclass
class _Redfish:
    bmc: Bmc
    system: JsonObject

    @cached_property
    def _inventory(self) -> JsonObject:
        return collect(self.bmc, self.system)[0]

    def reset(self, *choices: str) -> Answer:
        self.bmc.action(self.system, "ComputerSystem.Reset")
        listed = power.listed_resets(self.bmc, self.system)
        if not listed:
            return None, "The BMC does not list its reset types."
        if sent := next((each for each in choices if each in listed), None):
            return True, f"By {sent}."
        return False, f"The BMC lists no {choices[0]}, but only {_listing(listed)}."

    def power(self) -> Answer:
        state = text(self.system, "PowerState")
        if not state:
            return False, "The system has no PowerState."
        on, off = (self.reset(*power.RESET_TYPES[a]) for a in (PowerAction.ON, PowerAction.OFF))
        # Some BMCs list only what the present state allows.
        works, detail = on if state == "Off" else off
        if works and not (on[0] and off[0]):
            works, detail = None, (off if on[0] else on)[1]
        return works, f"It is {state}." + ("" if works else f" {detail}")

    def fencing(self) -> Answer:
        works, detail = self.power()
        if not works:
            return works, detail
        supplies = power.count_supplies(self.bmc, self.system)
        outlets = f" For a fence through a PDU, list {supplies} outlets." if supplies > 1 else ""
        return True, f"ForceOff is offered, and Off can be read back.{outlets}"

    def identity(self) -> Answer:
        if real_uuid(self.system.get("UUID")):
            return True, "By its UUID."
        if real_serial(self.system.get("SerialNumber")):
            return True, "By its serial number."
        return False, f"It has no UUID or serial number, {_NO_IDENTITY}."

    def health(self) -> Answer:
        health = power.reading_of(self.system).health
        return (True, f"It is {health}.") if health else (False, "The system shows none.")

    def boot_device(self) -> Answer:
        settings = self.system.get("Boot")
        if not isinstance(settings, dict) or "BootSourceOverrideTarget" not in settings:
            return False, (
                "The system has no boot override. Set it to try the network and then the disk, "
                "and use the management interface noop."
            )
        devices = boot.supported_devices(System(self.bmc, self.system["@odata.id"]))
        if not texts(settings, "BootSourceOverrideTarget@Redfish.AllowableValues"):
            return None, "The BMC has a boot override, and does not list its devices."
        if BootDevice.DISK not in devices:
            return False, f"It offers {_listing(devices)}, but not disk, which a deployment needs."
        return True, f"{_listing(devices)}."

    def boot_mode(self) -> Answer:
        mode = text(self.system, "Boot", "BootSourceOverrideMode")
        unknown = "The BMC shows none. Give the node a boot_mode capability unless it is uefi."
        return (True, f"It is {mode}.") if mode else (False, unknown)

    def secure_boot(self) -> Answer:
        enabled = self.bmc.require(self.system, "SecureBoot").get("SecureBootEnable")
        if not isinstance(enabled, bool):
            return None, "The BMC does not say whether it is on."
        return True, f"It is {'on' if enabled else 'off'}."

    def virtual_media(self) -> Answer:
        if slots := media.slots_for(self.bmc, ["cdrom"], self.system):
            return True, f"Slots that take a CD: {len(slots)}."
        return False, "The BMC lists no slot for a CD. Boot the machine from the network."

    def inspection(self) -> Answer:
        found = self._inventory
        facts = {
            "architecture": found["cpu"]["architecture"],
            "CPU threads": found["cpu"]["count"],
            "MiB of memory": found["memory"].get("physical_mb"),
            "disks": len(found["disks"]),
            "PCI functions": len(found["pci_devices"]),
        }
        shown = [f"{v} {name}" if isinstance(v, int) else v for name, v in facts.items() if v]
        if found["accelerators"]:
            kinds = Counter(each["type"] for each in found["accelerators"])
            shown += [f"{number} {kind}" for kind, number in kinds.items()]
        lacking = _listing(name for name, value in facts.items() if not value)
        detail = f"{_listing(shown)}. " if shown else ""
        return bool(shown), (detail + (lacking and f"Only the agent can find: {lacking}.")).strip()

    def mac_addresses(self) -> Answer:
        if nics := self._inventory["interfaces"]:
            return True, f"Interfaces that inspection makes ports of: {len(nics)}."
        return False, "The BMC lists no NIC. Inspect through the agent, or create the ports."

    def bios(self) -> Answer:
        settings = read_settings(self.bmc, self.bmc.require(self.system, "Bios"))
        described = sum(each.attribute_type is not None for each in settings)
        if not settings:
            return False, "The BMC lists none."
        return True, f"{len(settings)}, of which its registry describes {described}."

    def firmware_versions(self) -> Answer:
        found = [f"{each.name} {each.version}" for each in components(self.bmc, self.system)]
        more = f", and {len(found) - 3} more" if len(found) > 3 else ""
        return bool(found), f"{_listing(found[:3]) or 'The BMC shows none'}{more}."

    def firmware_update(self) -> Answer:
        ways = delivery.ways(self.bmc.require(self.bmc.root, "UpdateService"))
        names = _listing(way.removeprefix("UpdateService.") for way in ways)
        return bool(ways), f"By {names}." if ways else "The BMC takes no image."

    def raid(self) -> Answer:
        with_volumes = [s for s in self.bmc.members(self.system, "Storage") if link(s, "Volumes")]
        listed = [raid_types_of(self.bmc, storage) for storage in with_volumes]
        if levels := [level for each in listed for level in each or () if level != "None"]:
            return True, f"{_listing(levels)}."
        if None in listed:
            return None, "A controller has volumes, and does not list its RAID levels."
        return False, "The BMC lists no RAID controller. The agent can make software RAID."

    def sensors(self) -> Answer:
        read = sensors.read(self.bmc, self.system)
        kinds = [f"{len(found)} {kind}" for kind, found in read.items() if kind != "Extra"]
        return bool(kinds), f"{_listing(kinds) or 'The BMC lists none'}."
