"""Ports and port groups."""

import pytest

from baremetal_ha.db.queries.ports import PORTS
from tests.harness.records import change, listed, make, new_mac, offer, uuid_of
from tests.harness.refusals import at, fault

LINK = {"switch_id": "0a:1b:2c:3d:4e:5f", "port_id": "Eth1/1"}


@pytest.fixture
def api(deploy):
    return deploy().api


def test_a_port_is_created_found_changed_and_deleted_with_its_node(deploy, either_database):
    api = deploy(**either_database).api
    node = api.enroll(name="n1")
    group = make(api, "portgroups", node)
    body = {"node_ident": "n1", "address": "52:54:00:AB:CD:EF", "portgroup_uuid": uuid_of(group)}

    answer = api.send("POST", "/v1/ports", body)
    port = answer.headers["Location"].removeprefix(api.url)

    assert answer.status_code == 201
    shown = api.get(port)
    assert (shown["address"], shown["node_uuid"]) == ("52:54:00:ab:cd:ef", node)
    assert shown["pxe_enabled"] is True
    assert "52:54:00:ab:cd:ef" in fault(offer(api, "ports", node, address=body["address"]), 409)
    assert change(api, port, name="left", pxe_enabled="False").json()["pxe_enabled"] is False
    assert api.get("/v1/ports/left")["uuid"] == uuid_of(port)
    api.delete(f"/v1/nodes/{node}")
    assert listed(api, "/v1/ports") == listed(api, "/v1/portgroups") == []


def test_filters_narrow_a_list_and_survive_paging(api):
    one, two = api.enroll(name="n1", shard="s1"), api.enroll(shard="s2")
    group = make(api, "portgroups", one, name="g1")
    member = make(api, "ports", one, portgroup_uuid=uuid_of(group), description="100% left")
    other = make(api, "ports", two, description="100 right")
    plain = make(api, "ports", one)

    assert listed(api, "/v1/ports", node="n1") == listed(api, "/v1/nodes/n1/ports/detail")
    assert listed(api, "/v1/ports", node_uuid=one) == [member, plain]
    assert listed(api, "/v1/ports", portgroup="g1") == listed(api, f"{group}/ports") == [member]
    assert listed(api, "/v1/ports", shard="s2,s3") == [other]
    assert "node, shard" in fault(api.send("GET", "/v1/nodes/n1/ports?shard=s2"), 403)
    assert listed(api, "/v1/ports", conductor_groups="elsewhere") == []
    assert listed(api, "/v1/ports", description_contains="0%") == [member]
    assert listed(api, "/v1/ports", address=api.get(other)["address"].upper()) == [other]
    assert listed(api, "/v1/portgroups", shard="s1") == listed(api, "/v1/nodes/n1/portgroups")
    following = api.get("/v1/ports", node="n1", limit=1)["next"].removeprefix(api.url)
    assert listed(api, following) == [plain]


def test_a_link_must_name_both_ends(api):
    node = api.enroll()
    for link, complaint in (
        ({"port_id": "1"}, "'switch_id' or 'hostname'"),
        ({"switch_id": LINK["switch_id"]}, "'port_id'"),
        (LINK | {"switch_id": "tor-1"}, "datapath ID"),
        (LINK | {"vlan": "7"}, "Unknown field 'vlan'"),
        ("Eth1/1", "JSON object"),
    ):
        assert complaint in fault(offer(api, "ports", node, local_link_connection=link), 400)


def test_links_follow_the_microversion(api):
    node = api.enroll()
    unmanaged = {"local_link_connection": {"network_type": "unmanaged"}}
    vtep = {"port_id": "1", "vtep-logical-switch": "a", "vtep-physical-switch": "b"}

    assert "1.64" in fault(offer(at(api, "1.63"), "ports", node, **unmanaged), 406)
    assert offer(at(api, "1.64"), "ports", node, **unmanaged).ok
    port = make(at(api, "1.90"), "ports", node, local_link_connection=vtep)
    assert at(api, "1.104").get(port)["local_link_connection"] == vtep
    for outside in (at(api, "1.89"), at(api, "1.105")):
        assert outside.get(port)["local_link_connection"] == {}
        assert "VTEP" in fault(offer(outside, "ports", node, local_link_connection=vtep), 406)


def test_a_smart_nic_needs_a_host_name(api):
    node = api.enroll()
    refused = offer(api, "ports", node, is_smartnic=True, local_link_connection=LINK)
    assert "hostname" in fault(refused, 400)
    link = {"port_id": "1", "hostname": "dpu-1"}
    assert offer(api, "ports", node, is_smartnic=True, local_link_connection=link).ok


def test_a_node_in_use_keeps_its_wiring_until_maintenance(deploy):
    d = deploy()
    api, node = d.api, d.api.enroll()
    port = make(api, "ports", node)
    api.move(node, "manage", "adopt")
    bound = {"tenant_vif_port_id": "vif-1"}
    d.db.write(lambda tx: PORTS.update(tx, PORTS.get(tx, uuid_of(port)), internal_info=bound))

    assert "has an instance" in fault(change(api, port, address=new_mac()), 409)
    assert "is active" in fault(change(api, port, local_link_connection=LINK), 409)
    assert "vif-1" in fault(change(api, port, node_uuid=api.enroll()), 409)
    assert "vif-1" in fault(api.send("DELETE", port), 409)
    assert change(api, port, extra={"rack": 2}).ok

    api.put(f"/v1/nodes/{node}/maintenance")
    assert change(api, port, local_link_connection=LINK).ok
    api.delete(port)


def test_a_reserved_node_takes_new_ports_but_no_changes(deploy):
    api = deploy(fake={"deploy_delay": 600}, conductor={"node_locked_retry_interval": 0.01}).api
    node = api.enroll()
    api.move(node, "manage", "provide")
    api.ask(node, "active")

    port = make(api, "ports", node)

    assert "locked" in fault(change(api, port, extra={"a": 1}), 409)
    assert "locked" in fault(api.send("DELETE", port), 409)


def test_a_group_and_its_ports_share_a_node_and_a_physical_network(api):
    node, elsewhere = api.enroll(), api.enroll()
    group = make(api, "portgroups", node)
    member = {"portgroup_uuid": uuid_of(group)}
    port = make(api, "ports", node, **member, physical_network="a")

    assert api.get(group)["physical_network"] == "a"
    assert "is on a" in fault(offer(api, "ports", node, **member, physical_network="b"), 409)
    assert "port's node" in fault(offer(api, "ports", elsewhere, **member), 400)
    assert "port's node" in fault(change(api, port, node_uuid=elsewhere), 400)
    assert "has ports" in fault(change(api, group, node_uuid=elsewhere), 400)
    assert "has ports" in fault(api.send("DELETE", group), 400)
    assert "on port group" in fault(change(api, port, physical_network="b"), 400)
    assert "is on a" in fault(change(at(api, "1.101"), port, physical_network="b"), 409)

    assert change(api, group, physical_network="b").ok
    assert api.get(port)["physical_network"] == "b"


def test_a_group_without_standalone_ports_has_none_that_boot(api):
    node = api.enroll()
    group = make(api, "portgroups", node)
    port = make(api, "ports", node, portgroup_uuid=uuid_of(group))

    assert "PXE" in fault(change(api, group, standalone_ports_supported=False), 409)
    assert change(api, port, pxe_enabled=False).ok
    assert change(api, group, standalone_ports_supported=False).ok
    assert "PXE" in fault(change(api, port, pxe_enabled=True), 409)


def test_a_group_always_has_a_mode(deploy):
    api = deploy(DEFAULT={"default_portgroup_mode": "802.3ad"}).api
    group = make(api, "portgroups", api.enroll())

    assert api.get(group)["mode"] == "802.3ad"
    assert "'mode'" in fault(change(api, group, mode=None), 400)


def test_a_patch_may_name_the_new_node(deploy):
    api = deploy().api
    port, other = make(api, "ports", api.enroll(name="a")), api.enroll(name="b")
    assert change(api, port, node_uuid="a").json()["updated_at"] is None
    assert change(api, port, node_uuid="b").json()["node_uuid"] == other
