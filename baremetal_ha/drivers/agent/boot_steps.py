"""The deploy steps that start the agent, end it and boot the instance."""

from contextlib import suppress
from datetime import datetime

from oslo_utils import strutils

from baremetal_ha.drivers.agent.client import AgentClient, AgentRefused, AgentUnavailable
from baremetal_ha.drivers.agent.commands import AgentStep
from baremetal_ha.drivers.agent.in_band import fetch_steps
from baremetal_ha.drivers.agent.logs import collect_logs
from baremetal_ha.drivers.boot import steps as boot
from baremetal_ha.drivers.boot.plan import stored_plan
from baremetal_ha.drivers.interfaces.power import PowerInterface
from baremetal_ha.drivers.steps import Step, StepRun
from baremetal_ha.model.errors import BmcError
from baremetal_ha.model.power import Power
from baremetal_ha.model.steps import Done, Kind, Resume, StepResult, Waiting


class BootAgent(Step):
    name = "deploy"
    resume = Resume.REPEAT
    priorities = {Kind.DEPLOY: 100}
    abortable = True

    def start(self, run: StepRun) -> StepResult:
        return Done(then=[boot.start_agent(reuse=True), fetch_steps()])


class BootRamdiskInstance(Step):
    name = "deploy"
    resume = Resume.REPEAT
    priorities = {Kind.DEPLOY: 100}

    def start(self, run: StepRun) -> StepResult:
        return Done(then=boot.start_instance(run.node))


class PrepareInstanceBoot(Step):
    name = "prepare_instance_boot"
    resume = Resume.REPEAT
    priorities = {Kind.DEPLOY: 60}

    def start(self, run: StepRun) -> StepResult:
        return Done(then=[boot.prepare_instance()])


class SetBootToDisk(PrepareInstanceBoot):
    name = "set_boot_to_disk"


class EndAgent(AgentStep):
    """Has the agent flush the disks and shut down."""

    name = "tear_down_agent"

    def without_agent(self, run: StepRun) -> StepResult:
        return Done(then=boot.power_down(run.node))

    def talk(self, run: StepRun, client: AgentClient) -> StepResult:
        now, options = run.runtime.clock.now(), run.conf.agent
        abrupt = strutils.bool_from_string(run.node.driver_info.get("deploy_forces_oob_reboot"))
        if "flushed_at" not in run.checkpoint:
            collect_logs(run)
            client.ask("standby.sync")
            if PowerInterface.of(run).needs_agent:
                return Done()
            # The disk is safe now, so whatever happens to the agent, cutting the power will do.
            run.save_checkpoint({"flushed_at": now.isoformat()})
            with suppress(AgentUnavailable, AgentRefused):
                if run.node.disable_power_off:
                    client.send("system.lockdown", {})
                elif not abrupt:
                    client.send("standby.power_off", {})
        waited = (now - datetime.fromisoformat(run.checkpoint["flushed_at"])).total_seconds()
        shuts_down = (
            not (abrupt or run.node.disable_power_off) and PowerInterface.of(run).reads_hardware
        )
        if shuts_down and waited < options.soft_power_off_timeout and not self._is_off(run):
            poll_after = run.conf.conductor.power_poll_interval
            return Waiting(poll_after=poll_after, awaited="the agent to shut down", reserved=True)
        return Done(then=boot.power_down(run.node))

    def _is_off(self, run: StepRun) -> bool:
        with suppress(BmcError):
            return run.read_power().power is Power.OFF
        return False


class TearDownAgent(EndAgent):
    priorities = {Kind.DEPLOY: 40}


class SwitchToTenantNetwork(boot.JoinTenantNetwork):
    name = "switch_to_tenant_network"
    priorities = {Kind.DEPLOY: 30}


class BootInstance(Step):
    name = "boot_instance"
    resume = Resume.REPEAT
    priorities = {Kind.DEPLOY: 20}

    def start(self, run: StepRun) -> StepResult:
        # A step after prepare_instance_boot may have booted the ramdisk once more.
        back_to_disk = [boot.prepare_instance()] if stored_plan(run.node) else []
        return Done(then=[*back_to_disk, boot.stop_agent(power_off=False), boot.power_up(run.node)])
