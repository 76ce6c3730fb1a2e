import re

import pytest

from baremetal_ha.sim.cloud.keystone import id_of
from tests.harness.clients import InstanceHaClient
from tests.harness.instance_ha import report_of

OPEN = {"/", "/v1", "/healthcheck", "/healthz", "/readyz", "/v1/versions/{version_id}"}
BODIES = {
    "swap_link": {"swap_link": {"host": "y"}},
    "segments": {"segment": {"name": "a", "recovery_method": "auto", "service_type": "b"}},
    "hosts": {"host": {"name": "a", "type": "b", "control_attributes": "c"}},
    "notifications": report_of("a"),
    "settings": {"settings": {"paused": True}},
    "drain": {"drain": {}},
    "roll": {"roll": {}},
    "continue": {"continue": {}},
    "link": {"link": {"node": "a"}},
    "monitor_keys": {"monitor_keys": {"hosts": []}},
}


@pytest.fixture
def secured(open_office):
    def start(**options):
        office = open_office(
            DEFAULT={"auth_strategy": "keystone"},
            keystone_authtoken=lambda cloud: cloud.authtoken_options,
            **options,
        )
        for client in (office.ha, office.api):
            client.session.headers["X-Auth-Token"] = office.cloud.keystone.issue("admin", "system")
        return office

    return start


def user(office, role, project="admin"):
    office.cloud.keystone.add_user(role, roles=[role], project=project)
    return InstanceHaClient(office.ha.url, {"X-Auth-Token": office.cloud.keystone.issue(role)})


def test_versions_and_extensions_are_discoverable(office):
    [version] = office.ha.get("/")["versions"]
    assert (version["min_version"], version["version"]) == ("1.0", "1.3")
    assert version["links"] == [{"rel": "self", "href": f"{office.ha.url}/v1/"}]
    assert office.ha.get("/v1") == office.ha.get("/v1/versions/v1.0")
    extensions = {e["alias"]: e for e in office.ha.get("/v1/extensions")["extensions"]}
    assert " ".join(extensions) == "extensions notifications os-hosts segments versions vmoves"
    assert office.ha.get("/v1/extensions/os-hosts") == {"extension": extensions["os-hosts"]}
    for unknown in ("/v1/versions/v2", "/v1/extensions/other"):
        assert office.ha.send("GET", unknown).status_code == 404


def test_every_route_but_discovery_is_for_admins(secured):
    office = secured()
    member, stranger = user(office, "member"), InstanceHaClient(office.ha.url)
    paths = office.ha.get("/openapi.json")["paths"]
    assert len(paths.keys() - OPEN) > 20

    let_in = []
    for template in paths.keys() - OPEN:
        path = re.sub(r"\{\w+\}", "x", template)
        body = next((BODIES[part] for part in reversed(path.split("/")) if part in BODIES), None)
        if template == "/v1/hosts/{host_id}/settings":
            body = {"settings": {"storage": "shared"}}
        for method in paths[template]:
            assert stranger.send(method, path, body).status_code == 401, (method, path)
            if (status := member.send(method, path, body).status_code) != 403:
                let_in.append((method, template, status))
    # A project's members may read the health of their own nodes, and their servers' outages.
    assert sorted(let_in) == [("get", "/v1/health", 200), ("get", "/v1/outages", 200)]


def test_a_path_may_name_the_callers_project(secured):
    office = secured()
    segment, admin = office.segment(), user(office, "admin")
    assert admin.get(f"/v1/{id_of('admin')}/segments") == {"segments": [segment]}
    assert admin.send("GET", f"/v1/{id_of('other')}/segments").status_code == 400


def test_a_masakari_policy_file_can_let_a_monitor_report(secured, tmp_path):
    rules = tmp_path / "policy.yaml"
    rules.write_text('"os_masakari_api:notifications:create": "is_admin:True or role:monitor"')
    office = secured(oslo_policy={"policy_file": rules})
    office.host(office.segment(), "c1")
    office.host(office.segment("other"), "c2")
    monitor = user(office, "monitor")

    assert monitor.send("POST", "/v1/notifications", report_of("c1")).status_code == 202
    assert office.ha.send("POST", "/v1/notifications", report_of("c2")).status_code == 202
    assert monitor.send("GET", "/v1/notifications").status_code == 403


def test_a_projects_admin_cannot_link_another_owners_node(secured):
    office = secured()
    office.node("c1", owner=id_of("other"))
    office.node("mine", owner=id_of("tenant"))
    office.segment()
    admin = user(office, "admin", project="tenant")
    host = {"host": {"name": "c1", "type": "COMPUTE", "control_attributes": ""}}
    admin.post("/v1/segments/rack/hosts", host)

    assert admin.get("/v1/hosts/c1")["host"]["node_uuid"] is None
    assert admin.send("PUT", "/v1/hosts/c1/link", {"link": {"node": "c1"}}).status_code == 404
    assert admin.put("/v1/hosts/c1/link", {"link": {"node": "mine"}})["host"]["node_name"] == "mine"
