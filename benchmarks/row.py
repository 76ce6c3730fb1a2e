"""How a benchmark declares itself."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks import rows

OURS, PEER = "ours", "peer"


@dataclass(frozen=True)
class Figure:
    """One line of the table. A target applies at the row's full size."""

    key: str
    label: str
    unit: str = ""
    higher_is_better: bool = False
    # The worst value that meets the target.
    limit: float | None = None
    # How many times better than the peer's ours must be.
    times_peer: float | None = None
    # How many times the value at a tenth of the size ours may be.
    times_tenth: float | None = None


@dataclass(frozen=True)
class Case:
    subject: str
    size: int

    @property
    def name(self):
        return f"{self.subject}-{self.size}"


@dataclass(frozen=True)
class Row:
    """`measure(stage, case)` returns {figure's key: value}. Other keys are kept, but not shown."""

    name: str
    title: str
    measure: Callable
    figures: tuple[Figure, ...]
    # The full size first, then a tenth of it.
    sizes: tuple[int, ...]
    peer: str = ""
    peer_sizes: tuple[int, ...] = ()
    # What the row gives to `Stage.shared`. All else that is shared is stopped first.
    needs: Callable | None = None
    # Whether it runs when no row is named.
    usual: bool = True
    # The table and a whole run go by this.
    order: int = 50

    def cases(self):
        sizes = {OURS: self.sizes, PEER: self.peer_sizes}
        return [Case(subject, size) for subject in sizes for size in sizes[subject]]


def all_rows():
    modules = pkgutil.iter_modules(rows.__path__, f"{rows.__name__}.")
    found = [
        row for each in modules for row in getattr(importlib.import_module(each.name), "ROWS", ())
    ]
    return {row.name: row for row in sorted(found, key=lambda row: row.order)}
