"""What the drivers make of a BMC's word on its parts."""

import pytest

from baremetal_ha.model.part_health import PartSeverity

ROOT = "/redfish/v1"
OK = {"State": "Enabled", "Health": "OK"}
BAD = {"State": "Enabled", "Health": "Critical"}


def read(lab, node, earlier=None):
    task = lab.task(node)
    return task.driver.management.parts(task, earlier)


def faults(reading):
    return [str(part) for part in reading.parts if part.severity]


@pytest.mark.parametrize("driver", ["redfish", "ipmi"])
def test_a_fault_of_each_kind_is_found_by_the_next_look(lab, driver):
    machine, node = lab.add(driver, on=True)
    reading = read(lab, node)
    assert (faults(reading), read(lab, node, reading) is reading) == ([], True)
    kinds = {
        "PSU 1": "power supply",
        "Fan 1": "fan",
        "DIMM A1": "memory",
        "Drive 0": "drive",
        "Inlet": "temperature",
    }
    for name, kind in kinds.items():
        machine.parts.fail(name)
        reading = read(lab, node, reading)
        found = [(part.kind, part.name, part.severity) for part in reading.parts if part.severity]
        assert found == [(kind, name, PartSeverity.CRITICAL)]
        machine.parts.mend(name)
    for name in kinds:
        machine.parts.fail(name, "Warning")
    machine.parts.mend("Inlet")
    found = [part.severity for part in read(lab, node, reading).parts if part.severity]
    assert found == [PartSeverity.WARNING] * 4
    assert machine.actions == []


def test_a_look_at_a_healthy_machine_takes_four_requests(lab):
    machine, node = lab.add(on=True)
    reading, requests = read(lab, node), lab.bmc(machine).requests
    before = requests.total()
    read(lab, node, reading)
    assert requests.total() - before == 4


def link(path):
    return {"@odata.id": ROOT + path}


def tree(system=None, chassis=None, **pages):
    """Each keyword is a resource of the chassis. A list stands for a collection."""
    found = {"": {"Systems": link("/Systems"), "Chassis": link("/Chassis")}}

    def add(path, page):
        if isinstance(page, list):
            page = {"Members": [add(f"{path}/{n}", each) for n, each in enumerate(page, 1)]}
        found[path] = link(path) | page
        return link(path)

    own = {name: add(f"/Chassis/1/{name}", page) for name, page in pages.items()}
    add("/Chassis", [own | (chassis or {})])
    add("/Systems", [{"Status": OK, "Links": {"Chassis": [link("/Chassis/1")]}} | (system or {})])
    return {ROOT + path: page for path, page in found.items()}


def supply(bay, status):
    return {"Name": "HpeServerPowerSupply", "Oem": {"Hpe": {"BayNumber": bay}}, "Status": status}


CASES = {
    "empty bays and sensors with nothing behind them": (
        tree(
            Power={"PowerSupplies": [supply(1, {"State": "Absent", "Health": "Warning"})]},
            Thermal={"Temperatures": [{"Name": "Port", "ReadingCelsius": None, "Status": BAD}]},
        ),
        [],
    ),
    "a supply that is named by its bay explains the group and the system": (
        tree(
            {"Status": BAD},
            Power={
                "PowerSupplies": [supply(1, OK), supply(2, BAD) | {"SerialNumber": "5XLNV0"}],
                "Redundancy": [{"Name": "Group 1", "Status": BAD}],
            },
        ),
        ["power supply in bay 2 is critical (serial number 5XLNV0)"],
    ),
    "a supply that was pulled out": (
        tree(Power={"Redundancy": [{"Name": "Group 1", "Status": {"Health": "Warning"}}]}),
        ["power supply Group 1 has a warning (its redundancy is reduced)"],
    ),
    "only the newer sensors, two of one name": (
        tree(
            Sensors=[
                {"Name": "Rear", "ReadingType": "Rotational", "Status": OK},
                {"Name": "Rear", "ReadingType": "Rotational", "Status": BAD},
                {
                    "Name": "Hot\x1b[2J\n",
                    "ReadingType": "Temperature",
                    "Reading": 99,
                    "Status": BAD,
                },
            ]
        ),
        ["fan Rear 2 is critical", "temperature Hot[2J is critical"],
    ),
    "a temperature that has thresholds and no verdict": (
        tree(
            Thermal={
                "Temperatures": [
                    {"Name": "VRM", "ReadingCelsius": 90, "UpperThresholdNonCritical": 85},
                    {"Name": "CPU", "ReadingCelsius": 90, "UpperThresholdCritical": 0},
                ]
            }
        ),
        ["temperature VRM has a warning"],
    ),
    "a drive that predicts its failure": (
        tree(Drives=[{"Name": "SSD", "FailurePredicted": True, "Status": OK}]),
        ["drive SSD has a warning (failure predicted)"],
    ),
    "ill health that no part explains, among values of the wrong type": (
        tree(chassis={"Status": BAD}, Power={"PowerSupplies": [None, 3, {"Status": "OK"}]}),
        ["system health is critical (no watched part explains it)"],
    ),
}


def test_the_shapes_that_vendors_give_their_parts(lab):
    for title, (pages, expected) in CASES.items():
        node = lab.enroll("redfish", {"redfish_address": lab.rack.add_recording(pages).url})
        assert faults(read(lab, node)) == expected, title
