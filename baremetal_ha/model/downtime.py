"""Which hosts have failed and which servers were down, for how long and why."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from baremetal_ha.model.record import PublicRecord, Record


class Cause(StrEnum):
    POWER_LOSS = "power loss"
    # It was found dead while its power was on, or while nothing could read its power.
    HANG = "no response"
    # Nobody saw it fail. Its servers were found stopped when it came back.
    RESTART = "host restart"
    OUTAGE = "segment outage"
    # A person powered it off or rebooted it. That is no failure.
    PLANNED = "planned"
    CRASH = "server crash"


class Ending(StrEnum):
    RUNNING = "running"
    STOPPED = "stopped"
    DELETED = "deleted"
    # An operator dismissed its alarm, or removed its host.
    GIVEN_UP = "given up"


@dataclass(frozen=True, kw_only=True)
class Period(Record):
    """It keeps the names of its host and segment, because it outlives them."""

    host_uuid: str
    host_name: str
    segment_uuid: str
    segment_name: str
    cause: Cause
    # The last sign of life.
    began_at: datetime
    ended_at: datetime | None = None
    # The UUID of the host or the server, until the end.
    open_key: str | None = None

    def seconds(self, now: datetime) -> float:
        return max(0.0, round(((self.ended_at or now) - self.began_at).total_seconds(), 1))


@dataclass(frozen=True, kw_only=True)
class HostFailure(Period):
    """It ends when the host is up and in service again.

    A planned absence has one too, so that it is not taken for a failure when its maintenance ends.
    """

    # It has had its alarm, which an operator may have dismissed since.
    announced: bool = False


@dataclass(frozen=True, kw_only=True)
class ServerOutage(Period, PublicRecord):
    """A time in which a server should have run, and did not."""

    instance_uuid: str
    instance_name: str
    project_id: str | None = None
    # The id of the `HostFailure` that it came of.
    failure_id: int | None = None
    # The latest recovery that has had to do with it.
    work_uuid: str | None = None
    # Its beginning by Nova's clock, for comparing with the server's action log.
    nova_time: datetime
    ending: Ending | None = None


@dataclass(frozen=True, kw_only=True)
class ServersDown:
    """The outages that are open on one host, for one cause."""

    host_uuid: str
    host_name: str
    segment_uuid: str
    cause: Cause
    count: int
    since: datetime
    one_name: str
