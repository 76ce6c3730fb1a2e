"""Is the host dead? Pure decisions, each with its reason."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Final

from baremetal_ha.model.power import Power
from baremetal_ha.recovery.detection.heartbeats import BEATS_AGAINST_OFF
from baremetal_ha.recovery.detection.witnesses import Says, Testimony

WITNESSES_NEEDED: Final = 2
_CONFIRMED: Final = "An operator confirms that the host is off."


class Action(Enum):
    IGNORE = auto()
    WATCH = auto()
    # The operator is asked to see to it that the host is off, or to be the second witness.
    ASK_CONFIRMATION = auto()
    ASK_APPROVAL = auto()
    BRAKE = auto()
    # The machine is off already, so the fence harms nothing.
    FENCE_OFF = auto()
    # For these two the machine may be running, so they need the segment's budget.
    FENCE_RUNNING = auto()
    FENCE_FEEDS = auto()
    # The guests are gone, and the machine is left on until its dump is written.
    SPARE_DUMP = auto()
    # No BMC is used: the monitor or an operator vouches for the fence.
    TRUST = auto()


@dataclass(frozen=True)
class Verdict:
    action: Action
    reason: str


@dataclass(frozen=True, kw_only=True)
class Evidence:
    testimonies: tuple[Testimony, ...]
    # A fresh reading through a trusted link, or None.
    power: Power | None = None
    bmc_answers: bool = True
    # The BMC has been asked, and has neither answered nor failed yet.
    reading_due: bool = False
    # Each of these five is a reason, if it holds.
    suspended: str | None = None
    planned: str | None = None
    outage: str | None = None
    # The host may yet explain itself: it boots, or may be about to send a dump's notice.
    excused: str | None = None
    # Its link is unverified while another one is contradicted.
    link_in_doubt: str | None = None
    # It has missed two heartbeats, and no other host reports either.
    nobody_reports: bool = False
    # The host is known to have outlived its heartbeats, so their silence says nothing.
    heartbeat_is_void: bool = False
    # The segment lets Nova's silence stand in for a second witness.
    silence_suffices: bool = False
    confirmed: bool = False
    approved: bool = False

    def saying(self, *words: Says) -> list[str]:
        return [each.reason for each in self.testimonies if each.says in words]


def judge_linked(seen: Evidence) -> Verdict:
    if alive := seen.saying(Says.ALIVE):
        return Verdict(Action.IGNORE, alive[0])
    if seen.confirmed and seen.suspended:
        return Verdict(Action.TRUST, _CONFIRMED)
    if seen.confirmed and seen.power is not Power.ON:
        return Verdict(Action.FENCE_OFF, _CONFIRMED)
    if seen.planned and not seen.approved:
        return Verdict(Action.IGNORE, seen.planned)
    if seen.outage and not seen.approved:
        return Verdict(Action.WATCH, seen.outage)
    if seen.suspended:
        return Verdict(Action.ASK_CONFIRMATION, f"The link is suspended: {seen.suspended}.")
    return _judge_off(seen) if seen.power is Power.OFF else _judge_running(seen)


def _judge_off(seen: Evidence) -> Verdict:
    accusers = seen.saying(Says.DEAD, Says.LATE)
    if len(accusers) >= WITNESSES_NEEDED:
        return Verdict(Action.FENCE_OFF, " ".join(accusers))
    if unsure := seen.saying(Says.UNSURE):
        return Verdict(Action.WATCH, unsure[0])
    return Verdict(Action.ASK_APPROVAL, "Only the BMC says that the host is dead.")


def _judge_running(seen: Evidence) -> Verdict:
    accusers = seen.saying(Says.DEAD, Says.DUMPING, Says.LOST)
    if seen.saying(Says.UNSURE, Says.LATE):
        if seen.nobody_reports and (accusers or seen.silence_suffices):
            return Verdict(Action.BRAKE, "No other host reports either, so Nova may be at fault.")
        if not seen.nobody_reports:
            return Verdict(Action.WATCH, "The host may still report to Nova.")
        accusers = []
    reason = " ".join(accusers)
    if not accusers or len(accusers) + seen.silence_suffices < WITNESSES_NEEDED:
        if seen.reading_due:
            return Verdict(Action.WATCH, "The BMC has not answered yet.")
        if not seen.bmc_answers:
            return Verdict(Action.ASK_CONFIRMATION, "Neither the host nor its BMC answers.")
        if accusers and seen.heartbeat_is_void:
            text = "Nova's silence is no second witness, because it began while the host ran."
            return Verdict(Action.ASK_APPROVAL, f"{reason} {text}")
        return Verdict(Action.IGNORE, "The power may be on, and there is no second witness.")
    if seen.saying(Says.DUMPING):
        return Verdict(Action.SPARE_DUMP, reason)
    if seen.excused and not seen.approved:
        return Verdict(Action.WATCH, seen.excused)
    if seen.link_in_doubt:
        return Verdict(Action.ASK_CONFIRMATION, seen.link_in_doubt)
    return Verdict(Action.FENCE_RUNNING if seen.bmc_answers else Action.FENCE_FEEDS, reason)


@dataclass(frozen=True, kw_only=True)
class UnlinkedEvidence:
    heartbeats: int
    up_in_nova: bool
    # What our own monitor says, if it has not fallen silent.
    monitor: Testimony | None = None
    planned: str | None = None
    outage: str | None = None
    # A monitor says that it has fenced the host, and the segment takes its word.
    monitor_fenced: bool = True
    confirmed: bool = False
    approved: bool = False


def judge_unlinked(seen: UnlinkedEvidence) -> Verdict:
    if seen.heartbeats >= BEATS_AGAINST_OFF:
        return Verdict(Action.IGNORE, "The host is alive: it keeps reporting to Nova.")
    if seen.monitor:
        action = Action.IGNORE if seen.monitor.says is Says.ALIVE else Action.WATCH
        return Verdict(action, seen.monitor.reason)
    ordered = seen.approved or seen.confirmed
    if seen.planned and not ordered:
        return Verdict(Action.IGNORE, seen.planned)
    if seen.outage and not ordered:
        return Verdict(Action.WATCH, seen.outage)
    if seen.up_in_nova:
        return Verdict(Action.WATCH, "The host has no link, and Nova does not see it as down yet.")
    if seen.confirmed:
        return Verdict(Action.TRUST, _CONFIRMED)
    if not seen.monitor_fenced:
        return Verdict(Action.ASK_CONFIRMATION, "The host has no link, so its fence is unverified.")
    return Verdict(
        Action.TRUST,
        "Nova sees the host as down. The fence is unverified: the host has no link, "
        "and only the monitor says that it is off.",
    )


def brake_reason(others_down: int, segment_size: int, max_down_percent: int) -> str | None:
    """Why no further running host may be fenced, if so."""
    limit = max(1, segment_size * max_down_percent / 100)
    if others_down < limit:
        return None
    return f"Too many other hosts are down already: {others_down} of {segment_size}."


def is_outage(down: int, in_service: int) -> bool:
    return down >= 2 and 2 * down > in_service
