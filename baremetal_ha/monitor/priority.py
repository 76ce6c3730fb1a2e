"""Keeps the monitor running on a host that is short of memory or CPU, which must not look dead."""

from __future__ import annotations

import ctypes
import logging
import mmap
import os
import re
import resource
from contextlib import suppress
from typing import Final

LOG = logging.getLogger(__name__)

# MCL_CURRENT, MCL_FUTURE and MCL_ONFAULT: lock each page once it has been used.
_LOCK_USED_PAGES: Final = 7
_CAP_IPC_LOCK: Final = 14
_READ_ONLY_FILE: Final = re.compile(r"([0-9a-f]+)-([0-9a-f]+) r-.p \S+ \S+ [1-9]")


def claim_cpu() -> None:
    """Before any thread starts: a beat waits for whichever holds the interpreter's lock."""
    try:
        os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(1))
    except OSError as error:
        LOG.warning("The monitor runs without real-time priority: %s", error.strerror)


def lock_memory() -> None:
    if not _may_lock_all() or ctypes.CDLL(None).mlockall(_LOCK_USED_PAGES):
        LOG.warning("The monitor's memory is not locked. It needs root, or LimitMEMLOCK=infinity.")


def unmap_libraries() -> None:
    """Most of what loading libvirt's libraries has read is never used again, and would be locked.

    Only pages that equal their file are let go, so those that are needed come back by themselves.
    """
    advise, span, copied = ctypes.CDLL(None).madvise, None, False
    advise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    with suppress(OSError), open("/proc/self/smaps", errors="replace") as file:
        for line in file:
            if found := _READ_ONLY_FILE.match(line):
                span, copied = (int(found[1], 16), int(found[2], 16)), False
            elif span and line.startswith(("Anonymous:", "Swap:")):
                copied = copied or line.split()[1] != "0"
            elif span and line.startswith("VmFlags:"):
                if not copied:
                    advise(span[0], span[1] - span[0], mmap.MADV_DONTNEED)
                span = None


def _may_lock_all() -> bool:
    """Under a limit the lock may be granted, and a later allocation then fail."""
    with suppress(OSError), open("/proc/self/status") as file:
        if int(file.read().partition("CapEff:")[2].split()[0], 16) >> _CAP_IPC_LOCK & 1:
            return True
    return resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] == resource.RLIM_INFINITY
