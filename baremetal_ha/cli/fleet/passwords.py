"""baremetal-ha bmc rotate-password."""

import argparse
import sys
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Final

from baremetal_ha.api.bulk.client import label
from baremetal_ha.cli.exits import BAD_NEWS
from baremetal_ha.cli.fleet.batch import FAILED, LEFT_OUT, Batch, outcome
from baremetal_ha.cli.fleet.report import print_results, require_consent
from baremetal_ha.cli.fleet.selection import add_command, add_selection, connect, selected
from baremetal_ha.db.keys import KeyFile
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject

TO_ROTATE: Final = "to rotate"
ROTATED: Final = "rotated"
RECENT: Final = "recent"
_BACK_UP: Final = """\
The new passwords exist only in the service's database, and no earlier backup has them.
Take a backup now, on a machine of the service: baremetal-ha db backup FILE"""


def declare(commands: Any) -> None:
    summary = "Give each BMC a new random password, and prove it by a login."
    parser = add_command(commands, "rotate-password", _rotate_all, summary)
    add_selection(parser, dry_run="show which passwords would change", parallel=8)
    add = parser.add_argument
    add("--key-copy", type=Path, metavar="FILE", help="your copy of the key file, to be checked")
    add("--key-is-copied", action="store_true", help="confirm that you keep a copy of the key file")
    add("--older-than", type=float, metavar="DAYS", help="pass over those rotated more recently")
    add("--keep-going", action="store_true", help="go on after a BMC was left with two passwords")


def _rotate_all(args: argparse.Namespace) -> int:
    api = connect(args).baremetal
    batch, nodes = Batch(api, args.parallel), selected(api, args, changes=True)
    plans = batch.run(nodes, partial(_plan, batch, args.older_than), "nodes checked")
    rows = {plan["uuid"]: plan for plan in plans}
    # Nodes that log in with one account are rotated together, through the first of them.
    first_of: dict[str, str] = {}
    for plan in plans:
        if plan["result"] == TO_ROTATE and plan["uuid"] not in first_of:
            first_of |= dict.fromkeys((plan["uuid"], *plan["shared_with"]), plan["uuid"])
    firsts = [rows[uuid] for uuid in dict.fromkeys(first_of.values())]
    if args.dry_run or not firsts:
        return _report(rows, first_of, as_json=args.json)
    _require_key_copy(args, firsts[0]["key"], firsts[0]["key_file"])
    try:
        for row in batch.run(firsts, partial(_rotate, batch, args.keep_going), "", slow=True):
            rows[row["uuid"]] |= row
        return _report(rows, first_of, as_json=args.json)
    finally:
        # With --json or after Ctrl-C too.
        sys.stdout.flush()
        print(_BACK_UP, file=sys.stderr)


def _report(rows: dict[str, JsonObject], first_of: dict[str, str], *, as_json: bool) -> int:
    for uuid, first in first_of.items():
        if uuid != first and uuid in rows:
            together = f"It has the account of {label(rows[first])}."
            rows[uuid] |= outcome(rows[first]["result"], together)
    shown = ("uuid", "name", "result", "note", "shared_with")
    print_results([{k: row.get(k) for k in shown} for row in rows.values()], as_json=as_json)
    good = all(row["result"] in (TO_ROTATE, ROTATED, RECENT) for row in rows.values())
    return 0 if good else BAD_NEWS


def _plan(batch: Batch, older_than: float | None, node: JsonObject) -> JsonObject:
    state = _at_rest(batch, node)
    if state["obstacle"]:
        return state | outcome(LEFT_OUT, f"It cannot be rotated: {state['obstacle']}")
    if state["unsettled"]:
        return state | outcome(TO_ROTATE, "An earlier rotation has left two passwords stored.")
    if older_than is not None and state["rotated_at"]:
        when = datetime.fromisoformat(state["rotated_at"])
        if (datetime.now(UTC) - when).total_seconds() < older_than * 86400:
            return state | outcome(RECENT, f"It was rotated at {when:%Y-%m-%d %H:%M} UTC.")
    others = len(state["shared_with"])
    return state | outcome(
        TO_ROTATE, f"Other nodes with its account: {others}." if others else None
    )


def _require_key_copy(args: argparse.Namespace, key: str | None, key_file: str) -> None:
    if key is None:
        return  # Nothing is encrypted, so a backup needs no key.
    if args.key_copy:
        if args.key_copy.resolve() == Path(key_file).resolve():
            raise Invalid(f"{args.key_copy} is the service's own key file. Name a copy of it.")
        if not KeyFile.read(args.key_copy, private=False).find(key):
            raise Invalid(f"{args.key_copy} lacks key {key}. Copy {key_file} again.")
        return
    risk = (
        f"The new passwords will exist only in the database, encrypted with key {key} of "
        f"{key_file}. Whoever loses that file is locked out of these BMCs."
    )
    refusal = f"{risk} Copy it to another machine, then add --key-copy FILE or --key-is-copied."
    require_consent(args.key_is_copied, f"{risk} Is there a copy on another machine?", refusal)


def _rotate(batch: Batch, keep_going: bool, plan: JsonObject) -> JsonObject:
    before = batch.ask("POST", plan, "bmc_password", body={"copied_key": plan["key"]})
    after = _at_rest(batch, plan)
    if after["rotated_at"] != before["rotated_at"]:
        return outcome(ROTATED, plan["note"] if plan["shared_with"] else None)
    # A BMC that has refused is as it was. One that is in doubt may be the first of many.
    batch.halted |= after["unsettled"] and not keep_going
    return outcome(FAILED, batch.ask("GET", plan)["last_error"])


def _at_rest(batch: Batch, node: JsonObject) -> JsonObject:
    ask = partial(batch.ask, "GET", node, "bmc_password")
    return batch.until(ask, lambda state: not state["under_way"])
