"""The rules that say whether two nodes are one machine."""

from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baremetal_ha.model.identity import Identity, real_serial, real_uuid
from baremetal_ha.model.machine import Place, Signs, sameness

A, B = "4c4c4544-0035-3410-8050-c6c04f3147aa", "4c4c4544-0035-3410-8050-c6c04f3147bb"
SAMPLE = "38947555-7742-3448-3784-823347823834"


def seen(host, protocol="redfish", port=None, **said):
    return Signs(Place(protocol=protocol, host=host, port=port), Identity(**said))


@pytest.mark.parametrize(
    ("one", "other", "evidence"),
    [
        (seen("a", serial="SN-17"), seen("b", serial="sn-17", uuid=A), "serial number"),
        (seen("a", serial="SN-17", uuid=A), seen("b", serial="SN-17", uuid=B), None),
        (seen("a", serial="SN-17", system="n0"), seen("b", serial="SN-17", system="n1"), None),
        (seen("a", serial="SN-17", macs=("x",)), seen("b", serial="SN-17", macs=("y",)), None),
        (seen("a", addresses=("ip",)), seen("ip", "ipmi"), "BMC, under another name"),
        (seen("a", addresses=("ip",), uuid=A), seen("b", addresses=("ip",), uuid=B), None),
        (seen("a", port=1, uuid=SAMPLE), seen("a", port=2, uuid=SAMPLE), None),
        (seen("a", port=1, uuid=SAMPLE), seen("b", port=1, uuid=SAMPLE), "system UUID"),
        (seen("a", port=1, uuid=A, system="0"), seen("a", port=2, uuid=A, system="1"), None),
    ],
)
def test_what_makes_two_nodes_one_machine(one, other, evidence):
    assert sameness(one, other) == evidence


@pytest.mark.parametrize(
    "filler",
    [
        "",
        "N/A",
        "0123456789",
        "000000",
        "xxxxxxx",
        "To Be Filled By O.E.M.",
        "System Serial Number",
        "Default string",
        "Not Specified",
        "Not Available",
        "None",
        "unknown",
        "123456789",
        "....  ....",
    ],
)
def test_a_placeholder_is_no_serial_number(filler):
    assert real_serial(filler) is None


def test_real_values_are_kept():
    assert [real_serial(each) for each in (" F54P1G3 ", 1662923610)] == ["F54P1G3", "1662923610"]
    assert real_uuid("00000000-0000-0000-0000-7CC25550A800")
    assert not real_uuid("00020003-0004-0005-0006-000700080009")


@given(st.uuids(version=4))
def test_a_uuid_is_known_in_each_byte_order_that_a_bmc_sends(value):
    for sent in (value.bytes, value.bytes_le, value.bytes[::-1]):
        over_ipmi = seen("b", "ipmi", uuid=str(UUID(bytes_le=sent)))
        assert sameness(seen("a", uuid=str(value)), over_ipmi) == "system UUID"


def either(*values):
    return st.sampled_from(values)


IDENTITIES = st.builds(
    Identity,
    uuid=either(None, A, B, SAMPLE),
    serial=either(None, "SN-1", "SN-2"),
    system=either(None, "1", "2"),
    macs=either((), ("x",), ("y",)),
    addresses=either((), ("a",)),
)
PLACES = st.builds(
    Place,
    protocol=either("redfish", "ipmi"),
    host=either("a", "b"),
    port=either(None, 8000),
    system=either(None, "1", "2"),
)
SIGNS = st.builds(Signs, st.none() | PLACES, st.none() | IDENTITIES, IDENTITIES)


@given(SIGNS, SIGNS)
def test_twins_find_each_other_and_take_the_same_lock(one, other):
    assert sameness(one, other) == sameness(other, one)
    if sameness(one, other):
        assert one.sought() & other.marks()
        assert one.subjects & other.subjects
