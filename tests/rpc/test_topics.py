"""Every method, called from another process with plain oslo.messaging, on RabbitMQ."""

import json
import logging
import os
import subprocess
import sys
from pathlib import Path

import pytest

from baremetal_ha.model.errors import NotFound
from baremetal_ha.rpc.client import TOPICS, Client
from baremetal_ha.sim.cloud import SimCloud
from tests.harness.instance_ha import Office, report_of
from tests.harness.records import make, new_mac, uuid_of
from tests.harness.servers import free_port
from tests.harness.switch import SWITCH_ID, OpenVSwitch, link
from tests.harness.waiting import eventually

HERE = Path(__file__).parent
EXTRA = [{"op": "add", "path": "/extra/a", "value": "b"}]
LOG_STEP = [{"interface": "vendor", "step": "log_passthrough"}]


class OtherService:
    """`other.get_node(node_id=...)` insists on success, and `refusal` on an error."""

    def __init__(self, url):
        command = [sys.executable, HERE / "other_service.py", url]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(command, text=True, **pipes)
        self.topics = {name: each.__name__.lower() for each in TOPICS for name in each.methods()}
        self.uncalled = set(self.topics)

    def send(self, method, arguments, how="call", version="1.0"):
        self.uncalled.discard(method)
        # Two topics have an update_port.
        topic = "conductor" if "port_id" in arguments else self.topics[method]
        line = json.dumps([topic, version, how, method, arguments])
        print(line, file=self.process.stdin, flush=True)
        reply = self.process.stdout.readline()
        assert "hunter2" not in reply
        return json.loads(reply)

    def refusal(self, method, **arguments):
        outcome = self.send(method, arguments)
        return f"{outcome['error']}: {outcome['message']}"

    def __getattr__(self, method):
        def call(**arguments):
            outcome = self.send(method, arguments)
            assert "result" in outcome, outcome
            return outcome["result"]

        return call


@pytest.fixture
def other(rabbitmq):
    service = OtherService(rabbitmq.url)
    yield service
    service.process.kill()
    service.process.wait()


@pytest.fixture
def switch():
    started = OpenVSwitch()
    started.vsctl("add-port br0 p1 tag=1 -- add-port br0 p2 tag=1 -- add-port br0 uplink tag=1")
    yield started
    started.stop()


def test_every_method_does_what_the_api_does(
    deploy, rack, rabbitmq, other, switch, tmp_path, caplog
):
    caplog.set_level(logging.DEBUG, "baremetal_ha")
    (tmp_path / "switches.conf").write_text(switch.section())
    networking = {"switch_config_file": tmp_path / "switches.conf"}
    with SimCloud() as cloud:
        office = Office(
            deploy,
            cloud,
            rack,
            DEFAULT={"transport_url": rabbitmq.url},
            api={"restrict_lookup": False},
            ironic_networking=networking | {"idle_network": "access/native_vlan=9"},
        )
        for kind in ("conductor", "engine", "networking"):
            office.deployment.start(kind)
        api = office.api
        # A call that is sent before anybody has listened on its topic is lost.
        with Client(rabbitmq.url, timeout=2) as client:
            eventually(lambda: _listens(client))
        example = [sys.executable, HERE.parents[1] / "examples" / "rpc_client.py"]
        environment = os.environ | {"TRANSPORT_URL": rabbitmq.url}
        with subprocess.Popen(example, env=environment, stdout=subprocess.PIPE, text=True) as run:
            for story in (records, life_cycle, management, agent, refusals):
                story(other, api, other.create_node(node={"driver": "fake-hardware"})["uuid"])
            media(other, api, rack)
            wiring(other, api, switch)
            recovery(other, office)
            assert "rpc-example is active" in run.communicate()[0]
        assert run.returncode == 0
        assert other.uncalled == set()
        office.deployment.stop()
    assert "RPC baremetal_ha.rpc.conductor.do_node_rescue: done" in caplog.text
    assert "hunter2" not in caplog.text


def _listens(client):
    for ask in (client.conductor.get_node, client.engine.get_notification):
        with pytest.raises(Exception, match=r"could not be found|No API service") as outcome:
            ask("nothing")
        if outcome.type is not NotFound:
            return False
    return True


def records(other, api, node):
    secret = [{"op": "add", "path": "/driver_info/a_password", "value": "hunter2"}]
    assert other.update_node(node_id=node, patch=secret)["driver_info"] == {"a_password": "******"}
    other.add_node_traits(node_id=node, traits=["CUSTOM_A"], replace=True)
    other.add_node_traits(node_id=node, traits=["CUSTOM_B", "CUSTOM_C"])
    other.remove_node_traits(node_id=node, traits=["CUSTOM_A", "CUSTOM_C"])
    other.remove_node_traits(node_id=node, traits=[])
    assert other.get_node(node_id=node)["traits"] == ["CUSTOM_B"]
    other.remove_node_traits(node_id=node)
    assert api.node(node)["traits"] == []

    other.change_node_power_state(node_id=node, new_state="power off")
    api.wait_for(node, power_state="power off", reservation=None)
    port = other.create_port(port={"node_uuid": node, "address": new_mac()})["uuid"]
    api.edit(node, network_interface="ironic-networking")
    other.vif_attach(node_id=node, vif_info={"id": "vif"})
    assert other.vif_list(node_id=node) == [{"id": "vif"}]
    other.vif_detach(node_id=node, vif_id="vif")
    group = make(api, "portgroups", node)
    moved = {"portgroup_id": uuid_of(group), "new_physical_network": "left"}
    assert other.update_portgroup_physical_network(**moved)["physical_network"] == "left"
    for kind, path in {
        "port": f"/v1/ports/{port}",
        "portgroup": group,
        "volume_connector": make(api, "volume/connectors", node),
        "volume_target": make(api, "volume/targets", node, properties={"auth_password": "hunter2"}),
    }.items():
        ident = {f"{kind.removeprefix('volume_')}_id": uuid_of(path)}
        assert getattr(other, f"update_{kind}")(**ident, patch=EXTRA)["extra"] == {"a": "b"}
        getattr(other, f"destroy_{kind}")(**ident)
        assert api.send("GET", path).status_code == 404

    other.create_allocation(allocation={"resource_class": "rare", "name": "wish"})
    eventually(lambda: other.get_allocation(allocation_id="wish")["state"] == "error")
    other.destroy_allocation(allocation_id="wish")
    other.destroy_node(node_id=node)
    assert other.refusal("get_node", node_id=node).startswith("NotFound")


def life_cycle(other, api, node):
    assert other.validate_driver_interfaces(node_id=node)["power"] == {"result": True}
    for method, arguments, state in [
        ("do_provisioning_action", {"action": "manage"}, "manageable"),
        ("inspect_hardware", {}, "manageable"),
        ("do_node_clean", {"clean_steps": LOG_STEP}, "manageable"),
        ("do_provisioning_action", {"action": "provide"}, "available"),
        ("do_node_deploy", {"configdrive": {"user_data": "x"}}, "active"),
        ("do_node_deploy", {"rebuild": True}, "active"),
        ("do_node_rescue", {"rescue_password": "hunter2"}, "rescue"),
        ("do_node_unrescue", {}, "active"),
    ]:
        before = api.node(node)["provision_updated_at"]
        getattr(other, method)(node_id=node, **arguments)
        after = api.settled(node)
        assert (after["provision_state"], after["last_error"]) == (state, None)
        assert after["provision_updated_at"] != before
    wait = [{"interface": "vendor", "step": "trigger_servicewait"}]
    other.do_node_service(node_id=node, service_steps=wait)
    api.wait_for(node, provision_state="service wait")
    for kind in ("clean", "deploy"):
        assert f"in no {kind} step" in other.refusal(f"continue_node_{kind}", node_id=node)
    other.continue_node_service(node_id=node)
    other.send("do_node_tear_down", {"node_id": node}, how="cast")
    api.wait_for(node, provision_state="available")


def management(other, api, node):
    on = {"node_id": node}
    other.change_node_boot_mode(**on, new_state="bios")
    api.wait_for(node, boot_mode="bios", reservation=None)
    other.change_node_secure_boot(**on, new_state=True)
    api.wait_for(node, secure_boot=True, reservation=None)
    other.set_boot_device(**on, device="pxe", persistent=True)
    assert other.get_boot_device(**on) == {"boot_device": "pxe", "persistent": True}
    assert other.get_supported_boot_devices(**on) == ["pxe"]
    (led,) = other.get_supported_indicators(**on, component="system")
    assert led["name"] == "led@system"
    other.set_indicator_state(**on, component="system", indicator="led", state="off")
    assert other.get_indicator_state(**on, component="system", indicator="led") == "off"
    other.set_console_mode(**on, enabled=True)
    assert other.get_console_information(**on)["console_enabled"]
    raid = {"logical_disks": [{"size_gb": 1, "raid_level": "1"}]}
    other.set_target_raid_config(**on, target_raid_config=raid)
    assert api.node(node)["target_raid_config"] == raid
    vendor = {"driver_method": "third_method_sync", "http_method": "POST", "info": {"bar": "meow"}}
    assert vendor["driver_method"] in other.get_node_vendor_passthru_methods(**on)
    assert other.vendor_passthru(**on, **vendor) is True
    assert "http_method" in other.refusal("vendor_passthru", **on, **vendor | {"http_method": "X"})
    driver = {"driver_name": "redfish"}
    assert "redfish_address" in other.get_driver_properties(**driver)
    assert "size_gb" in other.get_raid_logical_disk_properties(driver_name="fake-hardware")
    assert other.get_driver_vendor_passthru_methods(**driver) == {}
    assert "no vendor method" in other.refusal("driver_vendor_passthru", **driver, **vendor)


def agent(other, api, node):
    api.edit(node, deploy_interface="direct", automated_clean=True)
    api.post("/v1/ports", {"node_uuid": node, "address": new_mac()})
    api.move(node, "manage")
    api.ask(node, "provide")
    api.wait_for(node, provision_state="clean wait", reservation=None)
    token = other.get_node_with_token(node_id=node)["config"]["agent_token"]
    beat = {"node_id": node, "callback_url": f"https://127.0.0.1:{free_port()}"}
    assert "token" in other.refusal("heartbeat", **beat, agent_token="hunter2")
    other.heartbeat(**beat, agent_token=token)
    inventory = {"interfaces": [{"mac_address": new_mac()}]}
    assert other.refusal("continue_inspection", node_id=node, inventory=inventory).startswith(
        "NotFound"
    )


def refusals(other, api, node):
    assert "Invalid: get_node takes node_id" in other.refusal("get_node", node=node)
    assert "'node_id' must be str, not int" in other.refusal("get_node", node_id=7)
    assert "'rebuild' must be bool" in other.refusal("do_node_deploy", node_id=node, rebuild="no")
    assert other.refusal("destroy_node", node_id=f"{node}/ports").startswith("Invalid")
    assert other.refusal("do_node_rescue", node_id=node, rescue_password="hunter2").startswith(
        "Invalid"
    )
    huge = {"driver": "fake-hardware", "extra": {"a": "x" * 2**21}}
    assert other.refusal("create_node", node=huge).startswith("TooLarge")
    assert other.send("get_node", {"node_id": node}, version="1.1")["error"] == "UnsupportedVersion"


def media(other, api, rack):
    on = {"node_id": api.enroll("redfish", driver_info=rack.add("a", on=True).driver_info())}
    other.inject_nmi(**on)
    url = "http://127.0.0.1:1/a.iso"
    other.attach_virtual_media(**on, device_type="cdrom", image_url=url)
    assert url in [slot["image"] for slot in other.get_virtual_media(**on)]
    other.detach_virtual_media(**on, device_types=["cdrom"])
    assert url not in [slot["image"] for slot in other.get_virtual_media(**on)]


def wiring(other, api, switch):
    assert other.get_switches()["leaf1"]["switch_id"] == SWITCH_ID
    on = {"node_id": api.enroll(), "switch_id": SWITCH_ID}
    for name in ("p1", "p2"):
        make(api, "ports", on["node_id"], local_link_connection=link(name))
    other.update_port(**on, port_name="p1", native_vlan=100, allowed_vlans=[101])
    assert switch.vlans("p1") == [100, 101]
    other.reset_port(**on, port_name="p1")
    assert switch.vlans("p1") == [9]
    other.update_lag(**on, lag_name="bond1", members=["p1", "p2"], native_vlan=102)
    assert switch.vlans("bond1") == [102]
    other.delete_lag(**on, lag_name="bond1")
    assert switch.vlans("p2") == [9]
    assert "No port of node" in other.refusal(
        "update_port", **on, port_name="uplink", native_vlan=5
    )
    lag = {"lag_name": "uplink", "members": ["p1"], "native_vlan": 5}
    assert "error" in other.send("update_lag", on | lag)
    assert switch.vlans("uplink") == [1]


def recovery(other, office):
    office.host(office.segment(), "compute-1")
    report = report_of("compute-1", {"event": "STARTED", "process_name": "x"}, "PROCESS")
    uuid = other.process_notification(**report)["notification_uuid"]
    eventually(lambda: other.get_notification(notification_id=uuid)["status"] == "finished")
    assert other.refusal("process_notification", **report_of("nobody")).startswith("Invalid")
