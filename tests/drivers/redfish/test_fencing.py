"""What a fence needs of Redfish. The recovery scenarios run whole fences."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.model.errors import BmcError, Invalid, NodeHeld, OwnershipLost
from baremetal_ha.model.power import Power, PowerAction
from baremetal_ha.sim.rack.redfish.http import CHASSIS, Reply
from baremetal_ha.sim.rack.redfish.sessions import SESSIONS
from baremetal_ha.sim.rack.redfish.system import RESET


def test_a_reading_names_the_machine_unless_its_uuid_is_a_filler(lab):
    machine, node = lab.add()
    assert lab.task(node).read_power().identity == machine.uuid
    machine.uuid = "03000200-0400-0500-0006-000700080009"
    assert lab.task(node).read_power().identity is None


@pytest.mark.parametrize("driver", ["redfish", "ipmi"])
def test_no_command_is_sent_without_the_lease(lab, driver):
    machine, node = lab.add(driver, on=True)
    task = lab.task(node)
    lab.deployment.running("conductor")[0].die()
    with pytest.raises(OwnershipLost):
        task.driver.power.send(task, PowerAction.OFF)
    assert machine.is_on and not lab.bmc(machine).requests["POST", RESET]


@pytest.mark.parametrize("driver", ["redfish", "ipmi"])
def test_a_power_on_that_was_waiting_when_the_hold_came_is_dropped(lab, driver):
    machine, node = lab.add(driver)
    task = lab.task(node)
    lab.deployment.db.write(
        lambda tx: NODES.update(tx, NODES.get(tx, node.uuid), held_by=node.uuid)
    )
    with pytest.raises(NodeHeld):
        task.driver.power.send(task, PowerAction.ON)
    assert machine.actions == []


@pytest.mark.parametrize("path", [SESSIONS, RESET])
def test_a_fence_does_not_wait_for_a_login_or_command_that_hangs(open_lab, path):
    lab = open_lab(redfish={"read_timeout": 600})
    machine, node = lab.add(on=True)
    bmc, arrived, over = lab.bmc(machine), threading.Event(), threading.Event()
    take = bmc._take

    def hang_once(request):
        if request.path == path and not arrived.is_set():
            arrived.set()
            over.wait(120)
        return take(request)

    bmc._take = hang_once
    slow, fence = lab.task(node), lab.task(node)
    fence.urgent = True
    with ThreadPoolExecutor() as pool:
        command = pool.submit(slow.driver.power.send, slow, PowerAction.SOFT_OFF)
        try:
            assert arrived.wait(60)
            fence.driver.power.send(fence, PowerAction.OFF)
            assert (machine.actions, command.done()) == (["ForceOff"], False)
        finally:
            over.set()
        command.result()
    assert len(bmc.sessions.open) == 1


def test_an_ipmi_answer_that_is_too_short_is_not_off(lab):
    machine, node = lab.add("ipmi", on=True)
    lab.rack.ipmi[machine.name].commands[0, 1] = lambda _: bytes(2)
    with pytest.raises(BmcError, match="incomplete"):
        lab.task(node).read_power()


def test_outlets_are_read_and_switched_one_by_one(lab):
    machine = lab.rack.add(on=True)
    outlets = [lab.rack.add_pdu().plug(machine) for _ in "ab"]
    info = machine.driver_info()
    task = lab.task(lab.enroll("redfish", info | {"pdu_outlets": ", ".join(info["pdu_outlets"])}))
    method = task.drivers.fence_methods()["redfish-outlet"]
    first, second = method.devices(task.node)

    method.switch(first, Power.OFF, task.check_lease)
    assert (method.read(first), method.read(second), machine.is_on) == (Power.OFF, Power.ON, True)
    method.switch(second, Power.OFF, task.check_lease)
    assert not machine.is_on and [outlet.commands for outlet in outlets] == [["Off"], ["Off"]]

    url = info["pdu_outlets"][0]
    for listed, complaint in [
        ([url, f"{url}/"], "twice"),
        (["pdu1"], "outlets' URLs"),
        (7, "list"),
    ]:
        node = lab.task(lab.enroll_anew("redfish", info | {"pdu_outlets": listed})).node
        with pytest.raises(Invalid, match=complaint):
            method.devices(node)


def test_a_refusal_counts_as_off_only_in_words_that_say_so(lab):
    machine, node = lab.add()
    task = lab.task(node)
    task.urgent = True

    def answer(status, **info):
        body = {"error": {"code": "Base.1.0.GeneralError", "@Message.ExtendedInfo": [info]}}
        lab.bmc(machine).routes["POST", RESET] = lambda _: Reply(body, status)
        return task.driver.power.force_off(task)

    ilo = "iLO.2.25.InvalidOperationForSystemState"
    assert answer(409, MessageId="IDRAC.2.8.PSU502")
    assert answer(409, Message="Server is already powered OFF.")
    assert answer(400, MessageId=ilo, MessageArgs=["Power is off"])
    assert answer(400, MessageId="Base.1.12.NoOperation")
    assert not answer(409, MessageId="IDRAC.2.8.PSU501", Message="Server is already powered ON.")
    assert not answer(400, MessageId=ilo, MessageArgs=["Power is on"])
    assert not answer(400, MessageId=ilo, MessageArgs=None)
    assert not answer(409, Message="The service is already offline.")
    for status in (403, 500, 503):
        with pytest.raises(BmcError):
            answer(status, Message="Server is already powered OFF.")
    machine.power_on()
    with pytest.raises(BmcError, match="busy"):
        answer(409, Message="The server is busy.")


def test_only_a_servers_own_case_can_contradict_its_off(lab):
    machine, node = lab.add()
    task = lab.task(node)
    task.urgent = True

    def power(kind, state, status=200):
        alone = {"ComputerSystems": [{"@odata.id": "/redfish/v1/Systems/1"}]}
        chassis = {"ChassisType": kind, "PowerState": state, "Links": alone}
        lab.bmc(machine).routes["GET", CHASSIS] = lambda _: Reply(chassis, status)
        return task.read_power().power

    assert power("RackMount", "On") is power("Sled", "PoweringOff") is None
    assert power("RackMount", "Off", 500) is None
    assert power("RackMount", "Off") is power("RackMount", None) is Power.OFF
    assert power("Component", "On") is power("Enclosure", "On") is Power.OFF
    assert power("RackMount", "On", 404) is Power.OFF


def test_fitted_supplies_are_counted_in_the_old_resource_or_the_new(lab):
    machine, node = lab.add()
    task, bays = lab.task(node), ("Enabled", "Absent", "UnavailableOffline", None)
    supplies = [{"Status": {"State": state}} for state in bays]

    def count(pages):
        for path, page in pages.items():
            lab.bmc(machine).routes["GET", path] = lambda _, page=page: Reply(page)
        return task.driver.power.count_supplies(task)

    assert count({f"{CHASSIS}/Power": {"PowerSupplies": supplies}}) == 3
    assert count({f"{CHASSIS}/Power": {"PowerSupplies": []}}) is None
    members = {f"{CHASSIS}/S/P/{bay}": supply for bay, supply in enumerate(supplies[:3])}
    newer = {
        CHASSIS: {"PowerSubsystem": {"@odata.id": f"{CHASSIS}/S"}},
        f"{CHASSIS}/S": {"PowerSupplies": {"@odata.id": f"{CHASSIS}/S/P"}},
        f"{CHASSIS}/S/P": {"Members": [{"@odata.id": path} for path in members]},
    }
    assert count(newer | members) == 2
