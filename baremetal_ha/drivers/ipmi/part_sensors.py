"""Reads the sensors of the parts that are watched. It runs in a process of `child`."""

from collections.abc import Iterator
from typing import Any, Final

from baremetal_ha.model.json import JsonObject

# By IPMI's sensor type (IPMI 2.0, table 42-3).
KINDS: Final = {
    0x01: "temperature",
    0x04: "fan",
    0x08: "power supply",
    0x09: "power supply",
    0x0A: "fan",
    0x0C: "memory",
    0x0D: "drive",
}
SENSOR_READING: Final = (0x04, 0x2D)


def read(bmc: Any) -> Iterator[JsonObject]:
    """`bmc` is pyghmi's. Its own loop gives up at the first sensor that the BMC refuses."""
    repository = bmc.init_sdr()
    for key in repository.get_sensor_numbers():
        sensor = repository.sensors[key]
        if sensor.sensor_type_number not in KINDS:
            continue
        number, lun = sensor.sensor_number, sensor.sensor_lun
        reply = bmc.raw_command(*SENSOR_READING, data=(number,), rslun=lun)
        if reply.get("code", 0) > 0xFF:
            raise TimeoutError
        if "error" in reply:
            continue
        # A sensor may leave out its states.
        reading = sensor.decode_sensor_reading(
            bmc, [*reply["data"], 0, 0, 0][: max(3, len(reply["data"]))]
        )
        fields = ("name", "value", "units", "states", "health", "unavailable")
        yield {name: getattr(reading, name) for name in fields} | {
            "kind": KINDS[sensor.sensor_type_number],
            "number": None if lun else number,
            "answer": list(reply["data"]),
        }
