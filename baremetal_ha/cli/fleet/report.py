"""How the fleet's commands tell what became of each node."""

import sys
from collections import Counter
from collections.abc import Sequence

from baremetal_ha.api.bulk.client import label
from baremetal_ha.cli.output import Output, agrees, cell, table
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject


def print_results(rows: Sequence[JsonObject], *, as_json: bool) -> None:
    if as_json:
        Output(as_json=True).json(rows)
        return
    lines = [[cell("", each) for each in (label(r), r["result"], r["note"])] for r in rows]
    print(table(["Node", "Result", "Note"], lines))
    print(tally(rows))


def tally(rows: Sequence[JsonObject]) -> str:
    counts = Counter(row["result"] for row in rows)
    return (
        ", ".join(f"{result}: {n}" for result, n in counts.items()).capitalize() + "."
        if rows
        else "There are no nodes."
    )


def require_consent(given: bool, question: str, refusal: str) -> None:
    if not (given or agrees(question)):
        raise Invalid("Nothing was changed." if sys.stdin.isatty() else refusal)
