"""Which interfaces go with which hardware. The first enabled one of a kind is its default."""

from collections.abc import Mapping
from typing import Final

HardwareType = Mapping[str, tuple[str, ...]]

_NETWORK_BOOT: Final = ("ipxe", "pxe", "http", "http-ipxe")

_ANY_SERVER: Final[HardwareType] = {
    "bios": ("no-bios",),
    "boot": _NETWORK_BOOT,
    "console": ("no-console",),
    "deploy": ("autodetect", "direct", "ramdisk", "bootc", "custom-agent"),
    "firmware": ("no-firmware",),
    "inspect": ("agent", "no-inspect"),
    "network": ("noop", "ironic-networking", "flat", "neutron"),
    "raid": ("agent", "no-raid"),
    "rescue": ("agent", "no-rescue"),
    "storage": ("noop", "external", "cinder"),
    "vendor": ("no-vendor",),
}

REDFISH: Final[HardwareType] = {
    **_ANY_SERVER,
    "bios": ("redfish", "no-bios"),
    "boot": (*_NETWORK_BOOT, "redfish-virtual-media", "redfish-https"),
    "firmware": ("redfish", "no-firmware"),
    "inspect": ("redfish", "agent", "no-inspect"),
    "management": ("redfish", "noop"),
    "power": ("redfish",),
    "raid": ("redfish", "agent", "no-raid"),
    "vendor": ("redfish", "no-vendor"),
}

IPMI: Final[HardwareType] = {
    **_ANY_SERVER,
    "console": ("ipmitool-socat", "no-console"),
    "management": ("ipmitool", "noop"),
    "power": ("ipmitool",),
    "vendor": ("ipmitool", "no-vendor"),
}

INTEL_IPMI: Final[HardwareType] = {**IPMI, "management": ("intel-ipmitool", *IPMI["management"])}

MANUAL_MANAGEMENT: Final[HardwareType] = {
    **_ANY_SERVER,
    "management": ("noop", "fake"),
    "power": ("fake", "agent"),
}

HARDWARE_TYPE: Final = "hardware type"

_IDRAC: Final = {"idrac-redfish": "redfish"}

# What serves where one of Ironic's names is not installed or enabled. None: nothing does.
STAND_INS: Final[dict[str, dict[str, str | None]]] = {
    HARDWARE_TYPE: {"idrac": "redfish", "intel-ipmi": "ipmi"},
    "bios": {**_IDRAC},
    "boot": {"idrac-redfish-virtual-media": "redfish-virtual-media"},
    "console": {"fake-graphical": None, "ipmitool-shellinabox": None, "redfish-graphical": None},
    "deploy": {"anaconda": None, "ansible": None, "noop": None},
    "inspect": {**_IDRAC, "inspector": "agent"},
    "management": {**_IDRAC, "intel-ipmitool": "ipmitool"},
    "power": {**_IDRAC},
    "raid": {**_IDRAC},
    "vendor": {**_IDRAC},
}


def _fake_first(kind: str) -> tuple[str, ...]:
    real = (*REDFISH[kind], *IPMI[kind], *MANUAL_MANAGEMENT[kind])
    default = "noop" if kind in ("network", "storage") else "fake"
    return tuple(dict.fromkeys((default, "fake", *real)))


FAKE: Final[HardwareType] = {kind: _fake_first(kind) for kind in REDFISH}


def stand_in(kind: str, name: str) -> str | None:
    """The name itself, unless it is in the table."""
    return STAND_INS.get(kind, {}).get(name, name)
