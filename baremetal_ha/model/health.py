"""What is wrong with a site. Everything that tells of trouble reads this."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class Severity(StrEnum):
    """The gravest comes first."""

    # Servers are down or may be, or a failure would not be recovered now.
    CRITICAL = "critical"
    WARNING = "warning"
    # An operator may have chosen it, so the site counts as well. It is less protected for it.
    NOTICE = "notice"


class Part(StrEnum):
    """Each has its own policy rule."""

    SERVICES = "services"
    RECOVERY = "recovery"
    NODES = "nodes"


@dataclass(frozen=True, kw_only=True)
class Problem:
    part: Part
    # An alarm's kind, or a word for a state that has no alarm.
    kind: str
    severity: Severity
    subject: str
    message: str
    since: datetime | None = None
    alarm_uuid: str | None = None
    segment_uuid: str | None = None
    segment_name: str | None = None
    host_uuid: str | None = None
    node_uuid: str | None = None
    work_uuid: str | None = None
    # "recovery" or "job".
    work_type: str | None = None

    @property
    def line(self) -> str:
        return f"{self.kind}: {self.message}" if self.alarm_uuid else self.message


@dataclass(frozen=True, kw_only=True)
class Health:
    time: datetime
    # The gravest first.
    problems: Sequence[Problem]
    servers_down: int = 0
    # Further nodes that need attention, beyond those among the problems.
    more_nodes: int = 0
    # What the caller may not see, or sees only in part.
    hidden: Sequence[Part] = ()

    @property
    def troubles(self) -> list[Problem]:
        return [each for each in self.problems if each.severity is not Severity.NOTICE]

    @property
    def well(self) -> bool:
        return not (self.troubles or self.hidden)
