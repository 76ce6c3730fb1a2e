"""The health of a machine's parts, from its IPMI sensors."""

from collections.abc import Sequence
from contextlib import closing
from typing import Final

from pyghmi.constants import Health

from baremetal_ha.drivers.ipmi.access import node_access
from baremetal_ha.drivers.ipmi.bmc import Bmc, Refused
from baremetal_ha.drivers.ipmi.part_sensors import SENSOR_READING
from baremetal_ha.drivers.ipmi.sessions import Sessions
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.errors import BmcError, Unsupported
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.part_health import Part, PartKind, PartSeverity, PartsReading, plain

EVENT_LOG_INFO: Final = (0x0A, 0x40)
# A real BMC takes tens of seconds to list its sensors.
COMMANDS_OF_PATIENCE: Final = 24
_ASKED_OFTEN: Final = (PartKind.POWER_SUPPLY, PartKind.FAN)


def read(task: NodeTask, earlier: PartsReading | None) -> PartsReading:
    if earlier and all(
        _sign(task, bytes.fromhex(key)) == was for key, was in earlier.signs.items()
    ):
        return earlier
    access = node_access(task.node)
    if access.bridge:
        raise Unsupported(f"The sensors of BMC {access.name} cannot be read through a bridge.")
    # First, so that an event during the reading shows as a change at the next.
    log = _sign(task, EVENT_LOG_INFO)
    # A session of its own, so that no reading of power and no fence waits behind this.
    session = task.drivers.context.shared(Sessions).log_in(access)
    with closing(session.process) as process:
        reply = process.call("parts", task.conf.ipmi.command_timeout * COMMANDS_OF_PATIENCE)
    if "error" in reply:
        raise BmcError(f"BMC {access.name} did not give its sensors: {plain(reply['error'])}.")
    parts, signs = [], {bytes(EVENT_LOG_INFO).hex(): log}
    for sensor in reply["parts"]:
        part = _part(sensor)
        if not sensor["unavailable"]:
            parts.append(part)
        # The log tells of the others. It may not tell that a fault is over.
        often = part.kind in _ASKED_OFTEN or part.severity or not _takes_events(log)
        if often and sensor["number"] is not None:
            signs[bytes([*SENSOR_READING, sensor["number"]]).hex()] = _states(sensor["answer"])
    return PartsReading(tuple(parts), signs)


def _sign(task: NodeTask, request: Sequence[int]) -> bytes | None:
    try:
        with Bmc(task, may_power_on=False).locked(paced=False) as bmc:
            answer = bmc.ask(request)
    except Refused:
        return None
    return _states(answer) if tuple(request[:2]) == SENSOR_READING else answer


def _states(answer: Sequence[int]) -> bytes:
    """A sensor's answer without its first byte, the value, which is never the same twice."""
    return bytes(answer[1:])


def _takes_events(log_info: bytes | None) -> bool:
    """Whether the event log is in use, has room for a record of 16 bytes, and has dropped none."""
    if log_info is None or len(log_info) < 14:
        return False
    entries, free = (int.from_bytes(log_info[at : at + 2], "little") for at in (1, 3))
    return entries > 0 and free >= 16 and not log_info[13] & 0x80


def _part(sensor: JsonObject) -> Part:
    kind, name, health = PartKind(sensor["kind"]), plain(sensor["name"]), sensor["health"]
    if not health:
        return Part(kind, name)
    critical = health & (Health.Critical | Health.Failed)
    # Of a threshold sensor, the last state is the furthest threshold that it has passed.
    states = sensor["states"] if sensor["value"] is None else sensor["states"][-1:]
    detail = ", ".join(state.lower() for state in states if state != "Present")
    return Part(
        kind, name, PartSeverity.CRITICAL if critical else PartSeverity.WARNING, plain(detail)
    )
