"""A work's plan is the names of its tasks, stored when it begins, so that options may change."""

from collections.abc import Iterable
from typing import Any

from taskflow.patterns import linear_flow

from baremetal_ha.conf import Config
from baremetal_ha.model.recovery import Status, Work
from baremetal_ha.model.segment import RecoveryMethod, Segment
from baremetal_ha.recovery.engine.flow import Flow
from baremetal_ha.recovery.engine.task import Task
from baremetal_ha.recovery.run import Stop


class Plans:
    def __init__(self, conf: Config, flows: Iterable[Flow[Any]]) -> None:
        """Loads every task that the options name, so that a mistake shows at start."""
        self._flows = {flow.kind: flow for flow in flows}
        self._patterns = {
            (kind, method): flow.pattern(conf, method)
            for kind, flow in self._flows.items()
            for method in RecoveryMethod
        }
        self._tasks: dict[tuple[str, str], Task] = {
            (kind, task.name): task
            for (kind, _), pattern in self._patterns.items()
            for task in (*self._flows[kind].listed, *pattern)
        }

    def flow_of(self, work: Work) -> Flow[Any]:
        return self._flows[work.flow]

    def new(self, work: Work, segment: Segment) -> list[str]:
        """Raises `Stop` for a report that calls for nothing."""
        self.flow_of(work).screen(work, segment)
        return [task.name for task in self._patterns[work.flow, segment.recovery_method]]

    def pattern_of(self, work: Work) -> linear_flow.Flow:
        pattern = linear_flow.Flow(work.flow)
        for name in work.plan:
            if (task := self._tasks.get((work.flow, name))) is None:
                raise Stop(Status.ERROR, f"This engine's options name no task {name}.")
            # taskflow registers listeners on an atom while it runs.
            pattern.add(task.copy())
        return pattern
