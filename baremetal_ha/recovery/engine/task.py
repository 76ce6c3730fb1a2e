"""A function as a taskflow atom. Its annotations say what it requires and provides."""

from collections.abc import Callable
from inspect import signature
from typing import Any, Final

from taskflow import task

from baremetal_ha.model.work_state import WorkState
from baremetal_ha.recovery.run import Run, Wait

BRIEF_PAUSE: Final = 0.025
BRIEF_PAUSES: Final = 40


class Task(task.Task):  # type: ignore[misc]
    """`def evacuate(run: Run, listed: ServerList) -> Summary` requires the `ServerList` that an
    earlier task has returned, and provides a `Summary`. Its name is `evacuate_task`.
    """

    def __init__(self, function: Callable[..., WorkState | None], name: str | None = None) -> None:
        self._function = function
        self.inputs, self.result = self._types_of(function)
        super().__init__(
            name=name or f"{function.__name__}_task",
            requires=[kind.key for kind in self.inputs],
            provides=self.result.key if self.result else None,
        )

    def execute(
        self, run: Run[Any], interrupt: Callable[[Exception], None], **results: WorkState
    ) -> WorkState | None:
        """An exception suspends the flow. Were it raised, taskflow would revert earlier tasks."""
        try:
            return self._call_patiently(run, [results[kind.key] for kind in self.inputs])
        except Exception as error:
            interrupt(error)
            return None

    def _call_patiently(self, run: Run[Any], inputs: list[WorkState]) -> WorkState | None:
        """A brief wait keeps its thread, since a new run would cost more than the pause."""
        for _ in range(BRIEF_PAUSES):
            try:
                return self._call(run, inputs)
            except Wait as wait:
                if not (wait.briefly and run.engine.linger(BRIEF_PAUSE)):
                    raise
        return self._call(run, inputs)

    def _call(self, run: Run[Any], inputs: list[WorkState]) -> WorkState | None:
        return self._function(run, *inputs)

    def _types_of(
        self, function: Callable[..., object]
    ) -> tuple[list[type[WorkState]], type[WorkState] | None]:
        declared = signature(function)
        inputs = [parameter.annotation for parameter in declared.parameters.values()][1:]
        return inputs, declared.return_annotation


class PlugInTask(Task):
    """An operator's own function. It takes the run alone, and keeps what it needs in `memory`."""

    def _call(self, run: Run[Any], inputs: list[WorkState]) -> None:
        # It may change the host's servers.
        run.listing = None
        self._function(run)

    def _types_of(self, function: Callable[..., object]) -> tuple[list[type[WorkState]], None]:
        return [], None
