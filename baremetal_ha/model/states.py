from enum import StrEnum
from typing import Final


class State(StrEnum):
    """A node's provision state."""

    ENROLL = "enroll"
    VERIFYING = "verifying"
    MANAGEABLE = "manageable"
    AVAILABLE = "available"
    ACTIVE = "active"
    ERROR = "error"
    DELETING = "deleting"
    DEPLOYING = "deploying"
    DEPLOY_WAIT = "wait call-back"
    DEPLOY_HOLD = "deploy hold"
    DEPLOY_FAILED = "deploy failed"
    CLEANING = "cleaning"
    CLEAN_WAIT = "clean wait"
    CLEAN_HOLD = "clean hold"
    CLEAN_FAILED = "clean failed"
    SERVICING = "servicing"
    SERVICE_WAIT = "service wait"
    SERVICE_HOLD = "service hold"
    SERVICE_FAILED = "service failed"
    INSPECTING = "inspecting"
    INSPECT_WAIT = "inspect wait"
    INSPECT_FAILED = "inspect failed"
    RESCUING = "rescuing"
    RESCUE_WAIT = "rescue wait"
    RESCUE = "rescue"
    RESCUE_FAILED = "rescue failed"
    UNRESCUING = "unrescuing"
    UNRESCUE_FAILED = "unrescue failed"
    ADOPTING = "adopting"
    ADOPT_FAILED = "adopt failed"


class Verb(StrEnum):
    """A provision request. The API reads `deploy` as ACTIVE and `undeploy` as DELETED."""

    MANAGE = "manage"
    PROVIDE = "provide"
    INSPECT = "inspect"
    CLEAN = "clean"
    ADOPT = "adopt"
    ACTIVE = "active"
    REBUILD = "rebuild"
    DELETED = "deleted"
    RESCUE = "rescue"
    UNRESCUE = "unrescue"
    SERVICE = "service"
    UNHOLD = "unhold"
    ABORT = "abort"


class Fault(StrEnum):
    """Why the service itself put a node in maintenance."""

    POWER = "power failure"
    CLEAN = "clean failure"
    RESCUE_ABORT = "rescue abort failure"
    SERVICE = "service failure"


class Concern(StrEnum):
    """The most urgent comes first. A node has at most one."""

    HELD = "held"
    FAULT = "fault"
    UNREACHABLE = "unreachable"
    FAILED = "failed"
    ERROR = "error"
    BUSY = "busy"
    MAINTENANCE = "maintenance"


NEEDS_ATTENTION: Final = (
    Concern.HELD,
    Concern.FAULT,
    Concern.UNREACHABLE,
    Concern.FAILED,
    Concern.ERROR,
)
FAILED_STATES: Final = (State.ERROR, *(state for state in State if state.endswith(" failed")))
