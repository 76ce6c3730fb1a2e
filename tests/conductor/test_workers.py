import threading

from baremetal_ha.conductor.operations.dispatcher import STORING_AT_ONCE
from baremetal_ha.drivers.fake.provisioning import Deploy
from tests.harness.waiting import eventually


def test_past_the_worker_limit_a_request_gets_503_and_changes_nothing(deploy):
    cluster = deploy(conductor={"workers_pool_size": 3})
    api = cluster.api
    *accepted, refused = (api.enroll() for _ in range(4))
    conductor, stalled = cluster.running("conductor")[0], threading.Event()
    conductor.before_write = lambda: stalled.wait(60)
    for node in accepted:
        api.ask(node, "manage")

    response = api.send("PUT", f"/v1/nodes/{refused}/states/provision", {"target": "manage"})
    assert (response.status_code, "workers" in response.text) == (503, True)
    assert (api.node(refused)["provision_state"], api.node(refused)["reservation"]) == (
        "enroll",
        None,
    )

    stalled.set()
    for node in accepted:
        api.wait_for(node, provision_state="manageable")
    api.move(refused, "manage")


def test_waiting_steps_hold_no_worker(deploy):
    api = deploy(conductor={"workers_pool_size": 3}, fake={"deploy_delay": 600}).api
    for _ in range(7):
        node = api.enroll()
        api.move(node, "manage", "provide")
        api.ask(node, "active")
        eventually(lambda node=node: api.node(node)["deploy_step"])


def test_polls_leave_the_reserved_workers_to_users(deploy):
    cluster = deploy(conductor={"workers_pool_size": 4, "reserved_workers_pool_percentage": 50})
    api, conductor = cluster.api, cluster.running("conductor")[0]
    *waiting, fresh = (api.enroll() for _ in range(5))
    pause = {"interface": "deploy", "step": "wait", "args": {"seconds": 600}}
    for node in waiting:
        api.move(node, "manage")
        api.ask(node, "clean", clean_steps=[pause])
        api.wait_for(node, provision_state="clean wait")

    stalled, stall, resume = [], threading.Event(), threading.Event()
    conductor.before_write = lambda: stall.is_set() and (stalled.append(None), resume.wait(60))
    stall.set()
    cluster.clock.advance(601)
    eventually(lambda: len(stalled) >= 2)
    api.ask(fresh, "manage")
    eventually(lambda: len(stalled) >= 3)
    assert fresh in conductor.service._dispatcher._pool.busy

    resume.set()
    for node in (*waiting, fresh):
        api.wait_for(node, provision_state="manageable")


def test_steps_that_wait_for_their_machines_all_get_a_worker(deploy, monkeypatch):
    api, count = deploy().api, 2 * STORING_AT_ONCE
    all_at_work = threading.Barrier(count, timeout=60)
    nodes = [api.enroll() for _ in range(count)]
    for node in nodes:
        api.move(node, "manage", "provide")
    monkeypatch.setattr(Deploy, "finish", lambda step, run: all_at_work.wait())

    for node in nodes:
        api.ask(node, "active")

    for node in nodes:
        api.wait_for(node, provision_state="active")
