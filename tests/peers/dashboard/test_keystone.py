"""Signing in to a real Keystone."""

import signal
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.peers.testbeds import rig

# Long enough to open a page and a question on a slow machine.
BRIEF_LIFETIME = 30


@pytest.fixture
def brief_keystone(mini_cloud):
    """The URL of a second Keystone, with the same users and keys, whose tokens soon expire."""
    info = rig.Cloud(mini_cloud).info
    bindir, port = Path(info["hosts"]["compute-1"]["command"][0]).parent, info["port"] + 9
    env = {"OS_KEYSTONE_CONFIG_DIR": mini_cloud, "OS_TOKEN__EXPIRATION": BRIEF_LIFETIME}
    rig.start(mini_cloud, "keystone-brief", rig.gunicorn(bindir, "keystone_wsgi", port), env)
    url = f"http://127.0.0.1:{port}/v3"
    rig.wait_for("the second Keystone", lambda: rig.http("GET", url))
    yield url
    rig.send(mini_cloud, "keystone-brief", signal.SIGKILL)


def test_each_scope_and_role_sees_and_does_what_policy_allows(
    deploy_behind_keystone, identity, new_tab
):
    api = deploy_behind_keystone().api
    api.enroll(name="theirs")
    tab = new_tab(api.url).open(title="Sign in")
    in_lab = identity.names("lab", "admin")

    tab.sign_in(**in_lab | {"password": "wrong"})
    tab.shows("the name or password is wrong")
    tab.sign_in(**in_lab | {"project": ""})
    tab.shows("has no role on the system")
    tab.sign_in(**in_lab)
    tab.shows(f"Project {in_lab['project']} owns and leases no node.")
    expect(tab.main).not_to_contain_text("No node is enrolled")
    tab.look("real-project")
    api.enroll(name="ours", owner=identity.project("lab"))
    tab.link("ours").click()
    tab.do("Verify")
    api.wait_for("ours", provision_state="manageable")
    tab.open("nodes/theirs", "Not found")
    tab.click("Sign out")

    tab.click("Use a token instead")
    tab.sign_in(token="mistyped")
    tab.shows("Keystone does not accept that token.")
    tab.sign_in(token=identity.token("system", "reader"))
    tab.is_at("theirs")
    expect(tab.main.get_by_role("button")).to_have_count(0)
    tab.open("nodes/ours", "ours").shows(in_lab["user"], within="Changes")
    other = tab.page.context.new_page()
    other.goto(tab.page.url)
    expect(other.get_by_role("heading", level=1)).to_have_text("ours")


def test_a_token_that_expires_leads_to_the_sign_in_and_back_to_the_same_page(
    deploy_behind_keystone, brief_keystone, identity, new_tab
):
    api = deploy_behind_keystone(auth_url=brief_keystone).api
    api.enroll(name="n1")
    admin = identity.names("system", "admin")
    tab = new_tab(api.url).open("nodes/n1", "Sign in")
    tab.sign_in(**admin)
    tab.begin("Start maintenance", reason="too late")

    # The API remembers a valid token for five minutes, which must not outlast the token.
    tab.shows("Your sign-in is no longer valid.")
    expect(tab.dialog).to_be_hidden()
    tab.look("real-expired")
    assert not api.node("n1")["maintenance"]

    tab.sign_in(password=admin["password"])
    tab.do("Start maintenance", reason="in time")
    tab.shows(admin["user"], within="Changes")
    assert api.node("n1")["maintenance_reason"] == "in time"
