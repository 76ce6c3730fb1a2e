"""What a BMC says of its machine's power supplies, fans, memory, drives and temperatures."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Final

from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.record import Record

LONGEST_TEXT: Final = 120


class PartKind(StrEnum):
    POWER_SUPPLY = "power supply"
    FAN = "fan"
    MEMORY = "memory"
    DRIVE = "drive"
    TEMPERATURE = "temperature"
    # The BMC's verdict on the whole, where no part explains it.
    SYSTEM = "system"


class PartSeverity(StrEnum):
    WARNING = "warning"
    CRITICAL = "critical"


class HardwareResponse(StrEnum):
    """What a segment does about a host with a failing part. Each goes further than the last."""

    ALARM = "alarm"
    NO_NEW_SERVERS = "no-new-servers"
    DRAIN = "drain"

    def exceeds(self, other: "HardwareResponse") -> bool:
        return list(HardwareResponse).index(self) > list(HardwareResponse).index(other)


def worst(severities: Iterable[PartSeverity | None]) -> PartSeverity | None:
    found = set(severities)
    return next((each for each in reversed(PartSeverity) if each in found), None)


def plain(text: object) -> str:
    """A BMC's words, fit for one line of an alarm or a log."""
    words = "".join(c if c.isprintable() else " " for c in str(text)[: 4 * LONGEST_TEXT]).split()
    return " ".join(words)[:LONGEST_TEXT]


@dataclass(frozen=True)
class Part:
    kind: PartKind
    name: str
    # None while it is well.
    severity: PartSeverity | None = None
    detail: str = ""
    # It is the BMC's verdict on several parts together.
    sums_up: bool = False

    def __str__(self) -> str:
        verdict = "is critical" if self.severity is PartSeverity.CRITICAL else "has a warning"
        says_kind = self.name.lower().startswith(f"{self.kind} ")
        subject = self.name if says_kind else f"{self.kind} {self.name}"
        return f"{subject} {verdict}" + (f" ({self.detail})" if self.detail else "")


@dataclass(frozen=True)
class PartsReading:
    parts: tuple[Part, ...]
    # A few things that the driver can read again cheaply, to learn whether the rest has changed.
    signs: Mapping[str, object] = field(default_factory=dict)
    # False if the BMC failed to give some of the parts.
    complete: bool = True
    # Calls its argument at each event of the BMC, until the BMC ends the stream.
    listen: Callable[[Callable[[], None]], Awaitable[None]] | None = None


@dataclass(frozen=True, kw_only=True)
class PartHealth(Record):
    """It is written when it changes or is asked for, and not at each reading."""

    node_uuid: str
    faults_json: list[JsonObject] = field(default_factory=list)
    # The worst of the faults, and since when that has been so.
    severity: PartSeverity | None = None
    severity_since: datetime | None = None
    # How many parts of each kind tell their health.
    watched: JsonObject = field(default_factory=dict)
    # Why the last reading failed. The faults are then those of an earlier one.
    error: str | None = None
    read_at: datetime | None = None
    wanted_at: datetime | None = None
    # What an engine has done about these faults.
    response: HardwareResponse = HardwareResponse.ALARM

    @property
    def faults(self) -> list[Part]:
        return [
            Part(
                PartKind(each["kind"]), each["name"], PartSeverity(each["severity"]), each["detail"]
            )
            for each in self.faults_json
        ]

    @property
    def verdict(self) -> str:
        return self.severity or ("ok" if self.watched and not self.error else "unknown")

    def changed_since(self, moment: datetime) -> bool:
        return self.severity_since is not None and self.severity_since > moment

    def read_since(self, moment: datetime) -> bool:
        return self.read_at is not None and self.read_at >= moment
