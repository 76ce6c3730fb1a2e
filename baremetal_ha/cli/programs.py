"""Runs this machine's programs, for the commands that change it."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Final

from baremetal_ha.model.errors import Error

# `su` without a dash leaves the administrator's programs out of PATH.
_SBIN: Final = "/usr/local/sbin:/usr/sbin:/sbin"
_LONGEST_RUN: Final = 2 * 3600
_LINES_OF_CAUSE: Final = 6


class ProgramFailed(Error):
    pass


def _search_path() -> str:
    return f"{os.environ.get('PATH', os.defpath)}:{_SBIN}"


def is_installed(program: str) -> bool:
    return shutil.which(program, path=_search_path()) is not None


def run(*words: str | Path, env: Mapping[str, str] | None = None, check: bool = True) -> str:
    """The program's output. If it fails, the error quotes the last that it said."""
    command = list(map(str, words))
    usual = {"PATH": _search_path(), "LC_ALL": "C.UTF-8", "DEBIAN_FRONTEND": "noninteractive"}
    try:
        done = subprocess.run(
            command,
            env={**os.environ, **usual, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_LONGEST_RUN,
            umask=0o022,
        )
    except OSError as error:
        raise ProgramFailed(f"Cannot run {command[0]}: {error.strerror}.") from error
    except subprocess.TimeoutExpired:
        raise ProgramFailed(f"{command[0]} did not end in {_LONGEST_RUN // 3600} hours.") from None
    if check and done.returncode:
        said = " ".join((done.stderr or done.stdout).splitlines()[-_LINES_OF_CAUSE:])
        raise ProgramFailed(f"`{shlex.join(command[:3])}` failed: {said}")
    return done.stdout


def missing_packages(names: Iterable[str]) -> list[str]:
    """Those of these Debian packages that are not installed."""
    wanted = list(dict.fromkeys(names))
    listing = "--showformat=${db:Status-Status}:${Package}\n"
    states = run("dpkg-query", "--show", listing, *wanted, check=False).split()
    return [name for name in wanted if f"installed:{name}" not in states]


def install_packages(names: Iterable[str]) -> None:
    run("apt-get", "update")
    patient = "-oDPkg::Lock::Timeout=300"
    run("apt-get", "install", "--yes", "--no-remove", "--no-install-recommends", patient, *names)
