"""Whatever breaks in the step loop, the operation comes to an end."""

import threading

from baremetal_ha.conductor.operations.loop import StepLoop
from baremetal_ha.conductor.operations.planning import Planner
from baremetal_ha.db.database import DatabaseUnavailable
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.tables import operations as operations_table
from baremetal_ha.drivers.fake.provisioning import Deploy
from baremetal_ha.model.steps import Done, StepCall, Waiting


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


def test_a_long_list_of_steps_is_not_decoded_again_for_each_step(deploy, monkeypatch):
    api, inside, decoded, shown = deploy().api, threading.local(), [], []
    api.move(node := api.enroll(), "manage")
    record = StepLoop._record

    def watched(self, claim, result, tx):
        inside.recording = True
        try:
            return record(self, claim, result, tx)
        finally:
            inside.recording = False
            info = claim.node.driver_internal_info
            shown.append((info.get("clean_step_index"), len(info.get("clean_steps") or ())))

    def counted(**fields):
        decoded.append(getattr(inside, "recording", False))
        return StepCall(**fields)

    monkeypatch.setattr(StepLoop, "_record", watched)
    monkeypatch.setattr(operations_table, "StepCall", counted)
    api.ask(node, "clean", clean_steps=[{"interface": "vendor", "step": "log_passthrough"}] * 100)

    assert api.settled(node)["last_error"] is None
    assert set(shown) >= {(index, 100) for index in range(100)}
    assert sum(decoded) < 500
