"""The routes that do what `enroll`, `deploy` and `baseline set` do, for those with no command."""

import base64

import pytest

from baremetal_ha.sim.cloud import SimCloud
from baremetal_ha.sim.cloud.keystone import id_of
from tests.harness import fleet
from tests.harness.clients import BareMetalClient
from tests.harness.config_drives import KEY, config_drive_of
from tests.harness.provisioning import IMAGE_SHA256
from tests.harness.refusals import fault
from tests.harness.waiting import eventually


def upload(name, text, encoding="utf-8"):
    return {"name": name, "content": base64.b64encode(text.encode(encoding)).decode()}


def address(machine):
    return machine.driver_info()["redfish_address"]


def login(machine):
    return {"username": machine.username, "password": machine.password}


def names(api):
    return sorted(node["name"] for node in api.get("/v1/nodes")["nodes"])


def test_a_sheet_is_checked_whole_and_enrolled_under_the_callers_name(deploy, rack):
    api, (one, two) = deploy().api, (rack.add(), rack.add())
    one.password = two.password = "hush-hush"
    rows = f"Rack 1\n\nName;BMC Address;MAC\nr1;{address(one)};{one.macs[0]}\nr2;{address(two)};"
    asked = login(one) | {"file": upload("rack.CSV", rows + one.macs[0], "utf-16")}

    [problem] = api.post("/v1/enrollment", asked)["problems"]
    assert problem.startswith("rack.CSV: It is not in UTF-8.")
    asked |= {"encoding": "utf-16", "verify": True}
    [problem] = api.post("/v1/enrollment", asked)["problems"]
    assert problem.startswith("rack.CSV, row 5 (r2), port 1: Its address")

    asked["file"] = upload("rack.csv", rows + two.macs[0], "utf-16")
    preview = api.send("POST", "/v1/enrollment", asked | {"dry_run": True})
    assert [node["macs"] for node in preview.json()["nodes"]] == [[*one.macs], [*two.macs]]
    assert (names(api), "hush" in preview.text) == ([], False)

    api.call("POST", "/v1/enrollment", asked, headers={"X-Audit-Reason": "new rack"})
    for name in ("r1", "r2"):
        api.wait_for(name, provision_state="manageable")
    [created] = api.get("/v1/audit", object="r1", object_type="node", action="create")["audit"]
    assert created["reason"] == "new rack"
    again = api.post("/v1/enrollment", asked)
    assert (again["nodes"], again["skipped"], again["problems"]) == ([], 2, [])


def test_a_scan_enrolls_what_answers_and_tells_of_the_rest(deploy, rack):
    api, (good, other) = deploy().api, (rack.add(), rack.add())
    other.password = "other"
    asked = login(good) | {"scan": f"{address(good)}, {address(other)}", "name": "r1-{n:02}"}

    answer = api.post("/v1/enrollment", asked)

    assert names(api) == ["r1-01"]
    assert [each.partition(": ")[2] for each in answer["failures"]] == [
        "It refused the user name or password."
    ]
    twin = {"name": "twin", "driver_info": {"bmc_address": address(good)}}
    [problem] = api.post("/v1/enrollment", login(good) | {"node": twin})["problems"]
    assert "is also that of the enrolled node r1-01" in problem


def test_an_enrollment_that_cannot_be_read_is_refused_with_its_cause(deploy):
    api, someone = deploy("api").api, {"username": "u", "password": "p"}
    for body, cause in (
        ({}, "Give one of 'node', 'file' and 'scan'."),
        ({"file": {"name": "a.csv", "content": "%"}}, "It must be in Base64"),
        ({"file": upload("a.csv", "name"), "encoding": "rot13"}, "is no encoding"),
        ({"file": upload("a.csv", "name\n" + "a\n" * 1001)}, "at most 1000 nodes"),
        ({"scan": "127.0.8.0/23"} | someone, "at most 256 addresses"),
        ({"scan": "127.0.8.1"}, "needs the 'username' and 'password'"),
    ):
        assert cause in fault(api.send("POST", "/v1/enrollment", body), 400)
    layers = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
    for file, cause in (
        (upload("a.xlsx", "PK"), "Save it as .yaml, .json or .csv."),
        (upload("a.json", "{"), "line 1"),
        (upload("a.yaml", f"a0: &a0 x\n{layers}"), "its aliases stand for over"),
    ):
        [problem] = api.post("/v1/enrollment", {"file": file})["problems"]
        assert cause in problem


def test_a_deployment_is_checked_and_then_begun(site, tmp_path):
    ready, unready, api = site.available(instance_info={}), site.enroll("manage"), site.api
    site.images.put("SHA256SUMS", f"{IMAGE_SHA256}  disk.img\n".encode())
    seen = {
        "node": ready.node,
        "provision_updated_at": api.node(ready.node)["provision_updated_at"],
    }
    asked = {"nodes": [seen], "image": site.images.url("disk.img"), "ssh_key": KEY}
    (own_file := tmp_path / "key.pub").write_text(KEY)

    for wrong, cause in (
        ({"nodes": [seen, {"node": unready.node}]}, "Make it available first."),
        ({"nodes": [seen | {"provision_updated_at": None}]}, "Somebody else has acted on it"),
        ({"image": str(own_file)}, "The image must be a URL"),
        ({"ssh_key": str(own_file)}, "must be a whole public key"),
        ({"user_data": str(own_file)}, "User data must have several lines"),
    ):
        [problem] = api.post("/v1/deployment", asked | wrong)["problems"]
        assert cause in problem
    [plan] = api.post("/v1/deployment", asked | {"dry_run": True})["nodes"]
    assert (plan["hostname"], plan["network"]) == ("server-0", "DHCP")
    assert api.node(ready.node)["instance_info"] == {}

    more = {"address": "192.0.2.50/24", "user_data": "#cloud-config\npackages: [vim]"}
    assert api.post("/v1/deployment", asked | more)["nodes"][0]["failure"] is None
    api.wait_for(ready.node, provision_state="active")
    drive = config_drive_of(ready)
    assert (ready.disk_writes, drive["meta_data"]["public_keys"]) == ([IMAGE_SHA256], {"key0": KEY})
    assert "vim" in drive["user_data"] and "192.0.2.50" in str(drive["network_data"])
    [problem] = api.post("/v1/deployment", asked | {"nodes": [{"node": ready.node}]})["problems"]
    assert "It is deployed." in problem


@pytest.fixture
def cloud():
    with SimCloud() as simulated:
        yield simulated


def test_a_project_cannot_make_the_api_ask_its_own_host(deploy, cloud, rack, images, tmp_path):
    (policy := tmp_path / "policy.yaml").write_text('"baremetal:node:scan": "role:scanner"')
    d = deploy(
        DEFAULT={"auth_strategy": "keystone"},
        keystone_authtoken=cloud.authtoken_options,
        oslo_policy={"policy_file": policy},
    )
    cloud.keystone.add_user("tenant", project="lab", roles=["admin"])
    cloud.keystone.add_user("trusted", project="lab", roles=["admin", "scanner"])
    tenant, trusted, admin = (
        BareMetalClient(d.api.url, {"X-Auth-Token": cloud.keystone.issue(*who)})
        for who in (["tenant"], ["trusted"], ["admin", "system"])
    )
    machine = rack.add()
    scan = login(machine) | {"scan": address(machine)}

    assert "baremetal:node:scan" in fault(tenant.send("POST", "/v1/enrollment", scan), 403)
    assert "a loopback address" in fault(trusted.send("POST", "/v1/enrollment", scan), 400)
    by_name = scan | {"scan": address(machine).replace("127.0.0.1", "localhost")}
    assert "as an IP address" in fault(trusted.send("POST", "/v1/enrollment", by_name), 400)
    node = {"driver_info": {"bmc_address": address(machine).removeprefix("http://")}}
    for api in (tenant, trusted):
        assert "a loopback address" in api.post("/v1/enrollment", {"node": node})["problems"][0]
    assert not rack.redfish[machine.name].requests

    admin.move(own := admin.enroll(owner=id_of("lab")), "manage", "provide")
    asked = {"nodes": [{"node": own}], "image": images.put("disk.img", b"x"), "checksum": "0" * 64}
    assert "a loopback address" in tenant.post("/v1/deployment", asked)["problems"][0]
    assert not images.downloads


def test_a_baseline_comes_from_a_file_and_the_drifted_nodes_are_listed(deploy, rack):
    api = deploy().api
    for name, model in (("b", "Rack 1U"), ("c", "Other")):
        api.post(f"/v1/nodes/{fleet.enroll(api, rack, name, model=model).node}/baseline/read")
    api.enroll(name="a")

    refusal = api.send("PUT", "/v1/baseline/file", {"file": upload("b.yaml", "a: [")})
    assert fault(refusal, 400).startswith("b.yaml, line 1")
    stored = api.put("/v1/baseline/file", {"file": upload("b.yaml", fleet.BASELINE)})
    assert stored["models"]["Rack 1U"]["firmware"]["bios"]["version"] == "2.10"

    counts = {"drifted": 1, "unknown": 1, "no baseline": 1}
    eventually(lambda: api.get("/v1/baseline/drift")["counts"] == counts)
    drifted, unknown = api.get("/v1/baseline/drift")["nodes"]
    assert (drifted["name"], unknown["name"]) == ("b", "a")
    assert "Hyperthreading" in [each["name"] for each in drifted["differences"]]
    assert api.get("/v1/baseline/drift", offset=1, limit=1)["nodes"] == [unknown]
