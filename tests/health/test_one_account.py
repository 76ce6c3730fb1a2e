"""Each way in which a screen has misled an operator."""

import pytest

from baremetal_ha.sim.cloud import hypervisor
from tests.harness.health import Readers
from tests.harness.monitoring import Receiver
from tests.harness.site import HOST_DOWN
from tests.harness.waiting import eventually

CRASH = {"event": "LIFECYCLE", "vir_domain_event": "STOPPED_FAILED"}


@pytest.fixture
def site(stepped, run):
    site = stepped.start(3, monitoring={"cache_time": 0})
    site.readers = Readers(site.deployment, run)
    return site


def explained(site, kind, uuid):
    return site.ha.get(f"/v1/{kind}/{uuid}/explanation")["explanation"]


def offered(site, kind, ident):
    return set(site.readers.offered(f"/v1/{kind}/{ident}"))


def test_a_drained_host_is_not_forgotten(site):
    site.job_ends(site.drain("compute-2"))

    status = site.readers.command("status")
    assert (status.status, site.readers.troubles()) == (0, [])
    assert "not protected until you release them: compute-2." in status.out

    site.job_ends(site.start_job("compute-2", "release"))
    assert site.readers.command("status").out.startswith("All is well.")


def test_a_host_that_a_person_powered_off_under_its_servers_is_not_well(site):
    servers = [site.add_server("compute-1") for _ in range(4)]
    site.add_server("compute-1", vm_state="stopped")
    assert site.readers.command("status").out.startswith("All is well.")
    site.edit_host("compute-1", on_maintenance=True)
    site.cut("compute-1")
    site.wait(32)

    assert site.readers.kinds() == [("host down", "compute-1"), ("servers down", "compute-1")]
    assert (
        "4 servers of host compute-1 should run and are down" in site.readers.command("status").out
    )
    told = site.readers.command("explain compute-1")
    assert told.status == 3 and "has not reported since" in told.out
    assert all(server in told.out for server in servers)

    site.mend("compute-1")
    site.edit_host("compute-1", on_maintenance=False)
    site.await_running("compute-1", *servers)
    site.wait(8)
    assert site.readers.kinds() == []
    total = site.ha.get("/v1/report")["report"]["total"]
    assert (total["failures"], total["servers"]) == (0, 4)
    assert total["planned_downtime"] == total["downtime"] > 4 * 72


def test_a_release_leaves_the_alarm_for_a_server_that_stays_down(site):
    site.use_local_disks()
    site.set_storage("compute-1", "local")
    broken, mended = site.add_server("compute-1"), site.add_server("compute-1")
    site.cloud.spoil(f"POST .*{broken}/action", status=400, times=10**6)
    site.cut("compute-1")
    recovery = site.report("compute-1")
    site.ends(recovery, "failed")
    site.await_in_service("compute-1")
    site.wait(12)

    kinds = [kind for kind, _ in site.readers.kinds()]
    assert {"recovery failed", "server left", "servers down"} <= set(kinds)
    [release] = site.ha.get("/v1/jobs", kind="release")["jobs"]
    assert "still down: 1" in release["message"]
    moves = {
        m["instance_uuid"]: m for m in site.ha.get(f"/v1/recoveries/{recovery}/moves")["moves"]
    }
    assert (moves[broken]["still_down"], moves[mended]["still_down"]) == (True, False)
    assert (
        f"openstack server reboot --hard {broken}" in site.readers.command("explain compute-1").out
    )

    site.cloud.faults.clear()
    site.nova.post(f"/servers/{broken}/action", json={"reboot": {"type": "HARD"}})
    site.wait(20)
    assert site.readers.kinds() == []


def test_a_later_recovery_ends_the_alarm_of_a_failed_one_and_a_cancel_is_no_failure(site):
    site.add_server("compute-1")
    site.configure(paused=True)
    site.cut("compute-1")
    first = site.report("compute-1")
    site.awaits(first, "paused")
    assert offered(site, "recoveries", first) == {"cancel"}
    site.order(first, "cancel")
    assert site.ends(first, "failed")["outcome"] == "cancelled"
    told = explained(site, "recoveries", first)
    assert (told["state"], told["advice"][0]["action"]) == ("cancelled", "retry")
    assert "was cancelled" in told["summary"] and site.said(first, "Ends as cancelled")
    assert ("recovery failed", "compute-1") not in site.alarms()

    site.order(first, "retry")
    site.skip(site.deployment.running("api")[0].runtime.conf.notifications_expired_interval + 1)
    assert site.ends(first, "failed")["outcome"] == "failed"
    assert ("recovery failed", "compute-1") in site.alarms()
    site.configure(paused=False)
    site.ends(site.ha.post("/v1/hosts/compute-1/recover")["recovery"]["uuid"])
    site.wait(4)
    assert site.readers.kinds() == [("host failed", "compute-1")]
    assert offered(site, "recoveries", first) == set()


def test_an_unplugged_host_is_fenced_on_a_word_and_its_release_ticks_nothing(site):
    site.add_server("compute-1")
    site.lose_mains("compute-1")
    recovery = site.report("compute-1", "COMPUTE_HOST", HOST_DOWN)
    site.awaits(recovery, "confirm-fence")
    assert offered(site, "recoveries", recovery) == {"confirm_fence", "cancel"}
    assert offered(site, "hosts", "compute-1") == set()
    site.order(recovery, "confirm_fence")
    site.ends(recovery)

    host = site.host("compute-1")
    assert (host["standing"], "has confirmed" in host["standing_reason"]) == ("fenced", True)
    assert site.ha.get("/v1/protection")["segments"][0]["hosts"] == {"fenced": 1, "protected": 2}
    assert (
        offered(site, "recoveries", recovery) == offered(site, "hosts", "compute-1") == {"release"}
    )

    job = site.start_job("compute-1", "release")
    site.wait(8)
    site.skip(120)
    advised = site.readers.command("explain compute-1").out
    assert "redfish_address=ADDRESS" in advised and "password" not in advised
    told = explained(site, "jobs", job)
    assert told["steps"][0] == {"name": "power_on_task", "state": "current"}
    assert told["needs_operator"] and "plugged in" in told["advice"][0]["text"]
    assert offered(site, "jobs", job) == {"cancel"}


def test_a_release_that_waits_for_novas_clean_up_has_advice(site, monkeypatch):
    monkeypatch.setattr(hypervisor, "_destroy_evacuated", lambda fleet, host: None)
    site.add_server("compute-1")
    site.cut("compute-1")
    site.ends(site.report("compute-1"))
    job = site.start_job("compute-1", "release")
    site.until(lambda: "cleaned up" in (site.job(job)["awaiting"] or ""))

    [advice] = explained(site, "jobs", job)["advice"]
    assert "restart nova-compute" in advice["text"] and advice["command"].endswith("compute-1")


def test_an_old_job_does_not_speak_for_a_host_that_has_fallen_silent_since(site):
    site.edit_host("compute-1", on_maintenance=True)
    assert "fence_test" in offered(site, "hosts", "compute-1")
    job = site.job_ends(site.start_job("compute-1", "release"))["uuid"]
    assert "back in service" in site.readers.command("explain compute-1").out
    site.add_server("compute-2")
    assert offered(site, "hosts", "compute-2") == {"drain"}

    site.hang("compute-1")
    site.await_alarm("host silent", "compute-1")
    told = site.readers.command("explain compute-1")
    assert (told.status, "back in service" in told.out) == (3, False)
    assert "missed two heartbeats" in told.out and "host recover compute-1" in told.out
    assert "back in service" not in explained(site, "jobs", job)["summary"]
    assert offered(site, "hosts", "compute-1") == {"recover"}


def test_a_server_in_a_crash_loop_is_down_until_it_is_given_up(stepped, run):
    site = stepped.start(1, instance_failure={"max_restarts": 1}, monitoring={"cache_time": 0})
    readers, server = Readers(site.deployment, run), site.add_server("compute-1")
    for number, status in enumerate(("finished", "ignored")):
        site.skip(200)
        site.cloud.hosts["compute-1"].guests.discard(server)
        site.ends(site.report("compute-1", "VM", CRASH | {"instance_uuid": server}), status)
        site.wait(12)
        assert site.ha.get("/v1/health")["health"]["servers_down"] == number

    assert [kind for kind, _ in readers.kinds()] == ["crash loop", "servers down"]
    site.ha.delete(
        f"/v1/alarms/{site.ha.get('/v1/alarms', kind='servers down')['alarms'][0]['uuid']}"
    )
    site.wait(8)
    assert readers.kinds() == []
    outages = site.ha.get("/v1/outages")["outages"]
    assert [(o["cause"], o["ending"]) for o in outages] == [
        ("server crash", "given up"),
        ("server crash", "running"),
    ]


def test_guests_that_nova_resumes_are_down_only_until_their_host_is_back(site):
    site.configure(observe=True)
    site.cloud.hosts["compute-1"].resumes_guests = True
    server = site.add_server("compute-1")
    site.cut("compute-1")
    site.wait(32)
    site.mend("compute-1")
    site.await_running("compute-1", server)
    back = site.cloud.compute.now()
    site.until(lambda: not site.ha.get("/v1/health")["health"]["servers_down"])

    [outage] = site.ha.get("/v1/outages")["outages"]
    assert 0 <= (back.fromisoformat(outage["ended_at"]) - back).total_seconds() <= 12
    status = site.readers.command("status")
    assert (status.status, "only observes" in status.out) == (0, True)
    assert "All is well" not in status.out


def test_a_power_cut_has_one_alarm_for_its_hosts_and_one_for_its_servers(site):
    hosts = [f"compute-{number}" for number in (1, 2, 3)]
    servers = [site.add_server(host) for host in hosts]
    for host in hosts:
        site.cut(host)
    site.wait(32)
    assert site.readers.kinds() == [("outage", "rack"), ("servers down", "rack")]

    for host in hosts:
        site.mend(host)
    site.until(lambda: all(map(site.runs_on, servers)))
    site.wait(12)
    assert site.readers.kinds() == []
    assert {alarm["host_name"] for alarm in site.ha.get("/v1/alarms", all=True)["alarms"]} == {None}
    total = site.ha.get("/v1/report")["report"]["total"]
    assert (total["causes"], total["servers"]) == ({"segment outage": 3}, 3)


def test_a_host_that_restarts_by_itself_has_failed_although_nothing_read_off(site):
    server, died = site.add_server("compute-1"), site.cloud.compute.now()
    site.cut("compute-1")
    site.mend("compute-1")
    site.until(lambda: site.runs_on(server))
    true = (site.cloud.compute.now() - died).total_seconds()
    site.wait(12)

    [outage] = site.ha.get("/v1/outages")["outages"]
    assert outage["cause"] == "host restart" and true <= outage["downtime"] <= true + 14
    [alarm] = site.ha.get("/v1/alarms", all=True, kind="host failed")["alarms"]
    assert alarm["cleared_at"] and site.readers.kinds() == []


def test_the_webhook_hears_of_a_failure_when_it_begins_and_when_it_ends(simulated):
    with Receiver() as receiver:
        site = simulated.start(3, alarm_webhook={"url": receiver.url})
        site.add_server("compute-1")
        site.await_first_readings()
        site.cut("compute-1")
        site.ends(site.report("compute-1"))

        def texts():
            ours = (each for each in receiver.taken if each["alarm"]["kind"] == "host failed")
            return [each["text"] for each in ours]

        [begun] = site.until(texts)
        assert "raised for compute-1: host failed. Host compute-1 has" in begun
        site.job_ends(site.start_job("compute-1", "release"))
        [ended] = site.until(lambda: texts()[1:])
        assert "in service again" in ended and "1 server went down, for up to" in ended


def test_services_show_waiting_deployments_and_a_takeover(deploy, run):
    d = deploy("api", "conductor", "conductor", "conductor", fake={"deploy_delay": 600})
    for name in (f"n{number}" for number in range(4)):
        d.api.move(d.api.enroll(name=name), "manage", "provide")
        d.api.ask(name, "active")
    dying, leaving, last = d.running("conductor")
    dying.kill()
    leaving.stop()

    def members():
        return {each["name"]: each for each in d.api.get("/v1/members")["members"]}

    eventually(lambda: members()[dying.name]["died_at"])
    assert (members()[last.name]["under_way"], members()[leaving.name]["died_at"]) == (4, None)
    status = Readers(d, run).command("status")
    assert "4 under way" in status.out and status.out.count("has died") == 1
    [entry] = d.api.get("/v1/audit", object_type="conductor")["audit"]
    assert entry["object_name"] == dying.name and "taken over" in entry["reason"]
    d.start("conductor", dying.name)
    assert "lost its lease" in Readers(d, run).command("status").out
