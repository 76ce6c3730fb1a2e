from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from baremetal_ha.model.power import Power
from baremetal_ha.model.record import Record


@dataclass(frozen=True, kw_only=True)
class FenceState(Record):
    """What an engine asks of a protected node's BMC, and what a conductor answers."""

    node_uuid: str

    # The latest reading. It is written when it changes or is asked for, not at each poll.
    power: Power | None = None
    bmc_error: str | None = None
    identity: str | None = None
    bmc_address: str | None = None
    read_at: datetime | None = None
    power_changed_at: datetime | None = None
    # The reading is as fresh as request number `readings_served`.
    readings_wanted: int = 0
    readings_served: int = 0
    # The machine is off, or going off, because somebody asked this service for that.
    off_on_request: bool = False
    # When this service last sent it a power command, after which it needs time to boot.
    commanded_at: datetime | None = None

    # The machine that the link was made to. No other is ever fenced through this node.
    linked_identity: str | None = None
    linked_address: str | None = None
    # The link is not trusted, so neither the BMC nor a PDU is sent a power-off.
    suspended: bool = False
    # A copy of the node's `duplicate`.
    duplicate: str | None = None

    held_by: str | None = None
    # The verdict rested on the BMC's silence. If it answers with power on, nothing is sent.
    feeds_only: bool = False
    held_at: datetime | None = None
    # Of the work that placed or dropped the hold.
    request_id: str | None = None
    # What the BMC's answer to a power-off would let two readings prove, and the `held_at` of the
    # hold that it was sent for.
    off_answer: str | None = None
    off_answer_for: datetime | None = None
    # As the BMC last listed them. Fewer outlets than this prove nothing.
    power_supplies: int | None = None
    # Set while the machine is proved off, and cleared should it be seen on again.
    fenced_at: datetime | None = None
    fenced_through: str | None = None
    fence_error: str | None = None
    # Cleared once a released machine reads on.
    power_on_wanted: bool = False

    def confirmer(self, confirmers: Mapping[str | None, str | None]) -> str | None:
        """Whose word stands in for the proof. A BMC that reads on refutes it."""
        refuted = self.power is Power.ON and not self.bmc_error
        return None if refuted or self.fenced_at else confirmers.get(self.held_by)

    @property
    def other_machine(self) -> str | None:
        """Why the BMC may no longer be that of the linked machine, if so."""
        if self.duplicate:
            return self.duplicate
        if self.linked_address and self.bmc_address not in (None, self.linked_address):
            return f"the BMC's address changed from {self.linked_address} to {self.bmc_address}"
        if self.linked_identity and self.identity not in (None, self.linked_identity):
            return f"the system's identity changed from {self.linked_identity} to {self.identity}"
        return None
