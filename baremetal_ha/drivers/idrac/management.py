"""The iDRAC's job queue, its restart, and its own way to boot from a virtual CD."""

import logging
from collections.abc import Sequence
from typing import Final

from baremetal_ha.drivers.interfaces.management import BootDevice, BootOverride
from baremetal_ha.drivers.redfish.bmc import Bmc, connect
from baremetal_ha.drivers.redfish.documents import dig, text
from baremetal_ha.drivers.redfish.management import RedfishManagement
from baremetal_ha.drivers.steps import Step, StepRun
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.errors import BmcError, Unsupported
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.steps import Done, Kind, Resume, StepCall, StepResult, Waiting

LOG = logging.getLogger(__name__)

FIRST_DEVICE: Final = "ServerBoot.1.FirstBootDevice"
BOOT_ONCE: Final = "ServerBoot.1.BootOnce"
VIRTUAL_CD: Final = "VCD-DVD"
# An iDRAC goes on answering for a while after it has accepted a restart.
SECONDS_TO_GO_DOWN: Final = 60
SECONDS_TO_RETURN: Final = 1200


def _manager(bmc: Bmc) -> JsonObject:
    return next(bmc.managers(bmc.system()), {})


def _action(bmc: Bmc, service: str, name: str) -> str:
    """Raises `Unsupported` for an iDRAC that is too old to have the service."""
    return bmc.action(
        bmc.follow(_manager(bmc), "Links", "Oem", "Dell", service), f"{service}.{name}"
    )


class _IdracStep(Step):
    resume = Resume.REPEAT
    priorities = {Kind.VERIFY: 0, Kind.CLEAN: 0}


class ClearJobQueue(_IdracStep):
    name = "clear_job_queue"

    def start(self, run: StepRun) -> StepResult:
        try:
            with connect(run) as bmc:
                target = _action(bmc, "DellJobService", "DeleteJobQueue")
                bmc.post(target, {"JobID": "JID_CLEARALL"})
        except Unsupported as error:
            # A site sets this step's priority for all of its nodes, the old ones too.
            if run.kind is not Kind.VERIFY:
                raise
            LOG.warning("Node %s: its job queue was not cleared: %s", run.node.label, error)
        return Done()


class ResetIdrac(_IdracStep):
    name = "reset_idrac"
    resume = Resume.REATTACH

    def start(self, run: StepRun) -> StepResult:
        with connect(run) as bmc:
            try:
                target, body = (
                    _action(bmc, "DelliDRACCardService", "iDRACReset"),
                    {"Force": "Graceful"},
                )
            except Unsupported:
                target = bmc.action(_manager(bmc), "Manager.Reset")
                body = {"ResetType": "GracefulRestart"}
            # While it restarts it is silent, and recovery must not take that for a failure.
            run.note_command()
            run.save_checkpoint({"sent": True})
            bmc.post(target, body)
        return self._wait(run, SECONDS_TO_GO_DOWN)

    def reattach(self, run: StepRun) -> StepResult:
        if not run.checkpoint:
            return self.start(run)
        if not run.checkpoint.get("waited"):
            return self._wait(run, SECONDS_TO_GO_DOWN)
        try:
            with connect(run) as bmc:
                status = _lifecycle_status(bmc)
        except BmcError as error:
            status = str(error)
        if status == "Ready":
            return Done()
        return self._wait(run, run.conf.redfish.task_poll_interval, f" ({status})")

    def _wait(self, run: StepRun, seconds: float, detail: str = "") -> Waiting:
        awaited = f"the iDRAC to restart{detail}"
        return Waiting({"sent": True, "waited": True}, seconds, SECONDS_TO_RETURN, awaited)


def _lifecycle_status(bmc: Bmc) -> str:
    """An iDRAC that answers and has no status to give is ready."""
    try:
        answer = bmc.post(_action(bmc, "DellLCService", "GetRemoteServicesAPIStatus"))
    except Unsupported:
        return "Ready" if _manager(bmc) else "it lists no manager"
    return str(dig(answer.json(), "LCStatus")) if answer.content else "Ready"


class KnownGoodState(_IdracStep):
    name = "known_good_state"

    def start(self, run: StepRun) -> StepResult:
        return Done(then=[StepCall("management", s.name) for s in (ResetIdrac, ClearJobQueue)])


class IdracManagement(RedfishManagement):
    """To an iDRAC, the standard's Cd is the physical drive. The virtual one is an attribute."""

    def steps(self) -> Sequence[Step]:
        return (*super().steps(), ClearJobQueue(), ResetIdrac(), KnownGoodState())

    def boot_device(self, task: NodeTask) -> BootOverride:
        with connect(task) as bmc:
            attributes = _boot_settings(bmc).get("Attributes")
        if text(attributes, FIRST_DEVICE) == VIRTUAL_CD:
            return BootOverride(BootDevice.CDROM, text(attributes, BOOT_ONCE) == "Disabled")
        return super().boot_device(task)

    def set_boot_device(self, task: NodeTask, device: BootDevice, *, persistent: bool) -> None:
        with connect(task) as bmc:
            settings = _boot_settings(bmc)
            if not (settings and device is BootDevice.CDROM and self._has_virtual_cd(task)):
                if text(settings, "Attributes", FIRST_DEVICE) == VIRTUAL_CD:
                    bmc.patch(settings["@odata.id"], {"Attributes": {FIRST_DEVICE: "Normal"}})
                super().set_boot_device(task, device, persistent=persistent)
                return
            # An override that names another device must not compete with the attribute.
            if super().boot_device(task).device not in (None, device):
                super().set_boot_device(task, device, persistent=persistent)
            wanted = {FIRST_DEVICE: VIRTUAL_CD, BOOT_ONCE: "Disabled" if persistent else "Enabled"}
            bmc.patch(settings["@odata.id"], {"Attributes": wanted})

    def _has_virtual_cd(self, task: NodeTask) -> bool:
        slots = self.virtual_media(task)
        return any(slot["inserted"] and {"CD", "DVD"} & {*slot["media_types"]} for slot in slots)


def _boot_settings(bmc: Bmc) -> JsonObject:
    """Empty before iDRAC 9."""
    groups = bmc.members(_manager(bmc), "Links", "Oem", "Dell", "DellAttributes")
    return next((each for each in groups if dig(each, "Attributes", FIRST_DEVICE)), {})
