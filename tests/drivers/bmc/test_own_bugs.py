"""A mistake in our code is never blamed on a BMC or on the cloud."""

import pytest

from baremetal_ha.cloud.errors import CloudUnavailable, translated
from baremetal_ha.drivers.redfish import power
from baremetal_ha.model.capabilities import format_capabilities
from baremetal_ha.sim.rack.redfish.http import SYSTEM, Reply


def test_our_mistake_while_talking_to_a_bmc_is_logged_with_its_traceback(lab, monkeypatch, caplog):
    machine, node = lab.add()
    with monkeypatch.context() as patch:
        patch.setattr(power, "power_of", None)
        assert "a bug in baremetal-ha raised TypeError" in node.manage()
    assert "in reading_of" in caplog.text

    caplog.clear()
    lab.bmc(machine).routes["GET", SYSTEM] = lambda _: Reply(page=b"[]")
    assert "is not Redfish" in node.manage()
    assert "bug" not in caplog.text


def test_our_mistake_while_talking_to_the_cloud_is_too(caplog):
    with pytest.raises(CloudUnavailable, match="a bug in baremetal-ha"), translated("Nova", "list"):
        format_capabilities(None)
    assert "in format_capabilities" in caplog.text

    with pytest.raises(CloudUnavailable, match="not that of Nova"), translated("Nova", "list"):
        {}["services"]
