"""Downtime, the report, and what a project's members see of them."""

import csv
import io
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baremetal_ha.db.queries.downtime import OUTAGES
from baremetal_ha.model.downtime import Cause, ServerOutage
from baremetal_ha.model.record import new_uuid
from baremetal_ha.recovery.reporting.reports import Grouping, summed
from baremetal_ha.sim.cloud.keystone import id_of

START = datetime(2026, 1, 1, tzinfo=UTC)
HEARTBEAT, STEP = 10, 4


def outage(began, ended, **fields):
    place = {"host_uuid": new_uuid(), "host_name": "h", "segment_uuid": new_uuid()}
    usual = {"segment_name": "s", "instance_uuid": new_uuid(), "instance_name": "web"}
    return ServerOutage(
        began_at=START + timedelta(seconds=began),
        ended_at=None if ended is None else START + timedelta(seconds=ended),
        nova_time=START,
        **place | usual | {"cause": Cause.CRASH} | fields,
    )


@pytest.mark.parametrize(("blow", "cause"), [("cut", "power loss"), ("hang", "no response")])
def test_downtime_runs_from_the_last_sign_of_life_until_the_server_runs(stepped, run, blow, cause):
    site = stepped.start(3)
    server = site.add_server("compute-1")
    site.cloud.servers[server].project_id = "blue"
    idle = site.add_server("compute-1", vm_state="stopped")
    site.configure(paused=True)
    died = site.cloud.compute.now()
    getattr(site, blow)("compute-1")
    site.wait(100)
    site.configure(paused=False)
    recovery = site.report("compute-1")

    def moves():
        found = site.ha.get(f"/v1/recoveries/{recovery}/moves")["moves"]
        return {move["instance_uuid"]: move for move in found}

    counting = site.until(moves)[server]
    assert counting["still_down"] and counting["downtime"] >= 100
    site.until(lambda: site.runs_on(server) not in ([], ["compute-1"]))
    true = (site.cloud.compute.now() - died).total_seconds()
    site.ends(recovery)
    site.wait(20)

    moved = moves()[server]
    assert (moved["project_id"], moved["still_down"]) == ("blue", False)
    assert true - STEP <= moved["downtime"] <= true + HEARTBEAT + STEP
    assert moves()[idle]["downtime"] is None
    assert " min " in site.command(run, "recovery moves compute-1").out
    for by, name in (("segment", "rack"), ("host", "compute-1"), ("project", "blue")):
        [row] = site.command(run, f"report --by {by} --json").json["rows"]
        assert (row["name"], row["causes"], row["servers"]) == (name, {cause: 1}, 1)
        assert row["downtime"] == row["longest"] == moved["downtime"]


def test_the_report_outlives_its_hosts_and_no_cell_is_a_formula(stepped, run):
    site = stepped.start(3)
    site.cloud.add_server("compute-1", '=HYPERLINK("x")').project_id = "@blue"
    for name in ("compute-1", "compute-2"):
        site.cut(name)
        site.ends(site.report(name))
        site.job_ends(site.start_job(name, "release"))
    site.ha.delete(f"/v1/segments/{site.segment}")

    def rows(flags):
        return list(csv.DictReader(io.StringIO(site.command(run, f"report --csv {flags}").out)))

    assert [(row["host"], row["failures"]) for row in rows("--by host")] == [
        ("compute-1", "1"),
        ("compute-2", "1"),
    ]
    assert rows("--by project")[0]["project"] == "'@blue"
    assert rows("--outages --host compute-1")[0]["instance_name"] == '\'=HYPERLINK("x")'
    assert "| (all)   | 2 " in site.command(run, "report").out
    assert "No host failed" in site.command(run, "report --until 2020-01-01").out
    for flags, cause in (
        ("--host compute-1", "need --outages"),
        ("--csv --json", "not both"),
        ("--since 2020-02-01 --until 2020-01-01", "must begin before"),
    ):
        refused = site.command(run, f"report {flags}")
        assert (refused.status, cause in refused.err) == (1, True)


def test_a_project_sees_its_own_outages_and_nothing_of_hosts(deploy, cloud):
    login = {
        "DEFAULT": {"auth_strategy": "keystone"},
        "keystone_authtoken": cloud.authtoken_options,
    }
    d, tokens = deploy("api", **login), {}
    for name, project, role in (("mia", "blue", "member"), ("ada", "admin", "admin")):
        cloud.keystone.add_user(name, project=project, roles=[role, "reader"])
        tokens[name] = {"X-Auth-Token": cloud.keystone.issue(name)}
    hidden = {"host_name": "secret-host", "segment_name": "secret-rack", "work_uuid": new_uuid()}
    own, foreign = (outage(0, 90, project_id=id_of(name), **hidden) for name in ("blue", "red"))
    d.db.write(lambda tx: [OUTAGES.insert(tx, each) for each in (own, foreign)])

    def get(user, path, client=d.ha):
        return client.send("GET", f"/v1/{path}", headers=tokens[user])

    mine = get("mia", "outages")
    assert [(o["uuid"], o["downtime"]) for o in mine.json()["outages"]] == [(own.uuid, 90)]
    assert "secret" not in mine.text + get("mia", "health").text
    assert hidden["work_uuid"] not in mine.text
    for path in ("report", "health?host=h", "outages?host_name=h", "outages?project_id=x"):
        assert get("mia", path).status_code == 403
    assert get("mia", f"outages?marker={foreign.uuid}").status_code == 400
    assert len(get("ada", "outages?host_name=secret-host").json()["outages"]) == 2

    # An admin who has signed in with a project is told that there may be more to see.
    health = get("ada", "health").json()["health"]
    assert (health["well"], health["hidden"]) == (False, ["services", "nodes"])
    assert get("ada", "fleet", d.api).json()["fleet"]["project"] == "admin"


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(1, 99) | st.none())), st.integers(1, 99))
def test_two_periods_add_up_to_the_whole(spans, middle):
    outages = [
        outage(began, length and began + length, id=n) for n, (began, length) in enumerate(spans)
    ]

    def total(since, until):
        period = (START + timedelta(seconds=seconds) for seconds in (since, until))
        within = [
            each
            for each, (began, length) in zip(outages, spans, strict=True)
            if began < until and (length is None or began + length > since)
        ]
        tally = summed([], within, Grouping.HOST, *period).total
        return tally.downtime, len(tally.events)

    (first, early), (second, late) = total(0, middle), total(middle, 200)
    assert (first + second, early + late) == total(0, 200)
    assert early + late == len(outages)
