"""The unlisted steps that bring a node into the agent's ramdisk and out of it.

Other interfaces use them through `start_agent`, `stop_agent` and `start_instance`.
"""

import logging
from collections.abc import Mapping
from datetime import datetime
from functools import partial
from typing import Final

from oslo_utils import netutils, strutils

from baremetal_ha.conf import Config
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.nodes import VOLUME_TARGETS
from baremetal_ha.db.queries.ports import PORTS
from baremetal_ha.drivers.boot import iscsi
from baremetal_ha.drivers.boot.firmware import apply_secure_boot, boot_from
from baremetal_ha.drivers.boot.plan import stored_plan
from baremetal_ha.drivers.boot.settings import boots_from_volume, runs_from_ramdisk
from baremetal_ha.drivers.interfaces.boot import BootInterface
from baremetal_ha.drivers.interfaces.management import BootDevice, ManagementInterface
from baremetal_ha.drivers.interfaces.network import NetworkInterface
from baremetal_ha.drivers.interfaces.power import PowerInterface
from baremetal_ha.drivers.steps import Step, StepRun, power_step
from baremetal_ha.drivers.task import NodeTask, stays_on
from baremetal_ha.model import agent
from baremetal_ha.model.errors import BmcError, Invalid, Unsupported
from baremetal_ha.model.node import Node
from baremetal_ha.model.port import NEUTRON_INTERFACES, Port
from baremetal_ha.model.power import Power, PowerAction
from baremetal_ha.model.steps import Done, Failed, Kind, Resume, StepCall, StepResult, Waiting

LOG = logging.getLogger(__name__)


def start_agent(
    *, parameters: Mapping[str, str | None] | None = None, wait: bool = True, reuse: bool = False
) -> StepCall:
    """Boot the agent with further kernel parameters, and wait for its first heartbeat.

    With `reuse`, a node on the fast track keeps the agent that it is running.
    """
    args = {"parameters": dict(parameters or {}), "wait": wait, "reuse": reuse}
    return StepCall("boot", StartAgent.name, args, abortable=True)


def stop_agent(*, power_off: bool = True, keep: bool = False) -> StepCall:
    """Withdraw the ramdisk and the token. With `keep`, not from a node on the fast track."""
    return StepCall("boot", StopAgent.name, {"power_off": power_off, "keep": keep})


def abandon_agent(node: Node, *, power_off: bool) -> list[StepCall]:
    """After a failure: two steps, so that the power goes even if withdrawing the ramdisk fails."""
    return [*(power_down(node) if power_off else ()), stop_agent(power_off=False)]


def release_instance() -> StepCall:
    return StepCall("boot", ReleaseInstance.name)


def start_instance(node: Node) -> list[StepCall]:
    """From any state to the instance, booting on its own network."""
    return [
        *power_down(node),
        StepCall("boot", JoinTenantNetwork.name),
        prepare_instance(),
        stop_agent(power_off=False),
        power_up(node),
    ]


def prepare_instance() -> StepCall:
    return StepCall("boot", PrepareInstance.name)


def power_down(node: Node) -> list[StepCall]:
    return [] if stays_on(node) else [power_step(PowerAction.OFF)]


def power_up(node: Node) -> StepCall:
    return power_step(PowerAction.REBOOT if stays_on(node) else PowerAction.ON)


def on_fast_track(conf: Config, node: Node) -> bool:
    if node.network_interface in NEUTRON_INTERFACES:
        return False  # The agent's address goes with its operation's ports.
    setting = node.driver_info.get("fast_track")
    return bool(conf.deploy.fast_track) if setting is None else strutils.bool_from_string(setting)


def stopped_by_maintenance(run: StepRun) -> Failed | None:
    if run.node.maintenance and not run.conf.conductor.allow_provisioning_in_maintenance:
        return Failed("the node was put in maintenance")
    return None


def forget_agent(run: StepRun) -> None:
    if PowerInterface.of(run).needs_agent:
        return  # The reboot, for which it is needed, does that.
    run.edit_node(
        lambda node: {"driver_internal_info": agent.without_agent(node.driver_internal_info)}
    )


def boots_by_iscsi(task: NodeTask) -> bool:
    """Raises `Invalid` for targets that iPXE could not be told. Fibre Channel looks like a disk."""
    if not boots_from_volume(task.conf, task.node):
        return False
    targets = task.runtime.db.read(partial(VOLUME_TARGETS.select, node_uuid=task.node.uuid))
    from_iscsi = any(each.boot_index == 0 and iscsi.is_iscsi(each) for each in targets)
    return from_iscsi and bool(iscsi.disks(targets))


class _Plumbing(Step):
    resume = Resume.REPEAT


class StartAgent(_Plumbing):
    name = "start_agent"

    def start(self, run: StepRun) -> StepResult:
        network = NetworkInterface.of(run).to_ramdisk_network(run.node)
        if run.args["reuse"] and self._is_running(run):
            return Done(then=network)
        require_port(run)
        run.driver.validate(["boot"], run.ports(), run.kind)
        forget_agent(run)
        # A missing ramdisk must show before a running instance loses its power.
        BootInterface.of(run).stage_agent(run, run.kind, run.args["parameters"])
        prepare = StepCall("boot", PrepareBoot.name, abortable=True)
        wait = [StepCall("boot", AwaitAgent.name, abortable=True)] if run.args["wait"] else []
        return Done(then=[*power_down(run.node), *network, prepare, power_up(run.node), *wait])

    def _is_running(self, run: StepRun) -> bool:
        contact = agent.agent_contact(run.node.driver_internal_info)
        if contact is None or not on_fast_track(run.conf, run.node):
            return False
        silence = (run.runtime.clock.now() - contact.last_heartbeat).total_seconds()
        return silence < run.conf.deploy.fast_track_timeout and run.read_power().power is Power.ON


class PrepareBoot(_Plumbing):
    name = "prepare_boot"

    def start(self, run: StepRun) -> StepResult:
        BootInterface.of(run).boot_staged(run)
        return Done(then=NetworkInterface.of(run).after_boot_offer(run.node))


class AwaitAgent(_Plumbing):
    name = "await_agent"
    abortable = True

    def start(self, run: StepRun) -> StepResult:
        if stopped := stopped_by_maintenance(run):
            return stopped
        if agent.agent_contact(run.node.driver_internal_info):
            return Done()
        now, patience = run.runtime.clock.now(), run.conf.pxe.boot_retry_timeout
        booted = datetime.fromisoformat(run.checkpoint.get("booted", now.isoformat()))
        left = patience and patience - (now - booted).total_seconds()
        if patience and left <= 0:
            booted, left = now, patience
            run.save_checkpoint({"booted": now.isoformat()})
            if BootInterface.of(run).retries_boot and not run.node.maintenance:
                BootInterface.of(run).boot_staged(run)
                run.send_power(PowerAction.REBOOT)
        return Waiting({"booted": booted.isoformat()}, left, awaited="the agent's first heartbeat")


class StopAgent(_Plumbing):
    name = "stop_agent"

    def start(self, run: StepRun) -> StepResult:
        if run.args["keep"] and on_fast_track(run.conf, run.node):
            return Done()
        forget_agent(run)
        plan = stored_plan(run.node)
        if not (plan and plan.for_instance):
            BootInterface.of(run).release(run)
        if not run.args["power_off"]:
            return Done()
        return Done(then=power_down(run.node) or [power_step(PowerAction.REBOOT)])


class JoinTenantNetwork(_Plumbing):
    name = "join_tenant_network"

    def start(self, run: StepRun) -> StepResult:
        return Done(then=NetworkInterface.of(run).to_tenant_network(run.node))


class PrepareInstance(_Plumbing):
    name = "prepare_instance"

    def start(self, run: StepRun) -> StepResult:
        by_network = runs_from_ramdisk(run.conf, run.node) or boots_by_iscsi(run)
        if by_network:
            BootInterface.of(run).stage_instance(run)
            BootInterface.of(run).boot_staged(run)
        else:
            BootInterface.of(run).release(run)
            boot_from(run, BootDevice.DISK, persistent=True)
        apply_secure_boot(run, enabled=True)
        return Done(then=NetworkInterface.of(run).after_boot_offer(run.node) if by_network else ())


class ReleaseInstance(_Plumbing):
    name = "release_instance"

    def start(self, run: StepRun) -> StepResult:
        forget_agent(run)
        BootInterface.of(run).release(run)
        apply_secure_boot(run, enabled=False)
        return Done()


BOOT_STEPS: Final = (
    StartAgent(),
    PrepareBoot(),
    AwaitAgent(),
    StopAgent(),
    JoinTenantNetwork(),
    PrepareInstance(),
    ReleaseInstance(),
)


def create_ports(run: StepRun) -> None:
    """One for each address that the BMC lists."""
    try:
        listed = [mac.lower() for mac in ManagementInterface.of(run).mac_addresses(run)]
    except (BmcError, Unsupported) as error:
        LOG.warning("Node %s: cannot list its MAC addresses: %s", run.node.label, error)
        return

    def create(tx: Tx) -> None:
        known = {port.address for port in PORTS.select(tx, address=listed)}
        for address in sorted(filter(netutils.is_valid_mac, set(listed) - known)):
            PORTS.insert(tx, Port(node_uuid=run.node.uuid, address=address))

    run.write(create)


def require_port(run: StepRun) -> None:
    """Without one the agent would be turned away until the operation timed out."""
    if run.kind is Kind.INSPECT or run.ports():
        return
    if run.conf.inspector.pre_create_ports:
        create_ports(run)
    if not run.ports():
        raise Invalid(
            f"Node {run.node.label} has no port, so its agent could not be recognised. Inspect it "
            "with the inspect interface agent, or create a port with its MAC address."
        )
