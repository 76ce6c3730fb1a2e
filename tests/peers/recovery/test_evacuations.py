"""The hard evacuations that the scenarios stage on the simulator, here against a real Nova."""

import pytest


def recover(site):
    site.cut("compute-1")
    recovery = site.report("compute-1")
    site.ends(recovery)
    return recovery


@pytest.fixture
def add_aggregate(site):
    made = []

    def add(name, *hosts):
        aggregate = site.nova.post("/os-aggregates", json={"aggregate": {"name": name}}).json()
        made.append(path := f"/os-aggregates/{aggregate['aggregate']['id']}")
        for host in hosts:
            site.nova.post(f"{path}/action", json={"add_host": {"host": host}})
        return path

    yield add
    for path in made:
        for host in site.nova.get(path).json()["aggregate"]["hosts"]:
            site.nova.post(f"{path}/action", json={"remove_host": {"host": host}})
        site.nova.delete(path)


def test_a_server_avoids_its_rivals_host_and_a_soft_group_spreads(site):
    site.start()
    body = {"server_group": {"name": "rivals", "policy": "anti-affinity"}}
    group = site.nova.post("/os-server-groups", json=body).json()["server_group"]["id"]
    hints = {"os:scheduler_hints": {"group": group}}
    moving, _ = (site.add_server(host, **hints) for host in ("compute-1", "compute-2"))
    soft = site.add_group("soft-anti-affinity", "compute-1", 2)

    recover(site)

    assert site.server(moving) == ("compute-3", "active", False)
    assert {site.server(server)[0] for server in soft} == {"compute-2", "compute-3"}


def test_a_server_that_is_stuck_stopping_arrives_stopped(site):
    site.start().configure(paused=True)
    server = site.add_server("compute-1")
    site.cut("compute-1")
    site.act(server, {"os-stop": None})
    recovery = site.report("compute-1")

    site.configure(paused=False)

    site.ends(recovery)
    host, state, locked = site.server(server)
    assert (host != "compute-1", state, locked) == (True, "stopped", False)


def test_an_engine_dies_with_servers_in_rebuild(site):
    site.start()
    servers = [site.add_server("compute-1") for _ in range(6)]
    # A destination that is frozen keeps its rebuilds waiting in the broker.
    site.set_service("compute-3", status="disabled")
    site.cut("compute-1")
    site.hang("compute-2")
    recovery = site.report("compute-1")
    site.until(lambda: any(site.evacuations(server) for server in servers))

    site.deployment.running("engine")[0].kill()
    site.mend("compute-2")
    site.deployment.start("engine")

    site.ends(recovery)
    site.assert_moved(*servers)
    assert [site.evacuations(server).count("done") for server in servers] == [1] * 6


@pytest.mark.parametrize("point", ["PUT .*os-services", " lock", "evacuate", "unlock"])
def test_an_engine_dies_as_nova_answers(rigged, point):
    site = rigged.start()
    servers = [site.add_server("compute-1") for _ in range(2)]
    # Only a server that does not simply run is locked.
    stopped = site.add_server("compute-1", vm_state="stopped")
    replace_engine = site.kill_engine_at(point)
    site.cut("compute-1")
    recovery = site.report("compute-1")

    replace_engine()

    site.ends(recovery)
    site.assert_moved(*servers)
    assert [site.evacuations(server) for server in servers] == [["done"]] * 2
    assert site.server(stopped)[1:] == ("stopped", False)


def test_servers_and_migrations_fill_several_pages(rigged):
    site = rigged.start()
    servers = [site.add_server("compute-1") for _ in range(5)]
    site.cloud.page_size = 2

    recover(site)

    site.assert_moved(*servers)
    paged = {seen.path.split("/")[-1] for seen in site.cloud.requests() if "marker" in seen.query}
    assert paged == {"detail", "os-migrations"}


def test_the_spare_joins_all_aggregates(site, add_aggregate):
    joining = {"add_reserved_host_to_aggregate": True}
    site.start(method="reserved_host", spares=["compute-2", "compute-3"], host_failure=joining)
    site.edit_host("compute-2", on_maintenance=True)
    aggregates = [add_aggregate(name, "compute-1") for name in "ab"]
    aggregates.append(add_aggregate("c", "compute-1", "compute-3"))
    server = site.add_server("compute-1")

    recover(site)

    assert site.server(server)[0] == "compute-3"
    for path in aggregates:
        assert sorted(site.nova.get(path).json()["aggregate"]["hosts"]) == [
            "compute-1",
            "compute-3",
        ]
