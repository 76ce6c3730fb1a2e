"""What a monitor's beats say of its host, by themselves and beside Nova's heartbeats. No I/O."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Final

from baremetal_ha.model.monitor import Monitor
from baremetal_ha.monitor.news import State
from baremetal_ha.monitor.sender import INTERVAL
from baremetal_ha.recovery.detection.heartbeats import Pulse

# In silences: how soon after the last beat a BMC must read off, for the two to be one event.
_OFF_WITHIN: Final = 3
_INTERVAL: Final = timedelta(seconds=INTERVAL)
_JITTER: Final = _INTERVAL / 5


@dataclass(frozen=True, kw_only=True, slots=True)
class Contact:
    """One host's monitor. Times are by our clock, and None until a beat has come."""

    monitor: Monitor
    # How long it has to be unheard to count as silent.
    silence: timedelta
    # All that had reached this engine by then has been counted.
    as_of: datetime
    state: State | None = None
    state_since: datetime | None = None
    # The host was alive at this time or later, as this engine or another has heard.
    alive_at: datetime | None = None
    # When its last beat reached this engine.
    heard_at: datetime | None = None
    # Some engine hears it.
    beating: bool = False
    # It has missed a beat here. This is a reason to wait, and never a reason to act.
    missed: bool = False
    # No engine hears it, while this one has been hearing others.
    silent: bool = False
    # None of its last beats was lost or late.
    steady: bool = False

    def alive_after(self, moment: datetime | None) -> bool:
        return bool(moment and self.alive_at and self.alive_at > moment)

    def outlived(self, moment: datetime | None) -> bool:
        """It beat on for longer than a slow reading or a beat in flight could explain."""
        return self.alive_after(moment and moment + self.silence)

    def is_broken(self, pulse: Pulse | None) -> bool:
        """It has ended, or Nova has heard the host since it did. Then its silence says nothing."""
        if self.state is not State.RUNNING or self.heard_at is None or pulse is None:
            return True
        end = self.heard_at + self.silence
        return bool(pulse.beats_since(end)) or pulse.unchanged_since > end + pulse.rhythm.overdue

    def ran_to_the_end(self, pulse: Pulse | None) -> bool:
        """It went with its host, and so has missed no change there."""
        return self.state in (State.REBOOTING, State.SHUT_DOWN) or not self.is_broken(pulse)

    def accuses(self, pulse: Pulse | None) -> bool:
        return self.silent and not self.is_broken(pulse)

    def is_leaving(self, pulse: Pulse | None) -> bool:
        """The host may be dead, or is about to be, though Nova does not know yet."""
        if pulse and self.state_since and self.state in (State.REBOOTING, State.SHUT_DOWN):
            return not pulse.beats_since(self.state_since + pulse.rhythm.overdue)
        return self.accuses(pulse)

    def confirms_off(self, pulse: Pulse | None, off_since: datetime | None) -> bool:
        """It fell silent just as the BMC began to read off, and has missed a beat since.

        A BMC that restarts may read off for a moment, and take a NIC that it shares down with it.
        """
        if not (off_since and self.heard_at and self.steady and self.accuses(pulse)):
            return False
        later = off_since - self.heard_at
        next_beat = self.heard_at + _INTERVAL * (later // _INTERVAL + 1)
        together = not self.outlived(off_since) and later <= _OFF_WITHIN * self.silence
        return together and self.as_of >= next_beat + _JITTER

    def confirms_freeze(self, pulse: Pulse | None) -> bool:
        """It has been silent for as long as it takes a heartbeat to go overdue.

        A link that fails over within seconds could otherwise cost a heartbeat and two beats.
        """
        if not (pulse and self.heard_at and self.accuses(pulse)):
            return False
        return self.as_of - self.heard_at >= pulse.rhythm.overdue

    def voids(self, pulse: Pulse | None) -> bool:
        """It beat on after Nova's heartbeats had stopped, so their silence says nothing."""
        return bool(pulse and self.alive_after(pulse.unchanged_since + pulse.rhythm.overdue))

    def farewell(self, now: datetime, boot_wait: float) -> str | None:
        """Why the host's absence is no failure, if it has said so."""
        if self.state is State.SHUT_DOWN:
            return "The host was shut down cleanly, so this is planned."
        if self.state is State.REBOOTING and not self.failed_to_boot(now, boot_wait):
            return "The host is being rebooted cleanly, so this is planned."
        return None

    def failed_to_boot(self, now: datetime, boot_wait: float) -> bool:
        since = self.state_since if self.state is State.REBOOTING else None
        return since is not None and now - since >= timedelta(seconds=boot_wait)
