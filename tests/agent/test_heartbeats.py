import threading

import pytest

from baremetal_ha.sim.agent import Behaviour
from baremetal_ha.sim.agent.endpoint import Endpoint
from tests.harness.waiting import eventually

INFINIBAND = "80:00:02:08:fe:80:00:00:00:00:00:00:f4:52:14:03:00:7b:cb:a1"
URL = "https://127.0.0.1:9999"


def waiting_node(site, **fields):
    """A node in `clean hold`: an agent is expected and none has come, so the test can play it."""
    server = site.enroll("manage", **fields)
    hold = {"interface": "deploy", "step": "hold"}
    site.api.ask(server.node, "clean", clean_steps=[hold], disable_ramdisk=True)
    site.api.wait_for(server.node, provision_state="clean hold")
    return server


def look_up(site, server):
    return site.api.get("/v1/lookup", addresses=server.machine.macs[0])


def beat(site, server, **body):
    return site.api.send("POST", f"/v1/heartbeat/{server.node}", {"callback_url": URL} | body)


def test_lookup_skips_an_infiniband_address(site):
    server = waiting_node(site)

    found = site.api.get("/v1/lookup", addresses=f"{INFINIBAND},{server.machine.macs[0].upper()}")

    assert found["node"]["uuid"] == server.node
    assert site.api.send("GET", f"/v1/lookup?addresses={INFINIBAND}").status_code == 400


def test_lookup_finds_only_one_node_that_expects_an_agent(site):
    idle, first, second = site.enroll("manage"), waiting_node(site), waiting_node(site)

    def status(query, version="1.68"):
        headers = {"X-OpenStack-Ironic-API-Version": version}
        return site.api.send("GET", f"/v1/lookup?{query}", headers=headers).status_code

    assert status(f"node_uuid={first.node}") == 200
    assert status(f"node_uuid={first.node}", "1.21") == 404
    assert status(f"node_uuid={idle.node}") == 404
    assert status(f"addresses={first.machine.macs[0]},{second.machine.macs[0]}") == 404
    assert status("addresses=02:00:00:ff:ff:ff") == 404
    assert status("") == status("node_uuid=nonsense") == 400


def test_the_token_is_shown_once_and_no_secret_ever(site):
    info = {"image_source": "http://user:hunter2@images/disk?sig=hunter2", "configdrive": "hunter2"}
    info |= {"admin_pwd": "hunter2", "api-key": "hunter2", "share": "smb://user:hunter2@files/x"}
    info |= {"settings": [{"name": "SetupPassword", "value": "hunter2"}]}
    server = waiting_node(site, instance_info=info)

    first, second = look_up(site, server), look_up(site, server)

    token = first["config"]["agent_token"]
    assert len(token) >= 32
    assert second["config"]["agent_token"] == "******"
    for secret in (token, server.machine.password, "hunter2"):
        assert secret not in str(first["node"]) + str(second)
    assert token not in str(site.api.node(server.node))


def test_a_heartbeat_needs_the_token_and_the_same_url(site):
    server = waiting_node(site)
    assert beat(site, server, agent_token="").status_code == 400
    token = look_up(site, server)["config"]["agent_token"]

    assert beat(site, server).status_code == 400
    assert beat(site, server, agent_token="******").status_code == 400
    assert beat(site, server, agent_token=token).status_code == 202
    moved = beat(site, server, agent_token=token, callback_url="https://127.0.0.1:9998")
    assert moved.status_code == 400
    assert site.api.node(server.node)["driver_internal_info"]["agent_url"] == URL


def test_bad_heartbeats_are_refused_and_store_nothing(site):
    server = waiting_node(site)
    token = look_up(site, server)["config"]["agent_token"]

    for body in [
        {"callback_url": "http://127.0.0.1:9999"},
        {"callback_url": "https://"},
        {"callback_url": "https://[::1"},
        {"callback_url": "https://a..b:1"},
        {"callback_url": "https://127.0.0.1:99999"},
        {"callback_url": "https://127.0.0.1/\r\nHost: x"},
        {"agent_verify_ca": "not a certificate"},
        {"agent_verify_ca": "é"},
        {"agent_status": "bored"},
        {"agent_token": "é"},
    ]:
        assert beat(site, server, **{"agent_token": token} | body).status_code == 400, body
    assert "agent_url" not in site.api.node(server.node)["driver_internal_info"]


@pytest.mark.parametrize("target", ["rebooting", "power off"])
def test_a_reboot_and_a_needless_power_off_drop_the_token(site, target):
    server = site.enroll("manage", driver_info={"fast_track": True})
    if target == "rebooting":
        site.api.power(server.node, "power on")
    old = look_up(site, server)["config"]["agent_token"]

    site.api.power(server.node, target)

    assert beat(site, server, agent_token=old).status_code == 400
    assert look_up(site, server)["config"]["agent_token"] not in (old, "******")


def test_a_storm_of_heartbeats_runs_each_step_once(open_site):
    site = open_site(api={"ramdisk_heartbeat_timeout": 0.1})
    slow = Behaviour(seconds={"erase_devices_metadata": 0.3, "erase_devices": 0.3})

    server = site.available(automated_clean=True, behaviour=slow)

    assert server.step_names == ["erase_devices_metadata", "erase_devices"]


def test_an_agent_with_another_certificate_is_sent_nothing(open_site):
    site = open_site(agent={"unreachable_timeout": 0})
    server = site.enroll("manage", automated_clean=True, behaviour=Behaviour(hangs_on_boot=1))
    site.api.ask(server.node, "provide")
    eventually(lambda: server.ramdisks)
    called = threading.Event()
    impostor, other = (Endpoint(lambda *_: called.set(), tls=True) for _ in range(2))

    token = look_up(site, server)["config"]["agent_token"]
    beat(
        site,
        server,
        agent_token=token,
        callback_url=impostor.url,
        agent_verify_ca=other.certificate,
    )

    node = site.api.wait_for(server.node, provision_state="clean failed")
    impostor.close(), other.close()
    assert "is not trusted" in node["last_error"]
    assert not called.is_set()


def test_plain_http_works_where_it_is_allowed(open_site):
    site = open_site(agent={"require_tls": False})

    server = site.available(automated_clean=True, behaviour=Behaviour(uses_tls=False))

    assert len(server.steps_run) == 2
