"""Ironic 39 and Masakari 22 are filled through their APIs. Imported, we must show the same."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import pytest

from baremetal_ha.cli import wiring
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.recovery import SEGMENTS
from baremetal_ha.policy.enforcer import Policy, default_rules
from tests.harness.clients import BareMetalClient, InstanceHaClient
from tests.harness.deployment import write_config
from tests.harness.instance_ha import report_of
from tests.harness.processes import run
from tests.harness.servers import free_port
from tests.harness.waiting import eventually
from tests.peers.testbeds import rig

LISTS = (
    "chassis",
    "nodes",
    "ports",
    "portgroups",
    "volume/connectors",
    "volume/targets",
    "deploy_templates",
    "runbooks",
    "inspection_rules",
    "allocations",
)
# Each service has its own row numbers and conductors, and Masakari's task log is taskflow's.
OWN = {"id", "conductor", "recovery_workflow_details"}


@contextmanager
def peer(name, home, *options):
    port = free_port()
    command = [sys.executable, Path(rig.__file__).with_name(f"{name}-peer"), "--dir", home]
    try:
        subprocess.run([*command, "up", f"--port={port}", *options], check=True)
        yield f"http://127.0.0.1:{port}"
    finally:
        subprocess.run([*command, "down"], check=True)


def imported(ours, service, home, *flags):
    files = f"--{service}={home / service}.conf", f"--config-file={ours.home / 'test.conf'}"
    result = run("import", *files, "--json", *flags)
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads(result.stdout)


def comparable(value):
    if isinstance(value, dict):
        return {key: comparable(item) for key, item in value.items() if key not in OWN}
    if isinstance(value, list):
        return [comparable(item) for item in value]
    return re.sub(r"^http://127.0.0.1:\d+(?=/)", "", value) if isinstance(value, str) else value


def fill_ironic(api, machine):
    chassis = api.post("/v1/chassis", {"description": "Rack é", "extra": {"row": 3}})["uuid"]
    info = machine.driver_info("redfish")
    api.enroll("redfish", name="real", driver_info=info, inspect_interface="redfish")
    api.move("real", "manage", "inspect")
    api.enroll("ipmi", name="new", driver_info={"ipmi_address": "127.0.0.1", "ipmi_password": "é"})
    api.put("/v1/nodes/new/maintenance", {"reason": "on order"})
    for name in ("active", "allocated", "available", "rescued", "retired"):
        api.enroll(name=name, resource_class="gold", chassis_uuid=chassis, shard="a")
        api.put(f"/v1/nodes/{name}/traits", {"traits": ["CUSTOM_GPU"]})
    api.enroll(name="child", parent_node=api.node("active")["uuid"], properties={"cpus": 4})

    active = api.node("active")["uuid"]
    group = api.post("/v1/portgroups", {"node_uuid": active, "name": "bond0", "mode": "802.3ad"})
    link = {"switch_id": "52:54:00:ff:ff:ff", "port_id": "Gi0/1"}
    for number, more in enumerate(({"portgroup_uuid": group["uuid"]}, {"physical_network": "a"})):
        port = {"address": f"52:54:00:aa:00:0{number}", "local_link_connection": link}
        api.post("/v1/ports", {"node_uuid": active} | port | more)
    api.post("/v1/volume/connectors", {"node_uuid": active, "type": "iqn", "connector_id": "iqn.a"})
    target = {"volume_type": "iscsi", "volume_id": str(uuid4()), "boot_index": 0}
    api.post("/v1/volume/targets", {"node_uuid": active, "properties": {"lun": 1}} | target)

    for name in ("active", "allocated", "available", "rescued"):
        api.move(name, "manage", "provide")
        api.power(name, "power on")
    api.edit("active", instance_uuid=str(uuid4()), instance_info={"display_name": "web"})
    api.move("active", "active")
    api.edit("active", protected=True, protected_reason="in use", lessee="tenant")
    api.move("rescued", "active")
    api.move("rescued", "rescue", rescue_password="open sesame")
    api.move("retired", "manage")
    api.edit("retired", retired=True, retired_reason="old", description="Line 1\nline 2")
    api.put("/v1/nodes/retired/states/raid", {"logical_disks": [{"size_gb": 9, "raid_level": "1"}]})

    for name, wanted in (("fits", "gold"), ("misfit", "platinum")):
        asked = {"name": name, "resource_class": wanted, "candidate_nodes": ["allocated"]}
        api.post("/v1/allocations", asked)
        eventually(lambda n=name: api.get(f"/v1/allocations/{n}")["state"] != "allocating")
    steps = [{"interface": "bios", "step": name, "args": {"a": [1]}} for name in ("one", "two")]
    ranked = [step | {"priority": 90 - place} for place, step in enumerate(steps)]
    api.post("/v1/deploy_templates", {"name": "CUSTOM_BIOS", "steps": ranked})
    ordered = [step | {"order": 2 - place} for place, step in enumerate(steps)]
    api.post("/v1/runbooks", {"name": "tune", "steps": ordered, "description": "Tunes"})
    api.put("/v1/runbooks/tune/traits", {"traits": ["CUSTOM_GPU"]})
    rule = {
        "conditions": [{"op": "eq", "args": {"values": ["{node.driver}", "redfish"]}}],
        "actions": [{"op": "set-attribute", "args": {"path": "/extra/seen", "value": 1}}],
    }
    for sensitive in (False, True):
        api.post("/v1/inspection_rules", rule | {"sensitive": sensitive, "priority": 5})


def baremetal_records(api):
    shown = {}
    for path in LISTS:
        query = {} if path == "allocations" else {"detail": "true"}
        query |= {"include_children": "true"} if path == "nodes" else {}
        records = api.get(f"/v1/{path}", **query)[path.rpartition("/")[2]]
        assert records, path
        shown |= {f"{path}/{record['uuid']}": record for record in records}
    for path in [path for path in shown if path.startswith("nodes/")]:
        for part in ("bios?detail=true", "firmware", "history?detail=true", "inventory", "vifs"):
            answer = api.send("GET", f"/v1/{path}/{part}")
            shown[f"{path}/{part}"] = answer.json() if answer.ok else answer.status_code
    for path, record in shown.items():
        if path.startswith("chassis/") and isinstance(record["nodes"][0], list):
            [record["nodes"]] = record["nodes"]  # Ironic's list inside a list
        if path.startswith("inspection_rules/"):
            del record["links"]  # Ironic's lead nowhere
    return comparable(shown)


@pytest.mark.parametrize("database", ["sqlite", "mariadb"])
def test_ironics_records_come_back_the_same(database, deploy, rack, tmp_path, request):
    options = ["--set=conductor.sync_power_state_interval=0"]
    if database == "mariadb":
        url = request.getfixturevalue("mariadb").new_database()
        options.append(f"--set=database.connection={url}")
    machine, ours = rack.add("real"), deploy("api")
    with peer("ironic", tmp_path, *options) as url:
        ironic = BareMetalClient(url)
        fill_ironic(ironic, machine)
        theirs, asked = baremetal_records(ironic), rack.redfish["real"].requests.total()

        report = imported(ours, "ironic", tmp_path)

        assert rack.redfish["real"].requests.total() == asked
        assert any("Ironic is running" in note for note in report["notes"])
        assert {"BIOS setting", "firmware component", "inventory"} <= report["counts"].keys()
        assert baremetal_records(ours.api) == theirs == baremetal_records(ironic)

        ironic.edit("active", protected=False)
        ironic.move("active", "deleted")
        ironic.delete("/v1/allocations/fits")
        ironic.delete("/v1/nodes/child")
        ironic.move("available", "active")
        theirs = baremetal_records(ironic)

    imported(ours, "ironic", tmp_path, "--prune")
    assert baremetal_records(ours.api) == theirs

    # The API masks passwords, so the BMC is their judge.
    assert ours.db.read(lambda tx: NODES.get(tx, "new")).driver_info["ipmi_password"] == "é"
    ours.start("conductor")
    assert ours.api.power("real", "power on")["power_state"] == "power on"
    assert ours.api.node("available")["provision_state"] == "active"
    assert ours.api.move("rescued", "unrescue")["provision_state"] == "active"


def instance_ha_records(api):
    shown = api.get("/v1/segments") | api.get("/v1/notifications")
    for segment in shown["segments"]:
        shown[segment["name"]] = api.get(f"/v1/segments/{segment['uuid']}/hosts")
    for notification in shown["notifications"]:
        path = f"/v1/notifications/{notification['notification_uuid']}"
        shown[path] = api.get(path)
    return comparable(shown)


def test_masakaris_records_come_back_the_same(mini_cloud, deploy, tmp_path):
    cloud, home = rig.Cloud(mini_cloud), tmp_path / uuid4().hex[:8]
    auth, token = cloud.info["auth"], {"X-Auth-Token": cloud.headers["X-Auth-Token"]}
    ours = deploy("api", nova=auth, keystone_authtoken=auth)
    with peer("masakari", home, f"--cloud={mini_cloud}") as url:
        masakari = InstanceHaClient(url, token)

        def create(path, **fields):
            [record] = masakari.post(path, {path.rpartition("/")[2][:-1]: fields}).values()
            return f"{path}/{record['uuid']}"

        usual = {"service_type": "compute", "recovery_method": "rh_priority"}
        host = {"name": "compute-1", "type": "COMPUTE", "control_attributes": "SSH"}
        doomed = create("/v1/segments", name="a", **usual)
        create(f"{doomed}/hosts", **host)
        masakari.delete(doomed)
        create("/v1/segments", name="off", enabled=False, **usual)
        member = create(
            f"{create('/v1/segments', name='a', description='é', **usual)}/hosts", **host
        )
        masakari.post("/v1/notifications", report_of("compute-1", {"event": "STARTED"}))
        eventually(lambda: masakari.get("/v1/notifications", status="ignored")["notifications"])
        masakari.put(member, {"host": {"on_maintenance": True, "reserved": True}})
        theirs = instance_ha_records(masakari)

        imported(ours, "masakari", home)

    assert instance_ha_records(InstanceHaClient(ours.ha.url, token)) == theirs
    assert [each.observe for each in ours.db.read(SEGMENTS.select)] == [True, True]
    # The peer's own file, with only the database and the ports overridden.
    conf = wiring.load_config([str(home / "masakari.conf"), str(ours.home / "test.conf")])
    assert (conf.auth_strategy, conf.os_privileged_user_name) == ("keystone", auth["username"])


@pytest.mark.parametrize(
    ("packages", "options", "rules"),
    [
        (["ironic==39.0.0", "PyMySQL", "gunicorn>=25.1"], "ironic", "ironic.api"),
        (["masakari==22.0.0", "PyMySQL"], "masakari.conf", "masakari"),
    ],
)
def test_upstreams_samples_load_with_every_default_spelt_out(packages, options, rules, tmp_path):
    def generated(program, namespace):
        path = rig.virtualenv(packages[0].replace("==", "-"), packages) / program
        return subprocess.check_output([path, f"--namespace={namespace}"], text=True)

    lines = re.findall(
        r"(?m)^(?:\[.*|#\w+ = (?!<None>).*)", generated("oslo-config-generator", options)
    )
    # These two name files inside the other service's installation.
    kept = [
        line.removeprefix("#") for line in lines if not re.match("#(state_path|known_acc)", line)
    ]
    assert len(kept) > 50
    (tmp_path / "theirs.conf").write_text("\n".join(kept))
    policy = re.sub(r'(?m)^#"', '"', generated("oslopolicy-sample-generator", rules))
    (tmp_path / "policy.yaml").write_text(policy)
    own = {"DEFAULT": {"my_ip": "127.0.0.1"}, "oslo_policy": {"policy_file": "policy.yaml"}}
    write_config(tmp_path / "ours.conf", own)

    Policy(wiring.load_config([str(tmp_path / name) for name in ("theirs.conf", "ours.conf")]))

    unheeded = set(re.findall(r'(?m)^"([^"]+:[^"]+)":', policy)) - {r.name for r in default_rules()}
    assert unheeded <= {
        "baremetal:allocation:create_pre_rbac",
        "baremetal:driver:ipa_continue_inspection",
        "baremetal:driver:ipa_lookup",
        "baremetal:inspection_rule:list_all",
        "baremetal:node:ipa_heartbeat",
        "os_masakari_api:versions:index",
    }
