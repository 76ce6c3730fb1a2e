"""The boot interfaces that hand an ISO to the BMC: `redfish-virtual-media`, `redfish-https`."""

import logging
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from baremetal_ha.drivers.boot.firmware import boot_from
from baremetal_ha.drivers.boot.media import open_file
from baremetal_ha.drivers.boot.plan import BOOTLOADER, CONFIG_DRIVE, ISO, KERNEL, Plan
from baremetal_ha.drivers.boot.settings import bootloader_source
from baremetal_ha.drivers.boot.staged import StagedBoot
from baremetal_ha.drivers.interfaces.management import BootDevice, ManagementInterface
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.images.store import ImageStore
from baremetal_ha.model import agent
from baremetal_ha.model.errors import Unsupported
from baremetal_ha.outbound import authors

LOG = logging.getLogger(__name__)


class IsoBoot(StagedBoot):
    properties = {
        **StagedBoot.properties,
        "bootloader": "URL of an EFI system partition image with GRUB. Required for UEFI, unless "
        "[conductor] has it.",
        "deploy_iso": "URL of a ready-made agent ISO, instead of kernel and ramdisk. Optional.",
        "rescue_iso": "URL of a ready-made rescue ISO. Optional.",
    }
    options_group = "redfish"
    agent_from_iso = True
    instance_from_iso = True

    def _completed(self, task: NodeTask, plan: Plan) -> Plan:
        if KERNEL not in plan.files:
            return plan
        if plan.boot_mode == "uefi":
            store = ImageStore(task.conf, authors.urls(task.node))
            loader = store.fetch_file(bootloader_source(task.conf, task.node))
            plan = replace(plan, files=plan.files | {BOOTLOADER: loader})
        if not plan.for_instance:
            token = secrets.token_urlsafe()
            task.note(**{agent.TOKEN: token, agent.TOKEN_IN_IMAGE: True})
            words = [*plan.parameters, "boot_method=vmedia", f"ipa-agent-token={token}"]
            plan = replace(plan, parameters=words, network_data=task.node.network_data)
        # Build it now, so that a fault is reported here and not as the BMC's failed download.
        with open_file(task.conf, task.node, plan, ISO):
            return plan


class VirtualMedia(IsoBoot):
    def _offer(self, task: NodeTask, plan: Plan) -> None:
        if plan.files:
            self._insert(task, plan, "cdrom", ISO)
        if plan.for_instance and task.node.instance_info.get("configdrive"):
            try:
                self._insert(task, plan, "disk", CONFIG_DRIVE)
            except Unsupported:
                LOG.warning(
                    "Node %s has no virtual USB drive for its config drive", task.node.label
                )
        boot_from(task, BootDevice.CDROM, persistent=plan.for_instance)

    def _withdraw(self, task: NodeTask, plan: Plan) -> None:
        if plan.files:
            self._eject(task, ["cdrom"])
        # An agent's plan may have taken the place of the one that inserted it.
        if task.node.instance_info.get("configdrive"):
            self._eject(task, ["disk"])

    def _insert(self, task: NodeTask, plan: Plan, media_type: str, name: str) -> None:
        self._eject(task, [media_type])
        with open_file(task.conf, task.node, plan, name):
            url = plan.url(task.conf, task.node, name, for_bmc=True)
            ManagementInterface.of(task).insert_media(task, media_type, url)

    def _eject(self, task: NodeTask, media_types: Sequence[str]) -> None:
        with suppress(Unsupported):
            ManagementInterface.of(task).eject_media(task, media_types)


class RedfishHttps(IsoBoot):
    needs_uefi = True

    def _offer(self, task: NodeTask, plan: Plan) -> None:
        if plan.files:
            ManagementInterface.of(task).set_http_boot_url(
                task, plan.url(task.conf, task.node, ISO)
            )
        boot_from(task, BootDevice.UEFI_HTTP, persistent=plan.for_instance)

    def _withdraw(self, task: NodeTask, plan: Plan) -> None:
        ManagementInterface.of(task).set_http_boot_url(task, None)
