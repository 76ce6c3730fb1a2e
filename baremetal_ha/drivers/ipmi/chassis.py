"""The two questions of a power reading, and what their answers mean."""

import uuid
from typing import Final

from baremetal_ha.drivers.bmc.fields import system_uuid
from baremetal_ha.model.power import Power

CHASSIS_STATUS: Final = (0x00, 0x01)
SYSTEM_GUID: Final = (0x06, 0x37)


def power_in(status: bytes) -> Power | None:
    # A shorter answer is to something else, and its first byte must not pass for "off".
    if len(status) < 3:
        return None
    return Power.ON if status[0] & 1 else Power.OFF


def identity_in(guid: bytes) -> str | None:
    return system_uuid(uuid.UUID(bytes_le=guid)) if len(guid) == 16 else None
