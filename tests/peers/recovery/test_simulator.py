"""The same requests go to the simulated Nova and to the real one, and must end alike."""

import pytest

from baremetal_ha import conf
from baremetal_ha.cloud.clients import Cloud
from baremetal_ha.sim.cloud import SimCloud, Timing
from tests.harness.deployment import write_config
from tests.harness.simulated_site import SimulatedSite
from tests.harness.waiting import eventually


@pytest.fixture(params=["simulator", "nova"])
def cloud(request, deploy, rack):
    if request.param == "nova":
        yield request.getfixturevalue("site")
        return
    with SimCloud(Timing(rebuild=1)) as simulator:
        site = SimulatedSite(deploy, simulator, rack)
        for number in (1, 2, 3):
            site.plug_in(f"compute-{number}")
        yield site


def act(cloud, server, action, version="2.73", **arguments):
    path, body = f"/servers/{server}/action", {action: arguments or None}
    if action == "evacuate":
        body[action] = arguments
    return cloud.nova.post(path, json=body, microversion=version, raise_exc=False).status_code


def fail_host(cloud):
    cloud.cut("compute-1")
    cloud.set_service("compute-1", forced_down=True, status="disabled")


def migrations(cloud, server):
    found = cloud.nova.get(f"/os-migrations?instance_uuid={server}").json()["migrations"]
    return [migration["status"] for migration in sorted(found, key=lambda m: m["id"])]


def outcome(cloud, server):
    """Its evacuation records, whether it has moved, and its state."""
    eventually(lambda: not {"accepted", "pre-migrating"} & set(migrations(cloud, server)), 300)
    path = f"/servers/{server}"
    eventually(lambda: not cloud.nova.get(path).json()["server"]["OS-EXT-STS:task_state"], 300)
    host, state, _ = cloud.server(server)
    return migrations(cloud, server), host != "compute-1", state


def test_which_states_are_evacuated_and_how_they_arrive(cloud):
    states = ("active", "stopped", "error", "paused")
    servers = {state: cloud.add_server("compute-1", vm_state=state) for state in states}
    newer = cloud.add_server("compute-1")
    assert act(cloud, servers["active"], "evacuate") == 400
    fail_host(cloud)

    assert act(cloud, newer, "evacuate", host="compute-1") == 400
    assert act(cloud, newer, "evacuate", host="compute-9") == 404
    assert act(cloud, newer, "evacuate", "2.95") == 200
    assert [act(cloud, server, "evacuate") for server in servers.values()] == [200, 200, 200, 409]

    assert {state: outcome(cloud, server) for state, server in servers.items()} == {
        "active": (["done"], True, "active"),
        "stopped": (["done"], True, "stopped"),
        "error": (["done"], True, "active"),
        "paused": ([], False, "paused"),
    }
    assert outcome(cloud, newer) == (["done"], True, "stopped")
    path = f"/os-services/{cloud.service('compute-1')['id']}"
    assert cloud.nova.put(path, json={"forced_down": False}, raise_exc=False).status_code == 400
    cloud.mend("compute-1")
    eventually(lambda: migrations(cloud, newer) == ["completed"], 300)


def test_diagnostics_tell_whether_a_guest_runs(cloud, tmp_path):
    options = write_config(tmp_path / "nova.conf", {"nova": cloud._options["nova"]})
    nova = Cloud(conf.load([str(options)])).compute
    servers = [cloud.add_server("compute-1", vm_state=state) for state in ("active", "stopped")]

    assert [nova.guest_runs(server) for server in servers] == [True, False]
    assert cloud.server(servers[1])[1] == "stopped"


def test_a_server_that_is_stuck_stopping_is_evacuated_as_running(cloud):
    server = cloud.add_server("compute-1")
    fail_host(cloud)
    assert act(cloud, server, "os-stop") == 202
    assert act(cloud, server, "os-stop") == 409

    assert act(cloud, server, "evacuate") == 200

    assert outcome(cloud, server) == (["done"], True, "active")


def test_no_valid_host_leaves_the_server_in_error(cloud):
    server = cloud.add_server("compute-1")
    cloud.set_service("compute-2", status="disabled")
    fail_host(cloud)
    assert act(cloud, server, "evacuate", host="compute-2") == 200
    assert outcome(cloud, server) == (["error"], False, "error")


def test_an_affinity_group_cannot_leave_its_dead_host(cloud):
    first, _ = cloud.add_group("affinity", "compute-1", 2)
    [alone] = cloud.add_group("affinity", "compute-1", 1)
    fail_host(cloud)
    assert [act(cloud, server, "evacuate") for server in (first, alone)] == [200, 200]
    assert outcome(cloud, first) == (["error"], False, "error")
    assert outcome(cloud, alone) == (["error"], False, "error")


def test_a_retry_after_a_dead_destination_leaves_one_record_accepted(cloud):
    """The source destroys the guest of such a record when it starts."""
    server = cloud.add_server("compute-1")
    fail_host(cloud)
    cloud.cut("compute-2")
    assert act(cloud, server, "evacuate", "2.13", onSharedStorage=True, host="compute-2") == 200
    eventually(lambda: migrations(cloud, server) == ["accepted"])
    cloud.set_service("compute-2", forced_down=True, status="disabled")

    assert act(cloud, server, "evacuate", "2.13", onSharedStorage=True) == 200

    eventually(lambda: "done" in migrations(cloud, server), 300)
    assert migrations(cloud, server) == ["done", "accepted"]
    assert cloud.server(server)[0] not in ("compute-1", "compute-2")


def test_the_forecast_reads_placement(cloud):
    cloud.start(linked=False)
    for _ in range(2):
        cloud.add_server("compute-1")
    cloud.set_service("compute-3", status="disabled")

    capacity = cloud.ha.get("/v1/segments/rack/capacity")["capacity"]

    assert capacity["fits"]
    assert [host["destinations"] for host in capacity["hosts"]] == [{"compute-2": 2}, {}, {}]
