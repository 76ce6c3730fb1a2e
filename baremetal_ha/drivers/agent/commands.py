"""Steps that talk to the agent, and that a new conductor can pick up at any point."""

import threading
from abc import abstractmethod
from dataclasses import replace
from datetime import datetime
from typing import Final

from baremetal_ha.drivers.agent.client import (
    AgentClient,
    AgentUnavailable,
    Command,
    Status,
    UnknownCommand,
)
from baremetal_ha.drivers.boot.steps import start_agent, stopped_by_maintenance
from baremetal_ha.drivers.context import DriverContext
from baremetal_ha.drivers.steps import Step, StepRun
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.agent import AWAITS_AGENT, agent_contact
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.steps import Done, Failed, Resume, StepCall, StepResult, Waiting

_RETRY_SLOWER_BY: Final = 3
_RESTARTED: Final = Failed("the agent restarted, so what became of its command is not known.")
LOOKS_AN_INTERVAL: Final = 20
MOST_INTERVALS: Final = 60


def connect(task: NodeTask) -> AgentClient | None:
    contact = agent_contact(task.node.driver_internal_info)
    return AgentClient(task.conf, contact, task.check_lease) if contact else None


def again(run: StepRun) -> StepCall:
    return replace(run.call, listed=False)


class AgentStep(Step):
    """Boots the agent if an earlier step ended it, and waits for one that does not answer."""

    resume = Resume.REATTACH
    needs_ramdisk = True

    @abstractmethod
    def talk(self, run: StepRun, client: AgentClient) -> StepResult: ...

    def without_agent(self, run: StepRun) -> StepResult:
        return Done(then=[start_agent(), again(run)])

    def start(self, run: StepRun) -> StepResult:
        return self.reattach(run)

    def reattach(self, run: StepRun) -> StepResult:
        if stopped := stopped_by_maintenance(run):
            return stopped
        client = connect(run)
        if client is None:
            return self.without_agent(run)
        try:
            return self.talk(run, client)
        except AgentUnavailable as error:
            # Heartbeats extend the deadline, so one that calls us and cannot be called needs this.
            now = run.runtime.clock.now()
            since = run.checkpoint.get("silent_since", now.isoformat())
            silence = (now - datetime.fromisoformat(since)).total_seconds()
            if silence > run.conf.agent.unreachable_timeout:
                raise
            return Waiting(
                run.checkpoint | {AWAITS_AGENT: True, "silent_since": since},
                poll_after=run.conf.agent.command_poll_interval * _RETRY_SLOWER_BY,
                awaited=f"the agent ({error})",
            )


class CommandStep(AgentStep):
    """Runs one slow command exactly once.

    The agent remembers its commands in order. So we save how many it has before we send ours,
    and whoever comes after a crash or a lost answer looks for it behind those.
    """

    @abstractmethod
    def command_name(self, run: StepRun) -> str: ...

    @abstractmethod
    def parameters(self, run: StepRun) -> JsonObject: ...

    def succeeded(self, run: StepRun, command: Command) -> StepResult:
        return Done()

    def failed(self, run: StepRun, command: Command) -> StepResult:
        return Failed(f"the agent reports: {command.error}")

    def without_agent(self, run: StepRun) -> StepResult:
        if "earlier" in run.checkpoint:
            return Failed("the node lost power or was rebooted while the agent was at work.")
        return super().without_agent(run)

    def talk(self, run: StepRun, client: AgentClient) -> StepResult:
        if "id" in run.checkpoint:
            try:
                return self._outcome(run, client.command(run.checkpoint["id"]))
            except UnknownCommand:
                return _RESTARTED
        name, known = self.command_name(run), client.commands()
        if "earlier" in run.checkpoint:
            earlier = run.checkpoint["earlier"]
            if [command.id for command in known[: len(earlier)]] != earlier:
                return _RESTARTED
            for command in known[len(earlier) :]:
                if command.name == name.partition(".")[2]:
                    return self._outcome(run, command)
        if known and known[-1].status is Status.RUNNING:
            return self._waiting(run, {}, f"the agent's earlier command {known[-1].name}")
        parameters = self.parameters(run)
        run.save_checkpoint(run.checkpoint | {"earlier": [command.id for command in known]})
        return self._outcome(run, client.send(name, parameters))

    def _outcome(self, run: StepRun, command: Command) -> StepResult:
        if command.status is Status.RUNNING:
            return self._waiting(run, {"id": command.id}, f"the agent to end {run.call.step}")
        if command.status is Status.SUCCEEDED:
            return self.succeeded(run, command)
        return self.failed(run, command)

    def _waiting(self, run: StepRun, learnt: JsonObject, awaited: str) -> Waiting:
        checkpoint = {key: value for key, value in run.checkpoint.items() if key != "silent_since"}
        poll_after = run.drivers.context.shared(Pace).book()
        return Waiting(checkpoint | learnt | {AWAITS_AGENT: True}, poll_after, awaited=awaited)


class Pace:
    """Spaces the polls of running commands, so that they cannot crowd out other work.

    A late poll delays little: an agent also sends a heartbeat when its command ends.
    """

    def __init__(self, context: DriverContext) -> None:
        self._clock = context.runtime.clock
        self._interval: float = context.conf.agent.command_poll_interval
        self._last_booked = 0.0
        self._lock = threading.Lock()

    def book(self) -> float:
        """The seconds until the next free turn, at least one interval from now."""
        now, interval = self._clock.now().timestamp(), self._interval
        with self._lock:
            free_in = self._last_booked + interval / LOOKS_AN_INTERVAL - now
            pause = min(max(free_in, interval), interval * MOST_INTERVALS)
            self._last_booked = now + pause
        return pause
