"""The monitor beside real libvirt, nova-compute and guests. The tests run in order on one site."""

import csv
import os
import signal
import time
from pathlib import Path

import pytest

from tests.harness.processes import run
from tests.peers.monitor.monitored_site import HOSTS, monitored_site
from tests.peers.testbeds import rig

pytestmark = pytest.mark.timeout(1800)
ONE, TWO, THREE = HOSTS


@pytest.fixture(scope="module")
def protected(tmp_path_factory):
    options = "--port=27400", "--guests=shared"
    with monitored_site(tmp_path_factory.mktemp("service"), *options) as site:
        site.add_guests(ONE, TWO)
        site.start_empty()
        site.install_monitors()
        yield site


@pytest.fixture
def site(protected):
    yield protected
    assert protected.power_commands() == []
    for guest in protected.guests:
        assert (protected.evacuations(guest), protected.consoles.rivals(guest)) == ([], set())


def test_one_command_protects_the_cloud_although_its_sheet_swaps_two_bmcs(site, tmp_path):
    site.until(lambda: site.monitor(ONE)["shares_storage_with"] == [TWO, THREE])
    site.until(lambda: all(site.monitor(host)["libvirt_runs"] for host in HOSTS))
    bmcs = [site.info["hosts"][host]["redfish"] for host in (TWO, ONE, THREE)]
    with (sheet := tmp_path / "bmcs.csv").open("w") as file:
        rows = ([host, *bmc.values()] for host, bmc in zip(HOSTS, bmcs, strict=True))
        csv.writer(file).writerows([["name", *bmcs[0]], *rows])

    urls = f"--url={site.ha.url}", f"--baremetal-url={site.api.url}"
    done = run("protect", sheet, "--yes", *urls)
    print(done.stdout, done.stderr, run("monitor", "list", urls[0]).stdout)

    assert done.returncode == 0
    assert f"The BMCs of {ONE} and {TWO} are swapped" in done.stdout + done.stderr
    for name in HOSTS:
        host = site.host(name)
        assert (host["standing"], host["link_proof"]) == ("protected", "monitor")
        assert host["node_uuid"] == site.monitor(name)["node_uuid"]


def test_a_killed_qemu_is_restarted(site):
    site.kill(ONE, "qemu-system-x86_64")

    assert site.comes_back(site.guests[0]) == ONE
    site.ends(site.detected(ONE))


def test_a_clean_reboot_moves_nothing(site):
    site.shut_down(TWO, "reboot.target")
    assert site.monitor(TWO)["state"] == "rebooting"
    site.until(lambda: site.host(TWO)["down_since"])
    site.mend(TWO)

    assert site.comes_back(site.guests[1]) == TWO
    assert site.recoveries(TWO) == []


def test_an_engine_that_loses_its_link_to_the_hosts_raises_an_alarm(site):
    site.link.cut = True
    site.until(lambda: site.alarms() == [("monitors unheard", "")])
    site.link.cut = False
    site.until(lambda: site.alarms() == [])


def test_a_dead_monitor_is_an_alarm_and_a_dead_nova_compute_is_maintenance(site):
    with site.without_restart(TWO):
        site.kill(TWO, "monitor")
        site.kill(THREE, "nova-compute")
        site.until(lambda: ("monitor silent", TWO) in site.alarms())
        site.until(lambda: site.service(THREE)["status"] == "disabled")

    site.until(lambda: ("monitor silent", TWO) not in site.alarms())
    assert site.host(THREE)["maintenance_cause"] == "process failure"


def test_two_minutes_without_rabbitmq_cost_no_host_and_the_monitor_stays_small(site):
    [pid] = site.pids(ONE, "monitor")

    def cpu_seconds():
        ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    rig.send(site.home, "rabbitmq", signal.SIGKILL)
    before = cpu_seconds()
    time.sleep(120)
    percent = (cpu_seconds() - before) / 1.2
    assert all(site.host(host)["down_since"] for host in HOSTS)
    rig.start_rabbitmq(site.home, site.info["port"] + 6)

    site.until(lambda: not any(site.host(host)["down_since"] for host in (ONE, TWO)))
    for guest in site.guests:
        site.counts_on(guest)
    status = Path(f"/proc/{pid}/status").read_text()
    peak_mib = int(status.partition("VmHWM:")[2].split()[0]) / 1024
    print(f"The monitor took {percent:.2f}% of a core, and at most {peak_mib:.1f} MiB.")
    assert percent < 0.5 and peak_mib < 30
