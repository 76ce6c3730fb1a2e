"""Every kind of operation ends well, and acts once, wherever its owner dies.

A checkpoint is a write that leaves the operation or its node in a new condition. In one run, a
conductor dies at each checkpoint in turn, and another takes over. Dying just before the commit
loses a result after the action was sent; dying just after it leaves an intent with no action.
"""

from dataclasses import dataclass, field

import pytest

from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.operations import OPERATIONS
from baremetal_ha.model.steps import Kind
from baremetal_ha.sim.agent import Behaviour
from tests.harness.provisioning import IMAGE_SHA256
from tests.harness.waiting import eventually

REBOOT = {"interface": "power", "step": "reboot"}
RESCUE = {"rescue_password": "s3cret"}


@dataclass
class Case:
    kind: Kind
    # The verbs after `manage` that lead up to it; None leaves the node in enroll.
    lead_up: tuple | None
    target: str
    end_state: str
    ends_on: bool
    in_band: list = field(default_factory=list)
    body: dict = field(default_factory=dict)
    node: dict = field(default_factory=dict)
    failing_step: str | None = None


ERASE = ["erase_devices_metadata", "erase_devices"]
WRITE = ["write_image"]
CLEANED = {"automated_clean": True}
CASES = {
    "verify": Case(Kind.VERIFY, None, "manage", "manageable", False),
    "inspect": Case(Kind.INSPECT, (), "inspect", "manageable", False),
    "inspect in band": Case(
        Kind.INSPECT, (), "inspect", "manageable", False, node={"inspect_interface": "agent"}
    ),
    "clean": Case(Kind.CLEAN, (), "provide", "available", False, ERASE, node=CLEANED),
    "failed deploy": Case(
        Kind.DEPLOY, ("provide",), "active", "deploy failed", False, WRITE, failing_step=WRITE[0]
    ),
    "deploy": Case(Kind.DEPLOY, ("provide",), "active", "active", True, WRITE),
    "service": Case(
        Kind.SERVICE, ("adopt",), "service", "active", True, body={"service_steps": [REBOOT]}
    ),
    "rescue": Case(Kind.RESCUE, ("adopt",), "rescue", "rescue", True, body=RESCUE),
    "unrescue": Case(Kind.UNRESCUE, ("adopt", "rescue"), "unrescue", "active", True),
    "adopt": Case(Kind.ADOPT, (), "adopt", "active", False),
    "tear down": Case(Kind.TEAR_DOWN, ("provide", "active"), "deleted", "available", False),
    "reboot": Case(Kind.CONTROL, ("adopt",), "rebooting", "active", True),
}


class Reaper:
    def __init__(self, deployment, node, moment):
        self.deployment, self.node, self.moment = deployment, node, moment
        self.checkpoints, self.died_in, self.steps = set(), set(), set()
        self._arm(deployment.running("conductor")[0])

    def replace_the_dead(self):
        if self.owner.dead.is_set():
            self.owner.kill()
            self.deployment.start("conductor", prepare=self._arm)

    def _arm(self, owner):
        self.owner = owner
        owner.before_commit = lambda tx: self._at_commit(owner, tx)

    def _at_commit(self, owner, tx):
        node, operation = NODES.get(tx, self.node), OPERATIONS.find(tx, node_uuid=self.node)
        checkpoint = (node.provision_state, node.power_state, *sorted(node.driver_internal_info))
        if operation:
            step = (operation.kind, operation.cursor)
            checkpoint += (*step, operation.phase, *sorted(operation.checkpoint))
            self.steps |= {(operation.kind, index) for index in range(operation.cursor + 1)}
        if checkpoint not in self.checkpoints:
            self.checkpoints.add(checkpoint)
            self.died_in |= {step} if operation else set()
            owner.die() if self.moment == "before" else tx.after_commit(owner.die)


def test_every_kind_of_operation_has_a_case():
    assert {case.kind for case in CASES.values()} == set(Kind)


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize("name", CASES)
def test_an_operation_survives_a_death_at_each_checkpoint(open_site, name, moment):
    case, site = CASES[name], open_site()
    failures = {case.failing_step: "Bad sector"} if case.failing_step else {}
    api, server = site.api, site.enroll(behaviour=Behaviour(failures=failures), **case.node)
    for verb in () if case.lead_up is None else ("manage", *case.lead_up):
        api.move(server.node, verb, **RESCUE if verb == "rescue" else {})
    if case.kind is Kind.CONTROL:
        api.power(server.node, "power on")
    steps_before, boots_before = len(server.steps_run), len(server.machine.boots)

    reaper = Reaper(site.deployment, server.node, moment)
    route = "power" if case.kind is Kind.CONTROL else "provision"
    api.put(f"/v1/nodes/{server.node}/states/{route}", {"target": case.target} | case.body)

    def ended():
        reaper.replace_the_dead()
        return not site.deployment.db.read(lambda tx: OPERATIONS.count(tx))

    eventually(ended, timeout=170, describe=lambda: api.node(server.node))
    node = api.node(server.node)
    assert node["provision_state"] == case.end_state, node["last_error"]
    if case.failing_step:
        assert "Bad sector" in node["last_error"]
        assert "Cleaning up" not in node["last_error"]
    else:
        assert node["last_error"] is None
    assert (node["reservation"], node["target_power_state"]) == (None, None)
    assert server.machine.is_on == case.ends_on
    assert [key for key in node["driver_internal_info"] if "secret" in key] == []
    assert "rescue_password" not in node["instance_info"]
    # A crash that never fired proves nothing.
    assert (case.kind, 0) in reaper.died_in
    assert reaper.died_in == reaper.steps
    assert server.step_names[steps_before:] == case.in_band
    assert server.disk_writes == [IMAGE_SHA256] * (name in ("deploy", "tear down"))
    if case.kind is Kind.CONTROL:
        assert len(server.machine.boots) == boots_before + 1
    if case.kind is Kind.INSPECT:
        assert api.get(f"/v1/nodes/{server.node}/inventory")["inventory"]["interfaces"]
