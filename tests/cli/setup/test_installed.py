"""The service on the files that `setup` wrote, and the commands that then need no flags."""

import configparser
import io

import pytest
import requests

from tests.harness.servers import free_port


@pytest.fixture
def installed(setup, etc, deploy, tmp_path):
    ports = (free_port() for _ in range(3))
    etc.mkdir(parents=True)
    own = "masakari_api_listen_port = {}\n[api]\nport = {}\n[deploy]\nhttp_port = {}\n"
    (etc / "baremetal-ha.conf").write_text(own.format(*ports))
    setup("--yes --address 127.0.0.1")
    # The files name the paths that they would have on a machine.
    for path in (etc / "baremetal-ha.conf", etc / "clouds.yaml"):
        path.write_text(path.read_text().replace(" /etc/", f" {tmp_path}/root/etc/"))
        path.write_text(path.read_text().replace(" /var/", f" {tmp_path}/root/var/"))
    written = configparser.ConfigParser(strict=False, default_section="-")
    written.read(etc / "baremetal-ha.conf")
    del written["DEFAULT"]["state_path"]
    return deploy(**{name: dict(written[name]) for name in written.sections()})


def ask(etc, client, user, method, path, body=None):
    login = (user, f"{user}'s password")
    return client.send(method, path, body, auth=login, verify=etc / "api.crt").status_code


def test_status_logs_in_by_itself_but_not_to_another_address(installed, run):
    result = run("status --json")
    assert (result.status, result.json["errors"]) == (0, [])

    elsewhere = run(f"alarm list --url {installed.ha.url}")
    assert elsewhere.status == 1 and "certificate verify failed" in elsewhere.err


def test_the_port_without_tls_serves_only_boot_files(installed):
    plain = f"http://127.0.0.1:{installed.options['deploy']['http_port']}"
    assert requests.get(f"{plain}/boot/boot.ipxe", timeout=60).text.startswith("#!ipxe")
    for path in ("/", "/v1/nodes", "/v1/lookup", "/dashboard/", "/boot/../v1"):
        assert requests.get(plain + path, timeout=60).status_code == 404


def test_users_get_roles_and_the_last_admin_stays(installed, run, etc, monkeypatch):
    def set_user(name, flags=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(f"{name}'s password\n"))
        return run(f"user set {name} --password-file - {flags}")

    set_user("rita"), set_user("mo", "--role Member"), set_user("admin")
    assert {each["name"]: each["role"] for each in run("user list --json").json} == {
        "admin": "admin",
        "mo": "member",
        "rita": "reader",
    }
    assert run("status").status == 0, "clouds.yaml has the new password"

    api, ha = installed.api, installed.ha
    node, edit = {"driver": "fake-hardware", "name": "n"}, [{"op": "remove", "path": "/extra"}]
    segment = {"segment": {"name": "s", "recovery_method": "auto", "service_type": "COMPUTE"}}
    for client, request, answers in (
        (api, ("POST", "/v1/nodes", node), [403, 403, 201]),
        (api, ("GET", "/v1/nodes/n"), [200, 200, 200]),
        (api, ("PATCH", "/v1/nodes/n", edit), [403, 200, 200]),
        (ha, ("POST", "/v1/segments", segment), [403, 403, 201]),
        (ha, ("GET", "/v1/segments"), [200, 200, 200]),
        (ha, ("GET", "/v1/protection"), [200, 200, 200]),
    ):
        assert [ask(etc, client, user, *request) for user in ("rita", "mo", "admin")] == answers

    for refused in ("user remove admin", "user set admin --role reader"):
        assert "last admin" in run(refused).err
    assert run("user set rita --role admin").status == run("user remove admin").status == 0
    assert ask(etc, api, "admin", "GET", "/v1/nodes") == 401
    assert ask(etc, api, "rita", "DELETE", "/v1/nodes/n") == 204
    assert "There is no user" in run("user remove admin").err
    monkeypatch.setattr("sys.stdin", io.StringIO("short\n"))
    assert "8 to 72" in run("user set eve --password-file -").err


def test_doctor_and_db_find_the_configuration(setup, etc, run, tmp_path):
    setup("--yes --address 127.0.0.1")
    path = etc / "baremetal-ha.conf"
    own = f"state_path = {tmp_path}/state\n"
    path.write_text(path.read_text().replace(" /etc/", f" {tmp_path}/root/etc/") + own)

    assert run("db upgrade").status == 0 and (tmp_path / "state").is_dir()
    found = " ".join(each["message"] for each in run("doctor --json").json)
    for expected in ("It is valid until", "1 user, with 1 admin.", "`baremetal-ha ramdisk build`"):
        assert expected in found
