"""A roll takes each host through a drain, an action and a check, and leaves room for a failure."""

import json
import re
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baremetal_ha.cli.operate.planned_work import _read_steps
from baremetal_ha.db.queries.recovery import HOSTS as HOST_ROWS
from baremetal_ha.db.queries.recovery import SERVICE_ORDERS
from baremetal_ha.model.errors import Invalid
from baremetal_ha.recovery.flows.drain import Drain
from baremetal_ha.recovery.flows.roll import actions
from baremetal_ha.recovery.flows.roll.request import Window
from baremetal_ha.recovery.run import Wait
from baremetal_ha.recovery.segments import links

HOSTS = ["compute-1", "compute-2", "compute-3"]
IMAGE = {"component": "bios", "url": "http://images.test/bios-2.0.bin"}
FLASH = {"interface": "firmware", "step": "update", "args": {"settings": [IMAGE]}}


@pytest.fixture
def site(stepped):
    stepped.most_steps, stepped.cloud.timing.boot = 200, 8
    return stepped


def host_jobs(site, *statuses):
    jobs = site.ha.get("/v1/jobs", kind="host roll", sort_dir="asc")["jobs"]
    return [job["host_name"] for job in jobs if not statuses or job["status"] in statuses]


def flashes(machine):
    return machine.actions.count("SimpleUpdate")


def refusal(site, status, **options):
    answer = site.ha.send("POST", "/v1/segments/rack/roll", {"roll": options})
    assert answer.status_code == status, answer.text
    return answer.text


def test_each_host_is_cycled_once_and_few_servers_move_twice(site, run):
    site.start()
    counts = dict(zip(HOSTS, (3, 1, 2), strict=True))
    servers = [site.cloud.add_server(name) for name in HOSTS for _ in range(counts[name])]
    unvouched = site.command(run, "segment roll rack --reboot")
    assert (unvouched.status, "link is unverified" in unvouched.err) == (1, True)
    assert site.command(run, "segment roll rack --reboot --dry-run").status == 3
    planned = site.command(run, "segment roll rack --reboot --trust-links --dry-run --json").json
    site.assert_nothing_was_done()

    rolled = site.command(run, "segment roll rack --reboot --trust-links")

    assert (rolled.status, "3 of 3 hosts are done" in rolled.out) == (0, True), rolled.out
    order = ["compute-2", "compute-3", "compute-1"]
    assert host_jobs(site) == [host["name"] for host in planned] == order
    for name in HOSTS:
        site.await_in_service(name)
        assert (site.power_offs(name), site.host(name)["link_proof"]) == (1, "power cycle")
    # Only the first host's server has no rolled host to go to.
    assert len(site.cloud.compute.migrations) == len(servers) + 1
    assert all(site.runs_on(server.id) == [server.host] for server in servers)
    assert (site.alarms(), site.ha.get("/v1/recoveries")["recoveries"]) == ([], [])
    assert site.command(run, "segment roll rack --reboot --dry-run").status == 0


def test_a_drained_host_goes_first_and_one_that_a_person_set_aside_is_left_out(site):
    site.start(4)
    for name in HOSTS:
        site.add_server(name)
    site.job_ends(site.drain("compute-3"))
    site.edit_host("compute-4", on_maintenance=True)

    site.job_ends(site.roll(reboot=True))

    assert (host_jobs(site)[0], sorted(host_jobs(site))) == ("compute-3", HOSTS)
    assert (site.power_offs("compute-4"), site.host("compute-4")["on_maintenance"]) == (0, True)


def test_planned_work_leaves_the_power_of_a_node_in_maintenance_alone(site):
    site.start(2)
    site.configure(survive_failures=0)
    site.api.put("/v1/nodes/compute-2/maintenance", {"reason": "the lid is off"})

    assert "in maintenance" in refusal(site, 409, reboot=True, hosts=["compute-2"])
    assert "in maintenance" in site.ha.send("POST", "/v1/hosts/compute-2/fence_test").text
    site.job_ends(site.roll(reboot=True))

    assert (host_jobs(site), site.power_offs("compute-2")) == (["compute-1"], 0)


def test_parallel_is_a_ceiling_below_which_room_for_a_failure_is_kept(site):
    names = [*HOSTS, "compute-4", "compute-5"]
    for name in names:
        site.plug_in(name, vcpus=2)
    site.start(5)
    for name in names[:4]:
        site.add_server(name)
    job, most = site.roll(reboot=True, parallel=5), [0]

    def ended():
        most[0] = max(most[0], len(host_jobs(site, "new", "running")))
        return site.job(job)["status"] == "finished"

    site.until(ended)
    assert most == [2]


def test_a_roll_that_would_leave_no_room_for_a_failure_begins_nothing(site):
    site.start(2)
    site.add_server("compute-1")

    assert "no room for a failure" in site.job_ends(site.roll(reboot=True), "failed")["message"]

    site.assert_nothing_was_done()
    assert ("job failed", "") in site.alarms()
    forced = site.roll(reboot=True, force=True)
    site.ha.post(f"/v1/jobs/{forced}/cancel")
    site.job_ends(forced, "failed")
    site.job_ends(site.ha.post(f"/v1/jobs/{forced}/retry")["job"]["uuid"])


def test_it_stops_at_a_host_that_does_not_come_back_and_a_retry_goes_on_from_there(site):
    site.start(4, host_failure={"boot_wait": 60})
    site.cloud.hosts["compute-2"].boot_time = 10**6
    job = site.roll(reboot=True)

    assert "stopped at host compute-2" in site.job_ends(job, "failed")["message"]
    assert [site.power_offs(name) for name in HOSTS] == [1, 1, 0]

    site.cloud.hosts["compute-2"].boot_time = site.cloud.hosts["compute-2"].starts_at = None
    site.until(lambda: not site.host("compute-2")["down_since"])
    site.job_ends(site.ha.post(f"/v1/jobs/{job}/retry")["job"]["uuid"])
    assert [site.power_offs(name) for name in HOSTS] == [1, 2, 1]
    assert site.alarms() == []


def test_a_wrong_link_stops_the_roll_and_the_other_machine_is_powered_on_again(site):
    site.swap_bmcs("compute-1", "compute-2")
    site.start(4)

    assert "link is wrong" in site.job_ends(site.roll(reboot=True), "failed")["message"]

    assert (host_jobs(site), site.is_on("compute-2")) == (["compute-1"], True)


def test_swapped_links_do_not_prove_each_other_in_a_parallel_roll(site):
    site.swap_bmcs("compute-1", "compute-2")
    site.start(4)

    site.job_ends(site.roll(reboot=True, parallel=2, hosts=HOSTS[:2]), "failed")

    assert [(site.host(name)["link_proof"], site.is_on(name)) for name in HOSTS[:2]] == [
        (None, True)
    ] * 2


@pytest.mark.parametrize("interruption", ["cancel", "suspension"])
def test_a_machine_that_was_shut_down_but_never_held_is_powered_on_again(
    site, monkeypatch, interruption
):
    site.start()
    job = site.roll(reboot=True, hosts=HOSTS[:1])
    with monkeypatch.context() as slow:
        slow.setattr(actions, "await_shutdown", Mock(side_effect=Wait("It is shutting down.")))
        site.until(lambda: not site.is_on("compute-1"))
    if interruption == "cancel":
        [part] = site.ha.get("/v1/jobs", kind="host roll")["jobs"]
        site.ha.post(f"/v1/jobs/{part['uuid']}/cancel")
    else:
        site.deployment.db.write(
            lambda tx: links.suspend(tx, HOST_ROWS.get(tx, "compute-1"), links.FALSE_OFF)
        )

    site.job_ends(job, "failed")
    site.until(lambda: site.is_on("compute-1"))


def test_a_policys_drain_waits_for_a_recovery_and_no_roll_undoes_it(site):
    site.start(4)
    server = site.cloud.add_server("compute-1")
    site.add_server("compute-4")
    site.cloud.timing.rebuild = 40
    site.cut("compute-4")
    site.report("compute-4")
    drain = site.deployment.db.write(
        lambda tx: Drain().open(tx, HOST_ROWS.get(tx, "compute-1"), None, forced=True)
    )

    site.job_awaits(drain.uuid, "recovery of host compute-4")
    site.job_ends(drain.uuid)

    planned = site.ha.post("/v1/segments/rack/roll/plan", {"roll": {"wait_for_tool": True}})[
        "hosts"
    ]
    assert sorted(host["name"] for host in planned if host["position"]) == HOSTS[1:]
    assert server.host != "compute-1"


def test_it_waits_for_its_window_for_a_pause_and_for_a_recovery(site, run):
    site.start(5)
    # The virtual day has just begun.
    job = site.roll(reboot=True, window="01:10-05:00", time_zone="Europe/Berlin", hosts=HOSTS)
    site.job_awaits(job, "01:10-05:00 Europe/Berlin")
    assert site.command(run, "job pause rack --json").json["paused"]
    site.skip(600)
    site.job_awaits(job, "has paused")

    site.add_server("compute-5")
    site.cloud.timing.rebuild = 40
    site.cut("compute-5")
    recovery = site.report("compute-5")
    site.command(run, "job resume rack")
    site.job_awaits(job, "recovery of host compute-5")
    assert host_jobs(site) == []

    site.ends(recovery)
    site.job_ends(job)


def test_the_operators_tool_is_told_of_each_empty_host_and_its_answer_decides(site, run):
    site.start()
    server = site.add_server("compute-1")
    job = site.roll(wait_for_tool=True, hosts=HOSTS[:1])
    early = site.ha.send("POST", f"/v1/jobs/{job}/continue", {"continue": {}})
    assert early.status_code == 409

    assert "job continue" in site.await_alarm("host ready", "compute-1")
    site.assert_moved(server)
    asked = "run `baremetal-ha job continue compute-1`."
    site.until(lambda: asked in str(site.ha.get(f"/v1/jobs/{job}")["job"]["awaiting"]))
    watched = site.command(run, "job timeline rack --follow --timeout 0")
    assert asked in watched.out
    assert "is still running. 0 of 1 hosts are done." in watched.err
    assert re.search(r"rack +[^\n]* roll: 0 of 1", site.command(run, "status").out)
    for _ in range(2):
        answer = site.command(run, "job continue compute-1")
        assert answer.status == 0
        assert answer.out.startswith("The host roll job has the order.")
    site.job_ends(job)
    assert (site.alarms(), site.power_offs("compute-1")) == ([], 0)

    job = site.roll(wait_for_tool=True, hosts=HOSTS[:1])
    site.await_alarm("host ready", "compute-1")
    site.command(run, "job continue compute-1 --failed --message no-kernel")
    assert "no-kernel" in site.job_ends(job, "failed")["message"]
    assert site.host("compute-1")["on_maintenance"]


def test_a_cancel_brings_back_the_host_that_is_off_and_begins_no_other(site):
    site.start()
    job = site.roll(reboot=True)
    site.until(lambda: site.power_offs("compute-1"))

    site.ha.post(f"/v1/jobs/{job}/cancel")

    site.job_ends(job, "failed")
    assert host_jobs(site, "finished") == host_jobs(site) == ["compute-1"]


def test_each_host_is_cycled_once_however_often_the_engine_dies(site):
    site.start()
    server = site.cloud.add_server("compute-1")
    site.most_steps, job = 600, site.roll(reboot=True, hosts=HOSTS[:2])
    armed = [-1]

    def ended():
        # An engine that has just started needs some time to learn the heartbeats.
        if site.deaths > armed[0]:
            armed[0] = site.deaths
            site.kill_engine_after(5 + 3 * site.deaths)
        return site.job(job)["status"] not in ("new", "running")

    site.until(ended)

    assert (site.job(job)["status"], site.deaths > 5) == ("finished", True)
    assert [site.power_offs(name) for name in HOSTS] == [1, 1, 0]
    assert site.runs_on(server.id) == [server.host]


def test_what_would_stop_a_roll_later_is_refused_at_once(site):
    site.start()
    erase = [{"interface": "deploy", "step": "erase_devices_metadata"}]
    assert "needs an action" in refusal(site, 400)
    assert "hosts" in refusal(site, 400, reboot=True, hosts=[])
    assert "22:00-06:00" in refusal(site, 400, reboot=True, window="at night")
    assert "Mars" in refusal(site, 400, reboot=True, window="1:00-2:00", time_zone="Mars")
    assert "nowhere" in refusal(site, 404, reboot=True, hosts=["nowhere"])
    assert "not both" in refusal(site, 400, service_steps=erase, runbook="CUSTOM_X")
    site.ha.delete("/v1/hosts/compute-3/link")
    assert "compute-3 is linked to no node" in refusal(site, 409, reboot=True)
    site.roll(wait_for_tool=True)
    assert "being rolled already" in refusal(site, 409, wait_for_tool=True)


def test_firmware_is_flashed_once_on_each_host_also_when_one_fails_to_boot(
    simulated, run, tmp_path
):
    site = simulated.start(
        3, redfish={"task_poll_interval": 0.1}, conductor={"power_poll_interval": 0.1}
    )
    site.await_first_readings()
    (tmp_path / "steps.json").write_text(json.dumps([FLASH]))
    stuck = site.cloud.hosts["compute-2"]
    machine = site.rack["compute-2"]
    stuck.alive = lambda: machine.is_on and not flashes(machine)

    line = "segment roll rack --host compute-1 --host compute-2 --steps steps.json --no-wait --json"
    job = run(f"{line} --trust-links --url", site.ha.url).json["uuid"]
    site.until(
        lambda: flashes(machine) and not site.api.node("compute-2")["target_provision_state"]
    )
    site.until(lambda: not site.deployment.db.read(SERVICE_ORDERS.count))
    [waiting] = site.ha.get("/v1/jobs", host_name="compute-2")["jobs"]
    site.ha.post(f"/v1/jobs/{waiting['uuid']}/cancel")
    site.job_ends(job, "failed")

    stuck.alive = lambda: machine.is_on
    site.until(lambda: stuck.working and not site.host("compute-2")["down_since"])
    site.job_ends(site.ha.post(f"/v1/jobs/{job}/retry")["job"]["uuid"])

    assert [flashes(site.rack[name]) for name in HOSTS] == [1, 1, 0]
    # The power cycle that has proved the link came first, and was a clean shutdown.
    assert machine.actions[0] == "GracefulShutdown"


def test_a_retry_repeats_no_flash_that_came_before_a_failed_step_or_a_cancel(simulated):
    site = simulated.start(
        3, redfish={"task_poll_interval": 0.1}, conductor={"power_poll_interval": 0.1}
    )
    site.await_first_readings()
    hold = {"interface": "deploy", "step": "hold"}
    job = site.roll(service_steps=[FLASH, hold], hosts=HOSTS[:1])

    def once_held(verb):
        site.until(lambda: site.api.node("compute-1")["provision_state"] == "service hold")
        [part] = site.ha.get("/v1/jobs", kind="host roll", status="running")["jobs"]
        if verb == "unhold":
            site.ha.post(f"/v1/jobs/{part['uuid']}/cancel")
        site.api.put("/v1/nodes/compute-1/states/provision", {"target": verb})

    for verb in ("abort", "unhold"):
        once_held(verb)
        site.job_ends(job, "failed")
        site.until(lambda: site.is_on("compute-1") and not site.host("compute-1")["down_since"])
        job = site.ha.post(f"/v1/jobs/{job}/retry")["job"]["uuid"]

    site.job_ends(job)
    assert (flashes(site.rack["compute-1"]), site.deployment.db.read(SERVICE_ORDERS.count)) == (
        1,
        0,
    )


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("steps.yaml", "- value: Off", "Off"),
        ("steps.yaml", "- value: 2.10", "2.10"),
        ("steps.yaml", "- value: 2030-01-31", "2030-01-31"),
        ("steps.yaml", "\ufeff- value: true\r\n", True),
        ("steps.JSON", '\ufeff[\r\n\t{"value": 1}\r\n]', 1),
    ],
)
def test_the_values_in_a_file_of_steps_stay_as_they_were_typed(tmp_path, name, text, value):
    (tmp_path / name).write_text(text, encoding="utf-8")
    assert _read_steps(tmp_path / name) == [{"value": value}]


@pytest.mark.parametrize("text", ["", "# to do", "[]", "step: update", "- a\n---\n- b"])
def test_a_file_without_one_list_of_steps_is_refused(tmp_path, text):
    (tmp_path / "steps.yaml").write_text(text)
    with pytest.raises(Invalid, match="one list"):
        _read_steps(tmp_path / "steps.yaml")


@given(st.times(), st.times(), st.integers(0, 24 * 60 - 1))
def test_a_window_and_its_reverse_share_the_day_between_them(one, other, minute):
    times = [f"{each:%H:%M}" for each in (one, other)]
    if times[0] != times[1]:
        moment = datetime(2030, 6, 1, tzinfo=UTC) + timedelta(minutes=minute)
        both = [Window.parse("-".join(order), "UTC") for order in (times, times[::-1])]
        assert sum(window.is_open(moment) for window in both) == 1
        assert not (f"{moment:%H:%M}" == times[1] and both[0].is_open(moment))
