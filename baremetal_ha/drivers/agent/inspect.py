"""The `agent` inspect interface: boot the ramdisk, and wait for it to send its inventory."""

import socket
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from oslo_utils import netutils

from baremetal_ha.cluster import plugins
from baremetal_ha.db.queries.hardware import REPORTS
from baremetal_ha.drivers.boot import steps as boot
from baremetal_ha.drivers.boot.addresses import api_url
from baremetal_ha.drivers.boot.firmware import boot_from
from baremetal_ha.drivers.boot.scripts import split_parameters
from baremetal_ha.drivers.boot.steps import create_ports
from baremetal_ha.drivers.interfaces.base import Interface
from baremetal_ha.drivers.interfaces.inspect import process_report
from baremetal_ha.drivers.interfaces.management import BootDevice
from baremetal_ha.drivers.interfaces.network import NetworkInterface
from baremetal_ha.drivers.steps import Step, StepRun
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import Operation
from baremetal_ha.model.steps import Done, Kind, Resume, StepCall, StepResult, Waiting


def awaited_report(operation: Operation) -> StepCall | None:
    """The step, now or to come, that waits for an agent. Its `bmc_addresses` identify the node."""
    remaining = operation.steps[operation.cursor :]
    return next((call for call in remaining if call.step == AwaitReport.name), None)


class Begin(Step):
    name = "begin"
    resume = Resume.REPEAT

    def start(self, run: StepRun) -> StepResult:
        if run.conf.inspector.pre_create_ports:
            create_ports(run)
        known_by = {"bmc_addresses": _bmc_addresses(run.node)}
        wait = StepCall("inspect", AwaitReport.name, known_by, abortable=True)
        return Done(then=[*self._boot(run), wait])

    def _boot(self, run: StepRun) -> list[StepCall]:
        node, options = run.node, run.conf.inspector
        try:
            run.driver.validate(["boot"], run.ports(), Kind.INSPECT)
        except Invalid:
            if options.require_managed_boot:
                raise
            return [
                *boot.power_down(node),
                *NetworkInterface.of(run).to_ramdisk_network(node),
                StepCall("inspect", BootFromNetwork.name),
                boot.power_up(node),
            ]
        extra = split_parameters(options.extra_kernel_params, "[inspector] extra_kernel_params")
        pairs = (parameter.partition("=") for parameter in extra)
        api = (options.callback_endpoint_override or api_url(run.conf)).rstrip("/")
        callback = f"{api.removesuffix('/v1')}/v1/continue_inspection?node_uuid={node.uuid}"
        parameters = {name: value if equals else None for name, equals, value in pairs}
        parameters["ipa-inspection-callback-url"] = callback
        return [boot.start_agent(parameters=parameters, wait=False)]


class BootFromNetwork(Step):
    """Whatever the site's own PXE server offers is to start the agent."""

    name = "boot_from_network"
    resume = Resume.REPEAT

    def start(self, run: StepRun) -> StepResult:
        boot.forget_agent(run)
        boot_from(run, BootDevice.PXE, persistent=False)
        return Done()


class AwaitReport(Step):
    name = "await_report"
    resume = Resume.REPEAT
    abortable = True

    def start(self, run: StepRun) -> StepResult:
        if stopped := boot.stopped_by_maintenance(run):
            return stopped
        if run.runtime.db.read(lambda tx: REPORTS.count(tx, operation_uuid=run.operation.uuid)):
            return Done()
        return Waiting(awaited="the agent's inventory")


class AgentInspect(Interface):
    def steps(self) -> Sequence[Step]:
        return (Begin(), BootFromNetwork(), AwaitReport())

    def before(self, node: Node, operation: Operation) -> Sequence[StepCall]:
        options = self.context.conf.inspector
        # The agent stops first, because a rule may give the node another driver.
        return [
            StepCall("inspect", Begin.name),
            boot.stop_agent(power_off=options.power_off, keep=True),
            process_report(options.hooks),
        ]

    def on_failure(self, node: Node, operation: Operation) -> Sequence[StepCall]:
        if operation.current == StepCall("inspect", Begin.name):
            return []
        return boot.abandon_agent(node, power_off=self.context.conf.inspector.power_off)


def _bmc_addresses(node: Node) -> list[str]:
    found = set()
    for key in set(plugins.declared_by_all("power", "address_key")):
        text = str(node.driver_info.get(key) or "").strip()
        with suppress(ValueError, OSError):
            url = text if "//" in text else f"//{netutils.escape_ipv6(text)}"
            if host := urlsplit(url).hostname:
                found |= {str(answer[4][0]) for answer in socket.getaddrinfo(host, None)}
    return sorted(found)
