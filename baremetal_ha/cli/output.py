"""Tables for people, and JSON for programs."""

import csv
import json
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Final, TextIO

from prettytable import PrettyTable

from baremetal_ha.model.explanation import duration
from baremetal_ha.model.json import JsonObject

LABEL_WIDTH: Final = 13
PROBLEMS_SHOWN: Final = 200
# Where a formula would begin. In many locales a spreadsheet starts a new cell at a semicolon.
_FORMULA: Final = re.compile(r'(^|;)(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])')


def harmless(text: str) -> str:
    """Tenants name their servers, and a name must not steer the operator's terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def complain(error: object) -> None:
    print(f"baremetal-ha: {harmless(' '.join(str(error).split()))}", file=sys.stderr)


def list_problems(problems: Sequence[str], outcome: str) -> None:
    for problem in problems[:PROBLEMS_SHOWN]:
        print(harmless(problem), file=sys.stderr)
    print(f"{outcome} Problems found: {len(problems)}.", file=sys.stderr)


def agrees(question: str) -> bool:
    """Only a person at a terminal can agree."""
    if not sys.stdin.isatty():
        return False
    print(f"{harmless(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def span(start: str, end: str) -> str:
    """The time between two of an API's timestamps, in its two largest units."""
    return duration((datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds())


def labelled(label: str, text: str) -> str:
    """Text beside a column of labels, wrapped for a terminal."""
    width = max(shutil.get_terminal_size().columns, 60) if sys.stdout.isatty() else sys.maxsize
    return textwrap.fill(
        harmless(text),
        width,
        initial_indent=label.ljust(LABEL_WIDTH),
        subsequent_indent=" " * max(len(label), LABEL_WIDTH),
        break_long_words=False,
        break_on_hyphens=False,
    )


def cell(name: str, value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if name.endswith("_at"):
        return f"{datetime.fromisoformat(value):%Y-%m-%d %H:%M:%S}"
    return harmless(value if isinstance(value, str) else json.dumps(value))


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    drawn = PrettyTable(headings, align="l")
    drawn.add_rows([list(row) for row in rows])
    excess = len(drawn.get_string().partition("\n")[0]) - shutil.get_terminal_size().columns
    if excess > 0 and sys.stdout.isatty():
        # Only the last column, which holds the prose, is wrapped.
        widest = max((len(row[-1]) for row in drawn.rows), default=0)
        drawn.max_width[headings[-1]] = max(widest - excess, 40)
    return drawn.get_string()


def write_csv(file: TextIO, columns: Sequence[str], rows: Iterable[JsonObject]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    writer = csv.writer(file)
    writer.writerow(columns)
    for row in rows:
        writer.writerow(_FORMULA.sub(r"\1'", cell("", row.get(name))) for name in columns)


class Output:
    def __init__(self, *, as_json: bool) -> None:
        self.as_json = as_json

    def json(self, value: object) -> None:
        print(json.dumps(value, indent=2))

    def record(self, record: JsonObject) -> None:
        if self.as_json:
            self.json(record)
        else:
            print(table(["Field", "Value"], ([k, cell(k, v)] for k, v in record.items())))

    def records(self, records: list[JsonObject], columns: Mapping[str, str]) -> None:
        """`columns` maps each field that the table shows to its heading."""
        if self.as_json:
            self.json(records)
        else:
            rows = ([cell(name, record[name]) for name in columns] for record in records)
            print(table(list(columns.values()), rows))

    def entry(self, entry: JsonObject) -> None:
        """One line of a timeline that is still being written."""
        if not self.as_json:
            time = datetime.fromisoformat(entry["time"])
            line = f"{time:%Y-%m-%d %H:%M:%S}.{time.microsecond // 100000}  {entry['kind']:8}"
            print(line, harmless(entry["message"]), flush=True)
