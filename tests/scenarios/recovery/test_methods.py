"""Where the servers go, by the segment's recovery method."""

import pytest


def recover(site, status="finished"):
    site.cut("compute-1")
    recovery = site.report("compute-1")
    site.ends(recovery, status)
    return recovery


@pytest.mark.parametrize(
    ("method", "destination"),
    [
        ("auto", "compute-2"),
        ("auto_priority", "compute-2"),
        ("reserved_host", "compute-3"),
        ("rh_priority", "compute-3"),
    ],
)
def test_each_method_has_its_first_choice(site, method, destination):
    site.start(method=method, spares=["compute-3"])
    server = site.add_server("compute-1")

    recovery = recover(site)

    assert site.server(server) == (destination, "active", False)
    assert site.vmoves(recovery)[server]["dest_host"] == destination
    spare_used = destination == "compute-3"
    assert site.host("compute-3")["reserved"] != spare_used
    assert (site.service("compute-3")["status"] == "enabled") == spare_used


def test_auto_priority_falls_back_to_a_spare_in_the_same_vmove(site):
    site.start(2, method="auto_priority", spares=["compute-2"])
    server = site.add_server("compute-1")

    recovery = recover(site)

    site.assert_moved(server)
    assert site.vmoves(recovery)[server]["status"] == "succeeded"


def test_rh_priority_without_a_spare_lets_nova_choose(site):
    site.start(method="rh_priority")
    server = site.add_server("compute-1")

    recover(site)

    site.assert_moved(server)


def test_reserved_host_without_a_spare_restarts_in_place_and_says_why(site):
    site.start(method="reserved_host")
    server = site.add_server("compute-1")

    assert site.said(recover(site), "no spare")
    assert site.server(server) == ("compute-1", "active", False)


def test_what_one_spare_cannot_take_goes_to_the_next_and_then_anywhere(simulated):
    for name in ("compute-2", "compute-3"):
        simulated.plug_in(name, vcpus=1)
    site = simulated.start(4, method="rh_priority", spares=["compute-2", "compute-3"])
    servers = [site.add_server("compute-1") for _ in range(3)]

    recover(site)

    site.assert_moved(*servers)
    assert {site.server(s)[0] for s in servers} == {"compute-2", "compute-3", "compute-4"}


def test_two_failures_never_take_the_same_spare(site, either_database):
    spares = ["compute-3", "compute-4"]
    site.start(4, method="reserved_host", spares=spares, **either_database)
    site.deployment.start("engine")
    site.configure(paused=True)
    servers = [site.add_server(name) for name in ("compute-1", "compute-2")]
    site.cut("compute-1")
    site.cut("compute-2")
    recoveries = [site.report("compute-1"), site.report("compute-2")]

    site.configure(paused=False)

    for recovery in recoveries:
        site.ends(recovery)
    assert sorted(site.server(server)[0] for server in servers) == spares


def test_the_spare_joins_all_aggregates_and_one_on_maintenance_is_not_used(simulated):
    site = simulated.start(
        method="reserved_host",
        spares=["compute-2", "compute-3"],
        host_failure={"add_reserved_host_to_aggregate": True},
    )
    site.edit_host("compute-2", on_maintenance=True)
    aggregates = [site.cloud.add_aggregate(name, ["compute-1"]) for name in "abc"]
    other = site.cloud.add_aggregate("other", ["compute-2"])
    # It joins the first after the list was read, so that Nova answers 409.
    site.cloud.spoil(
        "GET .*os-aggregates", times=1, then=lambda _: aggregates[0].hosts.append("compute-3")
    )
    server = site.add_server("compute-1")

    recover(site)

    assert site.server(server)[0] == "compute-3"
    assert [aggregate.hosts for aggregate in aggregates] == [["compute-1", "compute-3"]] * 3
    assert other.hosts == ["compute-2"]
    assert site.host("compute-2")["reserved"]
