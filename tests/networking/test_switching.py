import time

import pytest

from baremetal_ha.cluster.switches import SwitchClient
from baremetal_ha.db.queries.operations import OPERATIONS
from baremetal_ha.db.queries.ports import SWITCH_LOCKS
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.wiring import SwitchLock, Vlans, Wiring
from baremetal_ha.networking.ovs import OpenVSwitch
from baremetal_ha.sim.agent import Behaviour
from tests.harness.switch import SWITCH_ID, VLANS, bond, cabled_server, edit_port, link
from tests.harness.waiting import eventually

ACCESS = {"mode": "access", "native_vlan": 100}
TRUNK = {"mode": "trunk", "native_vlan": 100, "allowed_vlans": [101, 102]}
IDLE = [VLANS["idle"]]


def test_a_server_only_ever_boots_in_the_network_for_that_work(open_switched, switch):
    site = open_switched()
    server = cabled_server(
        site,
        "p1",
        TRUNK | {"mtu": 9000},
        inspect_interface="agent",
        driver_info={"cleaning_network": "trunk/native_vlan=11/allowed_vlans=20-21"},
    )
    boots = []
    server.machine.on_boot(lambda boot: boots.append(switch.vlans("p1")))
    tenant, wait = (
        [100, 101, 102],
        [{"interface": "deploy", "step": "wait", "args": {"seconds": 0}}],
    )
    for verb, body, booted_in, ends_in in [
        ("inspect", {}, [[10]], IDLE),
        ("clean", {"clean_steps": wait}, [[11, 20, 21]], IDLE),
        ("provide", {}, [], IDLE),
        ("active", {}, [[12], tenant], tenant),
        ("rescue", {"rescue_password": "s3cret"}, [[13]], tenant),
        ("unrescue", {}, [tenant], tenant),
        ("service", {"service_steps": wait}, [[14], tenant], tenant),
        ("deleted", {}, [], IDLE),
    ]:
        boots.clear()
        site.api.move(server.node, verb, **body)
        assert (boots, switch.vlans("p1")) == (booted_in, ends_in), verb
        mtu = switch.vsctl("get Interface p1 mtu_request")
        assert mtu == ("9000" if ends_in == tenant else "[]")
    assert switch.vlans("p2") == [1]


def test_a_lag_is_built_for_the_tenant_and_dissolved_afterwards(open_switched, switch):
    site = open_switched(idle_network="", settings={"native_vlan": 7})
    server = cabled_server(site, "p1")
    bond(site, server, "bond7", "p2", **TRUNK, aggregation_mode="lacp")

    site.api.move(server.node, "provide", "active")

    assert switch.vsctl("list-ports br0").split() == ["bond7", "p3", "p4"]
    assert switch.vlans("bond7") == [100, 101, 102]
    assert switch.vsctl("get Port bond7 lacp") == "active"

    site.api.move(server.node, "rebuild", "deleted")

    assert switch.vsctl("list-ports br0").split() == ["p1", "p2", "p3", "p4"]
    assert switch.vlans("p1") == switch.vlans("p2") == [7]


def test_a_bad_lag_fails_the_deployment_before_the_disk_is_written(open_switched):
    site = open_switched()
    server = cabled_server(site, "p1")
    bond(site, server, "bond7", "p2", **ACCESS, aggregation_mode="802.3ad")
    site.api.move(server.node, "provide")

    assert "aggregation_mode" in site.fail(server, "active")["last_error"]
    assert not server.disk_writes


def test_a_failed_deployment_goes_idle_but_an_untouched_instance_stays(open_switched, switch):
    site, behaviour = open_switched(), Behaviour()
    server = cabled_server(site, "p1", ACCESS, behaviour=behaviour)
    site.api.move(server.node, "provide", "active")
    site.api.edit(server.node, instance_info=site.instance_info | {"image_checksum": "0" * 64})

    site.fail(server, "rebuild")
    assert switch.vlans("p1") == [100]

    site.api.edit(server.node, instance_info=site.instance_info)
    behaviour.failures["write_image"] = "the disk is broken"
    site.fail(server, "rebuild")
    assert switch.vlans("p1") == IDLE


def test_a_refused_change_fails_the_step_until_the_port_is_put_right(open_switched, switch):
    site = open_switched({"allowed_vlans": "9-14, 100", "allowed_ports": "p[1-3], typo"})
    site.api.move(cabled_server(site, "p3", ACCESS).node, "provide", "active")
    server = cabled_server(site, "p1", ACCESS)
    site.api.move(server.node, "provide")
    for fields, cause in [
        ({"local_link_connection": link("p4")}, "p4 is not among the allowed_ports"),
        ({"local_link_connection": link("p3")}, "p3 of switch leaf1 is another node's"),
        ({"local_link_connection": link("typo")}, "has no port typo"),
        ({"local_link_connection": link("p1") | {"switch_id": "0" * 16}}, "No switch"),
        (
            {"local_link_connection": link("p1"), "extra": {"switchport": TRUNK}},
            "in step deploy.switch_to_tenant_network: VLAN 101 is not among",
        ),
    ]:
        _rewire(site, server, **fields)
        assert cause in site.fail(server, "active")["last_error"]
        assert server.running is None
    assert [switch.vlans(port) for port in ("p1", "p3", "p4")] == [IDLE, [100], [1]]

    _rewire(site, server, extra={"switchport": ACCESS})
    site.api.move(server.node, "active")

    (switch.home / "db.sock").unlink()
    site.api.ask(server.node, "deleted")
    assert "Switch leaf1 failed" in site.api.settled(server.node)["last_error"]


def _rewire(site, server, **fields):
    site.api.edit(server.node, maintenance=True)
    edit_port(site.api, server.port, **fields)
    site.api.edit(server.node, maintenance=False)


def test_bad_settings_are_refused_before_anything_happens(open_switched):
    site = open_switched()
    server = cabled_server(site, "p1")
    for fields, cause in [
        ({"extra": {"switchport": ACCESS | {"native_vlan": 4095}}}, "native_vlan: 4095"),
        ({"extra": {"switchport": ACCESS | {"allowed_vlans": [5]}}}, "only a trunk"),
        ({"extra": {"switchport": "100"}}, "not of type 'object'"),
        ({"extra": {"switchport": ACCESS}, "local_link_connection": {}}, "needs switch_id"),
        ({"local_link_connection": link("p1\nshutdown")}, "cannot name a switch port"),
        ({"local_link_connection": link("--help")}, "cannot name a switch port"),
    ]:
        edit_port(site.api, server.port, **fields)
        assert cause in site.api.get(f"/v1/nodes/{server.node}/validate")["network"]["reason"]
    site.api.edit(server.node, **{"driver_info/idle_network": "vlan 9"})
    reason = site.api.get(f"/v1/nodes/{server.node}/validate")["network"]["reason"]
    assert "access/native_vlan=10" in reason


def test_edits_reach_the_switch_but_a_machine_to_be_adopted_is_left_alone(open_switched, switch):
    site = open_switched(sync_interval=0.2)
    in_production, server = cabled_server(site, "p4"), cabled_server(site, "p1", ACCESS)
    site.api.move(in_production.node, "inspect")
    site.api.move(server.node, "provide")
    eventually(lambda: switch.vlans("p1") == IDLE)
    site.api.move(server.node, "active")

    _rewire(site, server, local_link_connection=link("p2"), extra={"switchport": TRUNK})

    eventually(lambda: switch.vlans("p2") == [100, 101, 102])
    assert switch.vlans("p1") == IDLE
    site.api.move(in_production.node, "adopt")
    assert switch.vlans("p4") == [1]


def test_changes_to_one_switch_take_turns(open_switched, switch, monkeypatch):
    set_port, inside, most = OpenVSwitch.set_port, [], []

    def watched(self, change):
        inside.append(change)
        time.sleep(0.1)  # Only widens the window in which an overlap would show.
        most.append(len(inside))
        set_port(self, change)
        inside.remove(change)

    monkeypatch.setattr(OpenVSwitch, "set_port", watched)
    site = open_switched()
    servers = [cabled_server(site, f"p{number}", ACCESS) for number in range(1, 5)]
    other = site.deployment.running("conductor")[0].service.membership.session
    turn = SwitchLock(switch="leaf1", session=other)
    site.deployment.db.write(lambda tx: SWITCH_LOCKS.insert(tx, turn))

    for server in servers:
        site.api.ask(server.node, "adopt")
    eventually(lambda: len(_awaiting(site, "leaf1 is busy")) == 4)
    assert not most
    site.deployment.db.write(SWITCH_LOCKS.delete_where)

    for server in servers:
        site.api.wait_for(server.node, provision_state="active")
    assert most == [1] * 4


def _awaiting(site, text):
    return [op for op in site.deployment.db.read(OPERATIONS.select) if text in (op.awaited or "")]


def test_another_service_finishes_a_change_whose_service_died(open_switched, switch, monkeypatch):
    site = open_switched()
    server = cabled_server(site, "p1")
    bond(site, server, "bond7", "p2", **ACCESS, aggregation_mode="static")
    (service,), set_lag, calls = site.deployment.running("networking"), OpenVSwitch.set_lag, []

    def fatal(self, change):
        set_lag(self, change)
        calls.append(change)
        service.die()

    monkeypatch.setattr(OpenVSwitch, "set_lag", fatal)
    site.api.move(server.node, "provide")
    site.api.ask(server.node, "active")
    eventually(service.dead.is_set)
    service.kill()
    eventually(lambda: _awaiting(site, "No networking service is running"))
    site.deployment.start("networking")

    site.api.wait_for(server.node, provision_state="active")
    assert len(calls) == 2 and switch.vlans("bond7") == [100]


def test_without_a_service_the_step_times_out_and_says_why(open_switched):
    site = open_switched(wait_timeout=0.1)
    server = cabled_server(site, "p1", automated_clean=True)
    site.deployment.running("networking")[0].stop()

    assert "No networking service is running" in site.fail(server, "provide")["last_error"]


def test_switches_are_listed_and_a_late_request_changes_nothing(open_switched, switch):
    site = open_switched({"allowed_vlans": "5-9"})
    client = SwitchClient(site.deployment.running("conductor")[0].runtime)
    late = {"node_uuid": cabled_server(site, "p1").node, "moment": "long ago", "idle_vlan": None}

    with pytest.raises(Conflict, match="has moved on"):
        client.update(Wiring(SWITCH_ID, "p1", Vlans(5)), **late)

    assert switch.vlans("p1") == [1]
    listed = client.switches()["leaf1"]
    assert (listed["switch_id"], listed["allowed_vlans"]) == (SWITCH_ID, "5-9")
