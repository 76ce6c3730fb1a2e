"""The sensors of a simulated IPMI BMC: their records, their readings and the event log's size."""

from typing import Final

from baremetal_ha.sim.rack.health import DIMMS, Parts

# A full sensor record: number 1, a threshold temperature sensor in degrees Celsius, reading x 1.
_INLET = bytes.fromhex("200001 0701 7f68 0101 000000000000 000100 00 0100000000 00") + bytes(17)
_INLET = _INLET[:42] + b"\xc5Inlet"
INLET_RECORD: Final = bytes([1, 0, 0x51, 1, len(_INLET)]) + _INLET

_SPECIFIC, _SEVERITY = 0x6F, 0x07
# For each part after the inlet: its sensor type, its reading type, and its state bits by health.
_DISCRETE: Final = {
    "PSU 1": (0x08, _SPECIFIC, {"OK": 0x01, "Warning": 0x41, "Critical": 0x03}),
    "PSU 2": (0x08, _SPECIFIC, {"OK": 0x01, "Warning": 0x41, "Critical": 0x03}),
    "Fan 1": (0x04, _SEVERITY, {"OK": 0x01, "Warning": 0x02, "Critical": 0x04}),
    DIMMS[0]: (0x0C, _SPECIFIC, {"OK": 0x40, "Warning": 0x41, "Critical": 0x42}),
    "Drive 0": (0x0D, _SPECIFIC, {"OK": 0x01, "Warning": 0x05, "Critical": 0x03}),
}
_THRESHOLDS_PASSED: Final = {"OK": 0x00, "Warning": 0x08, "Critical": 0x18}


def compact_record(number: int, name: str, sensor_type: int, reading_type: int) -> bytes:
    body = bytes([0x20, 0, number, 7, 1, 0x63, 0x40, sensor_type, reading_type])
    body += bytes(6) + b"\xc0" + bytes(10) + bytes([0xC0 | len(name)]) + name.encode()
    return bytes([number, 0, 0x51, 2, len(body)]) + body


RECORDS: Final = [
    INLET_RECORD,
    *(compact_record(n, name, *_DISCRETE[name][:2]) for n, name in enumerate(_DISCRETE, 2)),
]


def record(request: bytes) -> bytes:
    """The answer to Get SDR. A record's id is its sensor's number, and 0 asks for the first."""
    number = max(request[2], 1)
    following = bytes([number + 1, 0]) if number < len(RECORDS) else b"\xff\xff"
    return following + RECORDS[number - 1][request[4] :][: request[5]]


def reading(parts: Parts, number: int) -> bytes:
    if not 2 <= number <= len(RECORDS):
        return bytes([21, 0xC0, _THRESHOLDS_PASSED[parts.status("Inlet")["Health"]]])
    name = list(_DISCRETE)[number - 2]
    return bytes([0, 0xC0, _DISCRETE[name][2][parts.status(name)["Health"]], 0x80])


def log_info(parts: Parts) -> bytes:
    return b"\x51" + (1 + parts.events).to_bytes(2, "little") + b"\xff\xff" + bytes(9)
