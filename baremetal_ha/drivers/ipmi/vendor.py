import contextlib
import re
from collections.abc import Mapping, Sequence
from typing import Final

from baremetal_ha.drivers.bmc.errors import NoAnswer
from baremetal_ha.drivers.bmc.fields import Fields
from baremetal_ha.drivers.interfaces.vendor import Passthru, VendorInterface
from baremetal_ha.drivers.ipmi.access import IpmiInterface
from baremetal_ha.drivers.ipmi.bmc import DEVICE_ID, connect
from baremetal_ha.drivers.ipmi.chassis import CHASSIS_STATUS, SYSTEM_GUID
from baremetal_ha.drivers.ipmi.power import CHASSIS_CONTROL
from baremetal_ha.drivers.steps import ON_REQUEST, Argument, Step, StepRun
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.errors import Conflict, Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.steps import Done, Resume, StepResult

COLD_RESET: Final = (0x06, 0x02)
WARM_RESET: Final = (0x06, 0x03)
SENSOR_READING: Final = (0x04, 0x2D)
# Any other raw command might stop the machine: through the watchdog, a bridge or a vendor's own.
READS: Final = (DEVICE_ID, CHASSIS_STATUS, SYSTEM_GUID, SENSOR_READING)
MAX_RAW_BYTES: Final = 255
RAW_BYTES: Final = "The network function, the command and its data, such as '0x06 0x01'."


class SendRaw(Step):
    name = "send_raw"
    resume = Resume.FAIL
    priorities = ON_REQUEST
    arguments = {"raw_bytes": Argument(RAW_BYTES, required=True)}

    def validate(self, node: Node, args: JsonObject) -> None:
        parse_raw(args)

    def start(self, run: StepRun) -> StepResult:
        _send_raw(run, run.args)
        return Done()


class IpmiVendor(IpmiInterface, VendorInterface):
    def steps(self) -> Sequence[Step]:
        return (SendRaw(),)

    def methods(self) -> Mapping[str, Passthru]:
        return {
            "send_raw": Passthru(
                f"Send raw_bytes to the BMC. {RAW_BYTES}",
                ("POST",),
                _send_raw,
                is_async=True,
                harmless=_only_reads,
            ),
            "bmc_reset": Passthru(
                "Restart the BMC. With warm=false, fully.",
                ("POST",),
                _reset,
                is_async=True,
                harmless=_is_warm,
            ),
        }


def parse_raw(args: JsonObject) -> list[int]:
    """As ipmitool reads them: 0x10 is hexadecimal, 010 octal and 10 decimal."""
    words = str(args.get("raw_bytes") or "").lower().split()
    request = [
        int(word, 16 if word.startswith("0x") else 8 if word.startswith("0") else 10)
        for word in words
        if re.fullmatch(r"0x[0-9a-f]{1,2}|0[0-7]{0,3}|[1-9][0-9]{0,2}", word)
    ]
    if not 2 <= len(request) == len(words) <= MAX_RAW_BYTES or max(request) > 0xFF:
        raise Invalid(f"raw_bytes must be 2 to {MAX_RAW_BYTES} bytes. {RAW_BYTES}")
    if request[0] > 0x3F or request[0] % 2:
        raise Invalid(f"raw_bytes starts with {request[0]:#04x}, which is no request's function.")
    return request


def _send_raw(task: NodeTask, args: JsonObject) -> None:
    request = parse_raw(args)
    if task.node.protected_host and tuple(request[:2]) == CHASSIS_CONTROL:
        raise Conflict(
            f"Node {task.node.label} is a protected host. Change its power through the power API, "
            "which keeps to recovery's holds."
        )
    # Any raw command might start the machine, or make the BMC do so later.
    with connect(task, may_power_on=True) as bmc:
        bmc.command(request, once=True)


def _only_reads(args: JsonObject) -> bool:
    return tuple(parse_raw(args)[:2]) in READS


def _is_warm(args: JsonObject) -> bool:
    """The standard lets a cold reset act like a power-up of the BMC, which may reset its host."""
    return Fields(args, "the request").flag("warm", default=True)


def _reset(task: NodeTask, args: JsonObject) -> None:
    warm = _is_warm(args)
    # A BMC that restarts is silent for a time, and may then read Off.
    task.note_command()
    with connect(task) as bmc:
        bmc.ask(DEVICE_ID)
        # Many BMCs restart before they answer.
        with contextlib.suppress(NoAnswer):
            bmc.command(WARM_RESET if warm else COLD_RESET, once=True)
        bmc.end_session()
