"""A BMC's own record of slow work."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Final

import requests
from sushy.exceptions import HTTPError

from baremetal_ha.drivers.redfish.bmc import Bmc
from baremetal_ha.drivers.redfish.documents import count, link, messages, reason, text
from baremetal_ha.drivers.redfish.transport import local_path
from baremetal_ha.model.json import JsonObject

_AWAITS_REBOOT: Final = re.compile(r"schedul|reboot|reset|restart|awaittoactivate", re.IGNORECASE)


class Progress(Enum):
    UNKNOWN = auto()
    QUEUED = auto()
    STARTING = auto()
    RUNNING = auto()
    AWAITING_REBOOT = auto()
    SUCCEEDED = auto()
    FAILED = auto()


@dataclass(frozen=True)
class TaskReading:
    progress: Progress
    message: str = ""


def started_by(response: requests.Response) -> str | None:
    """The task outlives its monitor, which some BMCs drop after one reading of its end."""
    body, location = _body(response), response.headers.get("Location", "")
    if "TaskState" in body and link(body):
        return link(body)
    # The Location of a 201 is the new resource itself.
    return location if location and response.status_code != 201 else None


def known(bmc: Bmc) -> list[str]:
    service = bmc.follow(bmc.root, "Tasks") or bmc.follow(bmc.root, "TaskService")
    return bmc.paths(bmc.follow(service, "Tasks"))


def find_new(bmc: Bmc, earlier: list[str], targets: list[str]) -> str | None:
    """The task that a request to one of `targets` started, if only one can be meant."""
    new = bmc.each([path for path in known(bmc) if path not in earlier])
    fitting = [
        task["@odata.id"]
        for task in new
        if local_path(text(task, "Payload", "TargetUri") or targets[0]) in map(local_path, targets)
    ]
    return fitting[0] if len(fitting) == 1 else None


def read(bmc: Bmc, path: str) -> TaskReading:
    try:
        response = bmc.get(path)
    except HTTPError as refusal:
        if refusal.status_code in (404, 410):
            return TaskReading(Progress.UNKNOWN)
        # A monitor ends by answering as the original request would have.
        if refusal.status_code in (400, 409):
            return TaskReading(Progress.FAILED, reason(refusal))
        raise
    task = _body(response)
    state = task.get("TaskState") or task.get("JobState")
    message = messages(task.get("Messages") or task)
    if state is None:
        return TaskReading(_without_state(response, task))
    if state in ("Exception", "Killed", "Cancelled", "Failed", "CompletedWithErrors"):
        return TaskReading(Progress.FAILED, message or state)
    if state == "Completed":
        failed = task.get("TaskStatus") == "Critical"
        return TaskReading(Progress.FAILED if failed else Progress.SUCCEEDED, message)
    if state in ("New", "Pending", "Scheduled"):
        awaits = _AWAITS_REBOOT.search(message)
        return TaskReading(Progress.AWAITING_REBOOT if awaits else Progress.QUEUED, message)
    # Some BMCs show a scheduled job as starting. Any other task in that state may be writing.
    if state == "Starting" and "scheduled" in message.lower():
        return TaskReading(Progress.AWAITING_REBOOT, message)
    starting = state == "Starting" and not count(task, "PercentComplete")
    return TaskReading(Progress.STARTING if starting else Progress.RUNNING, message)


def _without_state(response: requests.Response, body: JsonObject) -> Progress:
    if response.status_code == 202:
        return Progress.RUNNING
    # A BMC that is starting serves a web page, or a task with its state still null.
    is_page = response.content.lstrip()[:1] not in (b"", b"{")
    unclear = is_page or body.keys() & {"TaskState", "JobState"}
    return Progress.UNKNOWN if unclear else Progress.SUCCEEDED


def _body(response: requests.Response) -> JsonObject:
    try:
        body = response.json()
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}
