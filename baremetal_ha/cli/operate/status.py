"""baremetal-ha status"""

import argparse
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Final

from baremetal_ha.cli.exits import BAD_NEWS, FAILED
from baremetal_ha.cli.operate.context import Context
from baremetal_ha.cli.output import LABEL_WIDTH, complain, harmless, labelled, span
from baremetal_ha.model.errors import Error
from baremetal_ha.model.explanation import counted
from baremetal_ha.model.health import Severity
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.member import Role
from baremetal_ha.model.segment import ProtectionState

# Lines of each list, so that the whole stays one screen.
SHOWN: Final = 8
FEW: Final = 4
# For this long, a member that is back shows that its work was taken over.
RECENT: Final = timedelta(days=1)
# A part is asked for only once the first of its API has come.
NEEDS: Final = {"nodes": "fleet", "cluster": "fleet", "alarms": "protection"}
NEEDS_SYSTEM: Final = "To see the services and every node, log in with OS_SYSTEM_SCOPE=all."


def declare(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Show the fleet, the services and the recoveries on one screen. "
        f"Exits {BAD_NEWS} if something needs attention, else {FAILED} if a part cannot be seen."
    )
    parser.set_defaults(run=_status)


def _status(run: Context) -> int:
    seen = _gather(run)
    found = [problem | {"reason": reason_of(problem)} for problem in seen["health"]["problems"]]
    problems = [each for each in found if each["severity"] != Severity.NOTICE]
    notices = [each for each in found if each["severity"] == Severity.NOTICE]
    if run.out.as_json:
        run.out.json(seen | {"attention": problems, "notices": notices})
    else:
        print("\n".join(_screen(seen, problems, notices)))
    for error in seen["errors"]:
        complain(error)
    return BAD_NEWS if problems else FAILED if seen["errors"] else 0


def _gather(run: Context) -> JsonObject:
    """A part that the caller may not see, or whose API is down, is None."""
    site, urgent = run.site, {"concern": "attention", "limit": SHOWN}
    parts: dict[str, Callable[[], object]] = {
        "fleet": lambda: site.baremetal.get("fleet")["fleet"],
        "nodes": lambda: site.baremetal.get("fleet", "nodes", **urgent)["nodes"],
        "cluster": lambda: site.baremetal.get("members"),
        "protection": lambda: site.instance_ha.get("protection"),
        "alarms": lambda: site.instance_ha.every("alarms"),
    }
    seen: JsonObject = dict.fromkeys(parts)
    errors: list[Error] = []
    for name, ask in parts.items():
        # An API that is away would cost each of its parts a timeout.
        if name not in NEEDS or seen[NEEDS[name]] is not None:
            try:
                seen[name] = ask()
            except Error as error:
                forbidden = name == "cluster" and getattr(error, "status", None) == 403
                errors.append(Error(f"{NEEDS_SYSTEM} {error}") if forbidden else error)
    if all(part is None for part in seen.values()):
        raise errors[0]
    # Both APIs give the same answer, so either will do.
    api = site.instance_ha if seen["fleet"] is None else site.baremetal
    seen["health"] = api.get("health")["health"]
    return seen | {"errors": [str(error) for error in errors]}


def reason_of(problem: JsonObject) -> str:
    return f"{problem['kind']}: " * bool(problem["alarm_uuid"]) + str(problem["message"])


def _stores_nothing(cluster: JsonObject) -> bool:
    """Then no member can renew its lease, and the leases say nothing of who lives."""
    disk = cluster.get("low_disk")
    return bool(disk and disk["full"] and disk["holds_database"])


def _screen(
    seen: JsonObject, problems: list[JsonObject], notices: list[JsonObject]
) -> Iterator[str]:
    fleet, cluster, protection = seen["fleet"], seen["cluster"], seen["protection"]
    now = seen["health"]["time"]

    def rows(listed: list[JsonObject]) -> list[Sequence[str]]:
        return [
            (p["subject"], span(p["since"], now) if p["since"] else "", p["reason"]) for p in listed
        ]

    if problems:
        yield from _list("Attention", rows(problems), SHOWN, seen["health"]["more_nodes"])
    elif seen["errors"] or not seen["health"]["well"]:
        yield "Nothing that could be seen needs attention."
    else:
        yield (
            "Nothing needs attention, but not every host is protected."
            if notices
            else "All is well."
        )
    if notices:
        yield from _list("Note", rows(notices), FEW)
    yield ""
    if fleet:
        whose = f" in project {fleet['project']}" if fleet["project"] else ""
        yield labelled("Nodes", _counts(fleet["states"]) + whose)
        power = fleet["power"] | {"in maintenance": fleet["concerns"]["maintenance"]}
        if fleet["total"]:
            yield labelled("", ", ".join(f"{n} {word}" for word, n in power.items() if n))
    if cluster:
        for role, label in zip(Role, ("Conductors", "Engines", "Networking"), strict=True):
            members = [each for each in cluster["members"] if each["role"] == role]
            if members or role is not Role.NETWORKING:
                yield from _list(label, [_member(each, cluster, now) for each in members], FEW)
    if protection:
        yield from _list("Segments", [_segment(each) for each in protection["segments"]], FEW)
        names = {each["uuid"]: each["name"] for each in protection["segments"]}
        works = [
            _work(each, names, now) for each in (*protection["recoveries"], *protection["jobs"])
        ]
        yield from _list("Under way", works, FEW)
    if problems:
        yield "\nNext: `baremetal-ha explain NAME` for a node or host, or `baremetal-ha doctor`."


def _member(member: JsonObject, cluster: JsonObject, now: str) -> Sequence[str]:
    if not member["alive"] and _stores_nothing(cluster):
        return member["name"], "cannot renew its lease while the disk is full"
    if not member["alive"]:
        return member["name"], f"gone for {span(member['renewed_at'], now)}"
    figures = {name: member[name] for name in ("under_way", "queued")}
    words = [] if member["nodes"] is None else [counted(member["nodes"], "node")]
    words += [f"{n} {name.replace('_', ' ')}" for name, n in figures.items() if n is not None]
    died = member["died_at"] and datetime.fromisoformat(member["died_at"])
    if died and datetime.fromisoformat(now) - died < RECENT:
        words.append(f"lost its lease {span(member['died_at'], now)} ago")
    return member["name"], ", ".join(["alive", *words])


def _segment(segment: JsonObject) -> Sequence[str]:
    modes = {
        "disabled": not segment["enabled"],
        "paused": segment["paused"],
        "only observes": segment["observe"],
    }
    hosts = {each.value: segment["hosts"].get(each, 0) for each in reversed(ProtectionState)}
    return segment["name"], "; ".join([*(mode for mode, on in modes.items() if on), _counts(hosts)])


def _work(work: JsonObject, segment_names: Mapping[str, str], now: str) -> Sequence[str]:
    note = work["awaiting"] or work["message"] or work["status"]
    what = work.get("kind", "recovery")
    subject = work["host_name"] or segment_names.get(work["segment_uuid"], "")
    return subject, span(work["created_at"], now), f"{what}: {note}"


def _counts(counts: Mapping[str, int]) -> str:
    parts = [f"{count} {word}" for word, count in counts.items() if count]
    return f"{sum(counts.values())}: {', '.join(parts)}" if parts[1:] else "".join(parts) or "none"


def _list(label: str, rows: Sequence[Sequence[str]], most: int, unlisted: int = 0) -> Iterable[str]:
    """One line a row, in columns, cut at a terminal's edge."""
    cells = [[harmless(" ".join(text.split())) for text in row] for row in rows[:most]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells] or ["none"]
    if more := len(rows) - len(cells) + unlisted:
        lines.append(f"and {more} more")
    room = max(shutil.get_terminal_size().columns, 60) - LABEL_WIDTH
    for number, line in enumerate(lines):
        fitted = f"{line[: room - 3]}..." if len(line) > room and sys.stdout.isatty() else line
        yield f"{'' if number else label:{LABEL_WIDTH}}{fitted}"
