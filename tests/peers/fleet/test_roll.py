"""A simulated segment of 40 hosts gets a firmware update, while its services are killed."""

# Fixtures are imported, and then named as arguments.
# ruff: noqa: F811

import pytest

from tests.scenarios.recovery.conftest import cloud, simulated  # noqa: F401
from tests.scenarios.recovery.test_roll import FLASH, flashes, host_jobs

STUCK = "compute-30"


@pytest.mark.timeout(1200)
def test_no_flash_is_sent_twice_and_the_roll_stops_at_a_host_that_does_not_boot(simulated):
    simulated.cloud.timing.report_interval = 1
    site = simulated.start(
        40,
        DEFAULT={"verify_interval": 0.5},
        conductor={"protected_poll_interval": 2, "power_poll_interval": 0.2},
        host_failure={"report_interval": 1, "silence_margin": 2, "boot_wait": 30},
        redfish={"task_poll_interval": 0.2},
    )
    site.patience = 600
    site.await_first_readings()
    servers = [site.cloud.add_server(name) for name in site.cloud.hosts]
    machine, host = site.rack[STUCK], site.cloud.hosts[STUCK]
    host.alive = lambda: machine.is_on and not flashes(machine)

    job = site.roll(service_steps=[FLASH], parallel=6)
    for count, kind in ((3, "engine"), (9, "conductor"), (15, "engine")):
        site.until(lambda count=count: sum(map(flashes, site.rack)) >= count)
        site.deployment.running(kind)[-1].kill()
        site.deployment.start(kind)

    assert f"stopped at host {STUCK}" in site.job_ends(job, "failed")["message"]
    assert len(host_jobs(site)) < 40

    host.alive = lambda: machine.is_on
    site.until(lambda: not site.host(STUCK)["down_since"])
    site.job_ends(site.ha.post(f"/v1/jobs/{job}/retry")["job"]["uuid"])

    assert [flashes(each) for each in site.rack] == [1] * 40
    assert all(site.runs_on(server.id) == [server.host] for server in servers)
    assert site.cloud.requests("os-stop|reboot|evacuate") == []
    print(len(site.cloud.compute.migrations), "migrations of", len(servers), "servers")
