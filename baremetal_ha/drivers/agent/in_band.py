"""The steps that the agent's hardware managers offer."""

import logging
from collections.abc import Iterator
from typing import Any, Final

from baremetal_ha.drivers.agent import erasure, raid
from baremetal_ha.drivers.agent.client import AgentClient, AgentRefused, Command, Status
from baremetal_ha.drivers.agent.commands import AgentStep, CommandStep, again
from baremetal_ha.drivers.agent.view import node_and_ports
from baremetal_ha.drivers.boot.steps import start_agent
from baremetal_ha.drivers.steps import StepRun
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import INTERFACE_KINDS
from baremetal_ha.model.steps import Done, Kind, StepCall, StepResult

LOG = logging.getLogger(__name__)

MANAGERS: Final = "hardware_manager_version"
# In a deployment, the agent runs between `deploy` at 100 and `tear_down_agent` at 40.
AGENT_PRIORITIES: Final = range(41, 100)
_CONFIGURED_PRIORITY: Final = {
    "deploy.erase_devices",
    "deploy.erase_devices_metadata",
    "raid.delete_configuration",
    "raid.create_configuration",
}


def fetch_steps(*, replan: bool = True, restart: bool = False) -> StepCall:
    args = {"replan": replan, "restart": restart}
    return StepCall("deploy", FetchSteps.name, args, abortable=True)


class FetchSteps(AgentStep):
    name = "fetch_agent_steps"

    def talk(self, run: StepRun, client: AgentClient) -> StepResult:
        kind = run.kind
        view = node_and_ports(run.conf, run.node, run.ports())
        answer = client.ask(f"{kind}.get_{kind}_steps", **view)
        try:
            listed = [step for steps in answer[f"{kind}_steps"].values() for step in steps]
            offers = list(self._offers(run, listed))
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            LOG.warning("Node %s: cannot read the agent's steps", run.node.label, exc_info=True)
            raise AgentRefused(f"The agent's list of {kind} steps is malformed.") from error
        run.note(**{MANAGERS: answer.get(MANAGERS)})
        if not run.args["replan"]:
            return Done()
        if kind is Kind.DEPLOY:
            self._check_priorities(run, offers)
        return Done(in_band_steps=offers, restart=run.args["restart"])

    def _offers(self, run: StepRun, listed: list[Any]) -> Iterator[StepCall]:
        for step in listed:
            interface, name, priority = step["interface"], str(step["step"]), int(step["priority"])
            if interface not in INTERFACE_KINDS:
                continue
            if interface == "raid" and run.node.raid_interface != "agent":
                continue
            if run.kind is Kind.CLEAN and f"{interface}.{name}" in _CONFIGURED_PRIORITY:
                configured = run.conf.deploy[f"{name}_priority"]
                priority = priority if configured is None else configured
            arguments = raid.ARGUMENTS.get(name) if interface == "raid" else None
            argsinfo = {key: dict(about) for key, about in (step.get("argsinfo") or {}).items()}
            described = step | {"argsinfo": argsinfo or arguments}
            abortable = bool(step.get("abortable"))
            yield StepCall(interface, name, {}, priority, abortable, True, in_band=described)

    def _check_priorities(self, run: StepRun, offers: list[StepCall]) -> None:
        asked = {call.label: call for call in run.operation.steps if call.in_band is not None}
        for call in ({offer.label: offer for offer in offers} | asked).values():
            if call.priority and call.priority not in AGENT_PRIORITIES:
                raise Invalid(
                    f"In-band step {call.label} has priority {call.priority}, but the agent runs "
                    "only during priorities 41 to 99."
                )


class HardwareManagerStep(CommandStep):
    def step(self, run: StepRun) -> JsonObject:
        """The step as the agent is to be told it."""
        return {"interface": run.call.interface, "step": run.call.step, "args": run.args}

    def command_name(self, run: StepRun) -> str:
        return f"{run.kind}.execute_{run.kind}_step"

    def parameters(self, run: StepRun) -> JsonObject:
        version = {f"{run.kind}_version": run.node.driver_internal_info.get(MANAGERS)}
        return node_and_ports(run.conf, run.node, run.ports()) | version | {"step": self.step(run)}

    def failed(self, run: StepRun, command: Command) -> StepResult:
        if command.status is not Status.VERSION_MISMATCH:
            return super().failed(run, command)
        # The agent refused before it began. Only automated cleaning is its choice of steps.
        if run.kind is Kind.CLEAN and run.operation.request.get("steps") is None:
            return Done(then=[fetch_steps(restart=True)])
        return Done(then=[fetch_steps(replan=False), again(run)])


class InBandStep(HardwareManagerStep):
    name = "in_band"

    def start(self, run: StepRun) -> StepResult:
        if not run.call.in_band:  # A user placed it before the agent is booted.
            raise Invalid(
                f"There is no step {run.call.label}, unless the agent has it: then it needs a "
                "priority from 41 to 99."
            )
        return super().start(run)

    def talk(self, run: StepRun, client: AgentClient) -> StepResult:
        if erasure.erases(run) and "earlier" not in run.checkpoint:
            erasure.note_start(run, client)
        return super().talk(run, client)

    def failed(self, run: StepRun, command: Command) -> StepResult:
        if erasure.erases(run) and command.status is Status.VERSION_MISMATCH:
            erasure.forget(run)
        elif erasure.erases(run):
            erasure.note_end(run, error=command.error)
        return super().failed(run, command)

    def parameters(self, run: StepRun) -> JsonObject:
        parameters = super().parameters(run)
        parameters["step"] = (run.call.in_band or {}) | parameters["step"]
        return raid.adapt_command(run, parameters) if run.call.interface == "raid" else parameters

    def succeeded(self, run: StepRun, command: Command) -> StepResult:
        if erasure.erases(run):
            erasure.note_end(run, command.result.get(f"{run.kind}_result"))
        if run.call.interface == "raid":
            raid.record_result(run, command.result.get(f"{run.kind}_result"))
        reboots = (run.call.in_band or {}).get("reboot_requested")
        return Done(then=[start_agent()] if reboots else [])
