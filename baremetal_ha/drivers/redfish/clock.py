"""Steps that set the BMC's clock, on which its check of an image server's certificate rests."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any, Final

from sushy.resources.manager.manager import Manager

from baremetal_ha.drivers.redfish.bmc import Bmc, connect
from baremetal_ha.drivers.steps import Argument, Step, StepRun
from baremetal_ha.model.errors import Invalid, Unsupported
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.steps import Done, Failed, Kind, Resume, StepResult

TOLERANCE: Final = timedelta(seconds=5)


class SetClock(Step):
    name = "set_bmc_clock"
    resume = Resume.REPEAT
    priorities = {Kind.CLEAN: 0}
    arguments = {
        "target_datetime": Argument("The time to set, in ISO 8601. The default is now."),
        "datetime_local_offset": Argument("The BMC's offset from UTC, such as +01:00."),
    }

    def validate(self, node: Node, args: JsonObject) -> None:
        target, offset = args.get("target_datetime"), args.get("datetime_local_offset")
        if target is not None and _parse(target) is None:
            raise Invalid(f"target_datetime must look like 2030-01-31T12:00:00Z, not {target!r}.")
        if offset is not None and not re.fullmatch(r"[+-][01]\d:[0-5]\d", str(offset)):
            raise Invalid(f"datetime_local_offset must look like +01:00, not {offset!r}.")

    def start(self, run: StepRun) -> StepResult:
        with connect(run) as bmc:
            target = _parse(run.args.get("target_datetime"))
            return _set(run, bmc, _manager(bmc), target, run.args.get("datetime_local_offset"))


class VerifyClock(Step):
    name = "verify_bmc_clock"
    resume = Resume.REPEAT
    priorities = {Kind.VERIFY: 1}

    def start(self, run: StepRun) -> StepResult:
        with connect(run) as bmc:
            manager = _manager(bmc)
            shown = _parse(manager.datetime)
            if shown and abs(shown - run.runtime.clock.now()) <= TOLERANCE:
                return Done()
            return _set(run, bmc, manager, None, None)


def _set(
    run: StepRun, bmc: Bmc, manager: Any, target: datetime | None, offset: str | None
) -> StepResult:
    started = run.runtime.clock.now()
    target = target or started
    # Some BMCs refuse the offset that they have already.
    offset = None if offset == manager.datetimelocaloffset else offset
    manager.set_datetime(target.isoformat(timespec="seconds"), offset)
    shown = _parse(manager.datetime)
    elapsed = run.runtime.clock.now() - started
    if shown is None or not target - TOLERANCE <= shown <= target + elapsed + TOLERANCE:
        return Failed(f"BMC {bmc.name} took the time {target} but shows {shown}. It may use NTP.")
    return Done()


def _manager(bmc: Bmc) -> Any:
    for manager in bmc.managers(bmc.system()):
        return Manager(bmc, manager["@odata.id"])
    raise Unsupported(f"BMC {bmc.name} names no manager for the system, so it has no clock to set.")


def _parse(text: object) -> datetime | None:
    try:
        parsed = datetime.fromisoformat(str(text))
    except ValueError:
        return None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)
