"""Whatever breaks in the step loop, the operation comes to an end."""

from baremetal_ha.conductor.operations.planning import Planner
from baremetal_ha.db.database import DatabaseUnavailable
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.drivers.fake.provisioning import Deploy
from baremetal_ha.model.steps import Done, Waiting


def test_a_result_that_cannot_be_stored_fails_its_step(deploy, monkeypatch):
    api, starts = deploy().api, []
    node = api.enroll()
    api.move(node, "manage", "provide")
    monkeypatch.setattr(Deploy, "start", lambda *_: starts.append(1) or Waiting({"no": {"json"}}))
    api.ask(node, "active")
    failed = api.wait_for(node, provision_state="deploy failed", reservation=None)
    assert ("unexpected" in failed["last_error"], starts) == (True, [1])


def test_a_plan_that_breaks_fails_its_operation(deploy, monkeypatch):
    api = deploy().api
    node = api.enroll()
    monkeypatch.setattr(Planner, "plan", lambda _: int("hunter2"))
    api.ask(node, "manage")
    failed = api.wait_for(node, provision_state="enroll", reservation=None)
    assert "unexpected ValueError" in failed["last_error"]
    assert "hunter2" not in failed["last_error"]


def test_a_step_whose_result_was_lost_is_resumed_although_the_ring_has_moved_on(
    deploy, monkeypatch
):
    cluster, starts = deploy(), []
    cluster.start("conductor", "far", conductor={"conductor_group": "edge"})
    node = cluster.api.enroll()
    cluster.api.move(node, "manage", "provide")

    def start(*_):
        starts.append(None)
        if len(starts) > 1:
            return Done()
        cluster.db.write(lambda tx: NODES.update(tx, NODES.get(tx, node), conductor_group="edge"))
        raise DatabaseUnavailable("The database is unavailable.")

    monkeypatch.setattr(Deploy, "start", start)
    cluster.api.ask(node, "active")
    cluster.api.wait_for(node, provision_state="active", reservation=None)
