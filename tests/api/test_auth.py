"""Authentication and TLS."""

import socket
from urllib.parse import urlsplit

import bcrypt
import pytest
from keystoneauth1.identity.base import BaseIdentityPlugin

from baremetal_ha.model.errors import ConfigurationError
from baremetal_ha.sim.cloud import SimCloud
from tests.harness.certificates import write_certificate
from tests.harness.refusals import fault


def entry(user, password):
    return f"{user}:{bcrypt.hashpw(password.encode(), bcrypt.gensalt(4)).decode()}"


def with_users(deploy, path):
    return deploy("api", DEFAULT={"auth_strategy": "http_basic", "http_basic_auth_user_file": path})


def status(client, *credentials, path="/v1/nodes"):
    return client.send("GET", path, auth=credentials or None).status_code


def test_http_basic_admits_only_listed_users(deploy, tmp_path):
    users = tmp_path / "htpasswd"
    users.write_text(f"{entry('ann', 'a:b')}\n{entry('bob', 'x' * 72)}\n")
    d = with_users(deploy, users)

    assert status(d.api, "ann", "a:b") == status(d.api, "bob", "x" * 100) == 200
    assert status(d.ha, "ann", "a:b", path="/v1/segments") == 200
    for wrong in (("ann", "a"), ("bob", "a:b"), ("eve", "a:b"), ("", ""), ()):
        assert status(d.api, *wrong) == status(d.ha, *wrong, path="/v1/segments") == 401
    for malformed in ("Basic", "Basic !", "Basic /zo=", "Basic é", "Bearer YW5uOmE6Yg=="):
        answer = d.api.send("GET", "/v1/nodes", headers={"Authorization": malformed})
        assert "Basic credentials" in fault(answer, 401)
        assert answer.headers["WWW-Authenticate"].startswith("Basic realm=")
    assert status(d.api, path="/v1") == status(d.api, path="/healthcheck") == 200

    users.write_text(entry("ann", "new"))
    assert (status(d.api, "ann", "a:b"), status(d.api, "ann", "new")) == (401, 200)
    users.unlink()
    assert status(d.api, "ann", "new") == 503


def test_an_htpasswd_file_may_come_from_any_editor(deploy, tmp_path):
    users = tmp_path / "htpasswd"
    line = entry("zoë", "pw").replace("$2b$", "$2y$")
    users.write_bytes(f"\ufeff# staff\r\n\r\n  {line} \r\n".encode())
    assert status(with_users(deploy, users).api, "zoë".encode(), "pw") == 200


def test_a_file_of_roles_gives_nobody_more_than_it_says(deploy, tmp_path):
    users, groups = tmp_path / "htpasswd", tmp_path / "roles"
    users.write_text("\n".join(entry(name, "pw") for name in ("ann", "bob", "c d", "eve")))
    groups.write_bytes(b'\xef\xbb\xbf# staff\r\n\r\n Admin : ann # not eve\r\nreader:ann,bob "c d"')
    files = {"http_basic_auth_user_file": users, "http_basic_auth_group_file": groups}
    api = deploy("api", DEFAULT={"auth_strategy": "http_basic", **files}).api

    def may(user):
        chassis = api.send("POST", "/v1/chassis", {}, auth=(user, "pw")).status_code
        return status(api, user, "pw"), chassis

    assert [may(user) for user in ("ann", "bob", "c d")] == [(200, 201), (200, 403), (200, 403)]
    assert "no role" in fault(api.send("GET", "/v1/nodes", auth=("eve", "pw")), 403)
    assert status(api, "eve", "wrong") == 401

    groups.write_text("admins: ann")
    assert may("ann") == (503, 503)
    groups.unlink()
    assert may("bob") == (503, 503)


def test_a_hash_that_is_not_bcrypt_stops_the_start(deploy, tmp_path):
    users = tmp_path / "htpasswd"
    users.write_text(f"{entry('ann', 'a')}\nbob:$apr1$salt$hash\n")
    with pytest.raises(ConfigurationError, match=r"Line 2 .*htpasswd -B") as refusal:
        with_users(deploy, users)
    assert "salt" not in str(refusal.value)


@pytest.mark.parametrize(
    "options",
    [{"api": {"host_ip": "192.0.2.1"}}, {"DEFAULT": {"masakari_api_listen": "192.0.2.1"}}],
)
def test_only_loopback_is_served_without_a_chosen_strategy(deploy, options):
    with pytest.raises(ConfigurationError, match="auth_strategy"):
        deploy("api", **options)


def test_keystone_decides_who_calls(deploy):
    with SimCloud() as cloud:
        cloud.keystone.add_user("ann", project="p", roles=["reader"])
        options = cloud.authtoken_options | {"http_request_max_retries": 0}
        api = deploy("api", DEFAULT={"auth_strategy": "keystone"}, keystone_authtoken=options).api

        def ask(token, path="/v1/nodes", **claims):
            return api.send("GET", path, headers={"X-Auth-Token": token} | claims)

        token = cloud.keystone.issue("ann")
        assert ask(token).status_code == 200
        assert ask("unknown").headers["WWW-Authenticate"].startswith("Keystone uri=")
        assert ask(cloud.keystone.issue("ann", None)).status_code == 403
        claims = {"X-Roles": "admin,reader", "OpenStack-System-Scope": "all"}
        assert "baremetal:driver:get" in fault(ask(token, "/v1/drivers", **claims), 403)
        assert ask("", **{"X-Identity-Status": "Confirmed"}, **claims).status_code == 401
        unchecked = cloud.keystone.issue("ann")
    assert "Keystone" in fault(ask(unchecked), 503)


def test_a_keystone_that_hangs_is_no_fault_of_ours(deploy):
    with SimCloud() as cloud:
        options = cloud.authtoken_options | {"http_connect_timeout": 1}
        api = deploy("api", DEFAULT={"auth_strategy": "keystone"}, keystone_authtoken=options).api
        token = {"X-Auth-Token": cloud.keystone.issue("admin")}
        cloud.spoil("auth/tokens", delay=60)
        assert "Keystone" in fault(api.send("GET", "/v1/nodes", headers=token), 503)


def test_a_login_that_another_thread_drops_is_no_fault_of_ours(deploy, monkeypatch):
    with SimCloud() as cloud:
        options = cloud.authtoken_options
        api = deploy("api", DEFAULT={"auth_strategy": "keystone"}, keystone_authtoken=options).api
        token = {"X-Auth-Token": cloud.keystone.issue("admin")}
        # As the library finds it, when the race is lost.
        monkeypatch.setattr(BaseIdentityPlugin, "_needs_reauthenticate", lambda plugin: False)
        assert "Keystone" in fault(api.send("GET", "/v1/nodes", headers=token), 503)


def test_keystone_needs_a_service_account(deploy):
    with pytest.raises(ConfigurationError, match="keystone_authtoken"):
        deploy("api", DEFAULT={"auth_strategy": "keystone"})


def test_tls_serves_both_apis_while_another_client_is_silent(deploy, tmp_path):
    certificate = write_certificate(tmp_path / "both.pem")
    d = deploy("api", api={"enable_ssl_api": True, "cert_file": certificate})
    address = ("127.0.0.1", urlsplit(d.api.url).port)
    with socket.create_connection(address), socket.create_connection(address) as plain:
        plain.sendall(b"GET / HTTP/1.1\r\n\r\n")
        links = d.api.call("GET", "/v1", verify=certificate)["links"]
    assert links[0]["href"].startswith("https://127.0.0.1:")
    assert d.ha.send("GET", "/healthcheck", verify=certificate).ok


def test_a_bad_certificate_stops_the_start(deploy, tmp_path):
    (tmp_path / "bad.pem").write_text("not PEM")
    with pytest.raises(ConfigurationError, match=r"bad\.pem"):
        deploy("api", api={"enable_ssl_api": True, "cert_file": tmp_path / "bad.pem"})
