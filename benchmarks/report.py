"""Turns the kept figures into the manual's table."""

import json
import math
import re
from dataclasses import dataclass

from benchmarks.row import OURS, PEER, Case, Figure, Row

BEGIN = "<!-- The table is written by: python -m benchmarks --report -->"
END = "<!-- End of the table -->"
COLUMNS = ("Work", "baremetal-ha", "Peer", "Target", "Result", "At a tenth", "Peer at a tenth")


@dataclass(frozen=True)
class Line:
    row: Row
    figure: Figure
    # By the case's name.
    results: dict

    def result(self, subject, tenth=False):
        sizes = self.row.sizes[1:] if tenth else self.row.sizes
        return self.results.get(Case(subject, sizes[0]).name, {}) if sizes else {}

    def value(self, subject, tenth=False):
        return self.result(subject, tenth).get("figures", {}).get(self.figure.key)

    @property
    def times_peer(self):
        """How many times better than the peer, or None unless both were measured."""
        ours, theirs = self.value(OURS), self.value(PEER)
        if ours is None or theirs is None:
            return None
        more, less = (ours, theirs) if self.figure.higher_is_better else (theirs, ours)
        return more / less if less else math.inf

    @property
    def times_tenth(self):
        full, tenth = self.value(OURS), self.value(OURS, tenth=True)
        return full / tenth if full is not None and tenth else None

    @property
    def has_target(self):
        return bool(_target(self.figure))

    @property
    def met(self):
        """None without a target, or without the figures to judge it."""
        figure, ours = self.figure, self.value(OURS)
        if figure.times_peer is not None:
            return None if self.times_peer is None else self.times_peer >= figure.times_peer
        if figure.times_tenth is not None:
            return None if self.times_tenth is None else self.times_tenth <= figure.times_tenth
        if figure.limit is None or ours is None:
            return None
        return ours >= figure.limit if figure.higher_is_better else ours <= figure.limit


def read_lines(rows, folder):
    lines = []
    for row in rows:
        path = folder / f"{row.name}.json"
        results = json.loads(path.read_text()) if path.exists() else {}
        if results or row.usual:
            lines += [Line(row, figure, results) for figure in row.figures]
    return lines


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def quantity(value, unit):
    return f"{number(value)}{'' if unit.startswith(('/', '%')) else ' '}{unit}".strip()


def table(lines):
    cells, row = [COLUMNS, ["---"] * len(COLUMNS)], None
    for line in lines:
        if line.row is not row:
            cells.append(_heading(row := line.row))
        full, tenth = (
            [_measured(line, subject, tenth) for subject in (OURS, PEER)] for tenth in (False, True)
        )
        cells.append([line.figure.label, *full, _target(line.figure), _verdict(line), *tenth])
    return "\n".join(f"| {' | '.join(each)} |" for each in cells)


def write_table(lines, page):
    written = f"{BEGIN}\n\n{table(lines)}\n\n{END}"
    old = re.compile(f"{re.escape(BEGIN)}.*{re.escape(END)}", re.DOTALL)
    text, found = old.subn(lambda _: written, page.read_text() if page.exists() else BEGIN + END)
    if not found:
        raise SystemExit(f"{page} has lost these two lines:\n{BEGIN}\n{END}")
    page.write_text(text)


def _heading(row):
    full, tenth = (f"*{size:,}*" if size else "" for size in (*row.sizes, 0)[:2])
    return [f"**{row.title}** (`{row.name}`)", full, row.peer, "", "", tenth, ""]


def _measured(line, subject, tenth):
    if "error" in line.result(subject, tenth):
        return "run failed"
    value = line.value(subject, tenth)
    return "" if value is None else quantity(value, line.figure.unit)


def _target(figure):
    if figure.times_peer is not None:
        return f"{number(figure.times_peer)} times better"
    if figure.times_tenth is not None:
        return f"≤ {number(figure.times_tenth)} times that of a tenth"
    if figure.limit is None:
        return ""
    return f"{'≥' if figure.higher_is_better else '≤'} {quantity(figure.limit, figure.unit)}"


def _verdict(line):
    if not line.has_target:
        return ""
    if line.met is None:
        return "not measured"
    ratio = ""
    if line.figure.times_peer is not None and math.isfinite(line.times_peer):
        # Rounded down, so that a miss never shows the target's own number.
        ratio = f": {number(math.floor(10 * line.times_peer) / 10)} times"
    if line.figure.times_tenth is not None:
        ratio = f": {number(math.ceil(10 * line.times_tenth) / 10)} times"
    return ("met" if line.met else "**missed**") + ratio
