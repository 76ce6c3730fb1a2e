"""History and hardware readings, on both databases."""

import pytest

from baremetal_ha.db.queries import hardware, history
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.model.hardware import BiosSetting, FirmwareComponent
from baremetal_ha.model.node import Node


@pytest.fixture
def d(deploy, either_database):
    return deploy("api", **either_database)


def new_node(d):
    return d.db.write(lambda tx: NODES.insert(tx, Node(driver="fake-hardware")))


def test_pruning_keeps_each_nodes_newest_and_anything_recent(d):
    busy, quiet = new_node(d), new_node(d)
    d.db.write(lambda tx: history.add(tx, quiet, "only", "test"))
    d.db.write(lambda tx: [history.add(tx, busy, str(n), "test") for n in range(5)])

    def kept():
        doomed = d.db.read(lambda tx: history.surplus(tx, max_entries=2, minimum_days=1))
        return [each.event for each in d.db.read(history.HISTORY.select) if each.id not in doomed]

    assert kept() == ["only", *"01234"]
    d.clock.advance(86400)
    assert kept() == ["only", *"34"]


def test_bios_settings_are_replaced_and_unchanged_ones_left_alone(d):
    node = new_node(d)

    def store(**values):
        settings = [BiosSetting(name=k, value=v, upper_bound=2**64 - 1) for k, v in values.items()]
        d.db.write(lambda tx: hardware.replace_bios_settings(tx, node.uuid, settings))
        return {each.name: each for each in d.db.read(hardware.BIOS_SETTINGS.select)}

    before, after = store(same="1", changed="1", gone="1"), store(same="1", changed="2", new="1")

    assert {name: each.value for name, each in after.items()} == {
        "same": "1",
        "changed": "2",
        "new": "1",
    }
    assert after["same"] == before["same"]
    assert after["new"].upper_bound == 2**64 - 1


def test_firmware_remembers_its_first_version_and_its_last_change(d):
    node = new_node(d)

    def store(version):
        read = [FirmwareComponent(component="bmc", current_version=version)]
        d.db.write(lambda tx: hardware.replace_firmware(tx, node.uuid, read))
        (bmc,) = d.db.read(hardware.FIRMWARE.select)
        return bmc.initial_version, bmc.current_version, bmc.last_version_flashed

    assert store("1") == ("1", "1", None)
    assert store("2") == store("2") == ("1", "2", "2")
