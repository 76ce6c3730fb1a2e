"""baremetal-ha baseline apply."""

import argparse
import sys
from functools import partial
from typing import Any, Final

from baremetal_ha.cli.client import Client
from baremetal_ha.cli.exits import BAD_NEWS
from baremetal_ha.cli.fleet import drift, rolling
from baremetal_ha.cli.fleet.batch import FAILED, LEFT_OUT, NOT_STARTED, Batch, outcome
from baremetal_ha.cli.fleet.report import print_results, require_consent
from baremetal_ha.cli.fleet.rolling import Roll
from baremetal_ha.cli.fleet.selection import add_command, add_selection, connect, selected
from baremetal_ha.inventory.baseline_files import read_baseline
from baremetal_ha.model.drift import Compliance
from baremetal_ha.model.errors import Error
from baremetal_ha.model.json import JsonObject

TO_MEND: Final = "to mend"
TO_ROLL: Final = "to roll"
MENDED: Final = "mended"
# Some of its differences are mended, and no step can mend the others.
PARTLY: Final = "partly mended"
_GOOD: Final = (TO_MEND, TO_ROLL, MENDED, Compliance.MATCHES, Compliance.NO_BASELINE)


def declare(commands: Any) -> None:
    summary = "Flash and set what differs from the baseline. The machines reboot."
    parser = add_command(commands, "apply", _apply, summary)
    drift.add_file(parser)
    add_selection(parser, dry_run="read the BMCs, and show what would change", parallel=4)
    add = parser.add_argument
    add("--yes", action="store_true", help="do not ask first")
    add("--reboot", action="store_true", help="also mend manageable nodes that are powered on")
    add("--keep-going", action="store_true", help="start more nodes after one has failed")
    add("--idle-only", action="store_true", help="leave protected hosts out")
    meaning = "most hosts of a segment that are out at once, while there is room (default: 1)"
    add("--parallel-hosts", type=int, default=1, metavar="N", help=meaning)
    add("--trust-links", action="store_true", help="roll hosts whose links are unverified too")
    add("--window", metavar="HH:MM-HH:MM", help="begin hosts only between these times of day")
    add("--time-zone", default="UTC", metavar="ZONE", help="of the window (default: UTC)")
    add("--instance-ha-url", metavar="URL", help="the Instance HA API, if it is not beside --url")


def _apply(args: argparse.Namespace) -> int:
    order = {"models": read_baseline(args.file), "reboot": args.reboot}
    site = connect(args)
    reading, batch = (
        Batch(site.baremetal, max(args.parallel, 16)),
        Batch(site.baremetal, args.parallel),
    )
    nodes = selected(site.baremetal, args, changes=True)
    plans = reading.run(nodes, partial(_plan, reading, order, args.idle_only), "nodes checked")
    rows = {plan["uuid"]: plan for plan in plans}
    options = {"parallel": args.parallel_hosts, "window": args.window, "time_zone": args.time_zone}
    options["trust_links"] = args.trust_links
    hosts = [plan for plan in plans if plan["result"] == TO_ROLL]
    rolls = _possible_rolls(site.instance_ha, hosts, options) if hosts else []
    idle = [plan for plan in plans if plan["result"] == TO_MEND]
    if (idle or rolls) and not args.dry_run:
        _confirm(args, [plan for plan in plans if plan["result"] in (TO_MEND, TO_ROLL)])
        mend = partial(_mend, batch, order, keep_going=args.keep_going)
        rows |= {row["uuid"]: row for row in batch.run(idle, mend, "", slow=True)}
        for roll in rolls:
            ended = _roll(batch, site.instance_ha, roll, order, options)
            rows |= {row["uuid"]: row for row in ended}
            batch.halted |= any(row["result"] == FAILED for row in ended) and not args.keep_going
    shown = ("uuid", "name", "model", "result", "note", "differences")
    print_results([{k: row.get(k) for k in shown} for row in rows.values()], as_json=args.json)
    results = {row["result"] for row in rows.values()}
    return 0 if results <= set(_GOOD) and results - {Compliance.NO_BASELINE} else BAD_NEWS


def _confirm(args: argparse.Namespace, plans: list[JsonObject]) -> None:
    if not (args.yes or args.json) and sys.stdin.isatty():
        print_results(plans, as_json=False)
    act = f"This changes firmware or BIOS settings, and reboots. Machines: {len(plans)}."
    if hosts := sum(plan["result"] == TO_ROLL for plan in plans):
        act += f" Compute hosts among them, whose servers are migrated first: {hosts}."
    require_consent(args.yes, f"{act} Go on?", f"{act} Add --yes, or see it with --dry-run.")


def _plan(batch: Batch, order: JsonObject, idle_only: bool, node: JsonObject) -> JsonObject:
    found = drift.examine(batch, order, node, afresh=True)
    if found["under_way"]:
        return found | outcome(TO_MEND, "An earlier run has begun on it.")
    if found["note"] or not found["differences"]:
        return found
    if not found["steps"]:
        return found | outcome(LEFT_OUT, _described(found["differences"]))
    if found["protected_host"] and not idle_only:
        return found | outcome(TO_ROLL, _described(found["differences"]))
    if found["not_idle"]:
        return found | outcome(LEFT_OUT, f"It has drifted, but {found['not_idle']}")
    return found | outcome(TO_MEND, _described(found["differences"]))


def _possible_rolls(api: Client, plans: list[JsonObject], options: JsonObject) -> list[Roll]:
    """A host that would stop its roll is marked as left out, so that the others go on."""
    for roll in rolling.group(api, plans):
        for host, why in rolling.obstacles(api, roll, options).items():
            roll.plans[host] |= outcome(LEFT_OUT, f"It has drifted, but cannot be rolled: {why}")
    return rolling.group(api, [plan for plan in plans if plan["result"] == TO_ROLL])


def _roll(
    batch: Batch, api: Client, roll: Roll, order: JsonObject, options: JsonObject
) -> list[JsonObject]:
    plans = list(roll.plans.values())
    if batch.halted:
        return [plan | outcome(NOT_STARTED, "An earlier node has failed.") for plan in plans]
    try:
        failure = rolling.failure_of(rolling.carry_out(batch, api, roll, options))
    except Error as error:
        failure = str(error)
    rows = []
    for plan in plans:
        found = plan | batch.ask("POST", plan, "baseline", "check", body=order)
        host = batch.patiently(partial(api.get, "hosts", plan["protected_host"]))["host"]
        # A host with its new firmware that has not come back is the one that stopped the roll.
        unfinished = found["steps"] or host["on_maintenance"]
        rows.append(_judged(plan, found, failure if unfinished else None))
    return rows


def _mend(batch: Batch, order: JsonObject, plan: JsonObject, *, keep_going: bool) -> JsonObject:
    found = batch.ask("POST", plan, "baseline", "apply", body=order)
    if found["under_way"]:
        check = partial(batch.ask, "POST", plan, "baseline", "check", body=order)
        found = batch.until(check, lambda now: not now["under_way"])
    node = batch.ask("GET", plan)
    row = _judged(plan, found, node["last_error"] if "failed" in node["provision_state"] else None)
    # An image that fails on one machine may harm the next.
    batch.halted |= row["result"] == FAILED and not keep_going
    return row


def _judged(plan: JsonObject, found: JsonObject, failure: str | None) -> JsonObject:
    """The node's row, from what differed before and what differs now."""
    left = found["differences"]
    if failure:
        return found | outcome(FAILED, failure)
    if not left:
        return found | outcome(MENDED, plan["note"])
    return found | outcome(FAILED if found["steps"] else PARTLY, f"Still to do: {_described(left)}")


def _described(differences: list[JsonObject]) -> str:
    return " ".join(
        f"{each['name']}: {each['obstacle']}"
        if each["obstacle"]
        else f"{each['name']} {each['found']} -> {each['wanted']}."
        for each in differences
    )
