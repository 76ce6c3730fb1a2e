import pytest
from hypothesis import given
from hypothesis import strategies as st

from baremetal_ha.recovery.segments.fit import Demand, Room, fit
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


sizes = st.lists(st.integers(1, 8), max_size=8)


@given(needs=sizes, free=sizes)
def test_no_host_is_overfilled_and_no_stranded_server_would_fit(needs, free):
    demands = [Demand(id=str(i), name="", resources={"VCPU": n}) for i, n in enumerate(needs)]
    left = {f"h{i}": n for i, n in enumerate(free)}

    result = fit(demands, [[Room(host=host, free={"VCPU": n}) for host, n in left.items()]])

    for server, host in result.moves.items():
        left[host] -= needs[int(server)]
    assert len(result.moves) + len(result.stranded) == len(needs)
    assert all(n >= 0 for n in left.values())
    assert all(needs[int(server.id)] > n for server in result.stranded for n in left.values())
