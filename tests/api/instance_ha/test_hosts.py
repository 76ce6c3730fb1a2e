from tests.harness.instance_ha import fault, report_of
from tests.harness.waiting import eventually


def path_of(host):
    return f"/v1/segments/{host['failover_segment_id']}/hosts/{host['uuid']}"


def test_a_host_has_masakaris_fields(office):
    segment = office.segment()
    host = office.host(segment, "c1", reserved="True")

    assert office.ha.get(path_of(host)) == {"host": host}
    assert host == {
        "id": 1,
        "uuid": host["uuid"],
        "name": "c1",
        "type": "COMPUTE",
        "control_attributes": "SSH",
        "reserved": True,
        "on_maintenance": False,
        "failover_segment_id": segment["uuid"],
        "failover_segment": segment,
        "created_at": host["created_at"],
        "updated_at": None,
        "deleted_at": None,
        "deleted": False,
    }


def test_a_host_belongs_to_one_segment(office):
    host, other = office.host(office.segment(), "c1"), office.segment("other")
    hosts = f"/v1/segments/{other['uuid']}/hosts"
    again = {"host": {"name": "c1", "type": "COMPUTE", "control_attributes": ""}}

    assert office.ha.send("POST", hosts, again).status_code == 409
    assert office.ha.get(hosts) == {"hosts": []}
    for method in ("GET", "PUT", "DELETE"):
        assert office.ha.send(method, f"{hosts}/{host['uuid']}", again).status_code == 404


def test_hosts_are_filtered(office):
    segment = office.segment()
    office.host(segment, "a", reserved=True)
    office.host(segment, "b", on_maintenance=True, type="EDGE")

    def names(**query):
        found = office.ha.get(f"/v1/segments/{segment['uuid']}/hosts", **query)["hosts"]
        return "".join(host["name"] for host in found)

    assert names() == names(control_attributes="SSH") == "ba"
    assert names(reserved="true") == names(name="a") == "a"
    assert names(on_maintenance="yes") == names(type="EDGE") == "b"


def test_without_nova_a_host_gets_503_and_is_not_stored(office):
    office.segment()
    office.cloud.add_host("c1")
    office.cloud.spoil("os-services", status=500)
    body = {"host": {"name": "c1", "type": "COMPUTE", "control_attributes": ""}}

    status, message = fault(office.ha.send("POST", "/v1/segments/rack/hosts", body))

    assert (status, "Nova" in message) == (503, True)
    assert office.ha.get("/v1/hosts") == {"hosts": []}


def test_an_unknown_name_gets_a_400_that_names_it(office):
    segment = office.segment()
    for name in ("c1.dc.example", "c10", "c1.lab.example"):
        host = office.host(segment, name)
    short = {"host": {"name": "c1", "type": "COMPUTE", "control_attributes": ""}}

    for response in (
        office.ha.send("POST", f"/v1/segments/{segment['uuid']}/hosts", short),
        office.ha.send("PUT", path_of(host), short),
        office.ha.send("POST", "/v1/notifications", report_of("c1")),
    ):
        status, message = fault(response)
        assert (status, "named c1." in message) == (400, True)
    assert office.ha.get("/v1/notifications") == {"notifications": []}


def test_only_the_stored_link_is_fenced(office):
    node = office.node("c1", powers="c1.dc.example")
    office.node("c10")
    segment = office.segment()
    for name in ("c1.dc.example", "c10", "c1.lab.example"):
        office.host(segment, name)
    linked = {h["name"]: h["node_name"] for h in office.ha.get("/v1/hosts")["hosts"]}
    assert linked == {"c1.dc.example": None, "c10": "c10", "c1.lab.example": None}

    office.ha.put("/v1/hosts/c1.dc.example/link", {"link": {"node": "c1"}})
    office.deployment.start("engine")
    office.cloud.hosts["c1.dc.example"].hang()
    office.wait_for(office.report("c1.dc.example"), "finished")

    assert office.protection("c1.dc.example")["node_uuid"] == node
    assert [machine.actions for machine in office.rack] == [["ForceOff"], []]


def test_a_rename_moves_the_link_to_the_node_of_the_new_name(office):
    office.node("c1")
    second = office.node("c2")
    host = office.host(office.segment(), "c1")

    office.ha.put(path_of(host), {"host": {"name": "c2"}})

    assert office.protection("c2")["node_uuid"] == second
    assert office.api.send("DELETE", "/v1/nodes/c1").status_code == 204


def test_deleting_a_segment_frees_the_nodes_of_its_hosts(office):
    office.node("c1")
    office.host(office.segment(), "c1")
    assert not office.api.send("DELETE", "/v1/nodes/c1").ok

    office.ha.delete("/v1/segments/rack")

    assert office.api.send("DELETE", "/v1/nodes/c1").status_code == 204


def test_during_a_recovery_only_its_own_host_is_frozen(office):
    office.node("c1")
    segment = office.segment()
    failed, other = office.host(segment, "c1"), office.host(segment, "c2")
    office.report("c1")
    change = {"host": {"reserved": True}}

    assert office.ha.send("PUT", path_of(failed), change).status_code == 409
    assert office.ha.send("DELETE", path_of(failed)).status_code == 409
    assert office.ha.send("DELETE", "/v1/hosts/c1/link").status_code == 409
    assert office.ha.put(path_of(other), change)["host"]["reserved"] is True


def test_a_fenced_host_leaves_maintenance_only_by_a_release(office):
    office.node("c1")
    segment = office.segment()
    host = office.host(segment, "c1")
    office.host(segment, "c2")
    office.deployment.start("engine")
    office.rack["c1"].cut_power()
    [recovery] = eventually(lambda: office.ha.get("/v1/recoveries")["recoveries"])
    office.wait_for(recovery["uuid"], "finished")

    for response in (
        office.ha.send("PUT", path_of(host), {"host": {"on_maintenance": False}}),
        office.ha.send("DELETE", path_of(host)),
        office.ha.send("DELETE", "/v1/segments/rack"),
    ):
        status, message = fault(response)
        assert (status, "release" in message.lower()) == (409, True)
    assert office.protection("c1")["held_by"] == recovery["uuid"]
