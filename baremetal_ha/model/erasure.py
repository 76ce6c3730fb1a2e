"""The record of one erasing step. It holds what the agent reported, and outlives the node."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.record import PublicRecord


class Outcome(StrEnum):
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    # The operation ended, as by an abort or a loss of power, and the agent had given no result.
    UNCONFIRMED = "unconfirmed"


@dataclass(frozen=True, kw_only=True)
class Erasure(PublicRecord):
    """It is stored at `created_at`, just before the agent is told to begin."""

    node_uuid: str
    node_name: str | None = None
    # The instance whose tear-down led to it.
    instance_uuid: str | None = None
    system_serial: str | None = None
    # The operation, and the step's place in it.
    operation_uuid: str
    position: int
    step: str
    # What the agent was told about how to erase, and which disks to skip.
    settings: JsonObject = field(default_factory=dict)
    user: str | None = None
    project: str | None = None
    request_id: str | None = None
    agent_version: str | None = None
    # The agent's list of disks. Each gets `in_result` if the step's result names devices.
    disks: list[JsonObject] = field(default_factory=list)
    # Why the agent gave no list.
    disks_error: str | None = None
    ended_at: datetime | None = None
    error: str | None = None
