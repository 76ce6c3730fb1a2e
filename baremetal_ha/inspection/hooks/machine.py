"""Hooks about the machine as a whole."""

from contextlib import suppress

from baremetal_ha.inspection.findings import Findings, InspectionFailed
from baremetal_ha.inspection.hooks.loading import Hook
from baremetal_ha.model.json import JsonObject


def _part(findings: Findings, name: str) -> JsonObject:
    return findings.inventory.get(name) or {}


class RamdiskError(Hook):
    def run(self, findings: Findings) -> None:
        if error := findings.plugin_data.get("error"):
            raise InspectionFailed(f"the ramdisk reported: {str(error)[:2000]}")


class Architecture(Hook):
    def run(self, findings: Findings) -> None:
        architecture = _part(findings, "cpu").get("architecture")
        if not isinstance(architecture, str):
            raise InspectionFailed("the inventory has no cpu.architecture.")
        if architecture:
            findings.properties["cpu_arch"] = architecture


class BootMode(Hook):
    def run(self, findings: Findings) -> None:
        if mode := _part(findings, "boot").get("current_boot_mode"):
            findings.set_capabilities({"boot_mode": mode})


class CpuCapabilities(Hook):
    def run(self, findings: Findings) -> None:
        flags = _part(findings, "cpu").get("flags") or ()
        names = self.options.cpu_capabilities
        findings.set_capabilities({names[flag]: True for flag in names if flag in flags})


class Cpus(Hook):
    def run(self, findings: Findings) -> None:
        if count := int(_part(findings, "cpu").get("count") or 0):
            findings.properties["cpus"] = count


class Memory(Hook):
    def run(self, findings: Findings) -> None:
        if (size := _part(findings, "memory").get("physical_mb")) is not None:
            findings.properties["memory_mb"] = int(size)
        elif not findings.from_bmc:
            raise InspectionFailed("the inventory has no memory.physical_mb.")


class ExtraHardware(Hook):
    """Nests the extra-hardware collector's records, each a category, item, key and value."""

    def run(self, findings: Findings) -> None:
        data, strict = findings.plugin_data, self.options.extra_hardware_strict
        records = data.get("data")
        if not isinstance(records, list):
            return
        sound = [record for record in records if isinstance(record, list) and len(record) == 4]
        del data["data"]
        if strict and sound != records:
            return
        extra = data["extra"] = {}
        for category, item, key, value in sound:
            with suppress(ValueError):
                value = int(value) if isinstance(value, str) else value
            extra.setdefault(str(category), {}).setdefault(str(item), {})[str(key)] = value
