import datetime
import ipaddress
import ssl
from contextlib import suppress

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from baremetal_ha.drivers.redfish import transport
from baremetal_ha.model.errors import BmcError
from baremetal_ha.sim.rack import Rack
from baremetal_ha.sim.rack.redfish.http import SYSTEM, HangUp, Reply
from baremetal_ha.sim.rack.redfish.sessions import SESSIONS
from tests.harness.waiting import eventually


def test_a_thousand_polls_share_one_login_and_cost_one_request_each(lab):
    machine, node = lab.add(max_sessions=8)
    node.manage()
    bmc, task = lab.bmc(machine), lab.task(node)
    before = bmc.requests["GET", SYSTEM]
    for _ in range(1000):
        task.read_power()
    assert (bmc.sessions.logins, bmc.requests["GET", SYSTEM] - before) == (1, 1000)
    others = {request: count for request, count in bmc.requests.items() if request[1] != SYSTEM}
    assert others == {("GET", "/redfish/v1"): 1, ("POST", SESSIONS): 1}


@pytest.mark.parametrize("location_header", [True, False])
def test_an_expired_token_is_renewed_and_the_last_is_logged_out(lab, location_header):
    machine, node = lab.add(session_location_header=location_header, accepts_basic_auth=False)
    sessions = lab.bmc(machine).sessions
    node.manage()
    sessions.expire()
    assert node.power("power on") is None
    assert (sessions.logins, len(sessions.open), machine.actions) == (2, 1, ["On"])

    lab.deployment.running("conductor")[0].stop()
    eventually(lambda: not sessions.open)


def test_new_settings_log_the_old_session_out(lab):
    machine, node = lab.add()
    node.manage()
    lab.api.edit(node.uuid, driver_info=machine.driver_info() | {"redfish_auth_type": "basic"})
    assert node.power("power on") is None
    eventually(lambda: not lab.bmc(machine).sessions.open)


@pytest.mark.parametrize("quirk", [{"max_sessions": 0}, {"offers_sessions": False}])
def test_with_no_session_to_be_had_only_auto_uses_basic(lab, quirk):
    assert lab.add(**quirk)[1].manage() is None
    assert "session" in lab.add(info={"redfish_auth_type": "session"}, **quirk)[1].manage()


def test_a_dropped_read_is_repeated(lab):
    machine, node = lab.add()
    routes = lab.bmc(machine).routes
    show = routes["GET", SYSTEM]

    def drop_once(_):
        routes["GET", SYSTEM] = show
        raise HangUp

    routes["GET", SYSTEM] = drop_once
    assert node.manage() is None


@pytest.mark.parametrize(
    ("auth_type", "quirk"),
    [("auto", {}), ("basic", {"plain_errors": True}), ("session", {"bad_login_status": 400})],
)
def test_a_wrong_password_never_locks_the_account(lab, auth_type, quirk):
    info = {"redfish_password": "not-this-one", "redfish_auth_type": auth_type}
    machine, node = lab.add(info=info, locks_after_bad_logins=3, **quirk)
    for _ in range(6):
        error = node.manage()
        assert "credentials refused" in error and "fenced" in error and "not-this-one" not in error
    assert lab.bmc(machine).sessions.refused_logins == 2

    lab.api.edit(node.uuid, driver_info=machine.driver_info())
    assert node.manage() is None


def test_the_same_credentials_are_tried_again_after_the_pause(open_lab):
    lab = open_lab(redfish={"refused_login_interval": 0.2})
    machine, node = lab.add(info={"redfish_password": "rotated"})
    assert node.manage() and node.manage()
    machine.password = "rotated"
    eventually(lambda: node.manage() is None)


def test_a_silent_bmc_times_out_and_delays_no_other(open_lab):
    lab = open_lab(redfish={"power_read_timeout": 3})
    _, silent = lab.add(silent=True)
    lab.api.ask(silent.uuid, "manage")
    assert lab.add()[1].manage() is None
    assert "did not answer within 3 s" in lab.api.settled(silent.uuid)["last_error"]


def test_a_closed_port_is_named(lab):
    with Rack() as gone:
        info = gone.add().driver_info()
    assert "Cannot connect to BMC 127.0.0.1" in lab.enroll("redfish", info).manage()


def test_a_link_to_another_host_does_not_take_our_login_there(lab):
    machine, node = lab.add()
    other = lab.rack.add()
    elsewhere = {"Location": other.driver_info()["redfish_address"] + SYSTEM}
    lab.bmc(machine).routes["GET", SYSTEM] = lambda _: Reply({}, 307, elsewhere)
    assert "redirects to" in node.manage()
    assert not lab.bmc(other).requests


def test_another_hosts_path_is_not_read_on_this_bmc_as_our_machines(lab):
    machine, node = lab.add(on=True)
    routes, neighbour = lab.bmc(machine).routes, "/redfish/v1/Systems/2"
    routes["GET", neighbour] = lambda _: Reply({"PowerState": "Off"})
    routes["GET", SYSTEM] = lambda _: Reply({}, 307, {"Location": f"https://b.test{neighbour}"})
    assert "redirects to https://b.test" in node.manage()
    routes["GET", SYSTEM] = lambda _: Reply({}, 307, {"Location": neighbour})
    assert node.manage() is None


@pytest.mark.parametrize("body", [[], {"Id": 1, "Boot": 7, "Links": 3}, {"x": "y" * 5000}])
def test_an_answer_that_is_not_redfish_is_no_server_error(lab, monkeypatch, body):
    monkeypatch.setattr(transport, "MAX_ANSWER_BYTES", 4000)
    machine, node = lab.add()
    lab.bmc(machine).routes["GET", SYSTEM] = lambda _: Reply(body)
    assert "BMC 127.0.0.1" in node.manage()
    response = node.send("GET", "management/boot_device")
    assert response.status_code in (400, 503), response.text


@pytest.fixture
def certificate(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=bmc"), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    signed = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    path = tmp_path / "bmc.pem"
    path.write_bytes(
        signed.public_bytes(pem) + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    )
    return str(path)


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_tls_is_verified_unless_turned_off(lab, certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    info = lab.rack.add(tls=context).driver_info()
    info["redfish_address"] = info["redfish_address"].removeprefix("https://")

    def manage(**more):
        return lab.enroll_anew("redfish", info | more).manage()

    assert "certificate verify failed" in manage()
    assert manage(redfish_verify_ca=certificate) is None
    assert manage(redfish_verify_ca="False") is None
    assert "/no/such.pem" in manage(redfish_verify_ca="/no/such.pem")
    assert manage(redfish_verify_ca=certificate, redfish_tls_minimum_version="1.2") is None
    assert manage(redfish_verify_ca=certificate, redfish_tls_minimum_version="1.3") is not None
    assert "TLS" in manage(redfish_tls_ciphers="NO-SUCH-CIPHER")

    def probe(**more):
        node = lab.enroll_anew("redfish", info | more | {"redfish_auth_type": "basic"})
        with suppress(BmcError):
            return lab.probe(node).power

    assert probe(redfish_verify_ca=certificate) == "power off"
    assert probe(redfish_verify_ca="False") == "power off"
    assert probe() is None
    assert probe(redfish_verify_ca="/no/such.pem") is None
    assert probe(redfish_verify_ca=certificate, redfish_tls_minimum_version="1.3") is None
    assert probe(redfish_tls_ciphers="NO-SUCH-CIPHER") is None
    other_name = info["redfish_address"].replace("127.0.0.1", "localhost")
    assert probe(redfish_verify_ca=certificate, redfish_address=other_name) is None


def test_a_probe_reaches_a_bmc_that_takes_only_a_stronger_curve(lab, certificate):
    context, hellos = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    context.load_cert_chain(certificate)
    context.set_ecdh_curve("secp384r1")
    context.sni_callback = lambda link, *_: hellos.append(link)
    login = {"redfish_verify_ca": certificate, "redfish_auth_type": "basic"}
    node = lab.enroll("redfish", lab.rack.add(tls=context).driver_info() | login)

    assert lab.probe(node).power == "power off"
    hellos.clear()
    assert (lab.probe(node).power, len(set(hellos))) == ("power off", 1)
