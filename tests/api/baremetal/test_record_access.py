"""A project sees nothing of another's records, and cannot reach its nodes through its own."""

from types import SimpleNamespace
from uuid import uuid4

import pytest

from baremetal_ha.sim.cloud import SimCloud
from tests.harness.clients import BareMetalClient
from tests.harness.records import change, listed, make, offer, uuid_of
from tests.harness.refusals import fault

ADMIN = ["admin", "manager", "member", "reader"]
PARTS = ["ports", "portgroups", "volume/connectors", "volume/targets"]


@pytest.fixture
def site(deploy, tmp_path):
    policy = tmp_path / "policy.yaml"
    policy.write_text('"baremetal:step:execute:raid.delete_configuration": "!"')
    with SimCloud() as cloud:
        keystone = {
            "keystone_authtoken": cloud.authtoken_options,
            "oslo_policy": {"policy_file": policy},
        }
        url = deploy(DEFAULT={"auth_strategy": "keystone"}, **keystone).api.url

        def client(name, scope, **grant):
            cloud.keystone.add_user(name, **grant)
            return BareMetalClient(url, {"X-Auth-Token": cloud.keystone.issue(name, scope)})

        root = client("root", "system", roles=ADMIN, system=True)
        ann = client("ann", "project", project="a", roles=ADMIN)
        bob = client("bob", "project", project="b", roles=ADMIN)
        reader = client("amy", "project", project="a", roles=["reader"])
        mine, theirs = ann.enroll(shard="s"), bob.enroll(name="theirs", shard="s")
        for node in (mine, theirs):
            root.power(node, "power off")
        a, b = (root.node(node)["owner"] for node in (mine, theirs))
        yield SimpleNamespace(
            root=root, ann=ann, bob=bob, reader=reader, mine=mine, theirs=theirs, a=a, b=b
        )


def assert_concealed(client, collection, path):
    """Each answer must be the one that a record which never existed gets."""
    real, unreal = uuid_of(path), str(uuid4())
    for method, url, body in (
        ("GET", f"/v1/{collection}/{{}}", None),
        ("PATCH", f"/v1/{collection}/{{}}", []),
        ("DELETE", f"/v1/{collection}/{{}}", None),
        ("GET", f"/v1/{collection}?marker={{}}", None),
    ):
        seen, unseen = (client.send(method, url.format(uuid), body) for uuid in (real, unreal))
        assert fault(seen, 404).replace(real, unreal) == fault(unseen, 404)


@pytest.mark.parametrize("collection", PARTS)
def test_a_part_cannot_be_put_on_another_owners_node(site, collection):
    own, foreign = make(site.ann, collection, site.mine), make(site.bob, collection, site.theirs)

    assert listed(site.ann, f"/v1/{collection}") == [own]
    assert_concealed(site.ann, collection, foreign)
    for path in (f"/v1/{collection}?node=theirs", f"/v1/nodes/theirs/{collection}"):
        assert "could not be found" in fault(site.ann.send("GET", path), 404)
    unseen = fault(offer(site.ann, collection, str(uuid4())), 403)
    assert fault(offer(site.ann, collection, site.theirs), 403) == unseen
    assert "could not be found" in fault(change(site.ann, own, node_uuid=site.theirs), 400)
    assert "another owner" in fault(change(site.root, own, node_uuid=site.theirs), 400)
    assert change(site.reader, own, extra={}).status_code == 403

    site.root.edit(site.theirs, lessee=site.a)
    assert listed(site.ann, f"/v1/{collection}") == [own, foreign]
    assert change(site.ann, own, node_uuid=site.theirs).status_code in (400, 403)
    assert site.ann.get(own)["node_uuid"] == site.mine


def test_every_port_filter_keeps_to_the_project(site):
    group = make(site.bob, "portgroups", site.theirs, name="bond")
    foreign = make(site.bob, "ports", site.theirs, description="secret")
    own = make(site.ann, "ports", site.mine)

    for path in ("/v1/ports", "/v1/ports/detail"):
        assert listed(site.ann, path, shard="s") == [own]
        assert listed(site.ann, path, description_contains="secret") == []
        assert listed(site.ann, path, address=site.bob.get(foreign)["address"]) == []
        assert site.ann.send("GET", f"{path}?portgroup=bond").status_code == 404
    assert listed(site.ann, "/v1/portgroups", shard="s") == []
    joined = change(site.ann, own, portgroup_uuid=uuid_of(group))
    assert "could not be found" in fault(joined, 400)


def test_only_an_admin_sees_how_a_volume_is_reached(site):
    target = make(site.ann, "volume/targets", site.mine, properties={"target_iqn": "iqn.1"})

    assert site.ann.get(target)["properties"] == {"target_iqn": "iqn.1"}
    assert list(site.reader.get(target)["properties"]) == ["redacted_contents"]


def test_allocations_keep_to_the_project(site):
    own, foreign = make(site.ann, "allocations"), make(site.root, "allocations", owner=site.b)

    assert site.ann.get(own)["owner"] == site.a
    assert listed(site.ann, "/v1/allocations") == [own]
    assert_concealed(site.ann, "allocations", foreign)
    assert site.ann.send("GET", f"/v1/allocations?owner={site.b}").status_code == 403
    assert offer(site.ann, "allocations", owner=site.b).status_code == 403
    assert offer(site.reader, "allocations").status_code == 403
    for reach in ({"candidate_nodes": ["theirs"]}, {"node": "theirs"}):
        assert "could not be found" in fault(offer(site.ann, "allocations", **reach), 400)


def test_a_project_uses_its_own_runbooks_and_public_ones(site):
    own, foreign = make(site.ann, "runbooks"), make(site.bob, "runbooks")
    public = make(site.root, "runbooks", public=True)
    site.root.put(f"{public}/traits/CUSTOM_A")
    site.root.put(f"/v1/nodes/{site.mine}/traits/CUSTOM_A")

    assert listed(site.ann, "/v1/runbooks") == [own, public]
    assert_concealed(site.ann, "runbooks", foreign)
    assert site.reader.get(public)["public"]
    assert site.ann.send("DELETE", public).status_code == 403
    assert change(site.ann, own, public=True).status_code == 403
    assert change(site.ann, own, owner=site.b).status_code == 403
    assert "its own" in fault(offer(site.ann, "runbooks", public=True), 400)
    assert "its own" in fault(offer(site.ann, "runbooks", owner=site.b), 400)
    site.ann.move(site.mine, "manage")
    site.ann.move(site.mine, "clean", runbook=uuid_of(public))


def test_nobody_writes_a_runbook_with_a_step_that_they_may_not_run(site):
    steps = [{"interface": "raid", "step": "delete_configuration", "order": 1}]

    assert "step:execute" in fault(offer(site.root, "runbooks", steps=steps), 403)
    assert "step:execute" in fault(change(site.root, make(site.root, "runbooks"), steps=steps), 403)


@pytest.mark.parametrize("collection", ["chassis", "deploy_templates"])
def test_system_records_are_closed_to_projects(site, collection):
    path = make(site.root, collection)

    answers = [site.ann.send("GET", each) for each in (path, f"/v1/{collection}")]
    answers += [offer(site.ann, collection), change(site.ann, path), site.ann.send("DELETE", path)]
    assert [answer.status_code for answer in answers] == [403] * 5
