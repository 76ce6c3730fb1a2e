"""pyghmi's own BMC, on which VirtualBMC is built. It says yes to any cipher suite, and uses 3."""

import sys

from tests.harness.servers import free_port
from tests.harness.waiting import eventually

SERVE = """
import sys
from pyghmi.cmd.fakebmc import FakeBmc
from pyghmi.ipmi.bmc import Bmc

bmc = FakeBmc.__new__(FakeBmc)
Bmc.__init__(bmc, {"admin": "secret"}, port=int(sys.argv[1]), address="::ffff:127.0.0.1")
bmc.powerstate, bmc.bootdevice = "off", "default"
bmc.listen()
"""


def test_power_and_boot(lab, run):
    port = free_port()
    run(sys.executable, "-c", SERVE, port)
    login = {"ipmi_username": "admin", "ipmi_password": "secret"}
    node = lab.enroll("ipmi", {"ipmi_address": "127.0.0.1", "ipmi_port": port} | login)
    eventually(lambda: node.manage() is None, describe=lambda: node["last_error"])
    assert (node.power("power on"), node["power_state"]) == (None, "power on")
    assert [lab.probe(node).power for _ in range(3)] == ["power on"] * 3
    assert (node.power("power off"), node["power_state"]) == (None, "power off")
    assert lab.probe(node).power == "power off"
    node.set_boot("pxe")
    assert node.get("management/boot_device")["boot_device"] == "pxe"
