"""Who changed what, through both APIs and the command."""

import json
from urllib.parse import quote

import bcrypt
import pytest

from baremetal_ha.cluster.retention import Retention
from baremetal_ha.db.admin.schema import declared_tables
from baremetal_ha.db.audit.rules import RULES
from tests.harness.commands import run  # noqa: F401
from tests.harness.records import make
from tests.harness.refusals import fault
from tests.harness.waiting import eventually
from tests.scenarios.recovery.conftest import cloud, stepped  # noqa: F401

DAY = 86400


def entries(client, **query):
    """Oldest first."""
    return client.get("/v1/audit", limit=1000, **query)["audit"][::-1]


def changes(entry):
    return {each["field"]: (each["old"], each["new"]) for each in entry["changes"]}


@pytest.fixture
def staffed(deploy, tmp_path):
    hashed = bcrypt.hashpw(b"pw", bcrypt.gensalt(4)).decode()
    (users := tmp_path / "users").write_text(f"ann:{hashed}\nbob:{hashed}\n")

    def start(**options):
        basic = {"auth_strategy": "http_basic", "http_basic_auth_user_file": users}
        d = deploy(DEFAULT=basic, **options)
        d.api.session.auth = d.ha.session.auth = ("ann", "pw")
        return d

    return start


def test_a_nodes_life_is_told_with_names_and_outlives_the_node(staffed, either_database):
    api = staffed(**either_database).api
    node = api.enroll(name="old-name", extra={"rack": 1})
    port = make(api, "ports", node)
    api.edit(node, name="n1", extra={"rack": 2})
    api.move(node, "manage")
    api.power(node, "power on")
    why = {"X-Audit-Reason": quote("Ticket 7: façade")}
    path, bob = f"/v1/nodes/{node}", ("bob", "pw")
    asked = api.send("PUT", f"{path}/states/power", {"target": "rebooting"}, auth=bob, headers=why)
    api.settled(node)
    api.put(f"{path}/management/boot_device", {"boot_device": "pxe"})
    api.put(f"{path}/maintenance", {"reason": "DIMM A3"})
    api.delete(path)

    story = entries(api, object="n1")
    assert story == entries(api, object=node) == entries(api, object="old-name")
    by_people = [each for each in story if each["source"] == "api"]
    assert [(each["actor"], each["action"], each["object_type"]) for each in by_people] == [
        ("ann", "create", "node"),
        ("ann", "create", "port"),
        ("ann", "update", "node"),
        ("ann", "provision", "node"),
        ("ann", "power", "node"),
        ("bob", "power", "node"),
        ("ann", "command", "node"),
        ("ann", "maintenance", "node"),
        ("ann", "delete", "port"),
        ("ann", "delete", "node"),
    ]
    _, _, edit, manage, _, reboot, command, maintenance, gone, _ = by_people
    assert changes(edit) == {"name": ("old-name", "n1"), "extra.rack": (1, 2)}
    assert changes(manage) == {
        "request": (None, "manage"),
        "provision_state": ("enroll", "verifying"),
    }
    assert changes(reboot) == {"request": (None, "rebooting")}
    assert (reboot["reason"], reboot["address"]) == ("Ticket 7: façade", "127.0.0.1")
    assert reboot["request_id"] == asked.headers["X-OpenStack-Request-Id"]
    assert changes(command)["request"] == (None, "set_boot_device")
    assert (changes(maintenance)["maintenance"], maintenance["reason"]) == (
        (False, True),
        "DIMM A3",
    )
    assert port.endswith(gone["object_uuid"])
    # What the service did for a request carries that request's id.
    done = entries(api, request_id=manage["request_id"], source="service", action="provision")
    assert [changes(each) for each in done] == [{"provision_state": ("verifying", "manageable")}]


def test_what_is_refused_or_changes_nothing_leaves_no_entry(deploy):
    api = deploy("api", "conductor").api
    api.enroll(name="n1", description="d")
    before = entries(api)
    api.edit("n1", description="d")
    fault(api.send("POST", "/v1/nodes", {"driver": "fake-hardware", "name": "n1"}), 409)
    too_long = {"X-Audit-Reason": "x" * 1001}
    assert "at most 1000" in fault(api.send("DELETE", "/v1/nodes/n1", headers=too_long), 400)
    assert entries(api) == before and before[0]["actor"] == "anonymous"

    for query in ("since=soon", "until=0001-01-01T00:00%2B09:00", "action=x", "limit=0", "object="):
        fault(api.send("GET", f"/v1/audit?{query}"), 400)
    assert "marker" in fault(api.send("GET", f"/v1/audit?marker={before[0]['object_uuid']}"), 400)


def test_a_secret_shows_that_it_changed_and_never_its_value(deploy):
    api = deploy().api
    info = {"redfish_address": "https://root:SECRET@192.0.2.1", "redfish_password": "SECRET1"}
    node = api.enroll(driver_info=info | {"oem_pin": "SECRET"}, extra={"a": {"token": "SECRET"}})
    api.edit(node, driver_info=info | {"redfish_password": "SECRET2"})
    image = {"image_source": "https://192.0.2.2/a.img?signature=SECRET", "configdrive": "SECRET"}
    api.edit(node, instance_info=image | {"kernel_append_params": "rootpwd=SECRET"})
    step = {"interface": "deploy", "step": "write", "args": {"pin": "SECRET"}, "priority": 1}
    api.post("/v1/deploy_templates", {"name": "CUSTOM_A", "steps": [step]})
    rule = {"actions": [{"op": "set-attribute", "args": ["/extra/a", "SECRET"]}], "sensitive": True}
    api.post("/v1/inspection_rules", rule)
    api.edit(node, extra={"long": "x" * 5000})
    api.delete(f"/v1/nodes/{node}")

    story = entries(api)
    assert "SECRET" not in json.dumps(story)
    assert changes(story[1])["driver_info.redfish_password"] == ("******", "******")
    assert changes(story[2])["instance_info.image_source"][1] == "https://192.0.2.2/a.img?******"
    assert changes(story[3])["steps"] == (None, ["deploy.write"])
    assert len(changes(story[5])["extra.long"][1]) == 1000


def test_a_recovery_leaves_its_fence_and_its_reasons_on_the_hosts_page(stepped, run):  # noqa: F811
    site = stepped.start(3)
    server = site.add_server("compute-1")
    site.cut("compute-1")
    site.ends(recovery := site.report("compute-1"))
    release = site.command(run, "host release compute-1 --no-wait --json --reason=mended")
    site.job_ends(release.json["uuid"])
    assert site.command(run, "segment set rack --observe").status == 0

    story = entries(site.ha, object=site.host("compute-1")["uuid"])
    fences = [each for each in story if each["action"] == "fence"]
    assert [changes(each) for each in fences] == [
        {"held_by": (None, recovery)},
        {"fenced_through": (None, "bmc")},
        {"held_by": (recovery, None), "fenced_through": ("bmc", None)},
    ]
    taken, released = (each for each in story if each["action"] == "maintenance")
    assert "The host has failed" in taken["reason"] and taken["actor"] == "baremetal-ha"
    [order] = (each for each in story if each["reason"] == "mended")
    assert changes(order)["kind"] == (None, "release")
    assert (released["request_id"], bool(released["reason"])) == (order["request_id"], True)
    assert changes(entries(site.ha, object=server)[-1])["status"][1] == "succeeded"

    told = site.command(run, "audit rack --type segment --action update --since 1h")
    assert "update  segment rack  by anonymous" in told.out
    assert "    observe: false -> true" in told.out
    newest = site.command(run, "audit --limit 2 --json")
    assert (newest.json, "--limit 0" in newest.err) == (entries(site.ha)[-2:], True)
    assert site.command(run, "audit --limit 0 --json").json == entries(site.ha)
    assert site.command(run, "audit --until 2020-01-01").out == "No entry matches.\n"
    assert run("audit --since yesterday").status == 2


def test_old_records_go_unless_they_are_to_be_kept_or_still_needed(stepped):  # noqa: F811
    site = stepped.start(4, retention={"interval": 0.05, "audit_days": 30, "recovery_days": 10})
    for name in ("compute-1", "compute-2"):
        site.cut(name)
        site.ends(site.report(name))
    site.job_ends(site.start_job("compute-1", "release"))
    site.kill_engine()
    retention = Retention(site.deployment.running("api")[0].runtime)
    retention.start()
    try:
        site.skip(11 * DAY)
        eventually(lambda: not (site.recoveries("compute-1") or site.ha.get("/v1/jobs")["jobs"]))
        # Its host is still held off, and the release needs the record.
        assert site.recoveries("compute-2") and entries(site.ha, object="compute-1")
        site.configure(observe=True)
        site.skip(20 * DAY)
        eventually(lambda: [each["object_name"] for each in entries(site.ha)] == ["rack"])
    finally:
        retention.stop()


def test_each_rule_names_a_table_and_its_columns():
    tables = declared_tables().tables
    for name, rule in RULES.items():
        named = {*(rule.only or ()), *rule.bookkeeping, *rule.actions, *rule.reasons}
        assert named | {rule.explains or "id"} <= set(tables[name].c.keys()), name
