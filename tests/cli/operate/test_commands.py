import io
import socket

import bcrypt
import pytest
import yaml

from baremetal_ha.cli import site as cli_site
from tests.harness.waiting import eventually


@pytest.fixture
def local(office, monkeypatch):
    monkeypatch.setattr(cli_site, "LOCAL_URL", office.ha.url)
    return office


@pytest.fixture
def secured(open_office):
    office = open_office(
        DEFAULT={"auth_strategy": "keystone"},
        keystone_authtoken=lambda cloud: cloud.authtoken_options,
    )
    office.cloud.keystone.catalog["instance-ha"] = f"{office.ha.url}/v1"
    return office


def test_settings_are_set_shown_and_inherited(local, run):
    local.segment()
    assert run("segment set rack --observe --no-fence-on-silence --max-down-percent 0").status == 0
    assert "| paused               | yes" in run("segment pause rack").out
    shown = run("segment show rack --json").json
    assert (shown["observe"], shown["fence_on_silence"], shown["max_down_percent"]) == (1, 0, 0)
    assert (
        run("segment set rack --inherit fence-on-silence --json").json["fence_on_silence"] is None
    )
    assert run("segment resume rack --json").json["paused"] is False


def test_a_mistake_is_one_line_and_a_status_of_1(local, run):
    local.segment()
    for line, cause in (
        ("segment show other", "Segment other could not be found"),
        ("segment set rack", "Name a setting"),
        ("segment set rack --max-down-percent 101", "max_down_percent"),
        ("segment set rack --fence-on-silence --inherit fence-on-silence", "not both"),
        ("recovery timeline c9", "host named c9"),
        ("host release c9", "Host c9 could not be found"),
        ("alarm dismiss 7", "Alarm 7 could not be found"),
        (f"host list --url {local.api.url}", "/v1/hosts"),
        ("host list --url nowhere", "nowhere"),
        ("host list --os-cloud nowhere", "nowhere"),
    ):
        result = run(line)
        assert (result.status, result.out, result.err.count("\n")) == (1, "", 1), line
        assert cause in result.err
    assert run("host show ..").status == run("host").status == 2


def test_a_service_that_is_not_running_is_named(run):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        result = run("alarm list --url", url)
    assert (result.status, url in result.err) == (1, True)


def test_capacity_exits_3_and_a_servers_name_cannot_steer_the_terminal(local, run):
    segment = local.segment()
    local.cloud.add_host("c2", memory_mb=1024)
    for name in ("c1", "c2"):
        local.host(segment, name)
    local.cloud.add_server("c1")
    fitting = run("segment capacity rack")
    assert (fitting.status, "1 to c2" in fitting.out) == (0, True)

    local.cloud.add_server("c1", "\x1b[2Jbig", memory_mb=2048)
    result = run("segment capacity rack")

    assert (result.status, r"\x1b[2Jbig" in result.out, "\x1b" in result.out) == (3, True, False)
    assert run("segment capacity rack --json").json["fits"] is False


def test_host_list_follows_pages(open_office, run):
    office = open_office(api={"max_limit": 2})
    segment = office.segment()
    for name in "edcba":
        office.host(segment, name)
    office.host(office.segment("other"), "z")
    hosts = run("host list --segment rack --json --url", office.ha.url).json
    assert "".join(host["name"] for host in hosts) == "abcde"


def test_a_host_is_linked_tested_recovered_and_released(local, run):
    local.node("n1", powers="c1")
    segment = local.segment()
    for name in ("c1", "c2"):
        local.host(segment, name)
    local.deployment.start("engine")
    assert run("host link c1 n1 --json").json["node_name"] == "n1"
    assert run("host fence-test c1").status == 0

    local.cloud.add_server("c1", "web")
    refused = run("host fence-test c1 --json")
    assert (refused.status, refused.json["status"]) == (3, "failed")

    local.rack["n1"].cut_power()
    eventually(lambda: run("recovery list --host c1 --json").json)
    followed = run("recovery timeline c1 --follow")
    assert (followed.status, "web" in followed.out) == (0, True)
    assert "fenced" in run("host list").out
    assert run("host unlink c1").status == 1

    assert run("host release c1").out.endswith("The job has ended: finished.\n")
    assert [job["kind"] for job in run("job list --json").json][:2] == ["release", "fence test"]
    assert run("host unlink c1 --json").json["node_uuid"] is None


def test_waiting_for_a_job_can_time_out(local, run):
    local.host(local.segment(), "c1", on_maintenance=True)
    result = run("host release c1 --timeout 0")
    assert (result.status, "is still new" in result.err) == (1, True)


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_fence_is_confirmed_only_on_purpose(local, run, monkeypatch):
    segment = local.segment()
    for name in ("c1", "c2"):
        local.host(segment, name)
    run("segment set rack --require-confirmation")
    local.deployment.start("engine")
    local.cloud.hosts["c1"].cut()
    uuid = local.report("c1")
    eventually(lambda: run("alarm list --check").status == 3)

    for stdin in (io.StringIO("c1\n"), Terminal("yes\n")):
        monkeypatch.setattr("sys.stdin", stdin)
        assert run("recovery confirm-fence c1").status == 1
    assert local.recovery(uuid)["confirmed_by"] is None
    monkeypatch.setattr("sys.stdin", Terminal("c1\n"))
    assert run("recovery confirm-fence c1").status == 0

    local.wait_for(uuid, "finished")
    [alarm] = run("alarm list --json").json
    assert (alarm["kind"], run("alarm dismiss", alarm["uuid"]).status) == ("host failed", 0)
    assert run("alarm list --check").status == 0
    assert "confirmation needed" in run("alarm list --all").out


def test_a_cancelled_recovery_is_called_so_and_raises_no_alarm(local, run):
    local.host(local.segment(), "c1")
    run("segment pause rack")
    local.deployment.start("engine")
    uuid = local.report("c1")

    assert run("recovery cancel", uuid).status == 0

    assert run("recovery timeline --follow", uuid).status == 3
    assert "| cancelled " in run("recovery list").out
    assert run("alarm list --json").json == []


def test_credentials_come_from_the_environment(secured, run, monkeypatch):
    assert "HTTP 401" in run("host list --url", secured.ha.url).err
    for name, value in secured.cloud.admin.items():
        monkeypatch.setenv(f"OS_{name.upper()}", value)
    assert run("host list --json").json == []

    monkeypatch.setenv("OS_PASSWORD", "mistyped")
    result = run("host list")
    assert (result.status, "Cannot log in" in result.err, "mistyped" in result.err) == (1, 1, 0)


def test_a_host_is_explained_to_an_admin_who_cannot_see_its_node(secured, run, monkeypatch):
    keystone = secured.cloud.keystone
    keystone.catalog["baremetal"] = secured.api.url
    for client in (secured.api, secured.ha):
        client.session.headers["X-Auth-Token"] = keystone.issue("admin", "system")
    secured.node("c1")
    secured.host(secured.segment(), "c1")
    eventually(lambda: secured.protection("c1")["node_uuid"])

    for name, value in secured.cloud.admin.items():
        monkeypatch.setenv(f"OS_{name.upper()}", value)
    result = run("explain c1 --json")
    assert [told["kind"] for told in result.json] == ["host"]
    assert "OS_SYSTEM_SCOPE=all" in result.err


def test_credentials_come_from_clouds_yaml(secured, run, monkeypatch, tmp_path):
    path = tmp_path / "mine.yaml"
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(path))
    auth = {name: value for name, value in secured.cloud.admin.items() if name != "auth_type"}
    path.write_text(yaml.safe_dump({"clouds": {"lab": {"auth": auth}}}))
    assert run("alarm list --os-cloud lab --json").json == []

    del secured.cloud.keystone.catalog["instance-ha"]
    assert "no instance-ha endpoint" in run("alarm list --os-cloud lab").err

    for text in ("clouds:\n  lab: {password: hunter2: x}", "clouds: [lab]", "just text"):
        path.write_text(text)
        result = run("alarm list --os-cloud lab")
        assert (result.status, result.err.count("\n"), "hunter2" in result.err) == (1, 1, False)


def test_http_basic_credentials_need_no_catalog(open_office, run, monkeypatch, tmp_path):
    users = tmp_path / "htpasswd"
    users.write_bytes(b"ada:" + bcrypt.hashpw(b"secret", bcrypt.gensalt(4)))
    basic = {"auth_strategy": "http_basic", "http_basic_auth_user_file": users}
    monkeypatch.setattr(cli_site, "LOCAL_URL", open_office(DEFAULT=basic).ha.url)
    for name, value in {"AUTH_TYPE": "http_basic", "USERNAME": "ada", "PASSWORD": "secret"}.items():
        monkeypatch.setenv(f"OS_{name}", value)
    assert run("job list --json").json == []
