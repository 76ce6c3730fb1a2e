"""The `enroll` command: check everything, then write everything or nothing."""

import argparse
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from baremetal_ha.api.bulk import sheets
from baremetal_ha.api.bulk.client import ports_of
from baremetal_ha.api.bulk.courses import Course, Route
from baremetal_ha.api.bulk.enroll import writing
from baremetal_ha.api.bulk.enroll.corrections import Correction
from baremetal_ha.api.bulk.enroll.enrolled import Enrolled
from baremetal_ha.api.bulk.enroll.entries import Entry, Kind
from baremetal_ha.api.bulk.enroll.examination import Examination
from baremetal_ha.api.bulk.enroll.files import read_files
from baremetal_ha.cli import provisioning
from baremetal_ha.cli.client import Client
from baremetal_ha.cli.enroll import logins
from baremetal_ha.cli.enroll.terminal import Terminal, scan_into
from baremetal_ha.cli.exits import BAD_NEWS, FAILED
from baremetal_ha.cli.output import Output, agrees, complain, harmless, list_problems
from baremetal_ha.cli.site import Site
from baremetal_ha.model.errors import Error
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.masking import mask_secrets
from baremetal_ha.model.states import State

NOTHING: Final = "Nothing was enrolled."
_ENROLLED_ALREADY: Final = (
    "If you mean the nodes that are enrolled already, give --update to correct them, "
    "or --skip-existing to leave them as they are."
)
_NOT_YET_USED: Final = (State.ENROLL, State.MANAGEABLE, State.INSPECT_FAILED)


@dataclass
class Outcome:
    created: list[Entry]
    corrections: list[Correction]
    # Enrolled nodes that were left as they are.
    skipped: int
    failures: list[str]
    managed: list[Course] = field(default_factory=list)


def main(argv: list[str]) -> int:
    parser = _parser()
    args = parser.parse_intermixed_args(argv[1:])
    if not (args.files or args.bmc):
        parser.error("name a file, or give --bmc")
    if args.name and not args.bmc:
        parser.error("--name goes with --bmc")
    order = read_files(args.files, args.encoding, args.ignore_column)
    api = Site(args.os_cloud, None, args.url).baremetal
    enrolled, given = Enrolled(api), logins.Logins(args)
    failures = scan_into(order, args, given, enrolled)
    nodes, corrections = Examination(
        api, enrolled, given, Terminal(), args.driver, args.update, args.skip_existing
    ).run(order)
    for note in order.notes:
        complain(note)
    if order.problems or (failures and not nodes):
        list_problems([*order.problems, *failures], NOTHING)
        if not (args.update or args.skip_existing) and _names_are_taken(nodes, enrolled):
            print(_ENROLLED_ALREADY, file=sys.stderr)
        return FAILED
    updated = {each.entry.node for each in corrections} if args.update else set()
    skipped = sum(bool(node.stored) and node not in updated for node in nodes)
    outcome = Outcome([e for e in order.entries if not e.stored], corrections, skipped, failures)
    if not args.json:
        print(
            *(harmless(f"{line}") + "\n" for c in corrections for line in c.lines), sep="", end=""
        )
    if not args.dry_run:
        _write(api, outcome, args)
    if not args.json:
        print(_summary(outcome, args), flush=True)
    if args.manage and not args.dry_run:
        outcome.managed = _manage(api, nodes, args)
    return _finish(outcome, args)


def _names_are_taken(nodes: list[Entry], enrolled: Enrolled) -> bool:
    names = (node.body.get("name") for node in nodes if not (node.stored or node.scanned))
    return any(enrolled.having(Kind.NODE, "name", name) for name in names if isinstance(name, str))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="baremetal-ha enroll",
        description="Enroll nodes and their ports, from files or by asking their BMCs. "
        "Every node is checked before any is written.",
    )
    add = parser.add_argument
    formats = "a spreadsheet; or YAML or JSON of ours, Bifrost, TripleO or Metal3"
    add("files", nargs="*", type=Path, metavar="FILE", help=formats)
    where = "scan an address, a URL, 192.0.2.11-30 or 192.0.2.0/27; repeatable"
    add("--bmc", action="append", default=[], metavar="ADDRESS", help=where)
    add("--name", help="for what a scan finds: web1, or r1-{n:02} (default: the serial number)")
    add("--manage", action="store_true", help="go on to verify and inspect; nothing is erased")
    add("--reboot", action="store_true", help="inspect a running machine even if that reboots it")
    add("--dry-run", action="store_true", help="only check")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--update", action="store_true", help="correct enrolled nodes, and show how")
    either("--skip-existing", action="store_true", help="leave them, and show how they differ")
    add("--yes", "-y", action="store_true", help="do not ask before a used node gets another BMC")
    add("--json", action="store_true", help="print the records as JSON, without their passwords")
    sheets.add_options(parser)
    provisioning.add_api_options(parser)
    logins.add_options(parser)
    return parser


def _write(api: Client, outcome: Outcome, args: argparse.Namespace) -> None:
    applied = [each for each in outcome.corrections if args.update and each.changes]
    # A row that has slipped by one would give a running system another machine's power switch.
    moved = [
        each.subject
        for each in applied
        if each.other_bmc and _may_be_in_use(each.entry.stored or {})
    ]
    question = f"Give another BMC to {', '.join(moved[:10])}, which may be in use?"
    if moved and not (args.yes or agrees(question)):
        raise Error(f"{question} Answer yes, or give --yes. Nothing was changed.")
    writing.create(api, outcome.created, Terminal())
    for correction in applied:
        try:
            correction.apply(api)
        except Error as error:
            outcome.corrections.remove(correction)
            outcome.failures.append(f"{correction.entry.place}: It was not updated. {error}")


def _may_be_in_use(node: JsonObject) -> bool:
    """A protected compute host stays in `manageable`."""
    return bool(node["provision_state"] not in _NOT_YET_USED or node["power_state"] == "power on")


def _manage(api: Client, entries: list[Entry], args: argparse.Namespace) -> list[Course]:
    def route(node: JsonObject) -> Route:
        node = yield from provisioning.verification(node)
        yield from provisioning.inspection(api, node, may_reboot=args.reboot)

    courses = []
    for entry in entries:
        node = api.get("nodes", entry.body["uuid"])
        done = node["provision_state"] == State.MANAGEABLE and node["inspection_finished_at"]
        if node["provision_state"] in _NOT_YET_USED and not (done and ports_of(api, node)):
            courses.append(Course(api, node, route(node)))
    provisioning.follow(courses)
    return courses


def _summary(outcome: Outcome, args: argparse.Namespace) -> str:
    counts = Counter(entry.kind for entry in outcome.created)
    told = ", ".join(f"{n} {kind.noun if n == 1 else kind}" for kind, n in counts.items())
    summary = f"{'Would enroll' if args.dry_run else 'Enrolled'} {told or 'nothing'}."
    differing = len({each.entry.node or each.entry for each in outcome.corrections})
    if differing and args.update:
        summary += f" {'Would update' if args.dry_run else 'Updated'}: {differing}."
    if outcome.skipped:
        summary += f" Passed over as enrolled already: {outcome.skipped}."
    if differing and not args.update:
        summary += f" With differences, which --update applies: {differing}."
    return summary


def _finish(outcome: Outcome, args: argparse.Namespace) -> int:
    if args.json:
        shown: dict[str, list[object]] = {kind: [] for kind in Kind}
        for entry in outcome.created:
            traits = {"traits": entry.traits} if entry.traits else {}
            shown[entry.kind].append(mask_secrets(entry.body) | traits)
        shown["differences"] = [line for each in outcome.corrections for line in each.lines]
        shown["failures"] = [*outcome.failures]
        shown["managed"] = [*provisioning.outcomes(outcome.managed)]
        Output(as_json=True).json(shown | {"skipped": outcome.skipped, "dry_run": args.dry_run})
    elif outcome.managed:
        ready = sum(course.failure is None for course in outcome.managed)
        print(f"Verified and inspected: {ready} of {len(outcome.managed)}.")
        provisioning.tell_failures(outcome.managed)
    for failure in outcome.failures:
        print(harmless(failure), file=sys.stderr)
    if outcome.failures or any(course.failure for course in outcome.managed):
        return FAILED
    certain = (not c.changes or any(x.certain for x in c.changes) for c in outcome.corrections)
    return BAD_NEWS if not args.update and any(certain) else 0
