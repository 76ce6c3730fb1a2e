"""The guard's verdicts. Nothing here opens a socket or asks a resolver."""

from ipaddress import IPv4Address, ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baremetal_ha import conf as options
from baremetal_ha.model.errors import ConfigurationError
from baremetal_ha.outbound import control
from baremetal_ha.outbound.guard import AddressGuard, AddressRefused, objection
from tests.harness.deployment import write_config

PLAIN = options.load()
OURS = {ip_address("192.0.2.1"), ip_address("2001:db8::1")}


@pytest.fixture
def configured(tmp_path):
    return lambda **groups: options.load([str(write_config(tmp_path / "conf", groups))])


@pytest.mark.parametrize(
    ("what", "addresses"),
    [
        ("loopback", "127.9.9.9 ::1 0.0.0.0 :: ::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1::"),
        ("link-local", "169.254.1.1 fe80::1 fe80::1%2 ::ffff:a9fe:101 ::169.254.1.1"),
        ("metadata", "fd00:ec2::254"),
        ("multicast", "224.0.0.1 ff02::1 255.255.255.255"),
        ("control", "192.0.2.1 ::ffff:192.0.2.1 2001:db8::1 64:ff9b::192.0.2.1"),
        (None, "192.0.2.2 10.0.0.1 2001:db8::2 ::ffff:10.0.0.1 64:ff9b::192.0.2.2"),
    ],
)
def test_an_address_is_judged_by_where_it_leads(what, addresses):
    for address in addresses.split():
        verdict = objection(PLAIN, ip_address(address), 80, OURS)
        assert verdict is None if what is None else what in verdict, address


@given(
    st.ip_addresses(network="127.0.0.0/8"),
    st.sampled_from(
        ["{a}", "{n}", "{n:#x}", "0{n:o}", "127.{rest}", "0177.{rest:#x}", "::FFFF:{a}", "{a}."]
    ),
)
def test_no_spelling_hides_the_loopback(address: IPv4Address, form):
    host = form.format(a=address, n=int(address), rest=int(address) & 0xFFFFFF)
    with pytest.raises(AddressRefused, match="loopback"):
        AddressGuard(PLAIN).check_spelling(host, 80)


def test_an_operator_widens_and_narrows_it_by_network_or_port(configured):
    conf = configured(
        address_guard={
            "allowed_networks": "192.0.2.1:8080, [2001:db8::1]:8080, 169.254.3.0/24, 10.1.2.3",
            "control_networks": "10.1.0.0/16",
        }
    )

    def passes(address, port):
        return objection(conf, ip_address(address), port, OURS) is None

    assert all(passes(each, 8080) and not passes(each, 3306) for each in map(str, OURS))
    assert passes("169.254.3.9", 443)
    assert passes("10.1.2.3", 80)
    assert not passes("10.1.2.4", 80)


@pytest.mark.parametrize("text", ["images.example", "10.0.0.1/8", "10.0.0.1:0", "10.0.0.0/33"])
def test_a_mistyped_network_stops_the_start(configured, text):
    with pytest.raises(ConfigurationError, match="allowed_networks"):
        configured(address_guard={"allowed_networks": text})


def test_the_services_in_the_configuration_are_control_addresses(configured):
    conf = configured(
        DEFAULT={"transport_url": "rabbit://u:pw@192.0.2.1:5672,u:pw@[2001:db8::2]:5672/vhost"},
        database={"connection": "mysql+pymysql://u:p/w@192.0.2.3/name?charset=utf8"},
        keystone_authtoken={
            "auth_url": "https://192.0.2.4:5000/v3",
            "memcached_servers": "192.0.2.5:11211, inet6:[2001:db8::6]:11211",
        },
        conductor={"deploy_kernel": "http://192.0.2.9/kernel"},
    )
    assert sorted(map(str, control.configured_addresses(conf))) == [
        *("192.0.2.1", "192.0.2.3", "192.0.2.4", "192.0.2.5", "2001:db8::2", "2001:db8::6")
    ]
