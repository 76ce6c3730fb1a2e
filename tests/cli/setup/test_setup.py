"""`setup`, under a root of the test's own. `tox -e tutorial` runs it on whole machines."""

import io
import shutil
import subprocess
from ipaddress import ip_address

import bcrypt
import pytest
import yaml
from cryptography import x509

from baremetal_ha.cli import wiring
from baremetal_ha.conf import unknown_options
from tests.api.test_auth import write_certificate


def contents(etc):
    return {path: path.read_bytes() for path in etc.parents[1].rglob("*") if path.is_file()}


def config(etc):
    return wiring.load_config([str(etc / "baremetal-ha.conf")])


def login(etc):
    return yaml.safe_load((etc / "clouds.yaml").read_text())["clouds"]["baremetal-ha"]["auth"]


def names(etc):
    certificate = x509.load_pem_x509_certificate((etc / "api.crt").read_bytes())
    listed = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    return [name.value for name in listed]


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_it_changes_nothing_without_a_yes_or_a_second_time(setup, etc):
    shown = setup("--dry-run")
    assert shown.status == 0 and "+host_ip = 192.0.2.1" in shown.out
    assert "Give --yes" in setup("").err
    assert not etc.exists()

    first = setup()
    made = contents(etc)
    assert first.status == 0 and login(etc)["password"] not in first.out + first.err
    assert list(unknown_options(config(etc))) == []
    assert not any("dnsmasq" in path.name for path in made)
    for name in ("api.key", "clouds.yaml", "htpasswd", "baremetal-ha.conf"):
        assert not (etc / name).stat().st_mode & 0o007

    assert setup().out == "There is nothing to change.\n"
    assert contents(etc) == made


def test_it_asks_until_it_understands(setup, etc, monkeypatch):
    typed = io.StringIO("eno2\neno1\nyes\nServer\n192.0.2.1-9\n192.0.2.100 - 200\nY\n")
    typed.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", typed)

    result = setup("")

    assert result.status == 0 and result.err.count("baremetal-ha: ") == 3
    written = (etc / "dnsmasq.conf").read_text()
    assert "interface=eno1\n" in written and "option:router,192.0.2.254\n" in written
    assert "dhcp-range=192.0.2.100,192.0.2.200,255.255.255.0," in written


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--address nowhere", "192.0.2.1 (eno1)"),
        ("--address lo --dhcp proxy", "not a loopback one"),
        ("--dhcp server", "needs --dhcp-range"),
        ("--dhcp-range 192.0.2.5-9", "needs --dhcp server"),
        ("--dhcp server --dhcp-range 192.0.2.5", "not FIRST-LAST"),
        ("--dhcp server --dhcp-range 192.0.2.9-5", "comes after"),
        ("--dhcp server --dhcp-range 192.0.3.5-9", "not a host's address in 192.0.2.0/24"),
        ("--dhcp server --dhcp-range 192.0.2.5-254", "the gateway's"),
        ("--dhcp server --dhcp-range 192.0.2.5-9 --dns a.example", "--dns"),
        ("--admin a:b", "user's name"),
        ("--name a/b", "--name"),
        ("--password-file absent", "Cannot read --password-file"),
    ],
)
def test_a_bad_answer_is_named_and_nothing_is_written(setup, etc, flags, cause):
    result = setup(f"--yes {flags}")
    assert result.status == 1 and cause in result.err and not etc.exists()


@pytest.mark.skipif(not shutil.which("dnsmasq"), reason="needs dnsmasq")
@pytest.mark.parametrize("flags", ["proxy", "server --dhcp-range 192.0.2.5,192.0.2.9"])
def test_dnsmasq_takes_its_file(setup, etc, flags):
    setup(f"--yes --dhcp {flags}")
    # This only reads the file.
    subprocess.run(["dnsmasq", "--test", f"--conf-file={etc}/dnsmasq.conf"], check=True)
    assert config(etc).default_boot_interface == "ipxe"


def test_a_later_run_changes_what_it_is_told_and_keeps_the_rest(setup, etc):
    setup("--yes --admin ann --name metal.example")
    password = login(etc)["password"]
    with (etc / "baremetal-ha.conf").open("a") as file:
        file.write("debug = true\n[api]\nport = 7000\n[nova]\npassword = hunter2\n")

    result = setup("--yes --address 198.51.100.7/24")

    assert "hunter2" not in result.out
    conf = config(etc)
    assert (conf.api.host_ip, conf.api.port, conf.debug) == ("198.51.100.7", 7000, True)
    endpoint = "https://198.51.100.7:7000"
    assert login(etc) == {"username": "ann", "password": password, "endpoint": endpoint}
    assert {ip_address("198.51.100.7"), "metal.example"} <= set(names(etc))


def test_a_removed_admin_does_not_come_back_with_the_same_password(setup, etc):
    setup()
    leaked = login(etc)["password"]
    (etc / "htpasswd").write_text("")
    setup()
    assert login(etc)["password"] != leaked


def test_a_site_keeps_its_keystone_and_its_certificate(setup, etc):
    put(etc / "baremetal-ha.conf", "\ufeff[keystone_authtoken]\r\nauth_type = password\r\n")
    write_certificate(etc / "api.crt")
    theirs = (etc / "api.crt").read_text()

    assert setup().status == 0

    assert config(etc).auth_strategy == "keystone" and not (etc / "htpasswd").exists()
    assert (etc / "api.crt").read_text() == theirs


def test_a_certificate_under_an_older_option_name_wins_too(setup, etc):
    put(etc / "baremetal-ha.conf", "[ssl]\ncert_file = /etc/baremetal-ha/theirs.pem\n")
    write_certificate(etc / "theirs.pem")

    assert setup().status == 0

    api = config(etc).api
    assert (api.cert_file, api.key_file) == ("/etc/baremetal-ha/theirs.pem", None)


def test_earlier_users_keep_their_passwords_and_their_rights(setup, etc, tmp_path):
    hashed = bcrypt.hashpw(b"the old one", bcrypt.gensalt()).decode()
    put(etc / "htpasswd", earlier := f"# staff\nadmin:{hashed}\nbob b:{hashed}\n")
    assert "--password-file" in setup().err

    put(tmp_path / "password", "the old one\r\n")
    assert setup("--yes --password-file password").status == 0

    assert (etc / "htpasswd").read_text() == earlier
    assert (etc / "roles").read_text() == 'admin: admin\nadmin: "bob b"\n'
