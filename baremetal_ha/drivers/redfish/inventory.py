"""What a BMC knows of its machine, in the shape of the agent's inventory.

Call these inside `Bmc.tolerant`, so that a part that cannot be read costs only itself.
"""

import re
from typing import Final

from baremetal_ha.drivers.redfish.bmc import Bmc
from baremetal_ha.drivers.redfish.components import installed_images
from baremetal_ha.drivers.redfish.disks import controllers, disks
from baremetal_ha.drivers.redfish.documents import (
    amount,
    count,
    is_present,
    known,
    link,
    same,
    text,
)
from baremetal_ha.drivers.redfish.nics import host_interfaces, interfaces, neighbours
from baremetal_ha.drivers.redfish.pci import pci_devices
from baremetal_ha.model.json import JsonObject

ARCHITECTURES: Final = {
    "x86-64": "x86_64",
    "x86": "i686",
    "IA-64": "ia64",
    "ARM-A64": "aarch64",
    "ARM-A32": "arm",
    "MIPS32": "mips",
    "MIPS64": "mips64",
    "PowerISA": "ppc64le",
    "RV64": "riscv64",
}
# For a BMC that names no instruction set. No server of these families has 32 bits.
FAMILIES: Final = {
    "x86_64": r"x86|GenuineIntel|AuthenticAMD|HygonGenuine|Xeon|EPYC|Opteron|Ryzen",
    "aarch64": r"ARM(v[89]\S*|64)?|AArch64|Neoverse|Cortex|Grace|Altra|AmpereOne|Kunpeng",
    "ppc64le": r"Power(\d+)?",
    "riscv64": r"RISC-V",
}
ACCELERATORS: Final = ("GPU", "FPGA", "DSP", "Accelerator")


def collect(bmc: Bmc, system: JsonObject) -> tuple[JsonObject, JsonObject]:
    """The inventory, and the plugin data."""
    mode = {"UEFI": "uefi", "Legacy": "bios"}.get(text(system, "Boot", "BootSourceOverrideMode"))
    inventory: JsonObject = {
        "bmc_address": bmc.host,
        "cpu": _cpu(bmc, system),
        "memory": known(physical_mb=_memory_mb(bmc, system)),
        "disks": disks(bmc, system),
        "storage_controllers": controllers(bmc, system),
        "interfaces": interfaces(bmc, system),
        "host_interfaces": host_interfaces(bmc, system),
        "pci_devices": pci_devices(bmc, system),
        "accelerators": _accelerators(bmc, system),
        "firmware": [
            {"name": text(image, "Name") or image["Id"], "id": image["Id"], "version": version}
            for image, version in installed_images(bmc)
        ],
        "boot": known(current_boot_mode=mode),
        "system_vendor": system_vendor(bmc, system),
    }
    heard = neighbours(bmc, system, inventory["interfaces"])
    return inventory, {"parsed_lldp": heard} if heard else {}


def system_vendor(bmc: Bmc, system: JsonObject) -> JsonObject:
    cases = [each for each in bmc.enclosures(system) if text(each, "Model")]
    parts = ("Component", "Module", "Card", "StorageEnclosure")
    case = min(cases, key=lambda each: each.get("ChassisType") in parts, default={})
    return known(
        manufacturer=text(system, "Manufacturer") or text(case, "Manufacturer"),
        product_name=text(system, "Model") or text(case, "Model"),
        serial_number=text(system, "SerialNumber"),
        system_uuid=text(system, "UUID"),
        sku=text(system, "SKU"),
        # It is kept apart, because a chassis may hold machines that its BMC does not know of.
        chassis_serial_number=text(case, "SerialNumber"),
    )


def _cpu(bmc: Bmc, system: JsonObject) -> JsonObject:
    processors = [
        each
        for each in bmc.members(system, "Processors")
        if is_present(each) and each.get("ProcessorType") in (None, "CPU")
    ]
    first, summary = next(iter(processors), {}), system.get("ProcessorSummary")
    threads = sum(count(each, "TotalThreads") or count(each, "TotalCores") for each in processors)
    totals = (count(summary, name) for name in ("LogicalProcessorCount", "CoreCount", "Count"))
    return {
        "count": threads or next(filter(None, totals), 0),
        "architecture": next(filter(None, (_architecture(p, summary) for p in processors)), "")
        or _architecture({}, summary),
    } | known(
        model_name=text(first, "Model") or text(first, "Version") or text(summary, "Model"),
        frequency=count(first, "MaxSpeedMHz") or None,
        socket_count=len(processors) or count(summary, "Count") or None,
    )


def _architecture(processor: JsonObject, summary: object) -> str:
    if named := ARCHITECTURES.get(text(processor, "InstructionSet")):
        return named
    clues = (
        text(processor, "ProcessorArchitecture"),
        text(processor, "ProcessorId", "VendorId"),
        *(text(processor, name) for name in ("Model", "Family", "Version")),
        text(summary, "Model"),
    )
    for clue in clues:
        for architecture, pattern in FAMILIES.items():
            if re.search(rf"\b({pattern})\b", clue, re.IGNORECASE):
                return architecture
    return ""


def _accelerators(bmc: Bmc, system: JsonObject) -> list[JsonObject]:
    systems, hosts = [system], bmc.hosts()
    if len(hosts) == 1 and same(link(hosts[0]), link(system)):
        # The other systems, such as a GPU baseboard, can then be part of no other machine.
        systems = list(bmc.members(bmc.root, "Systems"))
    return [
        known(
            name=each["Id"],
            type=each["ProcessorType"],
            vendor=text(each, "Manufacturer"),
            model=text(each, "Model"),
        )
        for holder in systems
        for each in bmc.members(holder, "Processors")
        if is_present(each) and each.get("ProcessorType") in ACCELERATORS
    ]


def _memory_mb(bmc: Bmc, system: JsonObject) -> int | None:
    if gib := amount(system, "MemorySummary", "TotalSystemMemoryGiB"):
        return int(gib * 1024)
    fitted = filter(is_present, bmc.members(system, "Memory"))
    return sum(count(each, "CapacityMiB") for each in fitted) or None
