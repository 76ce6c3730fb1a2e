"""Has taskflow run a work's tasks, with the work's own row as its storage.

taskflow's SQL backend knows no epochs, so an engine that had lost the work could write to it.
"""

from typing import Any, Self

from taskflow import states
from taskflow.engines.action_engine.engine import SerialActionEngine
from taskflow.patterns import linear_flow
from taskflow.persistence.models import FlowDetail, TaskDetail

from baremetal_ha.db.database import Tx
from baremetal_ha.model.recovery import Work
from baremetal_ha.model.work_state import WorkState
from baremetal_ha.recovery.run import Run


class Execution:
    """It is also the persistence backend of its taskflow engine, and that backend's connection."""

    def __init__(self, run: Run[Any], pattern: linear_flow.Flow) -> None:
        self._run = run
        self._interruption: Exception | None = None
        self._engine = SerialActionEngine(pattern, _stored(run.work, pattern), self, {})

    def resume(self) -> None:
        """Run the tasks that are not done. Raises whatever one of them raises, such as `Wait`."""
        inputs = {"run": self._run, "interrupt": self._interrupt}
        self._engine.storage.inject(inputs, transient=True)
        self._engine.run()
        if self._interruption:
            raise self._interruption

    def _interrupt(self, error: Exception) -> None:
        self._interruption = error
        self._engine.suspend()

    def get_connection(self) -> Self:
        return self

    def close(self) -> None:
        """Each write is a transaction of its own."""

    def update_flow_details(self, flow: FlowDetail) -> FlowDetail:
        """The runner stores the work's status, which has more to say than the flow's state."""
        return flow

    def update_atom_details(self, task: TaskDetail) -> TaskDetail:
        """Only a success is stored. Any other task is pending for the engine that comes next."""
        work = self._run.work
        current = work.plan[work.cursor : work.cursor + 1] == [task.name]
        if current and task.state == states.SUCCESS and not self._interruption:
            try:
                self._run.write(lambda tx: self._store_success(tx, task.results))
            except Exception as error:
                # taskflow would log the loss of the work as a failure of its own.
                self._interrupt(error)
        return task

    def _store_success(self, tx: Tx, result: WorkState | None) -> None:
        run = self._run
        if result is not None:
            run.keep(tx, result)
        run.update(tx, cursor=run.work.cursor + 1, task_started_at=tx.now, awaiting=None)


def _stored(work: Work, pattern: linear_flow.Flow) -> FlowDetail:
    flow = FlowDetail(pattern.name, work.uuid)
    flow.state = states.SUSPENDED
    for index, task in enumerate(pattern):
        detail = TaskDetail(task.name, f"{work.uuid}/{index}")
        detail.state = states.SUCCESS if index < work.cursor else states.PENDING
        if index < work.cursor and task.result:
            detail.results = work.find(task.result)
        flow.add(detail)
    return flow
