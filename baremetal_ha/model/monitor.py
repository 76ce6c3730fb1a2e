"""The records of the compute hosts' monitors, and of the engines that listen to them."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Final

from baremetal_ha.model.identity import Identity, real_serial, real_uuid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.record import PublicRecord, Record

# Seconds between an engine's writes of whom it hears, and for which the others heed one.
PUBLISH_EVERY: Final = 2.0
HEEDED_FOR: Final = timedelta(seconds=3 * PUBLISH_EVERY)


@dataclass(frozen=True, kw_only=True)
class Monitor(PublicRecord):
    """It is written when the monitor has news, and never for a beat."""

    # The host's name in Nova. It need not be in a segment yet.
    name: str
    # In hexadecimal. "new" replaces "in_use" once the monitor has signed with it.
    secrets: JsonObject

    # From the latest news. The state is None until there has been some.
    state: str | None = None
    facts: JsonObject = field(default_factory=dict)
    # These tell that news from an earlier or a later one.
    news_digest: str | None = None
    news_run: str | None = None
    news_number: int = 0
    news_at: datetime | None = None
    # The number of the last guest event of that run that has become a report.
    events_taken: int = 0
    # The processes for whose stop it has had the host put on maintenance.
    reported: list[str] = field(default_factory=list)

    @property
    def identity(self) -> Identity:
        facts = self.facts
        return Identity(
            uuid=real_uuid(facts.get("system_uuid")), serial=real_serial(facts.get("serial"))
        )

    @property
    def storage_id(self) -> str | None:
        return self.facts.get("storage_id")


@dataclass(frozen=True, kw_only=True)
class MonitorListener(Record):
    """Where one engine takes beats, and whose it heard at `seen_at`."""

    name: str
    addresses: list[str]
    # A number in hexadecimal, with the bit of each heard monitor's id set.
    heard: str = "0"
    seen_at: datetime
