"""Each source of evidence about a host, and what it says. No I/O.

Every time here is by this service's clock. Nova's timestamps only show that a heartbeat came.
"""

from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from typing import Final, Protocol

from baremetal_ha.model.power import Power
from baremetal_ha.recovery.detection.heartbeats import BEATS_AGAINST_OFF, Pulse
from baremetal_ha.recovery.detection.monitors.contact import Contact

# In silences: how long an `Off` must last if the host had fallen silent well before it.
_LASTING_OFF: Final = 3


class Says(Enum):
    ALIVE = auto()
    # It is still counting, and will say more soon.
    UNSURE = auto()
    # One heartbeat is overdue, which counts only beside a reading of off.
    LATE = auto()
    # It went out of reach together with the host, as it would in a loss of mains power.
    LOST = auto()
    DEAD = auto()
    # The host writes a crash dump, so its guests are gone.
    DUMPING = auto()


@dataclass(frozen=True)
class Testimony:
    says: Says
    reason: str


@dataclass(frozen=True, kw_only=True)
class Observed:
    now: datetime
    # When the doubt arose. Heartbeats from before say nothing.
    since: datetime
    pulse: Pulse | None = None
    # Our own monitor on the host.
    contact: Contact | None = None
    # A fresh reading through a trusted link, and when the BMC began to give it.
    power: Power | None = None
    power_since: datetime | None = None
    bmc_failing: bool = False
    reported_at: datetime | None = None
    # When a monitor on the host said that nova-compute had stopped.
    compute_stopped_at: datetime | None = None
    dumping: bool = False
    failed_to_boot: bool = False
    # The operator who has said that the host is dead.
    operator: str | None = None

    def beats_since(self, start: datetime | None) -> int:
        return self.pulse.beats_since(start) if self.pulse and start else 0

    @property
    def heartbeat_is_void(self) -> bool:
        """Nova's silence has a known cause. An operator who calls the host dead knows that."""
        stopped = self.compute_stopped_at and not self.beats_since(self.compute_stopped_at)
        outlived = self.contact and self.contact.voids(self.pulse) and not self.failed_to_boot
        return bool(stopped or outlived) and not self.operator

    @property
    def monitor_accuses(self) -> bool:
        """Its silence counts beside an `Off` only if the two began together."""
        if self.contact is None:
            return False
        if self.power is Power.OFF:
            return self.contact.confirms_off(self.pulse, self.power_since)
        # A fault in our own link to the host would silence its BMC as well.
        alone = self.bmc_failing and self.heartbeat_is_void
        return self.contact.confirms_freeze(self.pulse) and not alone


class Witness(Protocol):
    def __call__(self, seen: Observed, /) -> Testimony | None:
        """None if it has nothing to say, is outvoted or is broken."""


def bmc(seen: Observed) -> Testimony | None:
    pulse, since = seen.pulse, seen.power_since
    if seen.beats_since(since) >= BEATS_AGAINST_OFF:
        return None
    if seen.bmc_failing and pulse and pulse.beats:
        return Testimony(Says.LOST, "The BMC fell silent together with the host.")
    if seen.power is not Power.OFF:
        return None
    if seen.contact and seen.contact.outlived(since):
        return None
    if pulse and since and not seen.monitor_accuses:
        # With nova-compute stopped, no heartbeat could expose a BMC that errs for a moment.
        silent_before = since - pulse.unchanged_since > pulse.rhythm.silence
        if silent_before and seen.now - since < _LASTING_OFF * pulse.rhythm.silence:
            return Testimony(Says.UNSURE, "The BMC has only just begun to report power off.")
    return Testimony(Says.DEAD, "The BMC reports power off.")


def nova_heartbeat(seen: Observed) -> Testimony | None:
    pulse = seen.pulse
    if pulse is None:
        return Testimony(Says.UNSURE, "Nova has not said when it last heard from the host.")
    if seen.power is Power.OFF:
        if seen.beats_since(seen.power_since) >= BEATS_AGAINST_OFF:
            return Testimony(Says.ALIVE, "The host is alive: it keeps reporting to Nova.")
    elif seen.beats_since(seen.since):
        return Testimony(Says.ALIVE, "The host is alive: Nova has heard from it since.")
    if seen.heartbeat_is_void:
        return None
    if seen.contact and seen.contact.beating:
        return Testimony(Says.UNSURE, "The host's monitor beats, though Nova does not hear it.")
    if pulse.silent:
        return Testimony(Says.DEAD, "The host missed two heartbeats while others report.")
    if pulse.quiet and seen.operator:
        return Testimony(Says.DEAD, "The host missed two heartbeats.")
    if pulse.overdue and pulse.others_report and seen.monitor_accuses:
        return Testimony(Says.DEAD, "The host's heartbeat is overdue, while others report.")
    if pulse.overdue and (pulse.others_report or not pulse.others_up):
        return Testimony(Says.LATE, "The host's heartbeat is overdue.")
    return Testimony(Says.UNSURE, "The host may still report to Nova.")


def own_monitor(seen: Observed) -> Testimony | None:
    contact = seen.contact
    if contact is None:
        return None
    if seen.monitor_accuses:
        return Testimony(Says.DEAD, "The host's monitor has fallen silent, while others beat.")
    if not contact.beating:
        counting = contact.accuses(seen.pulse) and not contact.confirms_freeze(seen.pulse)
        return Testimony(Says.UNSURE, "The host's monitor may beat again.") if counting else None
    if contact.alive_after(seen.since):
        return Testimony(Says.ALIVE, "The host is alive: its monitor has beaten since.")
    return Testimony(Says.UNSURE, "The host's monitor may still beat.")


def outside_monitor(seen: Observed) -> Testimony | None:
    pulse, reported_at = seen.pulse, seen.reported_at
    if reported_at is None or seen.beats_since(reported_at):
        return None
    if seen.contact and seen.contact.alive_after(reported_at):
        return None
    # Nobody listened after the report, so the host may have outvoted it unheard.
    if pulse and pulse.unchanged_since > reported_at + pulse.rhythm.overdue and not pulse.overdue:
        return Testimony(Says.UNSURE, "The report is old, and the host may have come back.")
    return Testimony(Says.DEAD, "A monitor reports the failure.")


def crash_dump(seen: Observed) -> Testimony | None:
    return Testimony(Says.DUMPING, "The host sends notices of a dump.") if seen.dumping else None


def boot_deadline(seen: Observed) -> Testimony | None:
    if not seen.failed_to_boot:
        return None
    return Testimony(Says.DEAD, "The host has not come back from a reboot within boot_wait.")


def operator(seen: Observed) -> Testimony | None:
    return Testimony(Says.DEAD, f"{seen.operator} says that it is dead.") if seen.operator else None


WITNESSES: Final[tuple[Witness, ...]] = (
    bmc,
    nova_heartbeat,
    own_monitor,
    outside_monitor,
    crash_dump,
    boot_deadline,
    operator,
)


def hear(seen: Observed) -> tuple[Testimony, ...]:
    return tuple(testimony for witness in WITNESSES if (testimony := witness(seen)))
