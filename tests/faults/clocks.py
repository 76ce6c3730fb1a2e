"""Wall clocks of single processes, through libfaketime. The machine's own is never set."""

from pathlib import Path

import pytest


def faketime():
    homes = [Path("/usr/lib64"), *Path("/usr/lib").glob("*-linux-*")]
    found = [path for home in homes for path in home.glob("faketime/libfaketimeMT.so.1")]
    if not found:
        pytest.skip("libfaketime is not installed (Debian package libfaketime)")
    return {
        "LD_PRELOAD": found[0],
        "FAKETIME_DONT_FAKE_MONOTONIC": 1,
        "FAKETIME_CACHE_DURATION": 1,
        # With that workaround, each thread that waits for the interpreter spins.
        "FAKETIME_FORCE_MONOTONIC_FIX": 0,
    }


class Clock:
    def __init__(self, path):
        self._path = path
        self.environment = {"FAKETIME_TIMESTAMP_FILE": str(path)}
        self.set(0)

    def set(self, offset):
        """The process notices within two seconds."""
        fresh = self._path.with_suffix(".new")
        fresh.write_text(f"{offset:+d}\n")
        fresh.replace(self._path)
