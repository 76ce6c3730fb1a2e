import csv
import io
import json
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from baremetal_ha.cli.output import write_csv


def test_the_export_has_what_inspection_found(fleet):
    machine = fleet.enroll("r1-a", "inspect", model='=HYPERLINK("x")', nics=2)
    fleet.api.enroll(name="r1-b")
    fleet.api.enroll(name="r2-a")

    inspected, bare = csv.DictReader(io.StringIO(fleet.run("inventory export r1-*").out))

    assert {
        "model": "'" + machine.model,
        "serial": machine.serial,
        "cpu_model": "Simulated CPU",
        "macs": " ".join(machine.macs),
        "bios_version": "1.0",
        "provision_state": "manageable",
    }.items() <= inspected.items()
    inventory = fleet.api.get("/v1/nodes/r1-a/inventory")["inventory"]
    assert int(inspected["memory_mib"]) == inventory["memory"]["physical_mb"]
    assert int(inspected["disk_count"]) == len(inventory["disks"])
    assert (bare["name"], bare["model"], bare["provision_state"]) == ("r1-b", "", "enroll")

    assert fleet.run("inventory export --dry-run -o fleet.json").status == 0
    assert not Path("fleet.json").exists()
    fleet.rack.redfish["r1-a"].firmware.versions["bmc"] = "4.0"
    assert fleet.run("inventory export r1-a --refresh -o fleet.json").status == 0
    [node] = json.loads(Path("fleet.json").read_text())
    assert (node["model"], node["firmware"]["bmc"]) == (machine.model, "4.0")
    assert "No node matches r3-*" in fleet.run("inventory export r3-*").err


@given(st.text(' \t\r\n=+-@";,a\uff1d'))
def test_no_cell_is_a_formula_whichever_separator_a_spreadsheet_expects(text):
    write_csv(written := io.StringIO(), ("a", "b"), [{"a": text, "b": text}])
    for separator in ",;\t":
        for row in csv.reader(io.StringIO(written.getvalue()), delimiter=separator):
            assert not any(cell.strip().startswith(tuple("=+-@\uff1d")) for cell in row)
