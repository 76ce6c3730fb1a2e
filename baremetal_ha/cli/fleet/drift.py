"""baremetal-ha baseline check, set and show."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import yaml

from baremetal_ha.api.bulk.client import label
from baremetal_ha.cli.client import Client, Refused
from baremetal_ha.cli.exits import BAD_NEWS
from baremetal_ha.cli.fleet.batch import FAILED, Batch, outcome
from baremetal_ha.cli.fleet.report import tally
from baremetal_ha.cli.fleet.selection import add_command, add_selection, connect, selected
from baremetal_ha.cli.output import Output, cell, complain, table
from baremetal_ha.inventory.baseline_files import read_baseline
from baremetal_ha.model.baseline import folded
from baremetal_ha.model.drift import Compliance
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.states import State


def declare(commands: Any) -> None:
    check = add_command(commands, "check", _check, "Read the BMCs, and list what has drifted.")
    add_file(check)
    add_selection(check, dry_run="ask no BMC: compare what was last read", parallel=16)
    store = add_command(commands, "set", _set, "Store the baseline that the drift metric follows.")
    add_file(store)
    store.add_argument("--dry-run", action="store_true", help="only check the file")
    add_command(commands, "show", _show, "Show the stored baseline.")
    add_command(commands, "unset", _unset, "Remove the stored baseline, and with it the metric.")


def add_file(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="firmware and BIOS settings by model, in YAML")


def examine(batch: Batch, order: JsonObject, node: JsonObject, *, afresh: bool) -> JsonObject:
    """The node's drift. It is unknown if the BMC was to be read and could not be."""
    check = partial(batch.ask, "POST", node, "baseline", "check", body=order)
    found = check()
    if afresh and not found["under_way"]:
        problem = read_afresh(batch, node)
        before, found = found, check()
        if found["read_at"] == before["read_at"]:
            found["read_error"] = problem or batch.ask("GET", node)["last_error"]
    if found["read_error"]:
        return found | outcome(Compliance.UNKNOWN, f"It could not be read. {found['read_error']}")
    if not found["model"]:
        why = "Its model is not known. Inspect it." if found["read_at"] else "It was never read."
        return found | outcome(Compliance.UNKNOWN, why)
    return found | outcome(found["compliance"])


def read_afresh(batch: Batch, node: JsonObject) -> str | None:
    """Have the node's BMC read, and wait for that. Return why the service would not, if so."""
    if node["provision_state"] == State.ENROLL:
        return "It has not been verified yet."
    try:
        batch.ask("POST", node, "baseline", "read")
    except Refused as refusal:
        if refusal.status != 409:
            raise
        return str(refusal)
    batch.until(partial(batch.ask, "GET", node), lambda now: not now["reservation"])
    return None


def unmatched(models: JsonObject, rows: Sequence[JsonObject]) -> list[str]:
    """The file's models that no node has, which may be mistyped."""
    seen = {folded(row.get("model") or "") for row in rows}
    return [model for model in models if folded(model) not in seen]


def _check(args: argparse.Namespace) -> int:
    models, api = read_baseline(args.file), connect(args).baremetal
    batch = Batch(api, args.parallel)
    work = partial(examine, batch, {"models": models}, afresh=not args.dry_run)
    rows = batch.run(selected(api, args, changes=False), work, "nodes checked")
    if args.json:
        # The steps hold the images' URLs, which may hold passwords.
        left_out = ("steps", "compliance", "not_idle")
        Output(as_json=True).json([{k: v for k, v in r.items() if k not in left_out} for r in rows])
    else:
        if lines := [[cell("", each) for each in line] for row in rows for line in _lines(row)]:
            print(table(["Node", "Model", "Result", "Item", "Found", "Wanted", "Note"], lines))
        print(tally(rows))
    results = {row["result"] for row in rows}
    if Compliance.NO_BASELINE in results and (lacking := unmatched(models, rows)):
        complain(f"None of these nodes has the model {' or '.join(lacking)}.")
    if not args.json:
        _compare_with_stored(api, models, args.file)
    # A check that has compared no node must not pass for a good one.
    good = Compliance.MATCHES in results and not results & {"drifted", "unknown", FAILED}
    return 0 if good else BAD_NEWS


def _lines(row: JsonObject) -> Iterator[list[str | None]]:
    head = [label(row), row.get("model"), row["result"]]
    if row["note"] or row["result"] == Compliance.NO_BASELINE:
        yield [*head, None, None, None, row["note"]]
        return
    for each in row["differences"]:
        item = f"{each['kind']} {each['name']}"
        yield [*head, item, each["found"], each["wanted"], each["obstacle"]]


def _compare_with_stored(api: Client, models: JsonObject, path: str) -> None:
    try:
        stored = api.get("baseline")["models"]
    except Refused:
        return  # A project's member may check its nodes, but may not see the site's baseline.
    if _wanted(stored) != _wanted(models):
        print(
            f"For the metric to follow this file, run: baremetal-ha baseline set {path}",
            file=sys.stderr,
        )


def _wanted(models: JsonObject) -> JsonObject:
    return {
        model: each | {"firmware": {name: it["version"] for name, it in each["firmware"].items()}}
        for model, each in models.items()
    }


def _set(args: argparse.Namespace) -> int:
    answer = {"models": _wanted(read_baseline(args.file))}
    if not args.dry_run:
        answer = connect(args).baremetal.call("PUT", "baseline", body=answer)
    if args.json:
        Output(as_json=True).json(answer)
    else:
        done = "The file is valid for" if args.dry_run else "The drift metric now follows"
        print(cell("", f"{done}: {', '.join(answer['models'])}."))
    return 0


def _show(args: argparse.Namespace) -> int:
    answer = connect(args).baremetal.get("baseline")
    if args.json:
        Output(as_json=True).json(answer)
    elif answer["models"]:
        print(yaml.safe_dump(_wanted(answer["models"]), sort_keys=False), end="")
    else:
        print("No baseline is stored.")
    return 0


def _unset(args: argparse.Namespace) -> int:
    connect(args).baremetal.call("PUT", "baseline", body={"models": {}})
    return _show(args)
