"""Says what it will do, enrolls the BMCs, and then adds and links the hosts."""

import argparse
import sys
import time
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Final

from baremetal_ha.api.bulk import sheets
from baremetal_ha.api.bulk.client import label
from baremetal_ha.cli.enroll import logins
from baremetal_ha.cli.exits import BAD_NEWS, FAILED
from baremetal_ha.cli.output import Output, agrees, complain, harmless, list_problems
from baremetal_ha.cli.protect import matching, report
from baremetal_ha.cli.protect.cloud import Cloud
from baremetal_ha.cli.protect.matching import Grouping
from baremetal_ha.cli.protect.plan import Plan
from baremetal_ha.cli.protect.sheet import Sheet, verify
from baremetal_ha.cli.site import LOCAL_BAREMETAL_URL, LOCAL_URL, Site
from baremetal_ha.model.errors import Error, Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.power import Power
from baremetal_ha.model.segment import RecoveryMethod
from baremetal_ha.model.states import State

# Seconds for which the table waits for an engine to mark the links that monitors prove.
PROOF_PATIENCE: Final = 20.0
PROOF_POLL: Final = 0.25


def main(argv: list[str]) -> int:
    parser = _parser()
    args = parser.parse_intermixed_args(argv[1:])
    if args.name and not args.bmc:
        parser.error("--name goes with --bmc")
    site = Site(args.os_cloud, args.url, args.baremetal_url)
    cloud = Cloud(site)
    chosen = _chosen(cloud, args.host)
    sheet = Sheet(site.baremetal, args)
    for note in (*sheet.notes, *sheet.failures):
        complain(note)
    if sheet.problems:
        list_problems(sheet.problems, "Nothing was changed.")
        return FAILED
    return _Protecting(site, args, cloud, sheet, chosen).run()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="baremetal-ha protect",
        description="Put Nova's compute hosts into segments, and link each to its BMC. It adds "
        f"only what is missing, and changes no machine's power. Exits {BAD_NEWS} if a host is "
        "left unprotected.",
    )
    add = parser.add_argument
    meaning = "a list of BMCs, as `enroll` reads it (default: the enrolled nodes)"
    add("files", nargs="*", type=Path, metavar="FILE", help=meaning)
    where = "scan an address, a URL, 192.0.2.11-30 or 192.0.2.0/27 for BMCs; repeatable"
    add("--bmc", action="append", default=[], metavar="ADDRESS", help=where)
    add("--name", help="for what a scan finds, as in compute-{n} (default: the serial number)")
    only = "only the hosts of this name, or pattern such as 'r1-*'; repeatable"
    add("--host", action="append", default=[], metavar="NAME", help=only)
    either = parser.add_mutually_exclusive_group().add_argument
    by = "one segment for each (default: that of hosts of the same aggregate or zone, else by zone)"
    either("--by", type=Grouping, choices=list(Grouping), help=by)
    either("--segment", metavar="NAME", help="one segment for all")
    methods = list(RecoveryMethod)
    add("--recovery-method", choices=methods, default=methods[0], help="of new segments")
    add("--dry-run", action="store_true", help="only say what would be done")
    add("--yes", "-y", action="store_true", help="do not ask, even at a terminal")
    add("--json", action="store_true", help="print the plan and the table as JSON")
    add("--os-cloud", metavar="NAME", help="a cloud of clouds.yaml")
    add("--url", help=f"the Instance HA API (default: the catalog's, or {LOCAL_URL})")
    meaning = f"the Bare Metal API (default: the catalog's, or {LOCAL_BAREMETAL_URL})"
    add("--baremetal-url", metavar="URL", help=meaning)
    sheets.add_options(parser)
    logins.add_options(parser)
    # A scan then sends no password to a BMC that is enrolled.
    parser.set_defaults(update=False)
    return parser


def _chosen(cloud: Cloud, patterns: list[str]) -> list[str]:
    if not cloud.in_nova:
        raise Invalid("Nova lists no compute host.")
    if not patterns:
        return [name for name, host in cloud.in_nova.items() if not host["exempt"]]
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in cloud.in_nova):
            raise Invalid(f"--host {pattern}: Nova has no such compute host.")
    return [name for name in cloud.in_nova if any(fnmatchcase(name, each) for each in patterns)]


class _Protecting:
    def __init__(
        self, site: Site, args: argparse.Namespace, cloud: Cloud, sheet: Sheet, chosen: list[str]
    ) -> None:
        self._site, self._args, self._sheet, self._chosen = site, args, sheet, chosen
        self._cloud = cloud
        self._told: dict[str, list[str]] = {"plan": [], "findings": []}

    def run(self) -> int:
        self._enroll()
        self._mend_mix_ups()
        settled = matching.settle(self._named(), self._cloud.identified)
        nodes = {host: node for host, node in settled.items() if host in self._chosen}
        segments = matching.segments_for(list(self._cloud.in_nova.values()), self._args.by)
        joining = {h: self._args.segment or segments[h] for h in self._chosen if h in segments}
        plan = Plan(self._cloud, joining, nodes, self._args.recovery_method)
        self._tell_of_strays(set(settled.values()))
        refusals = {}
        if self._announce(plan.sentences()):
            refusals = plan.carry_out(self._site.instance_ha)
            self._await_proofs(plan.links.keys() - refusals.keys())
            self._cloud = Cloud(self._site)
        rows = report.Report(self._site.instance_ha, self._cloud, nodes, refusals).rows(
            self._chosen
        )
        return self._finish(rows)

    def _named(self) -> dict[str, str]:
        nodes, listed = self._cloud.nodes, self._sheet.names
        names = {uuid: listed.get(uuid) or node["name"] for uuid, node in nodes.items()}
        return matching.by_name(self._cloud.in_nova, {u: name for u, name in names.items() if name})

    def _enroll(self) -> None:
        sheet, nodes = self._sheet, self._cloud.nodes
        new = {row.body["uuid"]: row.body for row in sheet.new}
        wanted = {*sheet.names, *(n for host, n in self._named().items() if host in self._chosen)}
        unread = {
            uuid: node
            for uuid, node in nodes.items()
            if uuid in wanted and node["provision_state"] == State.ENROLL
        }
        steps = [
            f"{verb} {', '.join(map(label, which.values()))}."
            for verb, which in (("Enroll and read the BMCs of", new), ("Read the BMCs of", unread))
            if which
        ]
        if self._announce(steps):
            sheet.enroll()
            verify(self._site.baremetal, new.keys() | unread.keys())
            self._cloud = Cloud(self._site)
        elif steps:
            self._tell("findings", ["Until those BMCs are read, names stand in for identities."])
            for uuid, node in (new | unread).items():
                nodes[uuid] = {"name": None} | node | {"power_state": Power.ON, "last_error": None}

    def _mend_mix_ups(self) -> None:
        named, identified = self._named(), self._cloud.identified
        mixed_up = matching.mix_ups(named, identified)
        self._tell("findings", matching.tell_mix_ups(mixed_up))
        # The node of a host that is in a segment may be linked by now. Then only links change.
        hosts = [
            host
            for circle in matching.circles(mixed_up)
            if all(self._sheet.is_new(named[h]) and h not in self._cloud.hosts for h in circle)
            for host in circle
        ]
        moves, cloud = {named[host]: identified[host] for host in hosts}, self._cloud
        steps = (f"Give node {label(cloud.nodes[n])} the BMC {cloud.bmc(moves[n])}." for n in moves)
        if self._announce(steps):
            self._sheet.move_bmcs(moves)
            self._cloud = Cloud(self._site)

    def _tell_of_strays(self, matched: set[str]) -> None:
        used = matched | {host["node_uuid"] for host in self._cloud.hosts.values()}
        strays = [self._cloud.nodes[uuid] for uuid in self._sheet.names if uuid not in used]
        self._tell(
            "findings",
            (
                f"Node {label(node)} is no host's machine, as far as is known."
                + (f" {node['last_error']}" if node["last_error"] else "")
                for node in strays
            ),
        )

    def _tell(self, kind: str, sentences: Iterable[str]) -> None:
        for text in sentences:
            self._told[kind].append(text)
            print(harmless(text), file=sys.stderr if self._args.json else sys.stdout, flush=True)

    def _announce(self, steps: Iterable[str]) -> bool:
        """Return whether there is something to do now."""
        planned = list(steps)
        self._tell("plan", planned)
        if self._args.dry_run or not planned:
            return False
        if sys.stdin.isatty() and not (self._args.yes or agrees("Go ahead?")):
            raise Error("Stopped. Run the command again to do the rest.")
        return True

    def _await_proofs(self, linked: set[str]) -> None:
        awaited = linked & self._cloud.identified.keys()
        deadline = time.monotonic() + PROOF_PATIENCE
        while awaited and time.monotonic() < deadline:
            time.sleep(PROOF_POLL)
            awaited -= {h["name"] for h in self._site.instance_ha.every("hosts") if h["link_proof"]}

    def _finish(self, rows: list[JsonObject]) -> int:
        protected, planned = sum(row["protected"] for row in rows), self._told["plan"]
        if self._args.json:
            Output(as_json=True).json(self._told | {"hosts": rows, "dry_run": self._args.dry_run})
        elif self._args.dry_run and planned:
            print("Nothing was changed.")
        else:
            print(report.drawn(rows))
            print(f"{'' if planned else 'Nothing is new. '}Protected: {protected} of {len(rows)}.")
        return 0 if protected == len(rows) or (self._args.dry_run and planned) else BAD_NEWS
