"""The `baremetal-ha` command, as real processes."""

import re
import signal
import subprocess
import sys

from tests.harness.clients import BareMetalClient, InstanceHaClient
from tests.harness.servers import Daemon

COMMAND = [sys.executable, "-m", "baremetal_ha"]


def run(*words, **options):
    command = [*COMMAND, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=150, **options)


class ServiceProcess(Daemon):
    def __init__(self, command, log, *config_files, env=None):
        log.unlink(missing_ok=True)
        super().__init__(
            [*COMMAND, command, *(f"--config-file={path}" for path in config_files)], log, env
        )

    def ready(self):
        self.wait_until(lambda: "Ready" in self.log.read_text())
        return self

    @property
    def api(self):
        return BareMetalClient(re.search(r"Bare Metal API: (\S+);", self.log.read_text())[1])

    @property
    def ha(self):
        return InstanceHaClient(re.search(r"Instance HA API: (\S+)", self.log.read_text())[1])

    def terminate(self):
        self.signal(signal.SIGTERM)
        return self.process.wait(60)
