"""One process's lease, and its view of the other members."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Final

from baremetal_ha.cluster.bus import Listener, Methods, Topic
from baremetal_ha.cluster.clock_steps import ClockWatch
from baremetal_ha.cluster.leases import LeaseWatch
from baremetal_ha.cluster.ring import Ring
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.cluster.workers import Loop
from baremetal_ha.db.database import DatabaseUnavailable, Tx, server_time
from baremetal_ha.db.queries.members import MEMBERS
from baremetal_ha.db.rows import Duplicate
from baremetal_ha.model.errors import ConfigurationError, OwnershipLost
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.member import Member, Role
from baremetal_ha.model.record import new_uuid

LOG = logging.getLogger(__name__)

MEMBERS_CHANGED: Final = "members_changed"


class Membership:
    """Work is owned by `session`, which changes whenever this member was declared dead.

    `on_change` runs on the lease's thread when the ring changes, and must return at once.
    """

    def __init__(
        self,
        runtime: Runtime,
        role: Role,
        *,
        conductor_group: str = "",
        workers: int = 0,
        hardware_types: JsonObject | None = None,
        on_change: Callable[[], None] = lambda: None,
    ) -> None:
        self.name: str = runtime.conf.host
        self.session = ""
        self.ring = Ring(())
        self._role = role
        self._offer = {
            "conductor_group": conductor_group,
            "workers": workers,
            "hardware_types": hardware_types or {},
        }
        self._on_change = on_change
        self._bus = runtime.bus
        self._served: tuple[Topic, Methods, Listener] | None = None
        self._db = runtime.db.dedicated()
        self._clock_watch = ClockWatch(self._db)
        self._interval: float = runtime.conf.cluster.renew_interval
        self._duration: float = runtime.conf.cluster.lease_duration
        if self._duration < 2 * self._interval:
            raise ConfigurationError(
                f"[cluster] lease_duration ({self._duration:g}) must be at least twice "
                f"renew_interval ({self._interval:g}), or one slow renewal would end the lease."
            )
        self._leases = LeaseWatch(self._duration)
        self._leaving = False
        self._woken = threading.Event()
        self._valid_until = 0.0
        self._grace_until = 0.0
        self._last_contact: tuple[datetime, float] | None = None
        self._stopping = threading.Event()
        self._thread = Loop(self._keep, f"{role}-lease")

    def start(self) -> None:
        self.name = self._free_name()
        self._renew()
        self._thread.start()

    def serve(self, topic: Topic, methods: Methods) -> None:
        """Answer on the bus from now until the end, under whichever name this member has."""
        methods = {**methods, MEMBERS_CHANGED: self._woken.set}
        self._served = (topic, methods, self._bus.serve(topic, self.name, methods))
        self._tell_others()

    def withdraw(self) -> None:
        """Leave the ring but keep the lease, so that only the work in hand waits for us."""
        self._leaving = True
        self._woken.set()

    def stop(self) -> None:
        """Give the lease up, so that others take the work over without waiting for its end."""
        self._stop_renewing()
        try:
            self._db.write(self._leave)
        except DatabaseUnavailable:
            LOG.warning("Could not leave the cluster; the lease will run out by itself")
        self._tell_others()
        self._stop_serving()
        self._db.close()

    def abandon(self) -> None:
        """Stop renewing, and tell nobody."""
        self._stop_renewing()
        self._stop_serving()

    @property
    def valid(self) -> bool:
        return time.monotonic() < self._valid_until

    def check(self, session: str | None = None) -> None:
        """Call just before a write to a BMC, an agent or Nova, with the work's own session."""
        if not self.valid or session not in (None, self.session):
            raise OwnershipLost(f"the lease of {self._role} {self.name} has run out")

    def owns(self, key: str, driver: str | None = None, group: str | None = None) -> bool:
        return self.valid and self.ring.owner(key, driver, group) == self.name

    def _stop_renewing(self) -> None:
        self._stopping.set()
        self._woken.set()
        if self._thread.is_alive():
            self._thread.join()
        self._valid_until = 0.0

    def _tell_others(self) -> None:
        """This is only a hint. Without it, the others notice at their next renewal."""
        if self._served:
            self._bus.cast(self._served[0], None, MEMBERS_CHANGED)

    def _stop_serving(self) -> None:
        if self._served:
            self._served[2].stop()

    def _free_name(self) -> str:
        """Our own name once its last lease has ended, or another if a live member has it."""
        name, twins, first_seen = self.name, 1, None
        while True:
            asked = time.monotonic()
            holder, now = self._db.read(partial(self._holder, name=name))
            if holder is None or holder.session is None:
                return name
            self._leases.note([holder], asked)
            if (left := self._leases.seconds_left(holder, now)) <= 0:
                return name
            if first_seen is None:
                first_seen = holder.version
                LOG.info("Waiting for the lease of an earlier %s named %s", self._role, name)
            if holder.version != first_seen:
                twins += 1
                name, first_seen = f"{self.name}-{twins}", None
                LOG.warning("Another %s is named %s. Set [DEFAULT] host.", self._role, holder.name)
            elif self._stopping.wait(min(self._interval, left)):
                raise OwnershipLost(f"{self._role} {name} is stopping")

    def _holder(self, tx: Tx, name: str) -> tuple[Member | None, datetime]:
        return MEMBERS.find(tx, role=self._role, name=name), server_time(tx.sql)

    def _keep(self) -> None:
        pause = self._interval
        while True:
            self._woken.wait(pause)
            self._woken.clear()
            if self._stopping.is_set():
                return
            pause = self._interval
            try:
                pause = min(pause, self._renew())
            except DatabaseUnavailable:
                # The others could not renew either, so none is declared dead for one lease.
                self._last_contact = None
                self._grace_until = float("inf")
            except OwnershipLost:
                return
            except Exception:
                LOG.exception("Could not renew the lease")

    def _renew(self) -> float:
        """Return the seconds until the next member's lease could end."""
        asked = time.monotonic()
        try:
            me, now = self._db.write(self._renew_own)
        except Duplicate:
            me = None
        if me is None or me.session is None:
            # A process that started at the same moment, or while we were paused, took the name.
            self._valid_until = 0.0
            self.name = self._free_name()
            if self._served:
                self._stop_serving()
                self.serve(*self._served[:2])
            return self._renew()
        if self.session not in ("", me.session):
            LOG.warning("%s %s was declared dead, and has rejoined", self._role, self.name)
        suspended = not self.valid
        self.session, self._valid_until = me.session, asked + self._duration
        self._note_contact(now, asked)
        self._clock_watch.check()
        online, before = self._db.write(lambda tx: self._evict_dead(tx, now)), _seats(self.ring)
        self.ring = Ring(online)
        if _seats(self.ring) != before or suspended:
            self._on_change()
        if (me.session, me.leaving) not in before:
            self._tell_others()
        left = [self._leases.seconds_left(member, now) for member in online]
        return min((seconds for seconds in left if seconds > 0), default=self._interval)

    def _renew_own(self, tx: Tx) -> tuple[Member | None, datetime]:
        me, now = self._holder(tx, self.name)
        if me is None:
            me = MEMBERS.insert(tx, Member(role=self._role, name=self.name, renewed_at=now))
        renewal = {"renewed_at": now, "leaving": self._leaving}
        if me.session == self.session:
            return MEMBERS.update(tx, me, **renewal), now
        if me.session is not None and self._leases.seconds_left(me, now) > 0:
            return None, now
        # Nobody else has seen the earlier lease run out, as when a lone process is restarted.
        died_at = me.renewed_at if me.session else me.died_at
        changes = {"session": new_uuid(), "died_at": died_at, **renewal, **self._offer}
        return MEMBERS.update(tx, me, **changes), now

    def _note_contact(self, now: datetime, asked: float) -> None:
        """Grant a lease of grace after an outage, a stall, or a jump of the database's clock."""
        if self._last_contact is None:
            disturbed = self._grace_until > 0
        else:
            then, last_asked = self._last_contact
            elapsed = max((now - then).total_seconds(), time.monotonic() - last_asked)
            disturbed = elapsed > self._interval + (self._duration - self._interval) / 2
        if disturbed:
            self._grace_until = time.monotonic() + self._duration
        self._last_contact = (now, asked)

    def _evict_dead(self, tx: Tx, now: datetime) -> list[Member]:
        online, asked = [], time.monotonic()
        members = [member for member in MEMBERS.select(tx, role=self._role) if member.session]
        self._leases.note(members, asked)
        for member in members:
            if self._leases.seconds_left(member, now) > 0 or time.monotonic() < self._grace_until:
                online.append(member)
            else:
                MEMBERS.update(tx, member, session=None, died_at=now)
                words = ("%s %s is dead: its lease ran out", member.role, member.name)
                tx.after_commit(partial(LOG.warning, *words))
        return online

    def _leave(self, tx: Tx) -> None:
        if me := MEMBERS.find(tx, session=self.session):
            MEMBERS.update(tx, me, session=None)


def _seats(ring: Ring) -> set[tuple[str | None, bool]]:
    return {(member.session, member.leaving) for member in ring.members}
