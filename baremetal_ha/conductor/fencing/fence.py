"""Gets a held machine off, proves it, keeps it so, and turns it on again when it is released."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any, Final

from baremetal_ha.conductor.fencing.feeds import Feed, feeds_of, too_few_feeds
from baremetal_ha.conductor.fencing.readings import take_reading
from baremetal_ha.db.database import DatabaseUnavailable, Tx
from baremetal_ha.db.queries.fence_states import FENCE_STATES
from baremetal_ha.drivers.fence import FenceMethod
from baremetal_ha.drivers.interfaces.power import PowerInterface
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.errors import Error, OwnershipLost
from baremetal_ha.model.fence_state import FenceState
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.power import Power, PowerAction

LOG = logging.getLogger(__name__)

BMC: Final = "bmc"
# The BMC reads Off, but refused the power-off without saying that it is off.
BMC_READINGS: Final = "bmc readings"
# The BMC read On, and then accepted the power-off.
SWITCHED: Final = "bmc switched"
PROVING_READINGS: Final = 2
UNPROVED: Final = dict.fromkeys(("fenced_at", "fenced_through", "off_answer"))
SUSPENDED: Final = "the link between the host and this node is suspended."


class _Hold:
    """The right to act on a fence state as it was read. Drivers check it before they send."""

    def __init__(self, task: NodeTask, fencing: FenceState) -> None:
        self._task = task
        self._fencing = fencing

    def stored(self, tx: Tx) -> FenceState:
        stored, known = FENCE_STATES.find(tx, id=self._fencing.id), self._fencing
        if stored is None or any(
            getattr(stored, name) != getattr(known, name)
            for name in ("held_by", "held_at", "suspended")
        ):
            raise OwnershipLost(f"the hold on node {self._task.node.label} has changed")
        return stored

    def check_lease(self) -> None:
        self._task.write(self.stored)
        self._task.check_lease()

    def confirm(self, tx: Tx) -> None:
        self._task.authority.confirm(tx)
        self.stored(tx)


class Fence:
    """One pass over a node that is held, or released and wanted on. Each pass starts afresh."""

    def __init__(self, task: NodeTask, fencing: FenceState) -> None:
        self._task = task
        self._label = task.node.label
        self._fencing = fencing
        self._hold = _Hold(task, fencing)
        self._cutting = NodeTask(task.drivers, task.node, self._hold, urgent=True)
        self._obstacles: list[str] = []
        self._feeds: list[Feed] = []
        with self._noting_obstacles():
            self._feeds = feeds_of(task.drivers, task.node)
        self._feed_methods = "+".join(sorted({name for name, _, _ in self._feeds}))

    def enforce(self, *, resend: bool) -> bool:
        """Return whether a power-off was sent. Without `resend`, an earlier one still counts."""
        if self._fencing.suspended:
            self._read()
            self._store(**UNPROVED, fence_error=f"Not fenced: {SUSPENDED}")
            return False
        if self._fencing.fenced_at and self._still_off():
            return False
        # A BMC that is known to be silent would only cost its timeout again. But where its
        # silence is the reason for the fence, it gets one more chance to speak.
        known_silent = self._fencing.bmc_error and not self._fencing.feeds_only
        if known_silent and self._proved_by_feeds():
            return False
        self._read()
        if self._fencing.feeds_only and self._fencing.bmc_error and self._proved_by_feeds():
            return False
        if why := self._fencing.other_machine:
            self._store(fence_error=f"Not fenced: {why}.")
            return False
        if self._fencing.feeds_only and self._fencing.power is not Power.OFF:
            if not self._fencing.bmc_error:
                self._obstacles.append("Not fenced: the BMC answers again.")
            self._store_obstacles()
            return False
        return self._through_bmc(resend=resend)

    def _through_bmc(self, *, resend: bool) -> bool:
        # A power-on that is under way could land after the readings.
        doubt = self._task.node.powering_on_until
        in_doubt = doubt is not None and self._task.runtime.clock.now() < doubt
        # An earlier power-off that had no effect, or that a restart of the BMC may have lost,
        # must not lend weight to a later Off.
        if self._fencing.bmc_error or (resend and self._fencing.power is Power.ON):
            self._note_answer(None)
        if resend:
            with self._noting_obstacles():
                self._hold.check_lease()
                clear = PowerInterface.of(self._task).force_off(self._cutting)
                if not in_doubt and self._answer not in (BMC, SWITCHED):
                    accepted = SWITCHED if self._fencing.power is Power.ON else BMC
                    self._note_answer(accepted if clear else BMC_READINGS)
        if in_doubt:
            self._obstacles.append("A power-on may still be on its way to the BMC.")
        elif not self._fencing.bmc_error and self._reads_off():
            if self._answer:
                self._prove(BMC if self._answer == SWITCHED else self._answer)
                return resend
            self._obstacles.append("The BMC has not accepted a power-off, so Off is no proof.")
        if not self._fencing.bmc_error and self._overdue() and self._proved_by_feeds():
            return resend
        # A pass that sends nothing must not wipe out why the last power-off failed.
        if resend or self._answer or not self._fencing.fence_error or self._fencing.bmc_error:
            self._store_obstacles()
        return resend and not in_doubt

    def power_on(self, *, resend: bool) -> bool:
        """Return whether a power-on was sent."""
        if self._is_linked_machine():
            self._switch_feeds(Power.ON)
        self._read()
        if why := self._fencing.other_machine:
            self._obstacles.append(f"Not powered on: {why}.")
        elif self._fencing.power is Power.ON:
            self._store(power_on_wanted=False, fence_error=None)
            for obstacle in self._obstacles:
                LOG.warning("Node %s is on, but a feed may be off: %s", self._label, obstacle)
            return False
        # It is also sent when the power state is unknown: the chassis may be on alone.
        sending = resend and not (why or self._fencing.bmc_error)
        if sending:
            with self._noting_obstacles():
                self._task.send_power(PowerAction.ON)
        self._store(fence_error=" ".join(self._obstacles) or self._fencing.bmc_error)
        return sending

    @property
    def _answer(self) -> str | None:
        return (
            self._fencing.off_answer
            if self._fencing.off_answer_for == self._fencing.held_at
            else None
        )

    def _note_answer(self, answer: str | None) -> None:
        if answer != self._answer:
            self._store(off_answer=answer, off_answer_for=self._fencing.held_at)

    def _still_off(self) -> bool:
        """A silent BMC leaves the fence proved. Any sign of power takes the proof away."""
        by_feeds = self._fencing.fenced_through not in (BMC, BMC_READINGS)
        fed = by_feeds and any(
            self._feed_shows_power(method, device) for _, method, device in self._feeds
        )
        if not fed:
            self._read()
            # If the BMC answers although the outlets are off, the machine has another feed.
            if self._fencing.bmc_error or (self._fencing.power is Power.OFF and not by_feeds):
                return True
        LOG.error("Node %s has power although it is held off", self._label)
        self._store(**UNPROVED)
        return False

    def _proved_by_feeds(self) -> bool:
        answered = not self._fencing.bmc_error
        if answered and self._fencing.feeds_only and self._fencing.power is not Power.OFF:
            return False
        if not self._cut_feeds():
            return False
        if answered:
            self._read()
        if not self._fencing.bmc_error:
            self._obstacles.append(
                "The listed feeds are off, but the BMC still answers. Another feed may be missing."
            )
            return False
        self._prove(self._feed_methods)
        return True

    def _feed_shows_power(self, method: FenceMethod, device: JsonObject) -> bool:
        with self._noting_obstacles():
            return method.read(device) is not Power.OFF
        return False

    def _is_linked_machine(self) -> bool:
        """Whether the node's record still names the linked machine. It asks no BMC."""
        address = self._fencing.bmc_address
        with suppress(Error):
            address = PowerInterface.of(self._task).address(self._task.node)
        return not replace(self._fencing, bmc_address=address).other_machine

    def _overdue(self) -> bool:
        allowed = timedelta(seconds=self._task.conf.conductor.fence_timeout)
        since = self._fencing.held_at
        return since is not None and self._task.runtime.clock.now() > since + allowed

    def _read(self) -> None:
        self._fencing = take_reading(
            self._task, self._fencing, switched_off=self._answer == SWITCHED
        )

    def _reads_off(self) -> bool:
        for _ in range(PROVING_READINGS):
            self._read()
            if self._fencing.power is not Power.OFF or self._fencing.other_machine:
                return False
        return True

    def _cut_feeds(self) -> bool:
        if not (self._feeds and self._is_linked_machine()):
            return False
        if why := too_few_feeds(len(self._feeds), self._fencing.power_supplies):
            self._obstacles.append(why)
            return False
        self._switch_feeds(Power.OFF)
        with self._noting_obstacles():
            if all(self._feeds_off() for _ in range(PROVING_READINGS)):
                return True
            self._obstacles.append("A power feed is still on.")
        return False

    def _switch_feeds(self, power: Power) -> None:
        for _, method, device in self._feeds:
            with self._noting_obstacles():
                if method.read(device) is not power:
                    self._hold.check_lease()
                    method.switch(device, power, self._hold.check_lease)

    def _feeds_off(self) -> bool:
        return all(method.read(device) is Power.OFF for _, method, device in self._feeds)

    def _prove(self, through: str) -> None:
        now = self._task.runtime.clock.now()
        self._store(fenced_at=now, fenced_through=through, fence_error=None, feeds_only=False)
        LOG.info("Node %s is proved off through %s", self._label, through)

    def _store_obstacles(self) -> None:
        power = self._fencing.power or "a change of power, or a chassis that is not off"
        self._obstacles.append(self._fencing.bmc_error or f"The BMC reports {power}.")
        self._store(fence_error=" ".join(dict.fromkeys(self._obstacles)))

    def _store(self, **changes: Any) -> None:
        """Write, if the hold is still the one that we serve."""
        self._task.write(lambda tx: FENCE_STATES.update(tx, self._hold.stored(tx), **changes))
        self._fencing = replace(self._fencing, **changes)

    @contextmanager
    def _noting_obstacles(self) -> Iterator[None]:
        try:
            yield
        except DatabaseUnavailable:
            raise
        except Error as error:
            self._obstacles.append(str(error))
