"""What all boot interfaces do alike: check the record, fetch the files and store the plan."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from baremetal_ha.drivers.boot import settings
from baremetal_ha.drivers.boot.addresses import files_url
from baremetal_ha.drivers.boot.firmware import apply_boot_mode, choose_boot_mode
from baremetal_ha.drivers.boot.media import discard_files
from baremetal_ha.drivers.boot.plan import BOOT_PLAN, Plan, stored_plan
from baremetal_ha.drivers.interfaces.boot import BootInterface
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.images.store import ImageStore
from baremetal_ha.model.capabilities import requested_boot_mode
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.node import Node
from baremetal_ha.model.port import Port
from baremetal_ha.model.steps import Kind
from baremetal_ha.outbound import authors

_FALLBACK = "Required, unless [conductor] has the option of that name."


class StagedBoot(BootInterface, ABC):
    properties: ClassVar[Mapping[str, str]] = {
        "deploy_kernel": f"URL of the agent's kernel. {_FALLBACK}",
        "deploy_ramdisk": f"URL of the agent's ramdisk. {_FALLBACK}",
        "rescue_kernel": "URL of the rescue kernel. Optional.",
        "rescue_ramdisk": "URL of the rescue ramdisk. Optional.",
        "kernel_append_params": "Kernel parameters; %default% is the configured ones. Optional.",
        "force_persistent_boot_device": "Always, Never or Default. Optional.",
    }
    # The group whose kernel_append_params are the default.
    options_group: ClassVar[str]
    agent_from_iso: ClassVar[bool] = False
    instance_from_iso: ClassVar[bool] = False
    needs_uefi: ClassVar[bool] = False

    def validate(self, node: Node, ports: Sequence[Port], kind: Kind) -> None:
        conf = self.context.conf
        if self.needs_uefi and requested_boot_mode(node) == "bios":
            raise Invalid(f"Node {node.label} asks for BIOS, but {node.boot_interface} needs UEFI.")
        if kind is Kind.DEPLOY and settings.runs_from_ramdisk(conf, node):
            settings.instance_sources(conf, node, takes_iso=self.instance_from_iso)
            settings.instance_parameters(node)
        elif kind is Kind.DEPLOY and settings.boots_from_volume(conf, node):
            pass
        elif conf.agent.manage_agent_boot:
            settings.agent_sources(conf, node, kind, takes_iso=self.agent_from_iso)
        requested_boot_mode(node)
        files_url(conf)
        self._user_parameters(node)

    def stage_agent(self, task: NodeTask, kind: Kind, parameters: Mapping[str, str | None]) -> None:
        conf, node = task.conf, task.node
        urls = {}
        if conf.agent.manage_agent_boot:
            urls = settings.agent_sources(conf, node, kind, takes_iso=self.agent_from_iso)
        words = self._user_parameters(node) + settings.agent_parameters(conf, parameters)
        self._stage(task, urls, Plan({}, parameters=words))

    def stage_instance(self, task: NodeTask) -> None:
        node = task.node
        if settings.boots_from_volume(task.conf, node):
            self._stage(task, {}, Plan({}, for_instance=True, from_volumes=True))
            return
        urls = settings.instance_sources(task.conf, node, takes_iso=self.instance_from_iso)
        words = settings.instance_parameters(node) + self._user_parameters(node)
        self._stage(task, urls, Plan({}, parameters=words, for_instance=True))

    def boot_staged(self, task: NodeTask) -> None:
        if plan := stored_plan(task.node):
            apply_boot_mode(task, plan.boot_mode)
            self._offer(task, plan)

    def release(self, task: NodeTask) -> None:
        if plan := stored_plan(task.node):
            try:
                self._withdraw(task, plan)
            finally:
                # Even with the BMC down, stop serving what holds the token.
                task.note(**{BOOT_PLAN: None})
                discard_files(task.conf, plan)

    def _stage(self, task: NodeTask, urls: Mapping[str, str], plan: Plan) -> None:
        store, earlier = ImageStore(task.conf, authors.urls(task.node)), stored_plan(task.node)
        mode = "uefi" if self.needs_uefi else choose_boot_mode(task)
        files = {name: store.fetch_file(url) for name, url in urls.items()}
        plan = self._completed(task, replace(plan, files=files, boot_mode=mode))
        task.note(**{BOOT_PLAN: plan.to_json()}, deploy_boot_mode=mode)
        if earlier:
            discard_files(task.conf, earlier)

    def _user_parameters(self, node: Node) -> list[str]:
        default = self.context.conf[self.options_group].kernel_append_params
        return settings.user_parameters(node, default)

    @abstractmethod
    def _completed(self, task: NodeTask, plan: Plan) -> Plan:
        """The plan, with what this way of booting adds to it."""

    @abstractmethod
    def _offer(self, task: NodeTask, plan: Plan) -> None: ...

    @abstractmethod
    def _withdraw(self, task: NodeTask, plan: Plan) -> None: ...
