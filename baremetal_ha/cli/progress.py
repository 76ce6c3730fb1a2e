"""How a long command shows that it is getting on."""

import shutil
import sys
import time
from collections.abc import Mapping, Sequence
from typing import Final

from baremetal_ha.cli.output import harmless

SECONDS_BETWEEN_LINES: Final = 2.0


class ProgressLines:
    """On standard error, in whole lines, so that a log of them reads well too."""

    def __init__(self) -> None:
        self._next_at = time.monotonic() + SECONDS_BETWEEN_LINES

    def __call__(self, what: str, done: int, total: int) -> None:
        if done == total or time.monotonic() >= self._next_at:
            self._next_at = time.monotonic() + SECONDS_BETWEEN_LINES
            print(f"{done} of {total} {what}", file=sys.stderr, flush=True)


class Board:
    """What each node is doing: redrawn in place on a terminal, else a line for each change."""

    def __init__(self, names: Sequence[str]) -> None:
        self._width = max(map(len, names), default=0)
        self._shown: dict[str, str] = {}
        self._began = time.monotonic()
        self._in_place = sys.stderr.isatty() and len(names) < shutil.get_terminal_size().lines

    def show(self, doing: Mapping[str, str]) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
        if self._in_place and self._shown:
            sys.stderr.write(f"\x1b[{len(self._shown)}F")
        for name, text in doing.items():
            line = harmless(f"{minutes:3}:{seconds:02}  {name:{self._width}}  {text}")
            if self._in_place:
                # A line that wraps would put the cursor out of step.
                sys.stderr.write(f"{line[: shutil.get_terminal_size().columns - 1]}\x1b[K\n")
            elif text != self._shown.get(name):
                sys.stderr.write(f"{line}\n")
        sys.stderr.flush()
        self._shown = dict(doing)
