"""The brake on destruction, and the limits on work at one time."""

import io
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.model.states import State
from tests.harness.clients import BareMetalClient
from tests.harness.commands import run  # noqa: F401
from tests.harness.waiting import eventually

ONE = {"destruction_limit": 1}
ERASE = [{"interface": "raid", "step": "delete_configuration"}]


def nodes_in(cluster, state, count, *, of_nova=False, **fields):
    uuids = [
        cluster.api.enroll(instance_uuid=str(uuid4()) if of_nova else None, **fields)
        for _ in range(count)
    ]

    def place(tx):
        for node in NODES.select(tx, uuid=uuids):
            NODES.update(tx, node, provision_state=state)

    cluster.db.write(place)
    return uuids


def deployed(cluster, count, **fields):
    return nodes_in(cluster, State.ACTIVE, count, **fields)


def send(api, node, verb, headers=None, **body):
    path = f"/v1/nodes/{node}/states/provision"
    return api.send("PUT", path, {"target": verb} | body, headers=headers)


def all_at_once(cluster, nodes, verb):
    urls = [each.service.baremetal_url for each in cluster.running("api")]

    def ask(number):
        return send(BareMetalClient(urls[number % len(urls)]), nodes[number], verb).status_code

    with ThreadPoolExecutor(len(nodes)) as pool:
        return sorted(pool.map(ask, range(len(nodes))))


def alarms(cluster):
    return [alarm["kind"] for alarm in cluster.ha.get("/v1/alarms")["alarms"]]


def hold(cluster, count):
    """With a limit of one: tear down servers of Nova until the brake holds this many."""
    first, *held = deployed(cluster, count + 1, of_nova=True)
    cluster.api.move(first, "deleted")
    for node in held:
        cluster.api.ask(node, "deleted")
        cluster.api.wait_for(node, provision_state="clean wait", reservation=None)
    return held


@pytest.fixture
def brake(run):  # noqa: F811
    return lambda cluster, words: run(f"brake {words} --baremetal-url {cluster.api.url}")


def test_a_mass_undeploy_stops_after_ten_until_one_command_lets_it_go_on(deploy, brake):
    cluster = deploy()
    nodes = deployed(cluster, 23)

    answers = [send(cluster.api, node, "deleted") for node in nodes[:12]]

    assert [answer.status_code for answer in answers] == [202] * 10 + [409] * 2
    assert "baremetal-ha brake release --allow N" in answers[-1].text
    assert cluster.api.node(nodes[10])["provision_state"] == "active"
    assert alarms(cluster) == ["destruction brake"]
    shown = brake(cluster, "show")
    assert shown.status == 3
    assert nodes[9] in shown.out

    assert brake(cluster, "release --allow 2").status == 0
    assert alarms(cluster) == []
    statuses = [send(cluster.api, node, "deleted").status_code for node in nodes[10:]]
    assert statuses == [202] * 12 + [409]


def test_requests_to_several_apis_at_once_pass_no_limit(deploy, either_database):
    limits = {"destruction_limit": 3, "max_concurrent_deploy": 2}
    cluster = deploy(
        "api", "api", "conductor", conductor=limits, fake={"deploy_delay": 600}, **either_database
    )

    assert all_at_once(cluster, deployed(cluster, 8), "deleted") == [202] * 3 + [409] * 5
    assert alarms(cluster) == ["destruction brake"]
    available = nodes_in(cluster, State.AVAILABLE, 8)
    assert all_at_once(cluster, available, "active") == [202] * 2 + [503] * 6


def test_the_brake_stays_applied_through_restarts_and_timeouts(deploy, brake):
    cluster = deploy(conductor=ONE)
    [held], [other] = hold(cluster, 1), deployed(cluster, 1)
    for instance in list(cluster.instances):
        instance.kill()
    cluster.clock.advance(86400)
    cluster.start("api", api={"port": 0})
    cluster.start("conductor")
    cluster.api.move(cluster.api.enroll(), "manage", "provide")  # a first cleaning

    assert send(cluster.api, other, "rebuild").status_code == 409
    assert send(cluster.api, held, "unhold").status_code == 400
    assert cluster.api.node(held)["provision_state"] == "clean wait"
    assert [node["uuid"] for node in brake(cluster, "release --yes --json").json] == [held]
    cluster.api.wait_for(held, provision_state="available")
    cluster.api.move(other, "rebuild")


def test_churn_below_the_limit_is_never_stopped(deploy):
    cluster = deploy(conductor=ONE)
    again, later, fake = deployed(cluster, 3)

    cluster.api.move(again, "rebuild", "deleted", "active", "deleted")
    cluster.api.move(*nodes_in(cluster, State.DEPLOY_FAILED, 1), "deleted")
    cluster.clock.advance(901)
    cluster.api.move(fake, "deleted")
    cluster.api.delete(f"/v1/nodes/{fake}")
    assert send(cluster.api, later, "deleted", clean_steps=ERASE).status_code == 400
    cluster.api.move(later, "deleted")
    assert alarms(cluster) == []


def test_every_way_to_a_deployed_disk_is_braked(deploy):
    cluster = deploy(conductor=ONE)
    [held], [own] = hold(cluster, 1), deployed(cluster, 1)
    [of_nova] = deployed(cluster, 1, of_nova=True)
    cluster.api.ask(held, "abort")
    cluster.api.wait_for(held, provision_state="clean failed", reservation=None)
    cluster.api.ask(held, "manage")

    refused = [
        send(cluster.api, of_nova, "rebuild"),
        send(cluster.api, of_nova, "deleted", {"User-Agent": "python-ironicclient"}),
        send(cluster.api, own, "service", service_steps=ERASE),
        send(cluster.api, held, "provide"),
        send(cluster.api, held, "clean", clean_steps=ERASE),
    ]

    assert [(each.status_code, "brake" in each.text) for each in refused] == [(409, True)] * 5
    cluster.api.move(own, "service", service_steps=[{"interface": "power", "step": "reboot"}])
    assert cluster.api.post("/v1/brake/release", {}) == {"nodes": []}
    cluster.api.move(held, "provide")
    assert cluster.api.get("/v1/brake")["held"] == []


def test_a_held_disk_is_whole_until_released_and_can_be_taken_back(open_site, brake):
    site = open_site(conductor=ONE | {"automated_clean": True})
    cluster, api = site.deployment, site.api
    servers = gone, kept, erased = [
        site.enroll("manage", "adopt", instance_uuid=str(uuid4())) for _ in range(3)
    ]
    for server in servers:
        server.disk.image = "data"
    api.move(gone.node, "deleted")
    # Unlike a fake node, a deleted machine still counts.
    api.delete(f"/v1/nodes/{gone.node}")
    for server in kept, erased:
        api.ask(server.node, "deleted")
        api.wait_for(server.node, provision_state="clean wait", instance_uuid=None)

    told = api.get(f"/v1/nodes/{kept.node}/explanation")["explanation"]
    assert told["needs_operator"]
    assert "baremetal-ha brake take-back server-1" in [each["command"] for each in told["advice"]]
    assert brake(cluster, "take-back server-1").status == 0
    node = api.wait_for(kept.node, provision_state="active", reservation=None)
    assert (node["instance_info"], node["instance_uuid"]) == (site.instance_info, None)
    assert [server.disk.image for server in servers] == [None, "data", "data"]

    assert brake(cluster, "release --yes").status == 0
    api.wait_for(erased.node, provision_state="available")
    assert [server.disk.image for server in servers] == [None, "data", None]
    api.power(kept.node, "power on")
    eventually(lambda: kept.running == "data")


def test_a_release_erases_only_what_the_operator_agreed_to(deploy, brake, monkeypatch):
    cluster = deploy(conductor=ONE | {"max_concurrent_clean": 1, "automated_clean": False})
    one, two, three = hold(cluster, 3)

    unasked = brake(cluster, "release")
    assert (unasked.status, "--yes" in unasked.err) == (1, True)
    assert cluster.api.send("POST", "/v1/brake/release", {"at_most": 2}).status_code == 409
    assert brake(cluster, f"release {one}").status == 0
    cluster.api.wait_for(one, provision_state="available")
    assert "does not hold" in brake(cluster, f"take-back {two} {one}").err
    shown = brake(cluster, "show --json").json
    assert shown["applied_at"]
    assert [(node["uuid"], node["waits"]) for node in shown["held"]] == [(two, True), (three, True)]

    for typed, status in (("yes", 1), ("2", 0)):
        monkeypatch.setattr("sys.stdin", terminal := io.StringIO(typed))
        terminal.isatty = lambda: True
        assert brake(cluster, "release").status == status
    cluster.api.wait_for(three, provision_state="available")


def test_a_release_during_the_tear_down_leaves_nothing_held(deploy):
    cluster = deploy(conductor=ONE)
    hold(cluster, 1)
    [node] = deployed(cluster, 1, of_nova=True)
    cluster.running("conductor")[0].die()
    cluster.api.ask(node, "deleted")

    assert len(cluster.api.post("/v1/brake/release", {})["nodes"]) == 2
    cluster.running("conductor")[0].kill()
    cluster.start("conductor")
    cluster.api.wait_for(node, provision_state="available")


@pytest.mark.parametrize(("per_group", "elsewhere"), [(False, 503), (True, 202)])
def test_cleaning_beyond_the_limit_gets_503_but_providing_does_not(deploy, per_group, elsewhere):
    limits = {"max_concurrent_clean": 1, "max_concurrent_per_conductor_group": per_group}
    cluster = deploy(conductor=limits)
    cluster.start("conductor", conductor={"conductor_group": "far"})
    busy, second, third = nodes_in(cluster, State.MANAGEABLE, 3)
    [near], [far] = deployed(cluster, 1), deployed(cluster, 1, conductor_group="far")
    pause = [{"interface": "deploy", "step": "wait", "args": {"seconds": 600}}]
    cluster.api.ask(busy, "clean", clean_steps=pause)

    assert send(cluster.api, second, "clean", clean_steps=pause).status_code == 503
    refused = send(cluster.api, near, "deleted")
    assert (refused.status_code, "max_concurrent_clean" in refused.text) == (503, True)
    assert cluster.api.get("/v1/brake")["passed"] == []
    assert send(cluster.api, far, "deleted").status_code == elsewhere
    cluster.api.move(third, "provide")
