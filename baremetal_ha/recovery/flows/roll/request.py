"""What a roll is asked to do, and when it may begin another host. No I/O."""

from dataclasses import dataclass, field
from datetime import datetime, time
from typing import Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.work_state import WorkState
from baremetal_ha.recovery.moves.migrate import MigrationPolicy


@dataclass(frozen=True, kw_only=True)
class Window:
    """The hours of each day. It may run over midnight."""

    opens: str
    closes: str
    zone: str = "UTC"

    @classmethod
    def parse(cls, hours: str, zone: str) -> Self:
        try:
            opens, closes = (
                datetime.strptime(each.strip(), "%H:%M").strftime("%H:%M")
                for each in hours.split("-")
            )
        except ValueError:
            raise Invalid(f"The window {hours} is not two times, as in 22:00-06:00.") from None
        if opens == closes:
            raise Invalid(f"The window {hours} closes as it opens. Leave it out for any time.")
        try:
            ZoneInfo(zone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise Invalid(f"There is no time zone {zone}. One is Europe/Berlin.") from None
        return cls(opens=opens, closes=closes, zone=zone)

    def is_open(self, moment: datetime) -> bool:
        now = moment.astimezone(ZoneInfo(self.zone)).time()
        opens, closes = time.fromisoformat(self.opens), time.fromisoformat(self.closes)
        return opens <= now < closes if opens < closes else not closes <= now < opens

    def __str__(self) -> str:
        return f"{self.opens}-{self.closes} {self.zone}"


@dataclass(frozen=True, kw_only=True)
class Actions(WorkState, key="actions"):
    """What is done to a host once it is empty, in this order."""

    wait_for_tool: bool = False
    reboot: bool = False


@dataclass(frozen=True, kw_only=True)
class RollRequest(WorkState, key="roll_request"):
    hosts: list[str]
    actions: Actions
    # The operator vouches for the links that nothing has proved.
    trust_links: bool = False
    parallel: int = 1
    window: Window | None = None
    reason: str | None = None
    policy: MigrationPolicy = field(default_factory=MigrationPolicy)
    # The hosts that an earlier try has rolled, which take the servers first.
    done: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Paused(WorkState, key="paused"):
    by: str


@dataclass(frozen=True)
class HostJobs(WorkState, key="host_jobs"):
    """The job of each host that the roll has begun, by the host's name."""

    uuids: dict[str, str] = field(default_factory=dict)
