import shlex

import pytest

from baremetal_ha.cli import site as cli_site
from tests.harness.monitoring import Scrape
from tests.harness.servers import free_port


@pytest.fixture
def point_at(monkeypatch):
    def point(deployment):
        monkeypatch.setattr(cli_site, "LOCAL_URL", deployment.ha.url)
        monkeypatch.setattr(cli_site, "LOCAL_BAREMETAL_URL", deployment.api.url)
        return deployment

    return point


def advised(run, name, verb):
    """The advised command with this word in it, without the program's name."""
    commands = [a["command"] for told in run("explain --json", name).json for a in told["advice"]]
    return shlex.split(next(line for line in commands if verb in line.split()))[1:]


def test_following_the_advice_leads_from_a_stuck_fence_back_to_service(simulated, point_at, run):
    site = simulated.start(3, host_failure={"fence_alarm_after": 1})
    point_at(site.deployment)
    server = site.add_server("compute-1")
    well = run("status")
    assert (well.status, well.out.splitlines()[0]) == (0, "All is well.")
    assert "rack  3 protected" in well.out

    site.configure(paused=True)
    site.rack["compute-1"].quirks.failing_reads = 10**6
    site.cut("compute-1")
    recovery = site.report("compute-1")
    site.awaits(recovery, "paused")
    assert run("", *advised(run, recovery, "resume")).status == 0

    site.until(lambda: ("fence unproved", "compute-1") in site.alarms())
    site.awaits(recovery, "confirm the fence")
    status, stuck = run("status"), run("explain compute-1")
    assert status.status == stuck.status == 3
    assert "fence unproved: There is no proof" in status.out
    assert len(status.out.splitlines()) <= 24
    node, host, work = run("explain compute-1 --json").json
    assert (host["state"], host["work_uuid"]) == ("being fenced", recovery)
    assert (node["kind"], node["waiting_for"]) == ("node", "proof that it is off")
    assert "host release" not in stuck.out
    assert (work["uuid"], work["needs_operator"]) == (recovery, True)
    assert work["owner"] == site.deployment.running("engine")[0].name
    assert [step["state"] for step in work["steps"][:3]] == ["done", "current", "pending"]
    assert work["request_id"] == node["request_id"] and work["since"] < work["now"]
    assert Scrape(site.api)("alarms", kind="fence unproved", segment="rack") == 1

    assert run("", *advised(run, recovery, "confirm-fence"), "--yes").status == 0
    site.ends(recovery)
    site.assert_moved(server)
    done = run("explain recovery --follow compute-1")
    assert done.status == 0 and "1 of 1 servers" in done.out

    site.rack["compute-1"].quirks.failing_reads = 0
    assert run("", *advised(run, recovery, "release")).status == 0
    assert run("explain --json", recovery).json[0]["advice"] == []
    assert "The release of host compute-1 is finished." in run("explain compute-1").out
    site.until(lambda: run("status").status == 0)


def test_a_deployment_is_followed_and_a_failure_is_shown_as_text(deploy, point_at, run):
    d = point_at(deploy(fake={"deploy_delay": 600}))
    d.api.enroll(name="n1")
    d.api.move("n1", "manage", "provide")
    d.api.ask("n1", "active")
    late = run("explain n1 --follow --timeout 0.6")
    assert (late.status, "the work goes on" in late.err) == (1, True)
    assert "Deployment is at" in late.out
    d.skip_until(lambda: d.api.node("n1")["provision_state"] == "active", step=601)
    assert "Its state is active, and nothing is under way." in run("explain n1 --follow").out

    reason = "fan\x1b[2J\nbroken"
    d.api.put("/v1/nodes/n1/maintenance", {"reason": reason})
    told = run("explain node n1")
    assert told.status == 0 and "fan\\x1b[2J\\nbroken" in told.out

    d.running("conductor")[0].kill()
    status = run("status --json")
    assert (status.status, status.json["fleet"]["total"]) == (3, 1)
    assert "None is running" in status.json["attention"][0]["reason"]


def test_status_stays_one_screen_however_much_is_wrong(deploy, point_at, run):
    d = point_at(deploy())
    for number in range(12):
        d.api.ask(d.api.enroll("redfish", name=f"n{number}"), "manage")
    for number in range(12):
        d.api.settled(f"n{number}")
    status = run("status")
    assert (status.status, "and 4 more" in status.out) == (3, True)
    assert len(status.out.splitlines()) <= 24


def test_what_cannot_be_seen_is_never_called_well(deploy, point_at, run, monkeypatch):
    d = point_at(deploy())
    d.api.enroll(name="n1")
    closed = f"http://127.0.0.1:{free_port()}"
    half = run("status --url", closed, "--baremetal-url", d.api.url)
    assert (half.status, "All is well" in half.out, "1 enroll" in half.out) == (1, False, True)
    assert half.err == (
        f"baremetal-ha: No answer from {closed}: Connection refused. Is the service running?\n"
    )
    told = run("explain n1 --url", closed, "--baremetal-url", d.api.url)
    assert (told.status, "Recoveries are left out" in told.err) == (0, True)

    for words, cause in (
        (["status", "--url", closed], "Give --baremetal-url"),
        (["status", "--url", "http://[", "--baremetal-url", "http://["], "not a valid URL"),
        (["explain", "n2"], "No node, host, recovery or job is known by the name n2"),
        (["explain", "a b"], "by the name a b"),
        (["explain", "job", "n1"], "No job is known"),
        (["explain", "n1", "--baremetal-url", closed], "No answer"),
    ):
        result = run("", *words)
        assert (result.status, result.err.count("\n"), cause in result.err) == (1, 1, True), result
    assert [run(line).status for line in ("explain", "explain rack n1", "explain ..")] == [2] * 3


def test_one_address_on_a_usual_port_names_both_apis(monkeypatch, run):
    site = cli_site.Site(None, "https://127.0.0.2:15868/v1", None)
    assert site.baremetal.url == "https://127.0.0.2:6385"
    monkeypatch.setenv("OS_AUTH_TYPE", "none")
    monkeypatch.setenv("OS_ENDPOINT", "http://127.0.0.2:6385")
    site = cli_site.Site(None, None, None)
    assert site.instance_ha.url == "http://127.0.0.2:15868"
    assert site.baremetal.url == "http://127.0.0.2:6385"
