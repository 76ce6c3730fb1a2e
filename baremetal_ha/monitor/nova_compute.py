"""Finds the running nova-compute, and reads its configuration as it sees it, in a container too."""

from __future__ import annotations

import glob
import os
import socket
from collections.abc import Iterator, Sequence
from typing import Final

from baremetal_ha.monitor.news import NOVA_COMPUTE

# What oslo.config reads when the command line names nothing.
_DEFAULT_FILES: Final = ("/etc/nova/nova.conf", "/etc/nova/nova-compute.conf")
_DEFAULT_FOLDERS: Final = ("/etc/nova/nova.conf.d", "/etc/nova/nova-compute.conf.d")


class NovaCompute:
    def __init__(self, folder: str, words: list[str]) -> None:
        """`folder` is the process's own, in /proc."""
        self.folder = folder
        self._words = words
        self._options: dict[tuple[str, str], str] = {}
        files = list(self._files())
        # Without all of its files, nothing can be said of what it does.
        self.is_known = bool(files)
        try:
            for path in files:
                self._options.update(options_in(path))
        except OSError:
            self.is_known = False

    @property
    def runs(self) -> bool:
        return _words_of(self.folder) == self._words

    @property
    def host(self) -> str | None:
        """The name under which it reports to Nova."""
        name = self.option("default", "host") or socket.gethostname()
        return name if self.is_known and "$" not in name else None

    def option(self, section: str, name: str) -> str | None:
        return self._options.get((section, name)) or None

    def path(self, own: str) -> str:
        """Where we find what the process calls `own`."""
        return f"{self.folder}/root{own}" if own.startswith("/") else f"{self.folder}/cwd/{own}"

    def _files(self) -> Iterator[str]:
        given = list(self._arguments())
        if not any(flag == "--config-file" for flag, _ in given):
            yield from filter(os.path.exists, map(self.path, _DEFAULT_FILES))
        if not given:
            given = [("--config-dir", folder) for folder in _DEFAULT_FOLDERS]
        for flag, value in given:
            if flag == "--config-file":
                yield self.path(value)
            else:
                yield from sorted(glob.glob(f"{glob.escape(self.path(value))}/*.conf"))

    def _arguments(self) -> Iterator[tuple[str, str]]:
        for word, following in zip(self._words, [*self._words[1:], ""]):
            flag, equals, value = word.partition("=")
            if flag in ("--config-file", "--config-dir"):
                yield flag, value if equals else following


def running(proc: str = "/proc") -> list[NovaCompute]:
    folders = (f"{proc}/{name}" for name in os.listdir(proc) if name.isdigit())
    found = ((folder, _words_of(folder)) for folder in folders if _may_be_nova(folder))
    return [NovaCompute(folder, words) for folder, words in found if _is_nova(words)]


def own(host: str, found: Sequence[NovaCompute]) -> NovaCompute | None:
    return next((each for name in (host, None) for each in found if each.host == name), None)


def options_in(path: str) -> Iterator[tuple[tuple[str, str], str]]:
    """By section in lower case, and name. A name may come twice, which configparser refuses."""
    section = ""
    with open(path, encoding="utf-8", errors="replace") as file:
        for line in map(str.strip, file):
            name, equals, value = line.partition("=")
            if line.startswith("["):
                section = line.strip("[]").lower()
            elif equals and not line.startswith(("#", ";")):
                yield (section, name.strip()), value.strip().strip("\"'")


def _may_be_nova(folder: str) -> bool:
    # Reading a command line waits for the process's memory, and a guest's may be stuck.
    return _read(f"{folder}/comm").startswith((NOVA_COMPUTE, "python", "platform-python"))


def _is_nova(words: list[str]) -> bool:
    """The script is the first word that is neither the interpreter nor one of its flags."""
    names = (os.path.basename(word) for word in words if not word.startswith("-"))
    return next((name for name in names if "python" not in name), None) == NOVA_COMPUTE


def _words_of(folder: str) -> list[str]:
    return _read(f"{folder}/cmdline").split("\0")


def _read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""
