"""Which node a monitor's DMI identity names."""

import uuid

import pytest

from baremetal_ha.model.identity import Identity, real_serial, real_uuid
from baremetal_ha.model.machine import Machine
from baremetal_ha.model.monitor import Monitor
from baremetal_ha.recovery.detection.monitors.machines import match

OWN = uuid.UUID("4c4c4544-0042-3510-8054-b7c04f4e4d32")
OTHER = str(uuid.UUID("9d1f3e52-7a40-4b1c-8e2f-61c0de5a77b3"))
FILLER = "03000200-0400-0500-0006-000700080009"
SAMPLE = "38947555-7742-3448-3784-823347823834"


def matched(hosts, nodes, *further):
    monitors = [Monitor(name=f"h{n}", secrets={}, facts=facts) for n, facts in enumerate(hosts)]
    machines = [
        Machine(
            node_uuid=f"n{n}",
            reading_json=Identity(uuid=real_uuid(given), serial=real_serial(serial)).to_json(),
        )
        for n, (given, serial) in enumerate(nodes)
    ]
    return match(monitors, [*machines, *further])


@pytest.mark.parametrize(
    "order",
    [OWN.bytes, OWN.bytes_le, uuid.UUID(bytes_le=OWN.bytes[::-1]).bytes],
    ids=["as it is", "SMBIOS", "IPMI"],
)
def test_a_uuid_matches_in_each_byte_order_that_bmcs_give(order):
    nodes = [(OTHER, None), (uuid.UUID(bytes=order), "CNFCP0012300AB")]

    assert matched([{"system_uuid": str(OWN).upper(), "serial": "7B5TNM2"}], nodes) == {"h0": "n1"}


def test_a_serial_number_matches_where_a_uuid_is_a_placeholder():
    host = {"system_uuid": FILLER, "serial": "S2931x7", "chassis_serial": "C8150"}

    assert matched([host], [(FILLER, "S2931X7"), (FILLER, "S2931X8")]) == {"h0": "n0"}


@pytest.mark.parametrize(
    ("hosts", "nodes"),
    [
        ([{"system_uuid": FILLER}], [(FILLER, None)]),
        ([{"system_uuid": SAMPLE}], [(SAMPLE, None)]),
        ([{"serial": "To Be Filled By O.E.M."}], [(None, "To Be Filled By O.E.M.")]),
        ([{"serial": "C8150", "chassis_serial": "C8150"}], [(None, "C8150")]),
        ([{"system_uuid": OTHER}] * 2, [(OTHER, None)]),
        ([{"system_uuid": OTHER}], [(OTHER, None)] * 2),
        ([{"system_uuid": str(OWN), "serial": "S2931X7"}], [(OTHER, "S2931X7")]),
    ],
    ids=["filler", "emulator", "no serial", "chassis", "two hosts", "two nodes", "other uuid"],
)
def test_a_value_that_may_be_another_machines_matches_nothing(hosts, nodes):
    assert matched(hosts, nodes) == {}


@pytest.mark.parametrize(
    "twin",
    [
        Machine(node_uuid="twin", place_json={"protocol": "ipmi", "host": "b", "anonymous": True}),
        Machine(node_uuid="twin", refused_for="n0"),
    ],
    ids=["said to be shared", "refused"],
)
def test_a_uuid_that_another_node_may_give_needs_the_serial_number_too(twin):
    host = {"system_uuid": OTHER, "serial": "S2931X7"}

    assert matched([host], [(OTHER, None)]) == {"h0": "n0"}
    assert matched([host], [(OTHER, None)], twin) == {}
    assert matched([host], [(OTHER, "S2931X7")], twin) == {"h0": "n0"}


def test_a_uuid_does_not_match_a_machine_with_another_serial_number_of_the_same_kind():
    assert matched([{"system_uuid": OTHER, "serial": "S2931X7"}], [(OTHER, "S2931X8")]) == {}
