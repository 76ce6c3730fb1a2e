"""The steps through which the conductor reads and changes power."""

from typing import Final

from baremetal_ha.conductor.power.record import record_power
from baremetal_ha.drivers.bmc.errors import PowerOnRefused
from baremetal_ha.drivers.interfaces.storage import StorageInterface
from baremetal_ha.drivers.steps import Step, StepRun, power_step
from baremetal_ha.drivers.task import stays_on
from baremetal_ha.events.nodes import power_found, power_set
from baremetal_ha.model.errors import BmcError
from baremetal_ha.model.power import Power, PowerAction, PowerReading
from baremetal_ha.model.states import State
from baremetal_ha.model.steps import Done, Failed, Kind, Resume, StepResult, Waiting

_FIRST_HALF = {PowerAction.REBOOT: PowerAction.OFF, PowerAction.SOFT_REBOOT: PowerAction.SOFT_OFF}
# Seconds for which a refused power-on is sent again. iDRAC 10 and iRMC refuse for up to 60.
REFUSAL_PATIENCE: Final = 90
POLLS_BETWEEN_TRIES: Final = 3


class ReadPower(Step):
    name = "read_power"
    resume = Resume.REPEAT

    def start(self, run: StepRun) -> StepResult:
        before = run.node
        record_power(run, run.read_power())
        power_found(run.runtime, before, run.node)
        return Done()


class SetPower(Step):
    name = "set_power"
    resume = Resume.REPEAT

    def start(self, run: StepRun) -> StepResult:
        action, timeout = PowerAction(run.args["target"]), run.args["timeout"]
        if action in _FIRST_HALF and not stays_on(run.node):
            # Unlike a reset, each half can be repeated, and its effect can be seen.
            return Done((power_step(_FIRST_HALF[action], timeout), power_step(PowerAction.ON)))
        self._tell(run, "start")
        reading = run.read_power()
        if action in _FIRST_HALF and reading.power is action.ends:
            run.send_power(action)
        elif reading.power is not action.ends:
            if action.ends is Power.ON and run.node.provision_state is State.ACTIVE:
                StorageInterface.of(run).before_power_on(run)
            if action.ends is Power.ON:
                return self._power_on(run)
            run.send_power(action)
        else:
            if action.ends is Power.OFF:
                run.note_command(goes_off=True)
            return self._arrived(run, reading)
        return self._look(run)

    def reattach(self, run: StepRun) -> StepResult:
        return self._look(run, refused="refused_at" in run.checkpoint)

    def _power_on(self, run: StepRun) -> StepResult:
        try:
            run.send_power(PowerAction.ON)
        except PowerOnRefused as refusal:
            now, options = run.runtime.clock.now().timestamp(), run.conf.conductor
            since = run.checkpoint.get("refused_at", now)
            if now - since > REFUSAL_PATIENCE:
                return Failed(f"the power-on was refused for {REFUSAL_PATIENCE} s. {refusal}")
            usual = REFUSAL_PATIENCE + options.power_state_change_timeout
            return Waiting(
                {"refused_at": since},
                poll_after=POLLS_BETWEEN_TRIES * options.power_poll_interval,
                timeout=run.args["timeout"] or usual,
                awaited=f"the BMC to accept the power-on ({refusal})",
                reserved=True,
            )
        return self._look(run)

    def _look(self, run: StepRun, *, refused: bool = False) -> StepResult:
        action, options = PowerAction(run.args["target"]), run.conf.conductor
        awaited = f"the BMC to report {action.ends}"
        try:
            reading = run.read_power()
        except BmcError as error:
            awaited += f" ({error})"
        else:
            if reading.power is action.ends:
                return self._arrived(run, reading)
            if refused:
                return self._power_on(run)
        usual = (
            options.soft_power_off_timeout if action.soft else options.power_state_change_timeout
        )
        return Waiting(
            None if refused else {},
            poll_after=options.power_poll_interval,
            timeout=run.args["timeout"] or usual,
            awaited=awaited,
            reserved=True,
        )

    def _arrived(self, run: StepRun, reading: PowerReading) -> Done:
        # Told of a reboot's first half, Nova stops the instance. It ignores an "on" that comes
        # meanwhile, and later powers the machine off to match its record.
        following = run.operation.steps[run.operation.cursor + 1 :][:1]
        record_power(run, reading, tell_nova=all(call.step != self.name for call in following))
        self._tell(run, "end")
        return Done()

    def _tell(self, run: StepRun, phase: str) -> None:
        if run.operation.provisions:  # The store tells of a user's request, as a whole.
            power_set(run.runtime, run.node, run.operation.current, phase)


class AskedForPower(Step):
    """A power change that a user may put among the steps of any interface."""

    resume = Resume.REPEAT
    priorities = dict.fromkeys((Kind.CLEAN, Kind.DEPLOY, Kind.SERVICE), 0)
    action: PowerAction

    def start(self, run: StepRun) -> StepResult:
        return Done((power_step(self.action),))


class PowerOn(AskedForPower):
    name = "power_on"
    action = PowerAction.ON


class PowerOff(AskedForPower):
    name = "power_off"
    action = PowerAction.OFF


class Reboot(AskedForPower):
    name = "reboot"
    action = PowerAction.REBOOT
