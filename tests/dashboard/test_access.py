"""Who gets in, and what other sites' pages can do."""

from urllib.parse import urlsplit

import bcrypt
import pytest
from playwright.sync_api import expect

from baremetal_ha.sim.cloud.keystone import id_of
from tests.harness.bad_night import BadNight
from tests.harness.clients import BareMetalClient
from tests.harness.refusals import fault

SEGMENT = {"segment": {"name": "planted", "service_type": "c", "recovery_method": "auto"}}


def test_http_basic_lets_a_person_in_and_out(deploy, new_tab, tmp_path):
    users = tmp_path / "htpasswd"
    users.write_text(f"zoë:{bcrypt.hashpw('pä:ss'.encode(), bcrypt.gensalt(4)).decode()}")
    d = deploy("api", DEFAULT={"auth_strategy": "http_basic", "http_basic_auth_user_file": users})
    tab = new_tab(d.api.url).open("segments", "Sign in")
    tab.page.keyboard.type("zoë")
    tab.page.keyboard.press("Tab")
    tab.page.keyboard.type("wrong\n")
    tab.shows("The user name or the password is wrong.")

    tab.sign_in(password="pä:ss")
    tab.shows("No host is protected yet.")
    assert tab.page.evaluate("sessionStorage.length + localStorage.length") == 0
    other = tab.page.context.new_page()
    other.goto(tab.page.url)
    expect(other.get_by_role("heading", level=1)).to_have_text("Segments")
    tab.button("Sign out").click()
    tab.is_at("Sign in")
    expect(other.get_by_role("heading", level=1)).to_have_text("Sign in")
    assert d.api.send("GET", "/dashboard/instance-ha/v1/segments").status_code == 401


def test_keystone_lets_each_person_see_and_do_what_policy_allows(deploy, cloud, new_tab):
    keystone = {"keystone_authtoken": cloud.authtoken_options | {"token_cache_time": -1}}
    d = deploy("api", DEFAULT={"auth_strategy": "keystone"}, nova=cloud.nova_options, **keystone)
    night = BadNight(d, cloud, size=1)
    cloud.keystone.add_user("viewer", roles=["reader"], system=True)
    cloud.keystone.add_user("tenant", project="lab")
    tab = new_tab(d.api.url).open(title="Sign in")

    tab.sign_in(user="tenant", password="secret")
    tab.shows("has no role on the system")
    tab.look("sign-in")
    tab.sign_in(project=" lab ")
    tab.shows("Nothing that you can see needs attention.")
    tab.shows("Project lab owns and leases no node.")
    expect(tab.main.get_by_role("button")).to_have_count(0)
    expect(tab.page.get_by_label("Sections").get_by_role("link")).to_have_text(["Fleet", "Reports"])
    tab.open("reports").shows("No server was down in this period.")
    tab.open("segments", "Not allowed")
    tab.press("Sign out")

    tab.press("Use a token instead")
    tab.sign_in(token="mistyped")
    tab.shows("Keystone does not accept that token.")
    tab.sign_in(token=cloud.keystone.issue("viewer", "system"))
    tab.is_at("Not allowed")
    tab.open(night.pages["node-failed"], "r002-21").shows("Mend the cause")
    expect(tab.main.get_by_role("button")).to_have_count(0)

    cloud.keystone.expire_tokens()
    tab.shows("Your sign-in is no longer valid.")
    tab.sign_in(user="admin", password="secret")
    tab.is_at("r002-21")
    expect(tab.button("Tear down")).to_be_visible()
    tab.page.reload()
    tab.open("segments").shows("rack-a")

    admin = BareMetalClient(d.api.url, {"X-Auth-Token": cloud.keystone.issue("admin", "system")})
    lessee = BareMetalClient(d.api.url, {"X-Auth-Token": cloud.keystone.issue("tenant")})
    admin.edit("r002-21", lessee=id_of("lab"))
    assert lessee.get("/v1/fleet")["fleet"]["total"] == 1
    [node] = lessee.get("/v1/fleet/nodes")["nodes"]
    assert node["last_error"].startswith("** Redacted")

    claim = {"user": "admin", "password": "secret"}
    cloud.spoil("auth/tokens", status=500)
    assert "log says why" in fault(d.api.send("POST", "/dashboard/token", claim), 503)
    assert "'password' is required" in fault(
        d.api.send("POST", "/dashboard/token", {"user": "a"}), 400
    )


def test_another_sites_page_can_do_nothing_to_an_open_service(deploy, browser, images):
    d = deploy("api")
    # Unlike a browser, the headless shell names no language unless it is given one.
    page = browser.new_page(locale="en-GB")
    images.files["/page"] = lambda h: h.answer(200, b"<p>", **{"Content-Type": "text/html"})
    writes = [
        (f"{d.api.url}/v1/chassis", {}),
        (f"{d.ha.url}/v1/segments", SEGMENT),
        (f"{d.api.url}/dashboard/instance-ha/v1/segments", SEGMENT),
    ]
    post = (
        "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body: JSON.stringify(body)})"
    )

    # Another port of the same machine is another origin, though the same site.
    page.goto(images.url("page"))
    for write in writes:
        with page.expect_response(write[0]) as answer:
            page.evaluate(post, write)
        assert answer.value.status == 403
    assert d.api.get("/v1/chassis")["chassis"] == d.ha.get("/v1/segments")["segments"] == []

    # A link from elsewhere opens the dashboard.
    page.evaluate("url => { location = url }", f"{d.api.url}/dashboard?from=chat")
    expect(page.get_by_role("heading", level=1)).to_have_text("Fleet")

    # A name that somebody else has pointed at the service does not.
    answer = page.goto(f"http://rebound.test:{urlsplit(d.api.url).port}/v1/nodes")
    assert (answer.status, "public_endpoint" in answer.text()) == (403, True)
    page.close()


@pytest.mark.parametrize("strategy", ["noauth", None])
def test_requests_are_judged_by_the_headers_that_browsers_add(deploy, strategy):
    d = deploy(
        "api",
        DEFAULT={"auth_strategy": strategy} if strategy else {},
        api={"public_endpoint": "https://metal.test"},
    )
    for status, headers in (
        (201, {"Host": "any.test"}),
        (201, {"Origin": d.api.url}),
        (201, {"Origin": "https://metal.test"}),
        (201, {"Host": "Metal.test", "Accept-Language": "en"}),
        (201, {"Host": "[::1]:6385", "Sec-Fetch-Site": "same-origin"}),
        (403, {"Origin": "null"}),
        (403, {"Origin": "http://other.test"}),
        (403, {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}),
        (403, {"Host": "any.test", "Origin": "http://any.test"}),
        (403, {"Host": "[", "Accept-Language": ""}),
    ):
        assert d.api.send("POST", "/v1/chassis", {}, headers=headers).status_code == status, headers


def test_the_files_are_locked_down_and_nothing_else_is_served(deploy):
    api = deploy("api").api
    index = api.send("GET", "/dashboard/")
    policy = index.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    again = api.send("GET", "/dashboard/", headers={"If-None-Match": index.headers["ETag"]})
    assert again.status_code == 304
    for path in ("static/%2e%2e/files.py", "static/pages", "files.py", "demo"):
        assert api.send("GET", f"/dashboard/{path}").status_code == 404, path
    assert api.send("POST", "/dashboard/demo", {"order": "Kill"}).status_code == 404

    without = deploy("api", dashboard={"enabled": False}).api
    for path in ("", "instance-ha/v1/segments"):
        assert without.send("GET", f"/dashboard/{path}").status_code == 404


def test_an_open_instance_ha_api_is_not_offered_beyond_its_own_address(deploy, monkeypatch):
    api = deploy("api", DEFAULT={"auth_strategy": "noauth"}, api={"host_ip": "localhost"}).api
    path = "/dashboard/instance-ha/v1/segments"
    assert api.get(path) == {"segments": []}

    monkeypatch.setattr("baremetal_ha.api.dashboard.mount.is_loopback", lambda address: False)
    refusal = api.send("GET", path)
    assert (refusal.status_code, "listens on another address" in refusal.text) == (403, True)
