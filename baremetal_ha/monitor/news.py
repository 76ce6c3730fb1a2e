"""What a monitor has to say beyond "I am alive". It is repeated until an engine has stored it."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from enum import Enum
from typing import Any, Final, NamedTuple

LONGEST_TEXT: Final = 64
NOVA_COMPUTE: Final = "nova-compute"
LIBVIRT: Final = "libvirtd"
# With the longest texts, so many still fit into a beat.
MOST_EVENTS: Final = 6
_UUID: Final = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_WORD: Final = re.compile(r"[A-Z_]{1,20}")


class State(Enum):
    RUNNING = "running"
    # The monitor alone ends, and the host goes on.
    STOPPED = "stopped"
    REBOOTING = "rebooting"
    SHUT_DOWN = "shut down"


class GuestEvent(NamedTuple):
    # Counts up within one run of the monitor.
    number: int
    server: str
    # As in the Instance HA API's reports, such as LIFECYCLE and STOPPED_FAILED.
    event: str
    detail: str


class Facts(NamedTuple):
    """None stands for what the monitor could not find out."""

    system_uuid: str | None = None
    serial: str | None = None
    chassis_serial: str | None = None
    # Equal for hosts that see the same disks.
    storage_id: str | None = None
    storage_kind: str | None = None
    # Whether other machines can reach storage of this kind.
    storage_remote: bool | None = None
    compute_runs: bool | None = None
    libvirt_runs: bool | None = None

    @classmethod
    def of(cls, named: Mapping[str, Any]) -> Facts:
        """Those that only a newer release knows are left out."""
        return cls._make(map(named.get, cls._fields))

    @property
    def processes(self) -> dict[str, bool | None]:
        return {NOVA_COMPUTE: self.compute_runs, LIBVIRT: self.libvirt_runs}


class News(NamedTuple):
    state: State = State.RUNNING
    facts: Facts = Facts()
    events: tuple[GuestEvent, ...] = ()


_SWITCHES: Final = ("storage_remote", "compute_runs", "libvirt_runs")


def is_text(value: object) -> bool:
    """Whether a fact can have this value. JSON needs no escapes for it, which bounds its size."""
    return isinstance(value, str) and bool(
        re.fullmatch(rf"[ !#-\[\]-~]{{1,{LONGEST_TEXT}}}", value)
    )


def write_news(news: News) -> bytes:
    said = {"state": news.state.value, "facts": news.facts._asdict(), "events": news.events}
    return json.dumps(said, separators=(",", ":")).encode()


def read_news(data: bytes) -> News | None:
    """None if it is malformed."""
    try:
        said = json.loads(data)
        facts = Facts.of(said["facts"])
        news = News(State(said["state"]), facts, tuple(map(GuestEvent._make, said["events"])))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return None
    sound = all(map(_is_fact, Facts._fields, facts)) and all(map(_is_event, news.events))
    return news if sound else None


def _is_fact(name: str, value: Any) -> bool:
    return value is None or (isinstance(value, bool) if name in _SWITCHES else is_text(value))


def _is_event(event: GuestEvent) -> bool:
    texts = zip((_UUID, _WORD, _WORD), event[1:])
    return (
        type(event.number) is int
        and 0 < event.number < 2**31
        and all(isinstance(text, str) and shape.fullmatch(text) for shape, text in texts)
    )
