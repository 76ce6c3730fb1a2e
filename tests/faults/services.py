"""The product's processes, each restarted as systemd would restart it."""

import json
import os
import re
import select
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from signal import SIGKILL, pidfd_send_signal

from tests.faults.clocks import Clock

ROOT = Path(__file__).parents[2]


class Forker:
    def __init__(self, environment, mutation=None):
        self._lock = threading.Lock()
        self._process = subprocess.Popen(
            [sys.executable, "-m", "tests.faults.forker", *([mutation] if mutation else [])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=ROOT,
            env=os.environ | {name: str(value) for name, value in environment.items()},
            start_new_session=True,
        )

    def fork(self, **order):
        with self._lock:
            print(json.dumps(order), file=self._process.stdin, flush=True)
            return int(self._process.stdout.readline())

    def close(self):
        self._process.stdin.close()
        self._process.wait()
        self._process.stdout.close()


class Service:
    def __init__(self, name, words, home, forker, address):
        self.name, self.kind = name, words[0]
        self.log, self.clock = home / f"{name}.log", Clock(home / f"{name}.clock")
        self.log.touch()
        self._forker, self._handle = forker, None
        self._order = {"words": words, "log": str(self.log), "address": address}

    def start(self):
        self._log_start = self.log.stat().st_size
        self.pid = self._forker.fork(**self._order, environment=self.clock.environment)
        # Unlike a number, this can never come to mean another process.
        old, self._handle = self._handle, os.pidfd_open(self.pid)
        if old is not None:
            os.close(old)

    @property
    def output(self):
        """Since its last start."""
        with self.log.open(errors="replace") as log:
            log.seek(self._log_start)
            return log.read()

    @property
    def ready(self):
        return " Ready" in self.output and not self.ended()

    def status(self):
        """The numbers in its /proc/PID/status, or none once it has ended."""
        with suppress(OSError):
            text = Path(f"/proc/{self.pid}/status").read_text()
            return {name: int(number) for name, number in re.findall(r"(\w+):\s+(\d+)", text)}
        return {}

    def ended(self, within=0):
        watch = select.poll()
        watch.register(self._handle, select.POLLIN)
        return bool(watch.poll(1000 * within))

    def signal(self, number):
        with suppress(ProcessLookupError):
            pidfd_send_signal(self._handle, number)

    def end(self, number=SIGKILL):
        self.signal(number)
        assert self.ended(within=90), f"{self.name} outlives signal {number}"
