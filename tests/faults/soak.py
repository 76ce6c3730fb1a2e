"""Steady work and no faults: what each process holds must not grow."""

import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median

from tests.faults.operators import QuickOperator
from tests.faults.runs import Run

SAMPLE_EVERY = 10
# From the second quarter of the run to the last. The first one fills caches and pools.
MAY_GROW = {"MiB": 4, "threads": 4, "descriptors": 6, "connections": 3}


def soak(cluster, minutes):
    """Return the verdict, and {(process, measure): the median of each quarter}."""
    run = Run(
        cluster, seed=0, provisioners=2, allocators=1, operators=1, operator=QuickOperator, pause=6
    ).start()
    samples, end = defaultdict(list), time.monotonic() + 60 * minutes
    while time.monotonic() < end:
        time.sleep(SAMPLE_EVERY)
        for name, service in cluster.services.items():
            for measure, value in _holdings(cluster, service).items():
                samples[name, measure].append(value)
    return run.finish(), {key: _quarters(values) for key, values in samples.items()}


def growing(quarters):
    return [key for key, values in quarters.items() if values[3] - values[1] > MAY_GROW[key[1]]]


def _holdings(cluster, service):
    home, status = Path(f"/proc/{service.pid}"), service.status()
    return {
        "MiB": status["VmRSS"] / 1024,
        "threads": status["Threads"],
        "descriptors": len(list((home / "fd").iterdir())),
        "connections": Counter(list(cluster.network.open.values()))[service.name, "database"],
    }


def _quarters(values):
    size = len(values) // 4
    return [median(values[-size * (4 - n) :][:size]) for n in range(4)]
