"""200 simulated machines, and a real service that gets SIGKILL while it works on them."""

import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from baremetal_ha.sim.rack.quirks import Quirks
from tests.harness import fleet
from tests.harness.commands import run  # noqa: F401
from tests.harness.deployment import write_config
from tests.harness.processes import ServiceProcess

SIZE = int(os.environ.get("BAREMETAL_HA_FLEET_SIZE", "200"))
KILLS = 4


def lasting_port():
    """Below the ports that Linux gives to clients, or one might take it during a restart."""
    for port in range(26385, 26485):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("no port is free")


@pytest.mark.timeout(1800)
def test_none_is_flashed_twice_or_locked_out(run, rack, tmp_path, caplog):  # noqa: F811
    caplog.set_level("ERROR", "urllib3")
    options = {
        "DEFAULT": {"state_path": tmp_path, "masakari_api_listen_port": 0},
        "api": {"port": lasting_port(), "rate_limit": 0},
        "conductor": {"automated_clean": False, "power_poll_interval": 0.5},
        "redfish": {"task_poll_interval": 1, "lost_task_timeout": 10},
    }
    config, services = write_config(tmp_path / "service.conf", options), []

    def restart():
        if services:
            services[-1].kill()
        services.append(ServiceProcess("serve", tmp_path / f"{len(services)}.log", config).ready())

    Path("baseline.yaml").write_text(fleet.BASELINE)
    try:
        restart()
        api, began = services[0].api, time.monotonic()
        for number in range(SIZE):
            quirks = Quirks(locks_after_bad_logins=3, flash_seconds=2, latency=0.01)
            # Every other BMC has no sessions, and so checks the password at each request.
            quirks.offers_sessions = number % 2 == 0
            machine = rack.add(f"m{number:03}", quirks=quirks)
            machine.model = fleet.MODELS[number % 3]
            machine.node = api.enroll(
                "redfish", name=machine.name, driver_info=machine.driver_info()
            )
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda each: api.move(each.node, "manage", "provide"), rack))
        doubtful = fleet.trial(run, api, rack, SIZE, restart, KILLS, "--parallel=25")
        assert len(services) == 1 + 2 * KILLS
        print(f"{time.monotonic() - began:.0f} s; {doubtful} flashes were in doubt after a kill.")
    finally:
        for service in services[-1:]:
            service.kill()
