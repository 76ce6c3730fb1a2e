"""The `idrac` hardware type: Redfish, and what Dell's iDRAC adds to it.

This package imports only public names, as a plug-in would.
"""

from typing import Final

from baremetal_ha.drivers.hardware_types import REDFISH, HardwareType

IDRAC: Final[HardwareType] = {
    **REDFISH,
    **{
        kind: ("idrac-redfish", *REDFISH[kind])
        for kind in ("bios", "inspect", "management", "power", "raid", "vendor")
    },
    "boot": (*REDFISH["boot"], "idrac-redfish-virtual-media"),
}
