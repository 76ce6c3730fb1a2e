"""Steps that belong to no interface."""

from typing import Final

from baremetal_ha.conductor.hardware_readings import ReadHardware
from baremetal_ha.conductor.operations.rotation import RotatePassword
from baremetal_ha.conductor.power import steps as power_steps
from baremetal_ha.conductor.takeover import take_over
from baremetal_ha.drivers.interfaces.console import ConsoleInterface
from baremetal_ha.drivers.interfaces.management import ManagementInterface
from baremetal_ha.drivers.steps import Argument, Step, StepRun, power_step
from baremetal_ha.events.nodes import console_change
from baremetal_ha.inspection.processing import ProcessReport
from baremetal_ha.model.agent import LAST_HEARTBEAT
from baremetal_ha.model.errors import Invalid, Unsupported
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import PowerAction
from baremetal_ha.model.steps import Done, Held, Kind, Resume, StepResult, Waiting

LONGEST_WAIT: Final = 86_400


class Hold(Step):
    name = "hold"
    resume = Resume.REPEAT
    priorities = dict.fromkeys((Kind.CLEAN, Kind.DEPLOY, Kind.SERVICE), 0)
    abortable = True

    def start(self, run: StepRun) -> StepResult:
        return Held()


class Wait(Step):
    name = "wait"
    resume = Resume.REPEAT
    priorities = Hold.priorities
    arguments = {"seconds": Argument("How long to wait. Without it, until the next heartbeat.")}
    abortable = True

    def validate(self, node: Node, args: JsonObject) -> None:
        seconds = args.get("seconds", 0)
        if not (str(seconds).replace(".", "", 1).isdecimal() and float(seconds) <= LONGEST_WAIT):
            raise Invalid(f"Step wait takes 0 to {LONGEST_WAIT} seconds, not {seconds!r}.")

    def start(self, run: StepRun) -> StepResult:
        if "seconds" not in run.args:
            heard = run.node.driver_internal_info.get(LAST_HEARTBEAT)
            if heard and heard != run.checkpoint.get("heard", heard):
                return Done()
            return Waiting({"heard": heard}, awaited="a heartbeat")
        now = run.runtime.clock.now().timestamp()
        ends = run.checkpoint.get("ends", now + float(run.args["seconds"]))
        if now >= ends:
            return Done()
        return Waiting({"ends": ends}, ends - now, timeout=0, awaited="the pause to end")


class TakeOver(Step):
    name = "take_over"
    resume = Resume.REPEAT

    def start(self, run: StepRun) -> StepResult:
        take_over(run)
        return Done()


class StopConsole(Step):
    name = "stop_console"
    resume = Resume.REPEAT

    def start(self, run: StepRun) -> StepResult:
        with console_change(run, "stop", is_news=run.node.console_enabled):
            # In this order, so that a takeover that starts the console just now stops it again.
            run.update_node(console_enabled=False)
            if ConsoleInterface.of(run).supported:
                ConsoleInterface.of(run).stop(run)
        return Done()


class SetBootSetting(Step):
    """Changes `boot_mode` or `secure_boot`, which firmware applies at the next boot."""

    name = "set_boot_setting"
    resume = Resume.REATTACH

    def start(self, run: StepRun) -> StepResult:
        management, setting, wanted = (
            ManagementInterface.of(run),
            run.args["name"],
            run.args["value"],
        )
        try:
            current = getattr(management, setting)(run)
        except Unsupported:
            current = None
        if current == wanted:
            run.update_node(**{setting: wanted})
            return Done()
        return self.reattach(run)

    def reattach(self, run: StepRun) -> StepResult:
        management, setting, wanted = (
            ManagementInterface.of(run),
            run.args["name"],
            run.args["value"],
        )
        if setting == "boot_mode":
            management.set_boot_mode(run, wanted)
        else:
            management.set_secure_boot(run, enabled=wanted)
        run.update_node(**{setting: wanted})
        return Done((power_step(PowerAction.REBOOT),))


def _by_name(*steps: Step) -> dict[str, Step]:
    return {step.name: step for step in steps}


# Users may name these under any interface.
RESERVED_STEPS: Final = _by_name(
    power_steps.PowerOn(), power_steps.PowerOff(), power_steps.Reboot(), Hold(), Wait()
)
CORE_STEPS: Final = _by_name(
    power_steps.ReadPower(),
    power_steps.SetPower(),
    TakeOver(),
    StopConsole(),
    SetBootSetting(),
    ProcessReport(),
    ReadHardware(),
    RotatePassword(),
)
