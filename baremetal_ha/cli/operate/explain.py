"""baremetal-ha explain ..."""

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Final

from oslo_utils.uuidutils import is_uuid_like

from baremetal_ha.cli.client import Client, Refused
from baremetal_ha.cli.exits import BAD_NEWS
from baremetal_ha.cli.operate.context import Context, ident
from baremetal_ha.cli.operate.status import reason_of
from baremetal_ha.cli.operate.work import POLL, SINGULAR, add_timeout
from baremetal_ha.cli.output import LABEL_WIDTH, cell, complain, harmless, labelled, span
from baremetal_ha.model.errors import Error, NotFound, Unavailable
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.recovery import UNFINISHED

PATHS: Final = {"node": "nodes", "host": "hosts", "recovery": "recoveries", "job": "jobs"}


@dataclass(frozen=True)
class Subject:
    kind: str
    uuid: str

    def explain(self, run: Context) -> JsonObject:
        api = run.site.baremetal if self.kind == "node" else run.api
        told: JsonObject = api.get(PATHS[self.kind], self.uuid, "explanation")["explanation"]
        return {"kind": self.kind} | told


def declare(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Tell what ails a node, a host, a recovery or a job, since when, and what to do. "
        f"Exits {BAD_NEWS} if it needs an operator."
    )
    parser.add_argument("kind", nargs="?", choices=PATHS, help="look only for this")
    parser.add_argument("name", type=ident, metavar="NAME", help="a UUID, a node or a host")
    parser.add_argument(
        "--follow", action="store_true", help="show progress until it ends or needs an operator"
    )
    add_timeout(parser)
    parser.set_defaults(run=_explain)


def _explain(run: Context) -> int:
    subjects = _find(run, run.args.name, run.args.kind)
    if run.args.follow:
        _follow(run, subjects[-1])
    explanations = [subject.explain(run) for subject in subjects]
    if run.out.as_json:
        run.out.json(explanations)
    else:
        # A host and its work tell of the same problems.
        first = next((told for told in explanations if "problems" in told), None)
        print("\n\n".join("\n".join(_lines(told, told is first)) for told in explanations))
    return BAD_NEWS if any(told["needs_operator"] for told in explanations) else 0


def _find(run: Context, name: str, kind: str | None) -> list[Subject]:
    """A host and its node often share a name. Then both are told of, the node first."""
    node = _look_up(run.site.baremetal, "nodes", name) if kind in (None, "node") else None
    found = [Subject("node", node["uuid"])] if node else []
    paths = [path for path, singular in SINGULAR.items() if kind in (None, singular)]
    try:
        if kind != "node" and not (node and is_uuid_like(name)):
            found += _of_instance_ha(run, name, paths, has_node=bool(node))
    except Error as error:
        if not node:
            raise
        # A node's owner may have no right to the other API.
        complain(f"Recoveries are left out. {error}")
    if not found:
        raise NotFound(f"No {kind or 'node, host, recovery or job'} is known by the name {name}.")
    return found


def _of_instance_ha(run: Context, name: str, paths: list[str], *, has_node: bool) -> list[Subject]:
    if is_uuid_like(name) and (path := next((p for p in paths if _look_up(run.api, p, name)), "")):
        return [Subject(SINGULAR[path], name)]
    host = (_look_up(run.api, "hosts", name) or {}).get("host", {})
    works = [
        (work, Subject(SINGULAR[path], work["uuid"]))
        for path in paths
        for work in run.api.get(path, host_name=host.get("name", name), limit=100)[path]
    ]

    def relevance(work: JsonObject) -> tuple[Any, ...]:
        return work["status"] in UNFINISHED, work["uuid"] == host.get("held_by"), work["created_at"]

    latest = [max(works, key=lambda each: relevance(each[0]))[1]] if works else []
    if not host or run.args.kind not in (None, "host"):
        return latest
    subject = Subject("host", host["uuid"])
    if run.args.kind:
        return [subject]
    told = subject.explain(run)
    if told["work_uuid"]:
        latest = [Subject(told["work_type"], told["work_uuid"])]
    elif told["needs_operator"]:
        latest = []  # Work that ended before the trouble began would only mislead.
    if has_node or not host["node_uuid"]:
        return [subject, *latest]
    if not _look_up(run.site.baremetal, "nodes", host["node_uuid"]):
        # A project's admin sees every host, but only the project's own nodes.
        complain("The host's node is left out. To see it, log in with OS_SYSTEM_SCOPE=all.")
        return [subject, *latest]
    return [Subject("node", host["node_uuid"]), subject, *latest]


def _look_up(api: Client, path: str, name: str) -> JsonObject | None:
    try:
        return api.get(path, name)
    except Refused as refusal:
        # 400 is for a host's name that no node could have.
        if refusal.status not in (400, 404) or refusal.foreign:
            raise
        return None


def _follow(run: Context, subject: Subject) -> None:
    deadline, shown = time.monotonic() + run.args.timeout, ""
    while (told := subject.explain(run))["under_way"] and not told["needs_operator"]:
        line = " ".join(filter(None, [told["summary"], _wait(told)]))
        if line != shown:
            run.out.entry({"time": told["now"], "kind": told["kind"], "message": line})
            shown = line
        if time.monotonic() >= deadline:
            raise Unavailable(f"The time is up, and the work goes on. {line}")
        time.sleep(POLL)


def _wait(told: JsonObject) -> str | None:
    return told["waiting_for"] and f"Waiting for: {told['waiting_for']}"


def _lines(told: JsonObject, with_problems: bool) -> Iterator[str]:
    now, since, deadline = told["now"], told["since"], told["deadline"]
    yield labelled(told["kind"].capitalize(), f"{told['name']} ({told['uuid']})")
    yield labelled("State", told["state"] + ", and needs an operator" * told["needs_operator"])
    for label, text in (
        ("Summary", told["summary"]),
        ("Waiting for", told["waiting_for"]),
        ("Since", since and f"{cell('_at', since)} UTC, {span(since, now)} ago"),
        ("Until", deadline and f"{cell('_at', deadline)} UTC at most, in {span(now, deadline)}"),
        ("Conductor" if told["kind"] == "node" else "Engine", told["owner"]),
        ("Request", told["request_id"]),
    ):
        if text:
            yield labelled(label, text)
    if with_problems:
        for number, problem in enumerate(told["problems"]):
            yield labelled("" if number else "Problems", reason_of(problem))
        for number, server in enumerate(told["servers_down"]):
            text = f"{server['instance_name']} ({server['instance_uuid']})"
            yield labelled("" if number else "Down", f"{text}, for {span(server['since'], now)}")
    label = "Steps"
    for state, steps in groupby(told["steps"], lambda step: step["state"]):
        yield labelled(label, f"{state}: {', '.join(step['name'] for step in steps)}")
        label = ""
    for number, advice in enumerate(told["advice"]):
        yield labelled("" if number else "What to do", advice["text"])
        if advice["command"]:
            yield f"{'':{LABEL_WIDTH}}  {harmless(advice['command'])}"
