import pytest

from tests.harness.waiting import eventually

GIB = 1024


def build(office, method="auto", spares=(), **memory):
    segment = office.segment(recovery_method=method)
    for name, gib in memory.items():
        office.cloud.add_host(name, memory_mb=gib * GIB).disabled = name in spares
        office.host(segment, name, reserved=name in spares)


def forecast(office):
    hosts = office.ha.get("/v1/segments/rack/capacity")["capacity"]["hosts"]
    return {host["host"]: host for host in hosts}


def test_the_forecast_names_the_server_that_a_real_recovery_strands(open_office):
    office = open_office(host_failure={"evacuation_backoff": 0})
    build(office, c1=16, c2=8)
    office.cloud.add_server("c2", memory_mb=2 * GIB)
    small = office.cloud.add_server("c1", "small", memory_mb=4 * GIB)
    office.cloud.add_server("c1", "vital", memory_mb=4 * GIB, metadata={"HA_Priority": "5"})

    capacity = office.ha.get("/v1/segments/rack/capacity")["capacity"]

    reason = "no host has room for it; the nearest lacks 4096 MEMORY_MB"
    stranded = [{"id": small.id, "name": "small", "reason": reason}]
    assert capacity == {
        "fits": False,
        "room": {
            "survive_failures": 1,
            "survived": 0,
            "shortfall": f"If c1 fails, 1 server has nowhere to go: small ({reason}).",
        },
        "hosts": [
            {"host": "c1", "servers": 2, "fits": False, "destinations": {"c2": 1}}
            | {"stranded": stranded},
            {"host": "c2", "servers": 1, "fits": True, "destinations": {"c1": 1}, "stranded": []},
        ],
    }
    office.deployment.start("engine")
    office.cloud.hosts["c1"].cut()
    path = f"/v1/recoveries/{office.report('c1')}"
    eventually(lambda: "wait for host c1" in (office.ha.get(path)["recovery"]["awaiting"] or ""))
    [waiting] = office.ha.get(f"{path}/waiting_servers")["servers"]
    assert (waiting["instance_name"], "No valid host" in waiting["reason"]) == ("small", True)
    assert [s.name for s in office.cloud.servers.values() if s.host == "c1"] == ["small"]


@pytest.mark.parametrize(
    ("method", "destinations"),
    [
        ("auto", {"c2": 2}),
        ("reserved_host", {"spare": 2}),
        ("auto_priority", {"c2": 2, "spare": 1}),
        ("rh_priority", {"c2": 1, "spare": 2}),
    ],
)
def test_each_method_has_its_own_destinations(office, method, destinations):
    build(office, method, spares=["spare"], c1=16, c2=8, spare=8)
    for _ in range(3):
        office.cloud.add_server("c1", memory_mb=4 * GIB)
    assert forecast(office)["c1"]["destinations"] == destinations


def test_a_host_that_is_down_has_no_room(office):
    build(office, c1=8, c2=8)
    office.cloud.add_server("c1")
    office.cloud.hosts["c2"].forced_down = True
    [stranded] = forecast(office)["c1"]["stranded"]
    assert stranded["reason"] == "no other host may take servers"


@pytest.mark.parametrize(("policy", "peer_on"), [("anti-affinity", "c2"), ("affinity", "c1")])
def test_server_groups_can_strand_a_server(office, policy, peer_on):
    build(office, c1=8, c2=8)
    office.cloud.add_server_group(policy, [office.cloud.add_server(h) for h in ("c1", peer_on)])
    assert f"its {policy} group" in forecast(office)["c1"]["stranded"][0]["reason"]


def test_servers_that_would_not_be_moved_need_no_room(open_office):
    office = open_office(host_failure={"evacuate_all_instances": False})
    build(office, c1=16, c2=1)
    office.cloud.add_server("c1", memory_mb=8 * GIB, metadata={})
    assert forecast(office)["c1"]["fits"]


def reason_on_c1(office):
    return "".join(server["reason"] for server in forecast(office)["c1"]["stranded"])


def test_an_anti_affinity_group_may_allow_several_members_on_a_host(office):
    build(office, c1=8, c2=8)
    members = [office.cloud.add_server(host) for host in ("c1", "c1", "c2")]
    office.cloud.add_server_group("anti-affinity", members).rules["max_server_per_host"] = 2
    found = forecast(office)["c1"]
    assert (found["destinations"], len(found["stranded"])) == ({"c2": 1}, 1)


@pytest.mark.parametrize(
    ("need", "goes_to"), [("required", {"small": 1}), ("forbidden", {"large": 1})]
)
def test_a_server_goes_only_where_its_traits_allow(office, need, goes_to):
    build(office, c1=8, small=8, large=16, largest=32)
    for name in {"required": ["c1", "small"], "forbidden": ["largest"]}[need]:
        office.cloud.hosts[name].traits.add("CUSTOM_FAST")
    office.cloud.add_server("c1", extra_specs={"trait:CUSTOM_FAST": need})
    assert forecast(office)["c1"]["destinations"] == goes_to


@pytest.mark.parametrize(
    ("specs", "metadata", "words"),
    [
        ({"aggregate_instance_extra_specs:ssd": "true"}, {"ssd": "true"}, "with ssd=true"),
        ({"generation": ">= 10"}, {"generation": "9, 11"}, "with generation=>= 10"),
        ({}, {"filter_tenant_id_2": "{project}"}, "is in an aggregate of project"),
    ],
)
def test_an_aggregate_keeps_its_servers(office, specs, metadata, words):
    build(office, c1=8, c2=8)
    server = office.cloud.add_server("c1", extra_specs=specs)
    aggregate = office.cloud.add_aggregate("special", ["c1"])
    aggregate.metadata = {k: v.format(project=server.project_id) for k, v in metadata.items()}
    assert words in reason_on_c1(office)
    aggregate.hosts.append("c2")
    assert forecast(office)["c1"]["fits"]


@pytest.mark.parametrize(
    ("metadata", "words"),
    [
        ({"filter_tenant_id": "another"}, "no other host is open to all projects"),
        ({"trait:CUSTOM_LICENSED": "required"}, "kept for other flavors"),
    ],
)
def test_an_aggregate_keeps_other_servers_out(office, metadata, words):
    build(office, c1=8, c2=8)
    office.cloud.add_server("c1")
    office.cloud.add_aggregate("special", ["c2"]).metadata = metadata
    assert words in reason_on_c1(office)


def test_a_filter_that_the_servers_own_host_would_fail_is_taken_to_be_off(office):
    build(office, c1=8, c2=8)
    office.cloud.add_server("c1", extra_specs={"aggregate_instance_extra_specs:ssd": "true"})
    assert forecast(office)["c1"]["fits"]


@pytest.mark.parametrize(
    ("newest", "zone", "fits"), [(96, "east", False), (96, None, True), (95, None, False)]
)
def test_a_server_stays_in_its_zone_unless_nova_says_that_it_need_not(
    office, monkeypatch, newest, zone, fits
):
    monkeypatch.setattr("baremetal_ha.sim.cloud.nova_views.NEWEST", newest)
    build(office, c1=8, c2=8)
    office.cloud.add_aggregate("east", ["c1"], "east")
    office.cloud.add_server("c1", zone=zone)
    assert reason_on_c1(office) == ("" if fits else "no other host is in availability zone east")
