"""Hooks about PCI devices."""

import json
from collections import Counter
from typing import Any, Final

from baremetal_ha.conf import Config
from baremetal_ha.inspection.findings import Findings
from baremetal_ha.inspection.hooks.loading import Hook
from baremetal_ha.inspection.yaml_file import read_documents
from baremetal_ha.model.errors import ConfigurationError
from baremetal_ha.model.json import JsonObject

_NVIDIA: Final = {
    "1db4": "Tesla V100",
    "1df6": "Tesla V100S",
    "1eb8": "Tesla T4",
    "20b5": "A100 80GB",
    "20b7": "A30",
    "20f1": "A100 40GB",
    "2235": "A40",
    "2236": "A10",
    "2330": "H100 SXM",
    "2331": "H100",
    "26b5": "L40",
    "26b9": "L40S",
    "27b8": "L4",
}
KNOWN_ACCELERATORS: Final = [
    {"vendor_id": "10de", "device_id": device, "type": "GPU", "device_info": f"NVIDIA {name}"}
    for device, name in _NVIDIA.items()
]


def _pci_id(vendor: Any, product: Any) -> tuple[str, ...]:
    """Agents give 10de, and BMCs 0x10DE."""
    return tuple(str(part).lower().removeprefix("0x").zfill(4) for part in (vendor, product))


def _devices(findings: Findings) -> list[tuple[tuple[str, ...], JsonObject]]:
    found = findings.plugin_data.get("pci_devices") or findings.inventory.get("pci_devices") or ()
    return [
        (_pci_id(device.get("vendor_id"), device.get("product_id")), device) for device in found
    ]


class Accelerators(Hook):
    def __init__(self, conf: Config) -> None:
        path = conf.inspector.known_accelerators
        try:
            known = read_documents(path)[0]["pci_devices"] if path else KNOWN_ACCELERATORS
            self._known = {_pci_id(each["vendor_id"], each["device_id"]): each for each in known}
        except (LookupError, TypeError):
            raise ConfigurationError(
                f"{path} needs a pci_devices list, each with vendor_id and device_id."
            ) from None

    def run(self, findings: Findings) -> None:
        if devices := _devices(findings):
            findings.properties["accelerators"] = [
                self._known[pci_id] | {"pci_address": device.get("bus")}
                for pci_id, device in devices
                if pci_id in self._known
            ]


class PciDevices(Hook):
    def __init__(self, conf: Config) -> None:
        try:
            aliases = map(json.loads, conf.inspector.pci_device_alias)
            self._names = {_pci_id(a["vendor_id"], a["product_id"]): a["name"] for a in aliases}
        except (LookupError, TypeError, ValueError):
            raise ConfigurationError(
                "[inspector] pci_device_alias takes a JSON object with vendor_id, product_id "
                "and name."
            ) from None

    def run(self, findings: Findings) -> None:
        named = (self._names.get(pci_id) for pci_id, _ in _devices(findings))
        findings.set_capabilities(Counter(name for name in named if name))
