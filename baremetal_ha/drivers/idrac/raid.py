"""A PERC builds no volume on a drive that is passed through, or that another controller used."""

from collections.abc import Sequence
from typing import ClassVar

from baremetal_ha.drivers.redfish.bmc import Bmc
from baremetal_ha.drivers.redfish.documents import text
from baremetal_ha.drivers.redfish.jobs import BmcJob, Change
from baremetal_ha.drivers.redfish.raid import RedfishRaid
from baremetal_ha.drivers.steps import Step, StepRun
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.steps import StepCall


def _with_status(bmc: Bmc, paths: list[str], status: str) -> list[JsonObject]:
    where = ("Oem", "Dell", "DellPhysicalDisk", "RaidStatus")
    return [drive for drive in bmc.each(paths) if text(drive, *where) == status]


class _DriveJob(BmcJob):
    """Takes the drives in its arguments out of a status."""

    status: ClassVar[str]

    def _change(self, bmc: Bmc, action: str, body: JsonObject) -> Change:
        service = bmc.follow(bmc.system(), "Links", "Oem", "Dell", "DellRaidService")
        target = bmc.action(service, f"DellRaidService.{action}")
        return Change(f"the job {action}", target, body, None, reboots=False)

    def _left(self, run: StepRun, bmc: Bmc) -> list[str]:
        return [drive["Id"] for drive in _with_status(bmc, run.args["drives"], self.status)]

    def lacking(self, run: StepRun, bmc: Bmc, change: Change) -> str | None:
        left = self._left(run, bmc)
        return f"these drives are still {self.status}: {', '.join(left)}" if left else None


class ConvertToRaid(_DriveJob):
    name = "convert_to_raid"
    status = "NonRAID"

    def plan(self, run: StepRun, bmc: Bmc) -> Change | None:
        left = self._left(run, bmc)
        return self._change(bmc, "ConvertToRAID", {"PDArray": left}) if left else None


class ClearForeignConfig(_DriveJob):
    name = "clear_foreign_config"
    status = "Foreign"

    def plan(self, run: StepRun, bmc: Bmc) -> Change | None:
        body = {"TargetFQDD": run.args["controller"]}
        return self._change(bmc, "ClearForeignConfig", body) if self._left(run, bmc) else None


class IdracRaid(RedfishRaid):
    def steps(self) -> Sequence[Step]:
        return (*super().steps(), ConvertToRaid(), ClearForeignConfig())

    def prepare_drives(self, bmc: Bmc, paths: list[str]) -> Sequence[StepCall]:
        return self._calls(bmc, ConvertToRaid, paths)

    def after_deletion(self, bmc: Bmc) -> Sequence[StepCall]:
        return self._calls(bmc, ClearForeignConfig, None)

    def _calls(self, bmc: Bmc, job: type[_DriveJob], only: list[str] | None) -> list[StepCall]:
        """One for each controller. A BOSS card has neither action, and needs neither."""
        calls = []
        for storage in bmc.members(bmc.system(), "Storage"):
            listed = [drive["@odata.id"] for drive in bmc.members(storage, "Drives")]
            paths = [path for path in listed if only is None or path in only]
            drives = [drive["@odata.id"] for drive in _with_status(bmc, paths, job.status)]
            if drives and "BOSS" not in f"{storage['Id']} {text(storage, 'Name')}".upper():
                args = {"controller": storage["Id"], "drives": drives}
                calls.append(StepCall("raid", job.name, args))
        return calls
