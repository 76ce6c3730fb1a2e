"""What the recovery of a failed host stores, for its later tasks and for those who watch it."""

from dataclasses import dataclass, field
from datetime import datetime

from baremetal_ha.model.segment import Maintenance
from baremetal_ha.model.work_state import WorkState


@dataclass(frozen=True)
class Reported(WorkState, key="reported"):
    """A monitor has reported the host again, after the recovery was opened."""

    at: datetime | None = None


@dataclass(frozen=True)
class Retried(WorkState, key="retried"):
    """An operator has asked for another try."""

    at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class ReadingRequest(WorkState, key="reading_request"):
    """The fresh power readings that were asked for. Only a host with a link has one."""

    # The watch of the host's own BMC, and the number of the reading that it owes.
    watch_id: int | None = None
    ticket: int = 0
    asked_at: datetime | None = None
    # Those of the segment's other hosts.
    other_ids: list[int] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Judgement(WorkState, key="judgement"):
    """How far the question has got whether the host is dead."""

    # The power reading that the timeline has told of last.
    reading: str | None = None
    had_running_servers: bool | None = None
    bmc_back_at: datetime | None = None
    # The host has been taken, and must be judged again from this time on.
    again: bool = False
    since: datetime | None = None
    # An alarm asks for an operator's word, perhaps because the brake holds.
    asking: bool = False
    braked: bool = False
    # An earlier fence was withdrawn.
    withdrawn: bool = False


@dataclass(frozen=True, kw_only=True)
class Taken(WorkState, key="taken"):
    """The recovery has put the host on maintenance, and holds it off if it has a link."""

    linked: bool = True
    # How the host was found, so that a withdrawal can put that back.
    reserved: bool = False
    on_maintenance: bool = False
    cause: Maintenance | None = None
    # A person had taken it out of service, or powered it off.
    planned: bool = False
    # Its monitor ran until it failed, so what that last said of its storage was still true.
    monitored: bool = False


@dataclass(frozen=True, kw_only=True)
class FenceChecks(WorkState, key="fence_checks"):
    # The hosts that have to report after a fence through an unverified link.
    bystanders: list[str] = field(default_factory=list)
    # The hosts that were silent too, and so have to report or be off.
    look_alikes: list[str] = field(default_factory=list)
    # The time of the proof that the host's silence has borne out.
    proved_at: datetime | None = None
    # An alarm says that there is no proof.
    alarmed: bool = False


@dataclass(frozen=True)
class InterruptedRestarts(WorkState, key="interrupted_restarts"):
    """The crashed servers that were being restarted when their host failed."""

    server_ids: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class ServiceBefore(WorkState, key="service_before"):
    """The compute service, before the recovery changed it."""

    enabled: bool
    forced_down: bool


@dataclass(frozen=True, kw_only=True)
class ServerList(WorkState, key="server_list"):
    """Each server that is to be recovered has its move."""

    # When the servers were listed, by Nova's clock.
    nova_time: datetime | None = None
    # The destination of each server whose live migration may have started its guest there.
    live_migrating: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Staying(WorkState, key="staying"):
    """The servers that could move have moved, and the others wait for their own host."""

    since: datetime
    # Why the host is not being brought back, as its alarm says.
    blocked: str | None = None
