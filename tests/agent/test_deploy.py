import base64
import gzip
import hashlib
import io
import json
import tarfile
import threading

import pycdlib
import pytest

from baremetal_ha.sim.agent import Behaviour
from tests.harness.provisioning import IMAGE, IMAGE_SHA256
from tests.harness.waiting import eventually


def gated(step):
    return Behaviour(gates={step: threading.Event()})


def sent(server, step):
    [found] = [each for each in server.steps_run if each["step"] == step]
    return found["args"]


@pytest.mark.parametrize("driver", ["redfish", "ipmi"])
def test_a_deployed_node_boots_its_image_and_keeps_no_trace_of_the_agent(site, driver):
    server = site.available(driver=driver)

    node = site.api.move(server.node, "active")

    assert (node["provision_state"], node["power_state"]) == ("active", "power on")
    assert server.disk_writes == [IMAGE_SHA256]
    assert server.running == IMAGE_SHA256
    assert [boot.device for boot in server.machine.boots] == ["pxe", "disk"]
    assert server.machine.boot_persistent
    assert server.disk.bootloader["target_boot_mode"] == "uefi"
    left = [key for key in node["driver_internal_info"] if "secret" in key or key == "agent_url"]
    assert left == []


def test_clients_see_the_steps_while_the_image_is_written(site):
    server = site.available(behaviour=gated("write_image"))
    site.api.ask(server.node, "active")
    eventually(lambda: server.steps_run)

    node = site.api.wait_for(server.node, provision_state="wait call-back", reservation=None)

    info = node["driver_internal_info"]
    assert node["deploy_step"]["step"] == "write_image"
    assert [(step["step"], step["priority"]) for step in info["deploy_steps"]] == [
        ("deploy", 100),
        ("write_image", 80),
        ("prepare_instance_boot", 60),
        ("tear_down_agent", 40),
        ("switch_to_tenant_network", 30),
        ("boot_instance", 20),
    ]
    assert info["agent_version"] == "13.0.0"
    assert {info[key] for key in info if "secret" in key} == {"******"}


def test_one_download_serves_many_nodes(site):
    servers = [site.available() for _ in range(4)]

    for server in servers:
        site.api.ask(server.node, "active")

    for server in servers:
        site.api.wait_for(server.node, provision_state="active")
        assert server.disk_writes == [IMAGE_SHA256]
    assert site.images.downloads["disk.img"] == site.images.downloads["deploy-ramdisk"] == 1


def test_an_api_on_another_host_serves_what_the_conductor_verified(open_site, tmp_path):
    site = open_site("api")
    site.deployment.start("conductor", pxe={"instance_master_path": tmp_path})
    server = site.available()

    site.api.move(server.node, "active")

    assert server.running == IMAGE_SHA256
    assert site.images.downloads["disk.img"] == 2


def test_with_download_source_http_the_agent_fetches_the_image_itself(site):
    listing = f"{hashlib.sha512(IMAGE).hexdigest()} *disk.img\n{'0' * 128} *other.img\n"
    info = site.instance_info | {
        "image_checksum": site.images.put("SHA512SUMS", listing.encode()),
        "image_download_source": "http",
    }
    server = site.available(instance_info=info, driver_info={"image_https_proxy": "http://p:3128"})

    site.api.move(server.node, "active")

    image_info = sent(server, "write_image")["image_info"]
    assert image_info["urls"] == [info["image_source"]]
    assert image_info["os_hash_algo"] == "sha512"
    assert image_info["proxies"] == {"https": "http://p:3128"}
    assert server.running == IMAGE_SHA256


def test_the_disk_is_written_once_when_the_conductor_dies_during_the_write(site):
    server = site.available(behaviour=gated("write_image"))
    site.api.ask(server.node, "active")
    eventually(lambda: server.steps_run)

    site.deployment.running("conductor")[0].kill()
    site.deployment.start("conductor")
    server.behaviour.gates["write_image"].set()

    node = site.api.wait_for(server.node, provision_state="active")
    assert server.step_names == ["write_image"]
    assert server.disk_writes == [IMAGE_SHA256]
    assert (node["reservation"], node["target_power_state"]) == (None, None)


def test_a_command_that_the_dead_conductor_never_recorded_is_found(site):
    server = site.available(behaviour=gated("write_image"))
    [conductor] = site.deployment.running("conductor")

    def die_once_the_command_is_sent(tx):
        if server.agent and len(server.agent.commands.results) > 1:
            conductor.die()

    conductor.before_commit = die_once_the_command_is_sent
    site.api.ask(server.node, "active")
    eventually(conductor.dead.is_set)
    conductor.kill()
    server.behaviour.gates["write_image"].set()
    eventually(lambda: server.disk_writes)
    site.deployment.start("conductor")

    site.api.wait_for(server.node, provision_state="active")
    assert server.disk_writes == [IMAGE_SHA256]


def test_a_command_whose_answer_is_lost_is_not_sent_again(site):
    server = site.available(behaviour=Behaviour(lost_answers={"deploy.execute_deploy_step"}))

    site.api.move(server.node, "active")

    assert server.behaviour.lost_answers == set()
    assert server.disk_writes == [IMAGE_SHA256]


def test_a_silent_agent_times_out_and_the_node_is_powered_off(site):
    server = site.available(behaviour=Behaviour(hangs_on_boot=1))
    site.api.ask(server.node, "active")
    site.api.wait_for(server.node, provision_state="wait call-back")
    eventually(lambda: server.ramdisks)

    site.deployment.clock.advance(1801)

    node = site.api.wait_for(server.node, provision_state="deploy failed")
    assert "timed out waiting for the agent's first heartbeat" in node["last_error"]
    assert not server.machine.is_on
    assert site.api.move(server.node, "active")["provision_state"] == "active"


def test_heartbeats_keep_a_long_write_alive_until_the_agent_dies(open_site):
    site = open_site(api={"ramdisk_heartbeat_timeout": 0.3})
    server = site.available(behaviour=gated("write_image"))
    site.api.ask(server.node, "active")
    eventually(lambda: server.steps_run)

    for _ in range(3):
        site.deployment.clock.advance(1000)
        then = site.deployment.clock.now().isoformat()
        eventually(
            lambda then=then: (
                site.api.node(server.node)["driver_internal_info"]["agent_last_heartbeat"] > then
            )
        )
    assert site.api.node(server.node)["provision_state"] == "wait call-back"
    server.stop()

    def failed():
        site.deployment.clock.advance(1000)
        return site.api.node(server.node)["last_error"]

    assert "agent" in eventually(failed)
    assert server.disk_writes == []


def test_a_boot_that_hangs_is_tried_again(open_site):
    site = open_site(pxe={"boot_retry_timeout": 600})
    server = site.available(behaviour=Behaviour(hangs_on_boot=1))
    site.api.ask(server.node, "active")
    site.api.wait_for(server.node, provision_state="wait call-back")
    eventually(lambda: server.ramdisks)

    site.deployment.clock.advance(601)

    site.api.wait_for(server.node, provision_state="active")
    assert [boot.device for boot in server.machine.boots] == ["pxe", "pxe", "disk"]


def test_a_failed_write_keeps_the_agents_message_and_logs(site):
    server = site.available(behaviour=Behaviour(failures={"write_image": "No suitable device"}))

    node = site.fail(server, "active")

    assert "deploy.write_image" in node["last_error"]
    assert "No suitable device" in node["last_error"]
    assert not server.machine.is_on
    [logs] = (site.deployment.home / "ramdisk-logs").iterdir()
    assert logs.name.startswith(server.node)
    with tarfile.open(logs) as archive:
        assert b"execute_deploy_step" in archive.extractfile("journal").read()


def test_a_failed_flash_keeps_its_power(site):
    flash = {"interface": "firmware", "step": "flash", "priority": 90}
    broken = Behaviour(extra_steps={"deploy": [flash]}, failures={"flash": "Half written"})
    server = site.available(behaviour=broken)

    assert "Half written" in site.fail(server, "active")["last_error"]
    assert server.machine.is_on


def test_an_agent_that_restarts_during_the_write_fails_the_deployment(site):
    server = site.available(behaviour=gated("write_image"), boot_interface="redfish-virtual-media")
    site.api.ask(server.node, "active")
    eventually(lambda: server.steps_run)

    server.agent.commands.results.clear()

    node = site.api.wait_for(server.node, provision_state="deploy failed")
    assert "the agent restarted" in node["last_error"]
    assert server.step_names == ["write_image"]


def test_a_rebuild_with_a_wrong_checksum_leaves_the_instance_running(site):
    server = site.available()
    site.api.move(server.node, "active")
    site.api.edit(server.node, **{"instance_info/image_checksum": "0" * 64})

    node = site.fail(server, "rebuild")

    assert "does not match its checksum" in node["last_error"]
    assert server.running == IMAGE_SHA256


def test_a_rebuild_writes_the_new_image(site):
    server = site.available()
    site.api.move(server.node, "active")
    digest = hashlib.sha256(b"newer").hexdigest()
    newer = {"image_source": site.images.put("new.img", b"newer"), "image_checksum": digest}
    site.api.edit(server.node, instance_info=newer)

    site.api.move(server.node, "rebuild")

    assert server.disk_writes == [IMAGE_SHA256, digest]
    assert server.running == digest


def test_a_config_drive_is_built_from_json(site):
    server = site.available()
    drive = {"meta_data": {"hostname": "web1"}, "user_data": "#cloud-config\n# café"}

    site.api.move(server.node, "active", configdrive=drive)

    iso = pycdlib.PyCdlib()
    iso.open_fp(io.BytesIO(gzip.decompress(base64.b64decode(server.disk.config_drive))))
    assert iso.pvd.volume_identifier.strip() == b"config-2"
    with iso.open_file_from_iso(rr_path="/openstack/latest/user_data") as file:
        assert file.read().decode() == drive["user_data"]
    with iso.open_file_from_iso(rr_path="/openstack/latest/meta_data.json") as file:
        assert json.loads(file.read())["hostname"] == "web1"


def test_a_config_drive_that_is_not_packed_fails_before_the_machine_boots(site):
    server = site.available()

    node = site.fail(server, "active", configdrive="bm90IGd6aXA=")

    assert "not gzipped" in node["last_error"]
    assert server.machine.boots == []


def test_a_partition_image_gets_its_layout_and_a_bootloader(open_site):
    site = open_site(agent={"enable_bios_bootloader_install": True})
    layout = {"image_type": "partition", "root_gb": "10", "swap_mb": 512, "ephemeral_gb": 2}
    hints = {"root_device": {"size": ">= 100", "rotational": False}}
    server = site.available(instance_info=site.instance_info | layout, properties=hints)

    node = site.api.move(server.node, "active")

    info = sent(server, "write_image")["image_info"]
    assert (info["root_mb"], info["swap_mb"], info["ephemeral_mb"]) == (10240, 512, 2048)
    assert server.steps_run[0]["node"]["properties"]["root_device"] == hints["root_device"]
    assert server.disk.bootloader["efi_system_part_uuid"] == "1234-ABCD"
    root = node["driver_internal_info"]["root_uuid_or_disk_id"]
    assert server.disk.bootloader["root_uuid"] == root

    site.api.edit(server.node, **{"instance_info/preserve_ephemeral": True})
    site.api.move(server.node, "rebuild")
    site.api.edit(server.node, **{"instance_info/root_gb": 20})
    moved = site.api.send("PUT", f"/v1/nodes/{server.node}/states/provision", {"target": "rebuild"})
    assert (moved.status_code, "would move the ephemeral" in moved.text) == (400, True)


def test_a_tear_down_that_cannot_power_off_still_withdraws_the_token_and_the_image(site):
    server = site.available(behaviour=gated("write_image"))
    site.api.ask(server.node, "active")
    eventually(lambda: server.steps_run)
    site.api.wait_for(server.node, provision_state="wait call-back")
    server.machine.quirks.ignores_power_off = True

    site.api.ask(server.node, "deleted")

    def given_up():
        site.deployment.clock.advance(61)
        return site.api.node(server.node)["provision_state"] == "error"

    eventually(given_up)
    assert "secret" not in str(site.api.node(server.node)["driver_internal_info"])


def test_bad_records_are_refused_with_their_cause(site):
    server = site.available()
    for change, cause in [
        ({"image_source": None}, "no image_source"),
        ({"image_source": "ftp://host/disk"}, "http://, https:// or file://"),
        ({"image_source": "http://[::1/disk"}, "not a valid URL"),
        ({"image_source": "file:///dev/zero"}, "file_url_allowed_paths"),
        ({"image_checksum": None}, "needs image_checksum"),
        ({"image_checksum": "abc"}, "not an MD5"),
        ({"image_checksum": ["a"]}, "must be text"),
        ({"image_type": "partition"}, "needs root_gb"),
        ({"image_type": "partition", "root_gb": -1}, "not a whole number"),
        ({"swap_mb": 1}, "whole-disk image cannot"),
        ({"root_device": {"colour": "red"}}, "unknown root device hint"),
        ({"root_device": {"size": "big"}}, "size"),
        ({"image_download_source": "swift"}, "not local or http"),
        ({"capabilities": {"boot_mode": "efi"}}, "not bios or uefi"),
    ]:
        site.api.edit(server.node, instance_info=site.instance_info | change)
        path = f"/v1/nodes/{server.node}/states/provision"
        response = site.api.send("PUT", path, {"target": "active"})
        assert (response.status_code, cause in response.text) == (400, True), response.text
    assert server.machine.boots == []


def test_in_band_deploy_steps_run_at_their_priority(site):
    tune = {"interface": "deploy", "step": "tune", "priority": 50, "reboot_requested": True}
    server = site.available(behaviour=Behaviour(extra_steps={"deploy": [tune]}))
    files = {"files": [{"path": "/etc/motd", "content": "aGk="}]}
    inject = {"interface": "deploy", "step": "inject_files", "priority": 70, "args": files}

    site.api.move(server.node, "active", deploy_steps=[inject])

    assert server.step_names == ["write_image", "inject_files", "tune"]
    assert sent(server, "inject_files") == files
    assert [boot.device for boot in server.machine.boots] == ["pxe", "pxe", "disk"]
    assert server.machine.boot_device == "disk"


@pytest.mark.parametrize("priority", [30, 150])
def test_an_in_band_step_outside_the_agents_time_fails_before_any_write(site, priority):
    server = site.available()
    step = {"interface": "deploy", "step": "inject_files", "priority": priority, "args": {}}

    node = site.fail(server, "active", deploy_steps=[step])

    assert "41 to 99" in node["last_error"]
    assert server.steps_run == []


def test_an_agent_that_will_not_shut_down_loses_its_power(open_site):
    site = open_site(agent={"soft_power_off_timeout": 0.2})
    server = site.available(behaviour=Behaviour(ignores_power_off=True))

    site.api.move(server.node, "active")

    names = [result["command_name"] for result in server.agent.commands.results]
    assert names[-2:] == ["sync", "power_off"]
    assert server.machine.actions[-2:] == ["ForceOff", "On"]


def test_a_node_that_may_not_be_powered_off_is_only_rebooted(site):
    server = site.available(disable_power_off=True)

    site.api.move(server.node, "active")

    assert server.running == IMAGE_SHA256
    assert "ForceOff" not in server.machine.actions
    assert server.agent.commands.results[-1]["command_name"] == "lockdown"


def test_secure_boot_lasts_as_long_as_the_instance(site):
    info = site.instance_info | {"capabilities": '{"secure_boot": "true"}'}
    server = site.available(instance_info=info)

    site.api.move(server.node, "active")
    assert server.machine.secure_boot

    site.api.move(server.node, "deleted")
    assert not server.machine.is_on
    site.api.power(server.node, "power on")
    assert not server.machine.secure_boot


def test_autodetect_picks_bootc_for_a_container(site):
    info = {"image_source": "oci://registry.example/os:1", "image_pull_secret": "c2VjcmV0"}
    server = site.available(instance_info=info)

    site.api.move(server.node, "active")

    assert server.running == info["image_source"]
    secret = sent(server, "execute_bootc_install")["oci_pull_secret"]
    assert base64.b64decode(secret) == b"c2VjcmV0"


def test_custom_agent_runs_only_the_agents_own_steps(site):
    install = {"interface": "deploy", "step": "install_os", "priority": 0}
    server = site.available(
        deploy_interface="custom-agent",
        instance_info={},
        behaviour=Behaviour(extra_steps={"deploy": [install]}),
    )

    site.api.move(server.node, "active", deploy_steps=[install | {"priority": 80, "args": {}}])

    assert server.step_names == ["install_os"]
    assert server.machine.boots[-1].device == "disk"
