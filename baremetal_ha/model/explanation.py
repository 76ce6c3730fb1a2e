"""What a node or a recovery waits for, since when, and what an operator can do."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from baremetal_ha.model.downtime import ServerOutage
from baremetal_ha.model.health import Problem
from baremetal_ha.model.recovery import Work


class Progress(StrEnum):
    DONE = "done"
    CURRENT = "current"
    PENDING = "pending"
    FAILED = "failed"


@dataclass(frozen=True)
class ShownStep:
    name: str
    state: Progress


@dataclass(frozen=True)
class Advice:
    text: str
    command: str | None = None
    # The name of the offer that does the same.
    action: str | None = None


@dataclass(frozen=True)
class Offer:
    """An order, which a POST to `path` gives."""

    name: str
    path: str
    # Why it would be refused now, or would do nothing.
    obstacle: str | None = None


@dataclass(frozen=True, kw_only=True)
class Explanation:
    uuid: str
    name: str
    state: str
    summary: str
    now: datetime
    # An operation, a recovery or a job has yet to end.
    under_way: bool = False
    # Nothing moves, or something stays broken, until a person acts.
    needs_operator: bool = False
    waiting_for: str | None = None
    # When the wait began or, with none, the state.
    since: datetime | None = None
    deadline: datetime | None = None
    owner: str | None = None
    request_id: str | None = None
    steps: Sequence[ShownStep] = ()
    advice: Sequence[Advice] = ()
    # The rest is for hosts, recoveries and jobs. It tells of the host as it is now.
    offers: Sequence[Offer] = ()
    problems: Sequence[Problem] = ()
    servers_down: Sequence[ServerOutage] = ()
    # For a host: the recovery or job that matters now.
    work: Work | None = None


def shown_steps(names: Sequence[str], cursor: int, at_cursor: Progress) -> list[ShownStep]:
    states = [Progress.DONE] * cursor + [at_cursor] + [Progress.PENDING] * len(names)
    return [ShownStep(name, state) for name, state in zip(names, states, strict=False)]


def command(words: str, subject: str) -> str:
    """A line to paste into a shell. Users chose the subject's name, so it must stay one word."""
    return f"{words} {'-- ' if subject.startswith('-') else ''}{shlex.quote(subject)}"


def sentence(text: str) -> str:
    return f"{text.rstrip('. ')}."


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    """In its two largest units."""
    whole = max(0, int(seconds))
    for large, size, small, part in (
        ("d", 86400, "h", 3600),
        ("h", 3600, "min", 60),
        ("min", 60, "s", 1),
    ):
        if whole >= size:
            return f"{whole // size} {large} {whole % size // part} {small}"
    return f"{whole} s"
