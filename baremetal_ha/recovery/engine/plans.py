"""Which tasks a notification or job runs, by name, operators' own included."""

from collections.abc import Callable
from importlib.metadata import entry_points
from typing import Any, Final

from baremetal_ha.conf import Config
from baremetal_ha.model.errors import ConfigurationError
from baremetal_ha.model.recovery import (
    Job,
    JobKind,
    Notification,
    NotificationType,
    RecoveryMethod,
    Segment,
    Status,
    Work,
)
from baremetal_ha.recovery.flows import comeback, fence_test, processes, release, restarts
from baremetal_ha.recovery.flows.host_failure import (
    confirmation,
    evacuation,
    fencing,
    in_place,
    server_list,
)
from baremetal_ha.recovery.run import Run, Stop

ENTRY_POINTS: Final = "baremetal_ha.recovery_tasks"
Task = Callable[[Run[Any]], None]

_STAGES: Final = ("pre", "main", "post")
# These always run, and first: no list in the options can move a server off an unfenced host.
_HOST_FAILURE: Final[dict[str, Task]] = {
    "confirm_failure_task": confirmation.confirm_failure,
    "fence_host_task": fencing.fence_host,
}
# And this one runs last.
_IN_PLACE: Final[dict[str, Task]] = {"restart_in_place_task": in_place.restart_in_place}
_SERVER_FAILURE: Final[dict[str, Task]] = {"examine_instance_task": restarts.examine_instance}
_PROCESS_FAILURE: Final[dict[str, Task]] = {"set_maintenance_task": processes.set_maintenance}
_RELEASE: Final[dict[str, Task]] = {
    "power_on_task": release.power_on,
    "await_heartbeat_task": release.await_heartbeat,
    "restore_servers_task": comeback.restore_servers,
    "clear_forced_down_task": release.clear_forced_down,
    "enable_service_task": release.enable_service,
    "end_maintenance_task": release.end_maintenance,
}
_FENCE_TEST: Final[dict[str, Task]] = {
    "set_aside_task": fence_test.set_aside,
    "await_silence_task": fence_test.await_silence,
    "power_on_task": release.power_on,
    "await_heartbeat_task": release.await_heartbeat,
    "report_fence_test_task": fence_test.report,
}
_JOBS: Final[dict[JobKind, dict[str, Task]]] = {
    JobKind.RELEASE: _RELEASE,
    JobKind.FENCE_TEST: _FENCE_TEST,
    JobKind.START: {
        "examine_host_task": release.require_no_person_at_work,
        "power_on_task": release.power_on,
        "await_heartbeat_task": release.await_heartbeat,
        "report_start_task": release.report_start,
    },
    JobKind.RESTART_SERVERS: {"start_servers_task": comeback.start_servers},
}
_FOR_HOSTS: Final[dict[str, Task]] = {
    "disable_compute_service_task": fencing.disable_compute_service,
    "prepare_HA_enabled_instances_task": server_list.prepare_instances,
    "evacuate_instances_task": evacuation.evacuate_instances,
}
# The built-in tasks that each option may name.
_CHOICES: Final[dict[str, dict[str, Task]]] = {
    "host_auto_failure_recovery_tasks": _FOR_HOSTS,
    "host_rh_failure_recovery_tasks": _FOR_HOSTS,
    "instance_failure_recovery_tasks": {
        "stop_instance_task": restarts.stop_instance,
        "start_instance_task": restarts.start_instance,
        "confirm_instance_active_task": restarts.confirm_instance_active,
    },
    "process_failure_recovery_tasks": {
        "disable_compute_node_task": processes.disable_compute_node,
        "confirm_compute_node_disabled_task": processes.confirm_compute_node_disabled,
    },
}


class Plans:
    def __init__(self, conf: Config) -> None:
        """Loads every task that the options name, so that a mistake shows at start."""
        self._tasks = _HOST_FAILURE | _SERVER_FAILURE | _PROCESS_FAILURE | _IN_PLACE
        for tasks in _JOBS.values():
            self._tasks |= tasks
        self._lists: dict[str, list[str]] = {}
        for option, built_in in _CHOICES.items():
            self._lists[option] = _names(option, conf.taskflow_driver_recovery_flows[option])
            self._tasks |= built_in
            for name in self._lists[option]:
                if name not in built_in:
                    self._tasks[name] = _load(option, name)

    def task(self, name: str) -> Task:
        if name not in self._tasks:
            raise Stop(Status.ERROR, f"This engine's options name no task {name}.")
        return self._tasks[name]

    def plan(self, work: Work, segment: Segment) -> list[str]:
        """Raises `Stop` for a report that calls for nothing."""
        if isinstance(work, Job):
            return list(_JOBS[work.kind])
        assert isinstance(work, Notification)
        if not segment.enabled:
            raise Stop(Status.IGNORED, f"Segment {segment.name} is disabled.")
        if work.type is NotificationType.VM:
            if not restarts.is_failure(work):
                raise Stop(Status.IGNORED, "This event is no failure of the server.")
            return [*_SERVER_FAILURE, *self._lists["instance_failure_recovery_tasks"]]
        if work.event == "STARTED":
            raise Stop(Status.FINISHED, "A start needs no recovery.")
        if work.event != "STOPPED":
            raise Stop(Status.IGNORED, "The event is neither STARTED nor STOPPED.")
        if work.type is NotificationType.PROCESS:
            return [*_PROCESS_FAILURE, *self._lists["process_failure_recovery_tasks"]]
        auto = segment.recovery_method in (RecoveryMethod.AUTO, RecoveryMethod.AUTO_PRIORITY)
        option = f"host_{'auto' if auto else 'rh'}_failure_recovery_tasks"
        return [*_HOST_FAILURE, *self._lists[option], *_IN_PLACE]


def _names(option: str, stages: dict[str, list[str]]) -> list[str]:
    where = f"[taskflow_driver_recovery_flows] {option}"
    if unknown := sorted(set(stages) - set(_STAGES)):
        raise ConfigurationError(f"{where} has the stage {unknown[0]}. Use pre, main and post.")
    names = [name for stage in _STAGES for name in stages.get(stage, [])]
    if len(set(names)) < len(names):
        raise ConfigurationError(f"{where} names a task twice.")
    prepare, evacuate = "prepare_HA_enabled_instances_task", "evacuate_instances_task"
    if evacuate in names and prepare not in names[: names.index(evacuate)]:
        raise ConfigurationError(f"{where} needs {prepare} before {evacuate}.")
    return names


def _load(option: str, name: str) -> Task:
    for found in entry_points(group=ENTRY_POINTS, name=name):
        try:
            task: Task = found.load()
        except Exception as error:
            raise ConfigurationError(f"Cannot load the recovery task {name}: {error}") from error
        return task
    raise ConfigurationError(
        f"[taskflow_driver_recovery_flows] {option} names the task {name}, which is neither "
        f"one of {', '.join(_CHOICES[option])} nor an entry point in {ENTRY_POINTS}."
    )
