"""The service commands, as an operator runs them."""

import os
import signal
import stat
import subprocess
import sys

import pytest

from tests.harness.certificates import write_certificate
from tests.harness.deployment import write_config
from tests.harness.processes import ServiceProcess, run
from tests.harness.waiting import eventually

ANY_PORTS = {"DEFAULT": {"masakari_api_listen_port": 0}, "api": {"port": 0}}


@pytest.fixture
def start(tmp_path):
    started = []

    def start_process(command, *layers, name=None):
        name = name or command
        own = {"DEFAULT": {"state_path": tmp_path / "state", "host": name}}
        files = [
            write_config(tmp_path / f"{name}-{number}.conf", layer)
            for number, layer in enumerate((ANY_PORTS, own, *layers))
        ]
        started.append(ServiceProcess(command, tmp_path / f"{name}.log", *files))
        return started[-1]

    yield start_process
    for process in started:
        process.kill()


def test_serve_creates_its_state_survives_sigkill_and_stops_on_sigterm(start, tmp_path):
    # With this lease, only the proof that the first process is dead lets the second one work.
    options = {
        "fake": {"deploy_delay": 2, "colour": "blue"},
        "ilo": {"port": 1},
        "cluster": {"lease_duration": 3600},
    }
    options |= {"default": {"debug": True}, "DEFAULT": {"default_log_levels": "stevedore=INFO"}}
    first = start("serve", options).ready()
    node = first.api.enroll()
    first.api.move(node, "manage", "provide")
    assert "[fake] colour" in first.log.read_text()
    assert "[ilo] port" in first.log.read_text()
    assert "[default] debug" in first.log.read_text()
    assert "INFO alembic" not in first.log.read_text()
    assert stat.S_IMODE((tmp_path / "state/baremetal-ha.sqlite").stat().st_mode) == 0o600

    rival = start("serve", name="rival")
    assert rival.process.wait(120) == 1
    assert "Another `baremetal-ha serve`" in rival.log.read_text()

    first.api.ask(node, "active")
    first.kill()
    namesake = start("conductor", options, {"DEFAULT": {"host": "serve"}})
    namesake.wait_until(lambda: "Waiting for the lease" in namesake.log.read_text())
    assert namesake.terminate() == 0
    second = start("serve", options).ready()
    second.api.wait_for(node, provision_state="active")
    assert second.terminate() == 0
    assert "Traceback" not in second.log.read_text()


def test_separate_services_work_through_the_broker_and_without_it(
    start, tmp_path, mariadb, rabbitmq
):
    shared = {
        "DEFAULT": {"transport_url": rabbitmq.url},
        "database": {"connection": mariadb.new_database()},
        "cluster": {"call_timeout": 20},
    }
    config = write_config(tmp_path / "shared.conf", shared)
    early = run("api", "--config-file", config)
    assert (early.returncode, "baremetal-ha db upgrade" in early.stderr) == (1, True)
    assert run("db", "upgrade", "--config-file", config).returncode == 0

    services = [start(command, shared) for command in ("api", "conductor", "engine")]
    api = services[0].ready().api
    for service in services:
        service.ready()
    node, path = api.enroll(), "management/boot_device"
    eventually(lambda: api.send("PUT", f"/v1/nodes/{node}/{path}", {"boot_device": "pxe"}).ok)
    assert api.get(f"/v1/nodes/{node}/{path}")["boot_device"] == "pxe"
    assert api.send("PUT", f"/v1/nodes/{node}/{path}", {"boot_device": "tape"}).status_code == 400

    rabbitmq.stop()
    try:
        assert api.move(node, "manage", "provide", "active")["provision_state"] == "active"
        assert [service.terminate() for service in services] == [0, 0, 0]
    finally:
        rabbitmq.start()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[api]\nport = http", "port"),
        ("port = 1", "Section"),
        ("[keystone_authtoken]\npassword = a$hunter2", "Write it as $$"),
        ("[nova]\npassword hunter2", "bad.conf:2"),
        ("[database]\nconnection = postgresql://user:hunter2@db/x", "[database] connection"),
        ("[database]\nconnection = mysql+pymysql://user:hunter2@127.0.0.1:1/x", "database"),
        ("[database]\nconnection = mysql+pymysql://user:x@hunter2@127.0.0.1:1/x", "%40"),
        ("[DEFAULT]\ntransport_url = pigeon://user:hunter2@127.0.0.1/", "transport_url"),
        ("[DEFAULT]\nenabled_hardware_types = redfish,ilo", "ilo"),
        ("[conductor]\nheartbeat_interval = 10", "at least twice"),
        ("[api]\nhost_ip = 0.0.0.0", "auth_strategy"),
    ],
)
def test_a_bad_configuration_is_named_without_a_traceback_or_a_secret(tmp_path, text, cause):
    good = write_config(tmp_path / "good.conf", ANY_PORTS, {"DEFAULT": {"state_path": tmp_path}})
    (tmp_path / "bad.conf").write_text(text)
    result = run("serve", "--config-file", good, "--config-file", tmp_path / "bad.conf")
    assert result.returncode == 1
    assert cause in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
    assert "hunter2" not in result.stderr


def test_a_signal_that_another_thread_than_the_main_one_gets_stops_the_service(start):
    service = start("serve").ready()
    pid = service.process.pid
    # Linux offers a process's signal first to the thread whose id is given.
    os.kill(min({int(each) for each in os.listdir(f"/proc/{pid}/task")} - {pid}), signal.SIGTERM)
    assert service.process.wait(60) == 0
    assert "Stopping" in service.log.read_text()


def test_sighup_reloads_the_log_the_certificate_and_mutable_options(start, tmp_path):
    pem, log = tmp_path / "tls.pem", tmp_path / "own.log"
    write_certificate(pem)
    tls = {"enable_ssl_api": True, "cert_file": pem}
    logging = {"log_file": log, "log_rotation_type": "size", "use_stderr": True}
    service = start("serve", {"api": tls, "DEFAULT": logging}).ready()
    api = service.api
    for _ in range(2):
        api.call("POST", "/v1/chassis", {}, verify=str(pem))

    def reload(outcome, **options):
        log.rename(tmp_path / "rotated.log")
        write_config(tmp_path / "serve-2.conf", {"api": tls | options, "DEFAULT": logging})
        service.signal(signal.SIGHUP)
        service.wait_until(lambda: log.exists() and f" {outcome}\n" in log.read_text())
        # A new client, which has only the new certificate.
        return len(service.api.call("GET", "/v1/chassis", verify=str(pem))["chassis"])

    write_certificate(pem)
    assert reload("Reloaded", max_limit=1, port=1) == 1
    assert "immutable option api.port" in log.read_text()
    assert reload("Reloaded in part", max_limit="many") == 1
    assert "max_limit" in log.read_text()
    assert service.terminate() == 0


DYING_LOOP = r"""
import logging, sys
from baremetal_ha.cli import main
from baremetal_ha.cluster import workers

def die(self):
    name = "a\nFORGED\x1b[2J\0\u2028"
    logging.getLogger("test").warning("Server %s", name)
    raise MemoryError(name)

workers.Poller._run = die
main.main()
"""


def test_a_loop_that_dies_ends_the_process_and_no_text_forges_a_log_line(tmp_path):
    config = write_config(tmp_path / "conf", ANY_PORTS, {"DEFAULT": {"state_path": tmp_path}})
    command = [sys.executable, "-c", DYING_LOOP, "serve", f"--config-file={config}"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=150)

    assert ended.returncode == 1
    assert "has died" in ended.stderr
    assert r"Server a\nFORGED\x1b[2J\x00\u2028" in ended.stderr
    assert all(line.isprintable() for line in ended.stderr.split("\n"))
    assert "\nFORGED" not in ended.stderr
