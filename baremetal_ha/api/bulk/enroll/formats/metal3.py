"""Metal3's BareMetalHost manifests, and the Secrets that hold their BMCs' logins."""

import base64
from typing import Any, Final
from urllib.parse import parse_qs

from baremetal_ha.api.bulk.enroll.entries import Kind, Order
from baremetal_ha.api.bulk.enroll.formats.translation import filled, listed, mapping
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject

# For each kind of BMC address, the driver and the boot interface.
_TYPES: Final = {
    **dict.fromkeys(("ipmi", "libvirt"), ("ipmi", "ipxe")),
    **dict.fromkeys(("redfish", "idrac-redfish", "ilo5-redfish"), ("redfish", "ipxe")),
    **dict.fromkeys(
        ("redfish-virtualmedia", "idrac-virtualmedia", "ilo5-virtualmedia"),
        ("redfish", "redfish-virtual-media"),
    ),
    "redfish-uefihttp": ("redfish", "redfish-https"),
}
_BOOT_MODES: Final = {
    "UEFI": "boot_mode:uefi",
    "UEFISecureBoot": "boot_mode:uefi,secure_boot:true",
    "legacy": "boot_mode:bios",
}
# Each root device hint's name here, and the comparison that Metal3 means by it.
_HINTS: Final = {
    "deviceName": ("name", "s=="),
    "hctl": ("hctl", "s=="),
    "model": ("model", "<in>"),
    "vendor": ("vendor", "<in>"),
    "serialNumber": ("serial", "s=="),
    "minSizeGigabytes": ("size", ">="),
    "wwn": ("wwn", "s=="),
    "wwnWithExtension": ("wwn_with_extension", "s=="),
    "wwnVendorExtension": ("wwn_vendor_extension", "s=="),
}
_READ: Final = {
    *("bmc", "bootMACAddress", "bootMode", "rootDeviceHints", "architecture", "description"),
    *("automatedCleaningMode", "disablePowerOff", "online"),
}


class Manifests:
    """Those of all files, since a Secret may be in another file than its host."""

    def __init__(self) -> None:
        self._hosts: list[tuple[str, JsonObject]] = []
        self._secrets: dict[tuple[str, str], list[JsonObject]] = {}
        self.count = 0

    def take(self, place: str, document: Any) -> bool:
        """False if the document is not Kubernetes's."""
        if not (isinstance(document, dict) and {"apiVersion", "kind"} <= document.keys()):
            return False
        self.count += 1
        try:
            for item in listed(document, "items"):
                self.take(place, item)
            if document["kind"] == "BareMetalHost":
                self._hosts.append((f"{place}, host {_identity(document)[1][:80]}", document))
            elif document["kind"] == "Secret":
                self._secrets.setdefault(_identity(document), []).append(document)
        except Invalid as problem:
            raise Invalid(f"{place}: {problem}") from None
        return True

    def add_to(self, order: Order) -> None:
        unused: set[str] = set()
        for place, host in self._hosts:
            try:
                order.add(Kind.NODE, place, self._node(host)).place = place
                unused |= mapping(host, "spec").keys() - _READ
            except Invalid as problem:
                order.complain(place, problem)
        if unused:
            order.notes.append(f"Passed over in the BareMetalHosts: {', '.join(sorted(unused))}.")

    def _node(self, host: JsonObject) -> JsonObject:
        spec, (namespace, name) = mapping(host, "spec"), _identity(host)
        bmc = mapping(spec, "bmc")
        driver, boot, info = _bmc(bmc)
        login = self._login(namespace, str(bmc.get("credentialsName")))
        mode = str(spec.get("bootMode", "UEFI"))
        if mode not in _BOOT_MODES:
            raise Invalid(f"Its bootMode must be one of {', '.join(_BOOT_MODES)}.")
        properties = {
            "capabilities": _BOOT_MODES[mode],
            "cpu_arch": spec.get("architecture"),
            "root_device": _root_device(mapping(spec, "rootDeviceHints")),
        }
        mac = spec.get("bootMACAddress")
        return filled(
            {
                "name": name,
                "description": spec.get("description"),
                "driver": driver,
                "boot_interface": boot,
                "driver_info": info | {f"{driver}_{key}": value for key, value in login.items()},
                "properties": filled(properties),
                "automated_clean": False
                if spec.get("automatedCleaningMode") == "disabled"
                else None,
                "disable_power_off": spec.get("disablePowerOff"),
                "ports": [{"address": mac}] if mac else None,
            }
        )

    def _login(self, namespace: str, name: str) -> JsonObject:
        secrets = self._secrets.get((namespace, name), [])
        if not secrets:
            where = f" of namespace {namespace[:80]}" if namespace else ""
            raise Invalid(f"Its Secret, {name[:80]}{where}, is in none of the files.")
        logins = [{key: _secret(each, key) for key in ("username", "password")} for each in secrets]
        if any(login != logins[0] for login in logins):
            raise Invalid(f"The files have different Secrets named {name[:80]}.")
        return logins[0]


def _identity(document: JsonObject) -> tuple[str, str]:
    metadata = mapping(document, "metadata")
    return str(metadata.get("namespace") or ""), str(metadata.get("name") or "")


def _secret(secret: JsonObject, key: str) -> str:
    text = mapping(secret, "stringData").get(key)
    if text is None:
        packed = "".join(str(mapping(secret, "data").get(key) or "").split())
        try:
            text = base64.b64decode(packed, validate=True).decode()
        except ValueError:
            raise Invalid(f"The {key} in its Secret is not text in base64.") from None
    # Metal3 drops the line break that `echo | base64` leaves, and so do we.
    if isinstance(text, bool) or not isinstance(text, str | int) or not str(text).strip():
        raise Invalid(f"Its Secret has no {key} as text.")
    return str(text).strip()


def _bmc(bmc: JsonObject) -> tuple[str, str, JsonObject]:
    """The driver, the boot interface, and driver_info without the login."""
    if not bmc.get("address"):
        raise Invalid("It has no bmc.address.")
    scheme, _, rest = str(bmc["address"]).rpartition("://")
    kind, _, transport = (scheme or "ipmi").partition("+")
    if kind not in _TYPES:
        raise Invalid(f"Its BMC's type, {kind[:40]}, is not one of {', '.join(_TYPES)}.")
    driver, boot = _TYPES[kind]
    where, _, query = rest.partition("?")
    host, _, path = where.partition("/")
    if driver == "ipmi":
        level = next(iter(parse_qs(query).get("privilegelevel", ())), None)
        return driver, boot, filled({"ipmi_address": host, "ipmi_priv_level": level})
    info = {
        "redfish_address": f"{transport or 'https'}://{host}",
        "redfish_system_id": None if path.strip("/") in ("", "redfish/v1") else f"/{path}",
        "redfish_verify_ca": False if bmc.get("disableCertificateVerification") is True else None,
    }
    return driver, boot, filled(info)


def _root_device(given: JsonObject) -> JsonObject:
    hints: JsonObject = {}
    for key, value in filled(given).items():
        if key == "rotational":
            hints[key] = value
        elif key not in _HINTS:
            # Without it, another disk could be overwritten.
            raise Invalid(f"Its root device hint {key[:40]} is unknown.")
        elif value:
            name, comparison = _HINTS[key]
            by_path = name == "name" and str(value).startswith("/dev/disk/by-path/")
            hints["by_path" if by_path else name] = f"{comparison} {value}"
    return hints
