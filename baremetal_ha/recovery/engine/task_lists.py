"""The tasks that an operator lists in `[taskflow_driver_recovery_flows]`, plug-ins included."""

from collections.abc import Sequence
from importlib.metadata import entry_points
from typing import Final

from baremetal_ha.conf import Config
from baremetal_ha.model.errors import ConfigurationError
from baremetal_ha.recovery.engine.task import PlugInTask, Task

ENTRY_POINTS: Final = "baremetal_ha.recovery_tasks"
_STAGES: Final = ("pre", "main", "post")


def listed_in(conf: Config, option: str, built_in: Sequence[Task]) -> list[Task]:
    where = f"[taskflow_driver_recovery_flows] {option}"
    stages = conf.taskflow_driver_recovery_flows[option]
    if unknown := sorted(set(stages) - set(_STAGES)):
        raise ConfigurationError(f"{where} has the stage {unknown[0]}. Use pre, main and post.")
    names = [name for stage in _STAGES for name in stages.get(stage, [])]
    if len(set(names)) < len(names):
        raise ConfigurationError(f"{where} names a task twice.")
    choices = {task.name: task for task in built_in}
    tasks = [choices.get(name) or _load(where, name, list(choices)) for name in names]
    for index, task in enumerate(tasks):
        for provider in built_in:
            if provider.result in task.inputs and provider not in tasks[:index]:
                raise ConfigurationError(f"{where} needs {provider.name} before {task.name}.")
    return tasks


def _load(where: str, name: str, built_in: Sequence[str]) -> Task:
    for found in entry_points(group=ENTRY_POINTS, name=name):
        try:
            return PlugInTask(found.load(), name)
        except Exception as error:
            raise ConfigurationError(f"Cannot load the recovery task {name}: {error}") from error
    raise ConfigurationError(
        f"{where} names the task {name}, which is neither one of {', '.join(built_in)} nor an "
        f"entry point in {ENTRY_POINTS}."
    )
