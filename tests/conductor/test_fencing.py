"""The conductor's side of a fence. These tests play the engine, which speaks through rows."""

import math
import time

import pytest

from baremetal_ha.db.queries import fence_states
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.sim.rack import Quirks
from baremetal_ha.sim.rack.redfish.http import SYSTEM, Reply
from tests.harness.waiting import eventually

RECOVERY = "5f1c0000-0000-4000-8000-000000000000"


class Protected:
    def __init__(self, cluster, machine, driver="redfish"):
        self.cluster, self.api, self.machine = cluster, cluster.api, machine
        self.node = self.api.enroll(driver, driver_info=machine.driver_info(driver))
        self.api.move(self.node, "manage")
        cluster.db.write(
            lambda tx: fence_states.protect(tx, NODES.get(tx, self.node), machine.name)
        )
        self.after_readings(1)

    @property
    def fencing(self):
        return self.cluster.db.read(lambda tx: fence_states.of_node(tx, self.node))

    def hold(self, **flags):
        def hold(tx):
            fence_states.FENCE_STATES.update(
                tx, fence_states.hold(tx, self.node, RECOVERY), **flags
            )

        self.cluster.db.write(hold)

    def force(self, target):
        self.api.put(f"/v1/nodes/{self.node}/forced/states/power", {"target": target})

    def mark(self, **flags):
        self.cluster.db.write(
            lambda tx: fence_states.FENCE_STATES.update(
                tx, fence_states.of_node(tx, self.node), **flags
            )
        )

    def release(self):
        self.cluster.db.write(lambda tx: fence_states.release(tx, self.node, power_on=True))

    def after_readings(self, count):
        for _ in range(count):
            ticket = self.cluster.db.write(lambda tx: fence_states.request_reading(tx, self.node))
            eventually(lambda ticket=ticket: self.fencing.readings_served >= ticket)
        return self.fencing

    def proof(self):
        return eventually(lambda: self.fencing.fenced_through, describe=lambda: self.fencing)

    def obstacle(self, text):
        eventually(lambda: text in (self.fencing.fence_error or ""), describe=lambda: self.fencing)
        assert self.fencing.fenced_at is None


@pytest.mark.parametrize("driver", ["redfish", "ipmi"])
def test_a_held_machine_goes_off_stays_off_and_comes_back_at_release(deploy, rack, driver):
    host = Protected(deploy(), rack.add("c1", on=True, ipmi=True), driver)
    host.api.put(f"/v1/nodes/{host.node}/maintenance", {"reason": "a fence overrides this"})
    host.hold()
    assert (host.proof(), host.machine.is_on) == ("bmc", False)

    refused = host.api.send("PUT", f"/v1/nodes/{host.node}/states/power", {"target": "power on"})
    assert (refused.status_code, RECOVERY in refused.text) == (409, True)
    host.machine.power_on()
    eventually(lambda: not host.machine.is_on)
    host.proof()

    host.release()
    host.api.wait_for(host.node, power_state="power on")
    assert host.machine.actions.count("On") == 1


@pytest.mark.parametrize("quirk", [{"powering_off_seconds": math.inf}, {"ignores_power_off": True}])
def test_only_a_fresh_off_proves_a_fence(deploy, rack, quirk):
    host = Protected(deploy(), rack.add("c1", on=True, quirks=Quirks(**quirk)))
    host.hold()
    host.obstacle("The BMC reports")
    assert host.after_readings(3).fenced_at is None
    assert "ForceOff" in host.machine.actions

    host.machine.power_off()
    assert host.proof() == "bmc"


@pytest.mark.parametrize("status", [400, 409])
def test_a_refused_power_off_of_a_dead_machine_is_a_fence(deploy, rack, status):
    host = Protected(
        deploy(), rack.add("c1", on=True, quirks=Quirks(redundant_reset_status=status))
    )
    host.machine.cut_power()
    host.hold()
    assert host.proof() == "bmc"
    assert any("Reset" in path for _, path in rack.redfish["c1"].requests)


def test_a_silent_bmc_is_no_proof_until_every_outlet_is_off(deploy, rack):
    machine = rack.add("c1", on=True)
    left, right = (rack.add_pdu().plug(machine) for _ in range(2))
    host = Protected(deploy(redfish={"read_timeout": 2, "power_read_timeout": 2}), machine)
    right.stuck, machine.quirks.silent = True, True
    host.hold()
    host.obstacle("A power feed is still on")

    right.stuck = False
    assert host.proof() != "bmc"
    assert (left.on, right.on, machine.is_on) == (False, False, False)

    machine.quirks.silent = False
    host.release()
    eventually(lambda: machine.is_on)


def test_another_machine_behind_the_node_is_never_powered_off(deploy, rack):
    host, other = Protected(deploy(), rack.add("c1", on=True)), rack.add("c2", on=True)
    host.api.edit(host.node, driver_info=other.driver_info())
    host.hold()
    host.obstacle("address changed")
    assert other.actions == []


def test_no_proof_while_a_power_on_may_still_land(deploy, rack):
    host = Protected(deploy(redfish={"connection_attempts": 1}), rack.add("c1", on=False))
    host.machine.quirks.lost_requests = 100
    assert host.api.power(host.node, "power on")["last_error"]
    host.machine.quirks.lost_requests = 0
    host.hold()
    host.obstacle("power-on may still be on its way")

    host.cluster.clock.advance(61)
    assert host.proof() == "bmc"


def test_a_fence_goes_on_under_another_conductor_and_past_a_reservation(deploy, rack):
    quirks = Quirks(ignores_shutdown=True, ignores_power_off=True)
    host = Protected(deploy(), rack.add("c1", on=True, quirks=quirks))
    host.force("soft power off")
    host.hold()
    host.obstacle("The BMC reports power on")

    host.cluster.running("conductor")[0].kill()
    quirks.ignores_power_off = False
    host.cluster.start("conductor")
    assert host.proof() == "bmc"


def test_a_lost_host_is_reported_and_never_powered_on_by_sync(deploy, rack):
    host = Protected(deploy(conductor={"sync_power_state_interval": 0.05}), rack.add("c1", on=True))
    host.machine.cut_power()
    host.api.wait_for(host.node, power_state="power off")
    assert not host.after_readings(5).off_on_request
    assert host.machine.actions == []


def test_a_requested_power_off_is_told_apart_from_a_failure(deploy, rack):
    host = Protected(deploy(), rack.add("c1", on=True))
    host.force("power off")
    host.api.settled(host.node)
    assert host.after_readings(2).off_on_request
    host.api.power(host.node, "power on")
    eventually(lambda: not host.fencing.off_on_request)


def test_a_protected_node_refuses_what_would_boot_the_ramdisk(deploy, rack):
    host = Protected(deploy(), rack.add("c1", on=True))
    refused = host.api.send("PUT", f"/v1/nodes/{host.node}/states/provision", {"target": "provide"})
    assert (refused.status_code, "host c1" in refused.text) == (409, True)
    assert host.api.send("DELETE", f"/v1/nodes/{host.node}").status_code == 409


@pytest.mark.parametrize("silent", [False, True])
def test_the_outlets_of_another_machine_are_never_switched(deploy, rack, silent):
    cluster = deploy(redfish={"power_read_timeout": 1})
    host, other = Protected(cluster, rack.add("c1", on=True)), rack.add("c2", on=True)
    outlet = rack.add_pdu().plug(other)
    other.quirks.silent = silent
    host.api.edit(host.node, driver_info=other.driver_info())
    host.hold()
    cluster.clock.advance(31)
    host.obstacle("address changed")
    host.after_readings(2)

    outlet.on = False
    host.release()
    host.obstacle("Not powered on")
    assert outlet.commands == []


def test_outlets_that_are_off_prove_nothing_while_the_bmc_reports_power(deploy, rack):
    machine = rack.add("c1", on=True, quirks=Quirks(ignores_power_off=True, power_supplies=0))
    listed = rack.add_pdu().plug(machine)
    rack.add_pdu().plug(machine, listed=False)
    host = Protected(deploy(redfish={"read_timeout": 2, "power_read_timeout": 2}), machine)
    host.hold()
    host.cluster.clock.advance(31)
    host.obstacle("Another feed may be missing")
    assert (listed.on, machine.is_on) == (False, True)

    machine.quirks.silent = True
    assert host.proof() != "bmc"
    machine.quirks.silent = False
    host.obstacle("The BMC reports power on")


def test_a_release_switches_on_the_feeds_behind_one_that_fails(deploy, rack):
    machine, broken = rack.add("c1", on=True), rack.add_pdu()
    first, second = broken.plug(machine), rack.add_pdu().plug(machine)
    host = Protected(deploy(), machine)
    host.hold()
    host.proof()
    first.on = second.on = False
    broken.password = "changed"
    host.release()
    eventually(lambda: second.on)


def test_a_power_on_that_is_still_being_prepared_yields_to_a_hold(deploy, rack):
    host = Protected(deploy(), rack.add("c1", on=False))
    api, conductor = host.api, host.cluster.running("conductor")[0]

    def hold_once_announced(tx):
        if NODES.get(tx, host.node).powering_on_until:
            tx.after_commit(host.hold)

    conductor.before_commit = hold_once_announced
    assert RECOVERY in api.power(host.node, "power on")["last_error"]
    assert host.machine.boots == []


def test_readings_are_stored_after_the_clock_was_set_back(deploy, rack):
    host = Protected(deploy(), rack.add("c1", on=True))
    host.cluster.clock.advance(-3600)
    host.machine.cut_power()
    assert host.after_readings(2).power == "power off"


@pytest.fixture
def quick(deploy):
    return deploy(redfish={"read_timeout": 1, "power_read_timeout": 1})


@pytest.mark.parametrize("driver", ["redfish", "ipmi"])
def test_off_is_weighed_by_the_answer_to_the_power_off(deploy, rack, driver):
    machine = rack.add("c1", on=True, ipmi=True)
    host = Protected(deploy(), machine, driver)
    machine.misread_power(refusal=500)
    host.hold()
    host.obstacle("has not accepted a power-off")
    assert "refused" in host.after_readings(3).fence_error
    assert host.fencing.fenced_at is None

    machine.misread_power(refusal=409)
    assert (host.proof(), machine.is_on) == ("bmc readings", True)

    machine.read_truly()
    eventually(lambda: host.fencing.fenced_through == "bmc")
    assert not machine.is_on


def test_a_power_off_that_did_nothing_lends_no_weight_to_a_later_off(deploy, rack):
    machine = rack.add("c1", on=True, quirks=Quirks(ignores_power_off=True))
    host = Protected(deploy(), machine)
    host.hold()
    host.obstacle("The BMC reports power on")
    machine.quirks.power_off_refusal = 500
    host.obstacle("HTTP 500")
    machine.quirks.reads_off = True
    host.obstacle("has not accepted a power-off")


def test_an_accepted_power_off_counts_after_a_takeover_but_not_for_the_next_hold(deploy, rack):
    machine = rack.add("c1", on=True, quirks=Quirks(powering_off_seconds=math.inf))
    host = Protected(deploy(), machine)
    host.hold()
    eventually(lambda: host.fencing.off_answer and host.fencing.power is None)
    host.cluster.running("conductor")[0].kill()
    machine.quirks.power_off_refusal = 500
    machine.power_off()
    host.cluster.start("conductor")
    assert host.proof() == "bmc"

    host.cluster.db.write(lambda tx: fence_states.release(tx, host.node, power_on=False))
    host.hold()
    host.obstacle("has not accepted a power-off")


def test_a_chassis_of_its_own_must_read_off_too(deploy, rack):
    machine = rack.add("c1", on=True, quirks=Quirks(chassis_power="true"))
    host = Protected(deploy(), machine)
    host.after_readings(2)
    assert not any("Chassis" in path for _, path in rack.redfish["c1"].requests)
    machine.misread_power()
    assert host.after_readings(2).power is None
    machine.quirks.shared_chassis = True
    assert host.after_readings(2).power == "power off"
    machine.quirks.shared_chassis = False
    machine.cut_power()
    assert host.after_readings(2).power == "power off"


def test_a_chassis_that_says_on_in_standby_does_not_block_a_fence(quick, rack):
    machine = rack.add("c1", on=True, quirks=Quirks(chassis_power="on"))
    host = Protected(quick, machine)

    host.hold()

    fencing = eventually(lambda: (seen := host.after_readings(1)).fenced_at and seen)
    assert (fencing.fenced_through, machine.is_on) == ("bmc", False)


def test_only_a_power_on_goes_through_a_suspended_link(quick, rack):
    machine = rack.add("c1", on=True)
    outlet = rack.add_pdu().plug(machine)
    host = Protected(quick, machine)
    host.hold(suspended=True)
    quick.clock.advance(31)
    host.obstacle("suspended")
    machine.quirks.silent = True
    assert host.after_readings(2).bmc_error
    machine.quirks.silent = False
    machine.cut_power()
    assert host.after_readings(2).fenced_at is None
    assert (machine.actions, outlet.commands) == ([], [])

    host.mark(suspended=False)
    host.proof()
    host.mark(suspended=True)
    host.obstacle("suspended")
    host.release()
    eventually(lambda: machine.is_on)


def test_a_fence_for_a_silent_bmc_stops_if_the_bmc_answers_with_power_on(quick, rack):
    machine = rack.add("c1", on=True)
    outlet = rack.add_pdu().plug(machine)
    host = Protected(quick, machine)
    host.hold(feeds_only=True, bmc_error="It was silent a moment ago.")
    quick.clock.advance(31)
    host.obstacle("answers again")
    assert host.after_readings(2).power == "power on"
    assert (machine.actions, outlet.commands) == ([], [])

    machine.quirks.silent = True
    assert (host.proof(), outlet.commands) == ("redfish-outlet", ["Off"])

    machine.quirks.silent, machine.quirks.starts_with_mains, outlet.on = False, True, True
    machine.restore_mains()
    eventually(lambda: machine.boots and not machine.is_on)


def test_fewer_outlets_than_supplies_prove_nothing_and_are_left_on(quick, rack):
    machine = rack.add("c1", on=True)
    outlet = rack.add_pdu().plug(machine)
    rack.add_pdu().plug(machine, listed=False)
    host = Protected(quick, machine)
    eventually(lambda: host.fencing.power_supplies == 2)
    machine.quirks.silent = True
    host.hold()
    host.obstacle("has 2 power supplies, but pdu_outlets lists 1")
    assert outlet.commands == []


def test_a_bmc_that_outlives_its_outlets_shows_another_feed_even_if_it_reads_off(quick, rack):
    machine = rack.add("c1", on=True, quirks=Quirks(power_supplies=0))
    rack.add_pdu().plug(machine)
    rack.add_pdu().plug(machine, listed=False)
    host = Protected(quick, machine)
    machine.misread_power(refusal=500)
    host.hold()
    quick.clock.advance(31)
    host.obstacle("Another feed may be missing")


def test_a_release_outlasts_a_bmc_that_refuses_to_power_on(deploy, rack):
    quirks = Quirks(power_on_conflicts=2, power_on_conflict_status=400)
    host = Protected(deploy(), rack.add("c1", on=True, quirks=quirks))
    host.hold()
    host.proof()
    host.release()
    eventually(lambda: host.machine.is_on)


def test_failing_bmcs_take_turns_when_they_outnumber_the_workers(deploy, rack):
    cluster = deploy(conductor={"fence_workers": 1, "protected_poll_interval": 0.05})
    hosts = [Protected(cluster, rack.add(on=True)) for _ in range(2)]
    bmcs = [rack.redfish[host.machine.name] for host in hosts]
    healthy = bmcs[1].routes["GET", SYSTEM]
    for bmc in bmcs:
        # Each failure takes longer than the interval, so the first BMC is always due again.
        bmc.routes["GET", SYSTEM] = lambda _: time.sleep(0.1) or Reply({}, 404)
    eventually(lambda: all(host.fencing.bmc_error for host in hosts))

    bmcs[1].routes["GET", SYSTEM] = healthy

    eventually(lambda: hosts[1].fencing.bmc_error is None)
