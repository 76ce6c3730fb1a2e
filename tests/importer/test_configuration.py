"""Files that were written for Ironic and Masakari."""

import pytest

from baremetal_ha.cli import wiring
from baremetal_ha.conf import unknown_options
from baremetal_ha.drivers.registry import Drivers
from baremetal_ha.model.errors import ConfigurationError

IRONIC = """\
[DEFAULT]
my_ip = 192.0.2.7
enabled_hardware_types = idrac,ipmi
enabled_deploy_interfaces = direct,ansible
enabled_boot_interfaces = ipxe,idrac-redfish-virtual-media
default_boot_interface = idrac-redfish-virtual-media
default_resource_class = größer

[console]
socat_address = $my_ip

[pxe]
pxe_config_template = $pybasedir/drivers/modules/ipxe_config.template

[keystone_authtoken]
auth_type = password
"""


def load(home, text, **how):
    (home / "ironic.conf").write_text(text, **how)
    (home / "ours.conf").write_text(f"[DEFAULT]\nstate_path = {home}\n")
    return wiring.load_config([str(home / "ironic.conf"), str(home / "ours.conf")])


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_an_ironic_conf_loads_however_it_was_saved(tmp_path, encoding, newline):
    conf = load(tmp_path, IRONIC, encoding=encoding, newline=newline)

    assert (conf.console.socat_address, conf.default_resource_class) == ("192.0.2.7", "größer")
    assert conf.auth_strategy == "keystone"
    assert list(unknown_options(conf)) == ["[pxe] pxe_config_template"]


def test_a_vendors_name_also_enables_what_it_extends(tmp_path, caplog):
    offer = Drivers(wiring.build_runtime(load(tmp_path, IRONIC))).offer()

    assert sorted(offer) == ["idrac", "ipmi", "redfish"]
    assert offer["idrac"]["boot"]["default"] == "idrac-redfish-virtual-media"
    assert offer["redfish"]["boot"]["default"] == "redfish-virtual-media"
    assert offer["redfish"]["deploy"]["enabled"] == ["direct"]
    assert caplog.text.count("names ansible, which only Ironic has") == 1


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        ("[console]\nsocat_address = $my_ip", "utf-8", r"needs \[DEFAULT\] my_ip"),
        ("[DEFAULT]\nstate_path = $pybasedir", "utf-8", "Remove the line"),
        ("[api]\nport = many", "utf-8", r"port in \S+ironic.conf is not valid"),
        (IRONIC, "utf-16", "as UTF-8"),
    ],
)
def test_what_cannot_load_is_named(tmp_path, text, encoding, cause):
    with pytest.raises(ConfigurationError, match=cause):
        load(tmp_path, text, encoding=encoding)


def test_a_login_does_not_hide_its_sections_unknown_options(tmp_path):
    text = "[neutron]\nauth_type = password\npassword = x\ntenant_name = y\ncleaning_netwrk = z\n"
    assert list(unknown_options(load(tmp_path, text))) == ["[neutron] cleaning_netwrk"]


def test_the_samples_state_path_is_in_the_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "a.conf").write_text("[DEFAULT]\nstate_path = ~/state\n")
    assert wiring.load_config([str(tmp_path / "a.conf")]).pxe.tftp_root == f"{tmp_path}/state/tftp"
