"""baremetal-ha status"""

import argparse
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Final

from baremetal_ha.cli.exits import BAD_NEWS, FAILED
from baremetal_ha.cli.operate.context import Context
from baremetal_ha.cli.output import LABEL_WIDTH, complain, harmless, labelled, span
from baremetal_ha.model.errors import Error
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.member import Role
from baremetal_ha.model.recovery import ProtectionState

# Lines of each list, so that the whole stays one screen.
SHOWN: Final = 8
FEW: Final = 4
# Nothing tells a crash from a planned stop, so an absence is news only for a while.
RECENT: Final = timedelta(hours=1)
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
    problems = list(_problems(seen))
    unlisted = (seen["fleet"] or {}).get("attention", 0) - len(seen["nodes"] or ())
    if run.out.as_json:
        run.out.json(seen | {"attention": problems})
    else:
        print("\n".join(_screen(seen, problems, max(unlisted, 0))))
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
    return seen | {"errors": [str(error) for error in errors]}


def _problems(seen: JsonObject) -> Iterator[JsonObject]:
    """The gravest first."""
    segments = (seen["protection"] or {}).get("segments", ())
    disk = (seen["cluster"] or {}).get("low_disk")
    if disk:
        yield _problem("disk", disk["message"])
    if seen["cluster"] and not _stores_nothing(seen["cluster"]):
        yield from _of_cluster(seen["cluster"], any(each["hosts"] for each in segments))
    names = {segment["uuid"]: segment["name"] for segment in segments}
    for alarm in seen["alarms"] or ():
        # The alarm tells of the same host's disk, and may be older.
        if disk and alarm["message"].startswith(disk["message"].partition(",")[0] + ","):
            continue
        subject = alarm["host_name"] or names.get(alarm["segment_uuid"], "site")
        yield _problem(subject, f"{alarm['kind']}: {alarm['message']}", alarm["created_at"])
    for segment in segments:
        if segment["paused"]:
            yield _problem(segment["name"], "The segment is paused, so its recoveries wait.")
    for node in seen["nodes"] or ():
        name = node["name"] or node["uuid"]
        if node["held_by"]:
            yield _problem(name, f"It is held off until host {node['protected_host']} is released.")
        elif node["fault"]:
            yield _problem(name, f"{node['fault']}: {node['maintenance_reason']}")
        else:
            reason = f"{node['provision_state']}: {node['last_error'] or 'no error is recorded'}"
            yield _problem(name, reason, node["provision_updated_at"])


def _stores_nothing(cluster: JsonObject) -> bool:
    """Then no member can renew its lease, and the leases say nothing of who lives."""
    disk = cluster.get("low_disk")
    return bool(disk and disk["full"] and disk["holds_database"])


def _of_cluster(cluster: JsonObject, has_hosts: bool) -> Iterator[JsonObject]:
    alive = Counter(member["role"] for member in cluster["members"] if member["alive"])
    if not alive[Role.CONDUCTOR]:
        yield _problem("conductors", "None is running, so no node can be controlled or fenced.")
    elif unserved := cluster["unserved_nodes"]:
        yield _problem("conductors", f"Nodes whose driver and group none supports: {unserved}.")
    if has_hosts and not alive[Role.ENGINE]:
        yield _problem("engines", "None is running, so no failed host is recovered.")
    for member in cluster["members"]:
        away = datetime.fromisoformat(cluster["time"]) - datetime.fromisoformat(
            member["renewed_at"]
        )
        if not member["alive"] and away < RECENT:
            reason = f"This {member['role']} has stopped or died."
            yield _problem(member["name"], reason, member["renewed_at"])


def _problem(subject: str, reason: str, since: str | None = None) -> JsonObject:
    return {"subject": subject, "reason": reason, "since": since}


def _screen(seen: JsonObject, problems: list[JsonObject], unlisted: int) -> Iterator[str]:
    fleet, cluster, protection = seen["fleet"], seen["cluster"], seen["protection"]
    now = fleet["time"] if fleet else datetime.now(UTC).isoformat()
    if problems:
        rows = [
            (each["subject"], span(each["since"], now) if each["since"] else "", each["reason"])
            for each in problems
        ]
        yield from _list("Attention", rows, SHOWN, unlisted)
    else:
        yield "Nothing that could be seen needs attention." if seen["errors"] else "All is well."
    yield ""
    if fleet:
        yield labelled("Nodes", _counts(fleet["states"]))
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
        works = [_work(each, now) for each in (*protection["recoveries"], *protection["jobs"])]
        yield from _list("Under way", works, FEW)
    if problems:
        yield "\nNext: `baremetal-ha explain NAME` for a node or host, or `baremetal-ha doctor`."


def _member(member: JsonObject, cluster: JsonObject, now: str) -> Sequence[str]:
    if not member["alive"] and _stores_nothing(cluster):
        return member["name"], "cannot renew its lease while the disk is full"
    if not member["alive"]:
        return member["name"], f"gone for {span(member['renewed_at'], now)}"
    load = (f"{member[n]} {n}" for n in ("nodes", "running", "queued") if member[n] is not None)
    return member["name"], ", ".join(["alive", *load])


def _segment(segment: JsonObject) -> Sequence[str]:
    modes = {
        "disabled": not segment["enabled"],
        "paused": segment["paused"],
        "only observes": segment["observe"],
    }
    hosts = {each.value: segment["hosts"].get(each, 0) for each in reversed(ProtectionState)}
    return segment["name"], "; ".join([*(mode for mode, on in modes.items() if on), _counts(hosts)])


def _work(work: JsonObject, now: str) -> Sequence[str]:
    note = work["awaiting"] or work["message"] or work["status"]
    what = work.get("kind", "recovery")
    return work["host_name"], span(work["created_at"], now), f"{what}: {note}"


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
