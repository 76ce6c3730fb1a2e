"""Power is polled over one session a BMC, which keeps the promises of an ordinary reading."""

import asyncio
import random
import time

import pytest

from baremetal_ha.drivers.ipmi import probes, rmcp
from baremetal_ha.model.errors import BmcError
from baremetal_ha.model.power import Power, PowerReading
from tests.harness.waiting import eventually

STATUS = (0x00, 0x01)


@pytest.fixture(autouse=True)
def no_resends(monkeypatch):
    """A busy machine would otherwise add packets to those that these tests count."""
    monkeypatch.setattr(rmcp, "FIRST_RESEND_SECONDS", 60)


@pytest.fixture
def lab(open_lab):
    return open_lab(ipmi={"command_timeout": 120})


def add(lab, **how):
    machine, node = lab.add("ipmi", on=True, **how)
    return machine, node, lab.rack.ipmi[machine.name]


def test_power_sync_reads_over_one_session_records_news_and_logs_out(open_lab):
    sync = {"sync_power_state_interval": 0.02, "force_power_state_during_sync": False}
    lab = open_lab(conductor=sync, ipmi={"max_idle_sessions": 0, "command_timeout": 120})
    machine, node, bmc = add(lab)
    assert node.manage() is None
    asked, status = [], bmc.commands[STATUS]
    bmc.commands[STATUS] = lambda data: asked.append(bmc.lan.logins) or status(data)
    machine.cut_power()
    eventually(lambda: node["power_state"] == "power off")
    asked.clear()
    # An ordinary reading would log in each time, as it may keep no session here.
    eventually(lambda: len(asked) >= 10 and asked[-10] == asked[-1])
    kept = bmc.lan.established[-1]

    lab.deployment.running("conductor")[0].stop()
    eventually(lambda: kept not in bmc.lan.established)


@pytest.mark.parametrize(
    "quirks", [{}, {"ipmi_cipher_suites": (3,)}, {"ipmi_highest_role": 3}], ids=str
)
def test_a_session_is_kept_only_for_a_bmc_that_is_asked_often(lab, quirks):
    machine, node, bmc = add(lab, **quirks)
    assert lab.probe(node) == PowerReading(Power.ON, machine.uuid)
    eventually(lambda: not bmc.lan.sessions)
    machine.cut_power()
    assert {lab.probe(node).power for _ in range(70)} == {Power.OFF}
    assert (bmc.lan.logins, len(bmc.lan.sessions)) == (2, 1)


def test_a_fence_gets_the_only_session_that_a_bmc_has(lab):
    machine, node, bmc = add(lab, ipmi_most_sessions=1)
    assert lab.probe(node) and lab.probe(node) and bmc.lan.sessions
    fence = lab.task(node)
    fence.urgent = True
    assert fence.driver.power.force_off(fence)
    assert not machine.is_on


def test_a_session_that_the_bmc_forgot_is_replaced(lab, monkeypatch):
    _, node, bmc = add(lab)
    assert lab.probe(node) and lab.probe(node)
    bmc.lan.sessions.clear()
    monkeypatch.setattr(probes, "FORGOTTEN_AFTER", 0.0001)
    assert lab.probe(node).power is Power.ON


def test_only_the_last_challenge_of_a_slow_bmc_is_answered(lab, monkeypatch):
    _, node, bmc = add(lab)
    opened, challenge, held = bmc.lan._open, bmc.lan._challenge, []

    def hurry_the_next_step(request, transmit):
        monkeypatch.setattr(rmcp, "FIRST_RESEND_SECONDS", 0.05)
        return opened(request, transmit)

    def answer_late(session, request):
        if not held:
            monkeypatch.setattr(rmcp, "FIRST_RESEND_SECONDS", 60)
            held.append(request)
            time.sleep(0.1)
        return challenge(session, request)

    bmc.lan._open, bmc.lan._challenge = hurry_the_next_step, answer_late
    assert lab.probe(node).power is Power.ON


def test_a_changed_password_is_noticed_and_tried_only_twice(lab, monkeypatch):
    monkeypatch.setattr(probes, "RENEW_AFTER", 0)
    machine, node, bmc = add(lab)
    assert lab.probe(node) and lab.probe(node)
    machine.password = "rotated"
    assert {lab.probe(node) for _ in range(20)} == {None}
    assert "credentials refused" in node.manage()
    assert len(bmc.lan.suites_offered) == 2 + 2
    eventually(lambda: not bmc.lan.sessions)


@pytest.mark.parametrize("answer", [b"\xc0", b"\x00", b"\x00\x00", b"\xff\x00\x00\x00"])
def test_a_refusal_or_a_short_answer_is_no_reading(lab, answer):
    _, node, bmc = add(lab)
    bmc.commands[STATUS] = lambda _: answer
    assert lab.probe(node) is None


def test_silence_is_an_error(lab):
    _, node, _ = add(lab, silent=True)
    with pytest.raises(BmcError):
        lab.probe(node, patience=0.01)


def test_lost_damaged_and_replayed_packets_never_give_a_wrong_reading(lab, monkeypatch):
    machine, node, bmc = add(lab)
    assert lab.probe(node) and lab.probe(node)
    monkeypatch.setattr(rmcp, "FIRST_RESEND_SECONDS", 0.002)
    [session], chance, earlier = bmc.lan.sessions.values(), random.Random(1), []
    transmit = session.transmit

    def garble(packet):
        damaged = bytearray(packet)
        damaged[chance.randrange(4, len(packet))] ^= 1 << chance.randrange(8)
        for each in (*earlier[-128::16], damaged, packet[: chance.randrange(len(packet))]):
            transmit(each)
        earlier.append(packet)
        if chance.random() < 0.9:
            transmit(packet)

    session.transmit = garble
    task = lab.task(node)
    probe = task.driver.power.glimpse(task.node)

    async def read_often():
        for _ in range(100):
            machine.quirks.reads_off = off = chance.random() < 0.5
            assert (await probe(None)).power is (Power.OFF if off else Power.ON)

    asyncio.run(read_often())


@pytest.mark.parametrize(
    "info",
    [
        {"ipmi_protocol_version": "1.5", "ipmi_password": "short"},
        {"ipmi_bridging": "single", "ipmi_target_channel": 0, "ipmi_target_address": 48},
    ],
)
def test_what_only_pyghmi_speaks_has_no_probe(lab, info):
    task = lab.task(add(lab, info=info)[1])
    assert task.driver.power.glimpse(task.node) is None
