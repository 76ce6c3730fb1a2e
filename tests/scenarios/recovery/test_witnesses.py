"""No machine is powered off, and no server moves, on the word of one source."""

import socket
import struct

import pytest

from tests.harness.servers import free_port

KDUMP_NOTICE = struct.pack("=II", 0x1B302A40, 1)


def misread(site, refusals):
    """One BMC for each of `refusals` reads Off from now on, while its host runs."""
    liars = [site.rack[f"compute-{n + 1}"] for n in range(len(refusals))]
    for machine in liars:
        site.add_server(machine.name)
    for machine, refusal in zip(liars, refusals, strict=True):
        machine.misread_power(refusal=refusal)
    site.until(lambda: all(m.actions or site.host(m.name)["power"] == "power off" for m in liars))
    return liars


def test_bmcs_that_read_off_for_a_moment_set_nothing_going(stepped):
    site = stepped.start(4)
    liars = misread(site, [None, None, None])

    site.wait(4)
    for machine in liars:
        machine.read_truly()

    site.assert_nothing_was_done()
    site.until(lambda: {site.host(m.name)["standing"] for m in liars} == {"protected"})
    site.until(lambda: site.alarms() == [])
    site.assert_nothing_was_done()


def test_a_bmc_that_stays_at_off_and_refuses_commands_moves_no_server(stepped):
    site = stepped.start(4)
    misread(site, [409, 500])

    site.wait(32)

    site.assert_nothing_was_done()
    site.until(lambda: {"compute-1", "compute-2"} <= {h for _, h in site.alarms()})


def suspended(site):
    return all(site.host(name)["link_suspended"] for name in ("compute-1", "compute-2"))


def test_swapped_bmcs_leave_the_live_host_alone_and_one_command_swaps_them_back(stepped):
    stepped.swap_bmcs("compute-1", "compute-2")
    site = stepped.start(4)
    lost, living = site.add_server("compute-1"), site.add_server("compute-2")
    # The dead host will have missed two heartbeats before the live one has sent two.
    site.skip(5)
    site.cloud.hosts["compute-2"].report(site.cloud.compute.now())
    site.skip(1)

    site.cut("compute-1")
    site.report("compute-1")
    site.until(lambda: site.assert_nothing_was_done() or suspended(site))

    site.ha.post("/v1/hosts/compute-1/swap_link", {"swap_link": {"host": "compute-2"}})

    site.until(lambda: site.runs_on(lost))
    assert (site.rack["compute-2"].actions, site.runs_on(living)) == ([], ["compute-2"])
    assert not site.host("compute-2")["link_suspended"]


def test_a_fence_that_silences_another_host_is_undone(stepped):
    stepped.swap_bmcs("compute-1", "compute-2")
    site = stepped.start(4)
    site.add_server("compute-1")
    victim = site.add_server("compute-2")

    site.hang("compute-1")
    site.report("compute-1")

    site.until(lambda: site.power_offs("compute-2"))
    site.until(lambda: site.is_on("compute-2") or site.cloud.requests("evacuate"))
    assert site.cloud.requests("evacuate") == []
    site.until(lambda: suspended(site))
    site.await_running("compute-2", victim)
    assert site.rack["compute-1"].actions == []
    site.ha.delete("/v1/hosts/compute-2/link")


@pytest.mark.parametrize("way_out", ["recover the other", "confirm"])
def test_no_server_leaves_a_silent_host_that_may_run_behind_another_ones_node(stepped, way_out):
    stepped.swap_bmcs("compute-1", "compute-2")
    site = stepped.start(5)
    server = site.add_server("compute-1")
    site.hang("compute-1")
    site.hang("compute-2")
    site.await_alarm("host silent", "compute-2")

    recovery = site.report("compute-1")

    assert "each other's BMC" in site.await_alarm("fence unproved", "compute-1")
    assert (site.is_on("compute-1"), site.cloud.requests("evacuate")) == (True, [])
    if way_out == "confirm":
        site.lose_mains("compute-1")
        site.order(recovery, "confirm_fence")
    else:
        site.ha.post("/v1/hosts/compute-2/recover")
    site.ends(recovery)
    site.assert_moved(server)
    assert not site.is_on("compute-1")


def test_a_host_that_dies_with_its_bmc_is_one_command_from_recovery(stepped):
    site = stepped.start()
    server = site.add_server("compute-1")

    site.lose_mains("compute-1")

    recovery = site.detected("compute-1")
    site.awaits(recovery, "confirm")
    site.assert_nothing_was_done_in_nova()
    site.order(recovery, "confirm_fence")
    site.ends(recovery)
    site.assert_moved(server)


def test_outlets_that_are_not_all_the_feeds_prove_no_fence(stepped):
    stepped.plug_in("compute-1")
    machine, pdu = stepped.rack["compute-1"], stepped.rack.add_pdu()
    pdu.plug(machine)
    pdu.plug(machine, listed=False)
    site = stepped.start()
    site.add_server("compute-1")

    machine.quirks.failing_reads, machine.quirks.ignores_power_off = 10**6, True
    site.hang("compute-1")
    site.report("compute-1")

    site.await_alarm("fence unproved", "compute-1")
    site.wait(32)
    site.assert_nothing_was_done_in_nova()


def test_a_fence_test_or_a_power_cycle_of_one_host_proves_its_link(stepped):
    site = stepped.start()
    assert site.host("compute-1")["link_proof"] is None

    site.job_ends(site.start_job("compute-1", "fence_test"))
    site.cut("compute-2")
    site.ends(site.detected("compute-2"))
    site.job_ends(site.start_job("compute-2", "release"))

    site.until(lambda: all(site.host(f"compute-{n}")["link_proof"] for n in (1, 2)))
    assert site.host("compute-3")["link_proof"] is None


@pytest.mark.parametrize("offset", [-3600, 3600])
def test_the_verdict_does_not_depend_on_novas_clock(stepped, offset):
    stepped.cloud.shift_nova_clock(offset)
    site = stepped.start()
    server = site.add_server("compute-1")

    site.ends(site.report("compute-1"), "ignored")
    site.hang("compute-1")
    site.ends(site.report("compute-1"))

    site.assert_moved(server)


def test_the_servers_of_a_crashed_host_move_while_it_writes_its_dump(simulated):
    port = free_port()
    site = simulated.start(host_failure={"kdump_listen": f"127.0.0.1:{port}"})
    server, host = site.add_server("compute-1"), site.cloud.hosts["compute-1"]
    host.ip = "127.0.0.11"

    def notify_from(address):
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.bind((address, 0))
            sender.sendto(KDUMP_NOTICE, ("127.0.0.1", port))

    host.panic()
    recovery = site.report("compute-1")
    site.until(lambda: notify_from(host.ip) or site.runs_on(server))
    assert site.power_offs("compute-1") == 0

    # Another machine's notices do not keep this one on.
    site.skip_until(lambda: notify_from("127.0.0.12") or not site.is_on("compute-1"), step=20)
    site.ends(recovery)
    site.assert_moved(server)
