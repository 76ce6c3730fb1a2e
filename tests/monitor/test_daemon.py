"""The commands, the bundled daemon and a real engine, over UDP on loopback."""

import socket
import sqlite3
import subprocess
import sys

import pytest

from baremetal_ha.db.keys import Key, KeyFile
from tests.harness.servers import Daemon, free_port

HOST = "watched"


@pytest.fixture
def site(simulated, run, tmp_path):
    KeyFile([key := Key.generate()], key).write(tmp_path / "secret")
    port = free_port(socket.SOCK_DGRAM)
    options = {"listen": f"127.0.0.1:{port},127.0.0.2:{port}"}
    database = {"encryption_key_file": tmp_path / "secret"}
    site = simulated.start([HOST, "other"], monitor=options, database=database)
    site.run = lambda line: run(f"monitor {line} --url", site.ha.url)
    site.until(lambda: site.ha.post("/v1/monitor_keys", {"monitor_keys": {"hosts": []}})["engines"])
    site.port = port
    return site


@pytest.fixture
def nova_compute(tmp_path):
    """A process that looks like it, and gives the host its name."""
    (tmp_path / "nova-compute").write_text("import signal\nsignal.pause()\n")
    (tmp_path / "nova.conf").write_text(f"[DEFAULT]\nhost = {HOST}\n")
    command = [sys.executable, tmp_path / "nova-compute", f"--config-file={tmp_path}/nova.conf"]
    process = Daemon(command, tmp_path / "nova.log")
    yield
    process.kill()


def monitor_of(site):
    return site.run(f"show {HOST} --json").json


@pytest.mark.usefixtures("nova_compute")
def test_the_bundle_proves_its_link_survives_a_new_key_and_announces_a_reboot(site, run, tmp_path):
    def start():
        with (tmp_path / f"keys/{HOST}.conf").open("a") as file:
            file.write(f"dmi_folder = {tmp_path}\nlibvirt_uri =\n")
        # With no site-packages, so that it can import nothing but itself.
        command = [sys.executable, "-IS", "monitor.pyz", f"--config-file=keys/{HOST}.conf"]
        return Daemon(command, tmp_path / "log", {"PATH": str(tmp_path)})

    (tmp_path / "product_uuid").write_text(site.rack[HOST].uuid.upper() + "\n")
    assert run("monitor bundle monitor.pyz").status == 0
    assert site.run("keys --all --dir keys").status == 0
    assert site.run("list --check").status == 3
    daemon = start()
    try:
        site.until(lambda: site.host(HOST)["link_proof"] == "monitor")
        site.until(lambda: monitor_of(site)["state"] == "beating")
        site.until(lambda: monitor_of(site)["compute_runs"])
        assert monitor_of(site)["node_uuid"] == site.host(HOST)["node_uuid"]

        site.run(f"keys {HOST} --replace --dir keys")
        assert monitor_of(site)["key_pending"]
        daemon.process.terminate()
        assert daemon.process.wait(60) == 0
        site.until(lambda: monitor_of(site)["state"] == "stopped")
        daemon = start()
        site.until(lambda: not monitor_of(site)["key_pending"])

        (tmp_path / "systemctl").write_text("#!/bin/sh\necho 1 reboot.target start waiting\n")
        (tmp_path / "systemctl").chmod(0o755)
        daemon.process.terminate()
        site.until(lambda: monitor_of(site)["state"] == "rebooting")
    finally:
        daemon.process.kill()
        daemon.process.wait()
    site.assert_nothing_was_done()


def test_keys_are_issued_once_kept_from_others_and_encrypted(site, tmp_path):
    first = site.run("keys other --dir keys --json").json
    again = site.run("keys --all --dir keys --engine [2001:db8::1] --json").json

    assert [each["host"] for each in first + again] == ["other", HOST]
    assert "--replace" in site.run("keys other --dir keys").out
    path = tmp_path / "keys/other.conf"
    assert path.stat().st_mode & 0o777 == 0o600
    *_, key, engines = (line.partition(" = ")[2] for line in path.read_text().splitlines())
    assert engines == f"127.0.0.1:{site.port}, 127.0.0.2:{site.port}"
    assert key not in site.run("list --json").out + site.run("show other").out
    [database] = site.deployment.home.glob("*.sqlite")
    with sqlite3.connect(database) as sql:
        stored = sql.execute("SELECT secrets FROM monitors").fetchall()
    assert len(stored) == 2 and key not in str(stored)

    assert site.run("revoke other").status == 0
    assert "has no monitor" in site.run("show other").err


def test_no_key_is_issued_that_could_not_be_used(site, tmp_path):
    (tmp_path / "file").touch()

    assert "no compute service on a host named c9" in site.run("keys other c9 --dir keys").err
    assert "Cannot write to file" in site.run("keys other --dir file").err
    assert "or give --all" in site.run("keys --dir keys").err
    assert site.run("list --json").json == []


def test_an_engine_whose_port_is_taken_says_so_until_it_is_free(site):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as squatter:
        squatter.bind(("127.0.0.2", site.port))
        site.run("keys --all --dir keys")
        assert "127.0.0.2" in site.await_alarm("monitors unheard")

    site.until(lambda: ("monitors unheard", "") not in site.alarms())


def test_a_missing_file_ends_the_daemon_with_a_status_that_systemd_does_not_restart():
    command = [sys.executable, "-m", "baremetal_ha.monitor", "--config-file=/nonexistent"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=60)

    assert (ended.returncode, ended.stderr[:24]) == (78, "Cannot read /nonexistent")
