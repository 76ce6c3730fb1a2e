"""Runs a simulated site with three troubles, which are to be found and mended in the dashboard.

Whoever is to find them should not read on: `python -m tests.dashboard.troubled_site`.
"""

import io
import signal
import tempfile
import time
from contextlib import ExitStack, redirect_stdout, suppress
from pathlib import Path

from baremetal_ha.cli.demo.stage import Stage
from baremetal_ha.cli.demo.story import SEGMENT, Story


def verified(stage, name, **change):
    stage.enroll(name, "redfish")
    patch = [{"op": "add", "path": f"/driver_info/{k}", "value": v} for k, v in change.items()]
    if patch:
        stage.baremetal.call("PATCH", "nodes", name, body=patch)
    stage.baremetal.call("PUT", "nodes", name, "states", "provision", body={"target": "manage"})
    stage.wait_for(name, lambda: not stage.baremetal.get("nodes", name)["target_provision_state"])


def make_trouble(stage):
    verified(stage, "spare-1")
    verified(stage, "spare-2", redfish_password="mistyped")

    verified(stage, "r2-compute-4")
    machine = stage.rack["r2-compute-4"]
    body = {"target": "power on"}
    stage.baremetal.call("PUT", "nodes", machine.name, "states", "power", body=body)
    stage.wait_for("the power", lambda: machine.is_on)
    stage.cloud.add_host("compute-4", lambda: machine.is_on, vcpus=16, memory_mb=65536, disk_gb=480)
    stage.cloud.add_server("compute-4", "mail-1")

    stage.ha.call("PUT", "segments", SEGMENT, "settings", body={"settings": {"paused": True}})
    busiest = max(stage.cloud.hosts.values(), key=lambda host: len(host.guests))
    stage.rack[busiest.name].cut_power()
    stage.wait_for("the recovery", lambda: stage.ha.get("protection")["recoveries"])


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as cleanup:
        print("Setting the site up takes about a minute.", flush=True)
        stage = Stage(Path(cleanup.enter_context(tempfile.TemporaryDirectory())), cleanup)
        with redirect_stdout(io.StringIO()):
            Story(stage, time.monotonic()).play()
        make_trouble(stage)
        print(f"Sign in at {stage.dashboard_url} as admin, with the password secret.")
        for bmc in stage.rack:
            print(f"The BMC of {bmc.name} has the login {bmc.username} / {bmc.password}")
        print("Three things are wrong. Ctrl-C stops the site.", flush=True)
        while True:
            time.sleep(1)
            stage.check_service()
