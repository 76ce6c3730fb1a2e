"""The steps that an explanation shows of a recovery or a job."""

from collections.abc import Iterator, Sequence
from typing import Final

from baremetal_ha.model.explanation import Progress, ShownStep, shown_steps
from baremetal_ha.model.move import VMove
from baremetal_ha.model.recovery import Status, Work
from baremetal_ha.recovery.flows.power_cycle import SetAside
from baremetal_ha.recovery.flows.power_on import PoweredOn
from baremetal_ha.recovery.flows.roll.actions import Servicing, ToolAsked

_AT_CURSOR: Final[dict[str, Progress]] = {
    Status.RUNNING: Progress.CURRENT,
    Status.ERROR: Progress.FAILED,
    Status.FAILED: Progress.FAILED,
}


def steps_of(work: Work, moves: Sequence[VMove]) -> list[ShownStep]:
    """A task that found nothing to do is left out, since its tick would claim that it acted."""
    steps = shown_steps(work.plan, work.cursor, _AT_CURSOR.get(work.outcome, Progress.PENDING))
    idle = set(_idle_tasks(work, moves))
    return [step for step in steps if step.state is not Progress.DONE or step.name not in idle]


def _idle_tasks(work: Work, moves: Sequence[VMove]) -> Iterator[str]:
    for task, trace in (
        ("power_on_task", PoweredOn),
        ("await_tool_task", ToolAsked),
        ("run_steps_task", Servicing),
    ):
        if not work.has(trace):
            yield task
    if (aside := work.find(SetAside)) and aside.skipped:
        yield from ("shut_down_task", "await_silence_task", "note_link_proof_task")
    if not any(move.stays for move in moves):
        yield "restart_in_place_task"
