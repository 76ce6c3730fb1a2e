import socket
from urllib.parse import urlsplit

import pytest

from baremetal_ha.db.queries.members import MEMBERS
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.model.power import Power
from baremetal_ha.model.states import State
from tests.harness.servers import free_port
from tests.harness.waiting import eventually


def conductors(api):
    return {each["hostname"]: each["alive"] for each in api.get("/v1/conductors")["conductors"]}


@pytest.mark.parametrize(
    ("left_in", "ends_in"),
    [("deploying", "deploy failed"), ("clean wait", "clean failed"), ("manageable", "manageable")],
)
def test_a_node_that_is_busy_without_an_operation_is_freed_at_start(deploy, left_in, ends_in):
    cluster = deploy()
    node = cluster.api.enroll()
    cluster.running("conductor")[0].stop()
    stuck = {
        "provision_state": State(left_in),
        "reservation": "gone",
        "target_power_state": Power.ON,
    }
    cluster.db.write(lambda tx: NODES.update(tx, NODES.get(tx, node), **stuck))

    cluster.start("conductor")
    cluster.api.wait_for(node, provision_state=ends_in, reservation=None, target_power_state=None)


@pytest.mark.parametrize(("most", "kept"), [(2, 2), (0, 4)])
def test_history_is_pruned_to_its_newest_entries_unless_the_limit_is_zero(deploy, most, kept):
    api = deploy(
        conductor={"node_history_max_entries": most, "node_history_cleanup_interval": 0.02}
    ).api
    node = api.enroll()
    api.move(node, "manage", "inspect", "provide", "active")

    def events():
        return [entry["event"] for entry in api.get(f"/v1/nodes/{node}/history")["history"]]

    titles = ("Verification", "Inspection", "Cleaning", "Deployment")[-kept:]
    eventually(lambda: events() == [f"{title} succeeded." for title in titles], describe=events)


def test_a_conductor_is_forgotten_after_fourteen_days(deploy):
    cluster = deploy(conductor={"conductor_cleanup_interval": 0.05})
    cluster.start("conductor", "old").stop()
    assert conductors(cluster.api)["old"] is False
    cluster.clock.advance(14 * 86400 + 1)
    eventually(lambda: "old" not in conductors(cluster.api))


def test_a_deployed_node_is_taken_over_when_its_conductor_dies(deploy):
    cluster = deploy()
    node = cluster.api.enroll()
    cluster.api.move(node, "manage", "adopt")
    cluster.running("conductor")[0].kill()
    cluster.start("conductor", "heir")
    eventually(lambda: cluster.db.read(lambda tx: NODES.get(tx, node)).conductor_affinity == "heir")


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_console_follows_its_node_and_ends_with_the_tenant(deploy, rack):
    cluster = deploy(console={"socat_address": "127.0.0.1"})
    api, machine = cluster.api, rack.add("m", ipmi=True, on=True)
    info = machine.driver_info("ipmi")
    # Find a node that the ring gives to the heir, whenever that is there.
    heir = cluster.start("conductor", "heir")
    eventually(lambda: len(heir.service.membership.ring.members) == 2)
    owns = heir.service.membership.owns
    uuids = (f"00000000-0000-4000-8000-{n:012}" for n in range(1000))
    node = next(uuid for uuid in uuids if owns(uuid, "fake-hardware", ""))
    heir.stop()
    eventually(lambda: conductors(api)["heir"] is False)
    api.enroll(uuid=node, driver_info=info, console_interface="ipmitool-socat")
    api.move(node, "manage", "adopt")
    path = f"/v1/nodes/{node}/states/console"
    api.put(path, {"enabled": True})
    first = urlsplit(eventually(lambda: api.get(path)["console_info"])["url"]).port
    assert listens(first)

    second = free_port()
    cluster.start("conductor", "heir", console={"port_range": f"{second}:{second}"})
    # Without asking for the console, which would also start it.
    eventually(lambda: listens(second) and not listens(first))

    assert api.move(node, "deleted")["console_enabled"] is False
    assert not listens(second)


def test_a_periodic_task_runs_again_after_a_database_error(deploy):
    cluster = deploy(conductor={"conductor_cleanup_interval": 0.05})
    failures = []

    def fail_thrice(tx):
        if len(failures) < 3:
            failures.append(tx)
            tx.sql.exec_driver_sql("SELECT * FROM no_such_table")

    cluster.running("conductor")[0].before_commit = fail_thrice
    eventually(lambda: len(failures) == 3)
    cluster.start("engine", "old").stop()
    cluster.clock.advance(15 * 86400)
    eventually(lambda: cluster.db.read(lambda tx: MEMBERS.count(tx, name="old")) == 0)
