"""What Kolla-Ansible, OpenStack-Ansible, Bifrost, Metal3 and DevStack put in their files."""

import pytest

from baremetal_ha.cli import wiring
from tests.harness.deployment import QUICK, write_config
from tests.harness.processes import ServiceProcess
from tests.harness.waiting import eventually

KEYSTONE = {
    "auth_type": "password",
    "auth_url": "http://127.0.0.1:1",
    "username": "u",
    "password": "p",
    "cafile": "",
    "service_token_roles_required": True,
    "memcache_security_strategy": "MAC",
    "memcache_secret_key": "k",
}


def test_a_login_with_deprecated_options_guards_both_apis(deploy):
    site = deploy("api", keystone_authtoken=KEYSTONE)
    assert site.api.send("GET", "/v1/nodes").status_code == 401
    assert site.ha.send("GET", "/v1/segments").status_code == 401


def test_a_service_works_with_their_logging_notifications_and_queues(tmp_path, rabbitmq):
    theirs = {
        "DEFAULT": {
            "state_path": tmp_path,
            "transport_url": rabbitmq.url,
            "host": "with-a-queue-manager",
            "use_journal": True,
            "use_stderr": False,
            "auth_strategy": "noauth2",
        },
        "agent": {"image_download_source": "swift"},
        "oslo_concurrency": {"lock_path": tmp_path},
        "oslo_messaging_rabbit": {"use_queue_manager": True, "processname": "ironic-conductor"},
        "oslo_messaging_notifications": {
            "driver": "prometheus_exporter",
            "transport_url": "fake://",
        },
    }
    config = write_config(tmp_path / "ironic.conf", QUICK, theirs)
    # Without the journal's library, as in most virtual environments.
    (tmp_path / "systemd.py").write_text("raise ImportError")
    service = ServiceProcess("serve", tmp_path / "log", config, env={"PYTHONPATH": str(tmp_path)})
    try:
        api = service.ready().api
        path = f"/v1/nodes/{api.enroll()}/management/boot_device"
        eventually(lambda: api.send("GET", path).ok)
    finally:
        service.kill()
    for word in ("use_journal", "prometheus_exporter", "swift"):
        assert any(word in line for line in service.log.read_text().splitlines() if "WARN" in line)


@pytest.mark.parametrize(
    "theirs",
    [
        {"api": {"enable_ssl_api": True}, "ssl": {"cert_file": "c", "key_file": "k"}},
        {"DEFAULT": {"use_ssl": True, "ssl_cert_file": "c", "ssl_key_file": "k"}},
    ],
)
def test_an_api_that_had_tls_keeps_it(tmp_path, theirs):
    api = wiring.load_config([str(write_config(tmp_path / "theirs.conf", theirs))]).api
    assert (api.enable_ssl_api, api.cert_file, api.key_file) == (True, "c", "k")
