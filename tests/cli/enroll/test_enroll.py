import csv
import io
import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from baremetal_ha.api.bulk import sheets
from baremetal_ha.api.bulk.enroll import columns
from baremetal_ha.api.bulk.enroll.entries import Kind, Order
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.states import State

HERE = Path(__file__).parent
SHEET = (HERE / "rack.csv").read_text()


def test_a_spreadsheet_and_a_yaml_file_are_enrolled_once(enroller):
    files = HERE / "rack.csv", HERE / "rack.yaml"
    told = "5 nodes, 6 ports, 1 chassis, 1 portgroup."
    assert enroller.enroll(*files, "--dry-run") == (0, f"Would enroll {told}\n")
    assert enroller.stored() == {}

    status, said = enroller.enroll(*files)

    assert (status, said.splitlines()[0]) == (0, f"Enrolled {told}")
    nodes = enroller.stored()
    first, racked = nodes["r1-01"], nodes["r2-01"]
    assert (first.driver_info["redfish_password"], first.traits) == ("0123", ["CUSTOM_GPU"])
    assert (first.description, first.properties) == ("Zürich, top", {"memory_mb": 262144})
    assert nodes["r1-02"].driver_info["ipmi_password"] == 'a,b;"c'
    assert racked.driver_info["redfish_password"] == "0710"
    assert racked.chassis_uuid == enroller.api.get("/v1/chassis")["chassis"][0]["uuid"]
    assert nodes["r2-01-dpu"].parent_node == racked.uuid
    [bonded] = enroller.api.get("/v1/portgroups/r2-01-bond/ports")["ports"]
    assert bonded["address"] == "52:54:00:00:21:01"

    status, said = enroller.enroll(*files)
    assert status == 1
    assert "row 2 (r1-01): Its name, r1-01, is also that of the enrolled node r1-01." in said
    assert "give --update to correct them, or --skip-existing" in said
    more = json.dumps({"nodes": [{"driver": "ipmi", "driver_info": {"x_password": "hush"}}]})
    status, said = enroller.enroll(*files, "--skip-existing", "--json", more_json=more)
    assert (status, '"skipped": 5' in said, "hush" in said) == (0, True, False)
    assert (len(enroller.stored()), len(enroller.api.get("/v1/chassis")["chassis"])) == (6, 1)


def test_every_bad_row_is_named_and_none_is_written(enroller):
    rows = {
        "good,redfish,192.0.2.1,,52:54:00:00:00:01,,": None,
        "good,redfish,192.0.2.2,,,,": "Its name, good, is also that of a.csv, row 2 (good).",
        "b,redfish,https://192.0.2.1:443/,,,,": "Its BMC, 192.0.2.1:443, is also that of",
        "c,ipmi,192.0.2.3,,5254.0000.0001,,": "52:54:00:00:00:01, is also that of",
        "d,ipmi,192.0.2.4,,5.254E+11,,": "must be a MAC address",
        "e,ilo,,,,,": "No conductor serves the driver ilo",
        "f,ipmi,,hush,,,": "ipmi_address in the driver_info of node f is missing",
        "g,ipmi,192.0.2.7,hush ,,,": "begins or ends with a space",
        "h,ipmi,192.0.2.8,1.23457E+15,,,": "has rounded bmc_password",
        "i,ipmi,#N/A,,,,": "the spreadsheet's error #N/A",
        "j,ipmi,,,,1.5E+03,": "whole number",
        "k,ipmi,192.0.2.9,,,,far": "No conductor in the group far",
        "l,ipmi,,,,,,hush": "Cell 8 is in a column with no title",
        "m n,ipmi,192.0.2.10,,,,": "for 'name'",
        "o,,,,,,": "It names no BMC",
    }
    header = "name,driver,bmc_address,bmc_password,mac,cpus,conductor_group"

    status, said = enroller.enroll(a_csv="\n".join([header, *rows]))

    assert (status, enroller.stored(), "hush" in said) == (1, {}, False)
    assert said.endswith("Nothing was enrolled. Problems found: 14.\n")
    for number, cause in list(enumerate(rows.values(), 2))[1:]:
        starts = tuple(f"a.csv, row {number}{after}" for after in ": ,")
        assert [line for line in said.splitlines() if line.startswith(starts) and cause in line]


def test_a_file_that_cannot_be_read_says_why(enroller):
    group = {"standalone_ports_supported": False}
    group["ports"] = [{"address": "52:54:00:00:00:01", "pxe_enabled": True}]
    nodes = [
        {"driver": "ipmi", "portgroups": [group]},
        {"driver": "ipmi", "power_interface": "redfish", "parent_node": "nobody"},
        {"driver": "ipmi", "traits": ["gpu"]},
        "r1",
    ]
    status, said = enroller.enroll(
        "absent.yaml",
        a_csv="name,drivr\nx,ipmi",
        b_csv=SHEET.encode("cp1252"),
        c_csv='name,driver\n"x,ipmi\ny,ipmi',
        d_csv="name,driver,Name\n",
        e_csv="1,2\n",
        f_yaml="nodes: [",
        g_json='{"nodes": [], "nodes": []}',
        h_yaml="- name: x",
        i_xlsx="PK",
        j_yaml="nodes: []",
        k_yaml=yaml.safe_dump({"nodes": nodes}),
    )

    assert (status, enroller.stored()) == (1, {})
    for cause in (
        "absent.yaml: Cannot read it",
        "a.csv, row 1: The column 'drivr' is unknown. Is it driver?",
        'b.csv: It is not in UTF-8. Save it as "CSV UTF-8"',
        "c.csv: Check the quotation marks in row 2",
        "d.csv, row 1: Two columns give name",
        "e.csv: None of its first 50 rows is a header",
        "f.yaml, line 1",
        "g.json: nodes is given twice",
        "h.yaml: It must map 'nodes' or 'chassis' to a list",
        "i.xlsx: Save it as",
        "j.yaml: It lists no node",
        "k.yaml, node 1, portgroup 1, port 1: It has pxe_enabled",
        "k.yaml, node 2: Driver ipmi has no power interface redfish",
        "k.yaml, node 2: Its parent_node, nobody,",
        "k.yaml, node 3: Invalid value for 'traits'",
        "k.yaml, node 4: It must be a mapping",
    ):
        assert cause in said


def test_a_refusal_that_only_the_service_could_give_takes_back_the_rest(enroller):
    legacy = "name,driver,capabilities\nold,ipmi,boot_mode:bios"

    status, said = enroller.enroll(HERE / "rack.yaml", a_csv=legacy)

    assert status == 1
    assert "a.csv, row 2 (old): [api] disallowed_enrollment_boot_modes" in said
    assert (enroller.stored(), enroller.api.get("/v1/chassis")["chassis"]) == ({}, [])


def read(path, text, encoding="utf-8-sig", ignored=()):
    path.write_bytes(text.encode(encoding))
    order = Order()
    columns.add_csv(order, path, encoding, list(ignored))
    assert order.problems == []
    return [
        (entry.traits, {k: v for k, v in entry.body.items() if not k.endswith("uuid")})
        for entry in order.entries
    ]


def saved(rows, separator=",", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **dialect).writerows(rows)
    return text.getvalue()


def test_a_sheet_means_the_same_however_it_was_saved(tmp_path):
    path, (header, *rows) = tmp_path / "a.csv", list(csv.reader(io.StringIO(SHEET)))
    titled = [title.replace("_", " ").title() for title in header]
    clean = read(path, SHEET)
    for text in (
        "sep=;\n" + saved([header, *rows], ";"),
        saved([["Rack 1, as built"], [], titled, rows[0], [""] * 10, titled, *rows[1:]], "\t"),
        saved([["", *row, ""] for row in (header, *rows)], quoting=csv.QUOTE_ALL),
        SHEET.replace("262144", '"262,144"').replace("65536", "65536.00").replace("ipmi", "IPMI"),
        f"```csv\n{SHEET}Total,,,,,,,458752\n```".replace("65536", "6.5536E+04"),
        SHEET.replace("262144", "262144 MiB").replace("52:54:00:00:03:01", "525400000301"),
        SHEET.replace("52:54:00:00:02:01", "52-54-00-00-02-01").replace("_GPU", "_gpu"),
    ):
        assert read(path, text) == clean
    assert read(path, SHEET, "utf-16") == clean
    assert read(path, saved([[*row, "Rack"] for row in (header, *rows)]), ignored=["rack"]) == clean


@settings(max_examples=60)
@given(
    st.text(",;|\"' a#=é", min_size=1).filter(lambda text: text == text.strip()),
    st.sampled_from(sheets.SEPARATORS),
)
def test_any_password_arrives_as_it_was_typed(tmp_path, password, separator):
    text = saved([["ipmi_password", "name", "extra.a"], [password, "x", password]], separator)
    [(_, node)] = read(tmp_path / "a.csv", text)
    assert node["driver_info"] == {"ipmi_password": password}


@settings(max_examples=60)
@given(st.text(',;"\n\r\0 x1', max_size=30))
def test_any_text_gives_nodes_or_a_complaint(tmp_path, text):
    (tmp_path / "a.csv").write_text(f"name,cpus,mac\n{text}")
    order = Order()
    try:
        columns.add_csv(order, tmp_path / "a.csv", "utf-8", [])
    except Invalid as refusal:
        order.problems.append(str(refusal))
    nodes = [entry for entry in order.entries if entry.kind is Kind.NODE]
    assert nodes or order.problems or not text.strip(',"\n\r ')


def test_slips_that_would_enroll_a_node_with_the_wrong_bmc_or_none_are_refused(enroller):
    head = "name,driver,bmc_address,extra.AssetTag\n"
    assert enroller.enroll(a_csv=head + "a,ipmi,192.0.2.1,7")[0] == 0
    assert enroller.stored()["a"].extra == {"AssetTag": "7"}
    for sheet, cause in (
        (head + "a,ipmi,192.0.2.2", "is not that of the enrolled node a."),
        (head + "b,ipmi", "It names no BMC."),
        ("name,driver,redfish_pasword\nb,redfish,x", "Is it redfish_password?"),
    ):
        status, said = enroller.enroll("--skip-existing", a_csv=sheet)
        assert (status, cause in said) == (1, True), said
    assert enroller.stored().keys() == {"a"}


@pytest.mark.parametrize(
    ("driver", "info", "refused"),
    [
        ("ipmi", {"ipmi_address": "192.0.2.1"}, True),
        ("redfish", {"redfish_address": "192.0.2.1"}, True),
        ("redfish", {"redfish_address": "192.0.2.2"}, True),
        ("redfish", {"redfish_address": "192.0.2.2", "redfish_system_id": "2"}, False),
        ("ipmi", {"ipmi_address": "192.0.2.1:6230"}, False),
    ],
)
def test_one_bmc_is_recognised_however_it_is_reached(enroller, driver, info, refused):
    keyed = {"ipmi_address": "192.0.2.1", "ipmi_hex_kg_key": "0a0b"}
    blade = {"redfish_address": "192.0.2.2", "redfish_system_id": "1"}
    nodes = [{"driver": "ipmi", "driver_info": keyed}, {"driver": "redfish", "driver_info": blade}]
    assert enroller.enroll(a_json=json.dumps({"nodes": nodes}))[0] == 0

    more = json.dumps({"nodes": [{"driver": driver, "driver_info": info}]})
    status, said = enroller.enroll(b_json=more)

    assert (status, "is also that of the enrolled node" in said) == (refused, refused)


def test_rows_under_a_shorter_header_are_not_dropped(enroller):
    sheet = "name,driver\na,fake-hardware\nname,driver,description\nb,fake-hardware,x\n"
    assert enroller.enroll(a_csv=sheet)[1].count("Rows 1 and 3 are different headers") == 1


def test_more_nodes_do_not_make_their_chassis_twice(enroller):
    def rack(*names):
        nodes = [{"name": name, "driver": "fake-hardware"} for name in names]
        return json.dumps({"chassis": [{"nodes": nodes}]})

    enroller.enroll(a_json=rack("a"))
    status, said = enroller.enroll("--skip-existing", a_json=rack("a", "b"))
    assert (status, "Give it the uuid of their chassis" in said) == (1, True)


@pytest.mark.parametrize("password", ["*hush", "&hush", "!hush", "!hush!x", "+12345"])
def test_a_password_that_yaml_would_misread_is_kept_or_refused_unseen(enroller, password):
    text = f"nodes:\n- name: a\n  driver: fake-hardware\n  driver_info:\n    password: {password}\n"
    status, said = enroller.enroll(a_yaml=text)
    if password.startswith("+"):
        assert enroller.stored()["a"].driver_info == {"password": password}
    else:
        assert (status, "needs quotation marks" in said, "hush" in said) == (1, True, False)


def test_vendors_titles_and_spaces_after_commas_are_understood(tmp_path):
    clean = (
        "name,bmc_address,bmc_username,bmc_password,mac,mac,memory_mb,extra.serial_number,"
        "extra.bmc_mac\na,192.0.2.1,root,s3 cret,52:54:00:00:00:01,52:54:00:00:00:02,2048,7XK,m"
    )
    row = "a, 192.0.2.1, root, s3 cret, 525400000001, 525400000002, 2, 7XK, m"
    for header in (
        "Host Name, iDRAC IP, iDRAC User, iDRAC Password, NIC1 MAC, NIC2 MAC, RAM (GB), "
        "Service Tag, iDRAC MAC Address",
        "Server,iLO IP Address,Username,Password:,MAC Address 1,MAC #2,Memory GiB,S/N,iLO MAC",
    ):
        for text in (f"{header}\n# a spare\n{row}", f"{header}\n{row.replace(',', '  ,')}"):
            assert read(tmp_path / "a.csv", text) == read(tmp_path / "a.csv", clean)


def test_all_unknown_columns_and_ranges_are_told_at_once(enroller):
    ranges = ("192.0.2.11-30", "192.0.2.0/27", "https://192.0.2.1 - 192.0.2.9", "192.0.2.*")
    status, said = enroller.enroll(
        "192.0.2.11-30",
        a_csv="name,colour,drivr,weight\nx,,,",
        b_csv="\n".join(["bmc_address,driver", *(f"{each},redfish" for each in ranges)]),
        c_yaml="nodes: [{driver: ipmi, driver_info: {ipmi_address: 192.0.2.11-30}}]",
    )

    assert (status, enroller.stored(), said.count("is a range, not one BMC's")) == (1, {}, 5)
    assert said.count("' is unknown.") == 3
    assert "put --bmc before them" in said


def test_corrections_are_shown_and_applied_only_with_update(enroller):
    head = "name,driver,bmc_address,bmc_password,mac,resource_class,traits,capabilities\n"
    first = "a,ipmi,192.0.2.1,old-hush,52:54:00:00:00:01,gold,CUSTOM_A,x:1\n"
    enroller.enroll(a_csv=head + first)
    enroller.api.edit("a", properties={"capabilities": "x:1,y:2"})
    assert enroller.enroll("--skip-existing", a_csv=head + first)[0] == 0
    second = head + "a,,192.0.2.1,new-hush,52:54:00:00:00:11,silver,CUSTOM_B,\nb,ipmi,192.0.2.2\n"
    differences = {
        "a: driver_info.ipmi_password: another secret",
        "a: resource_class: gold -> silver",
        'a: traits: ["CUSTOM_A"] -> ["CUSTOM_B"]',
        "a, port 52:54:00:00:00:01: address: 52:54:00:00:00:01 -> 52:54:00:00:00:11",
    }

    for words, wanted in (("--update --dry-run", 0), ("--skip-existing", 3), ("--update", 0)):
        assert enroller.stored()["a"].driver_info["ipmi_password"] == "old-hush"
        status, said = enroller.enroll(*words.split(), a_csv=second)
        shown = {line for line in said.splitlines() if line.startswith("a")}
        assert (status, shown, "hush" in said) == (wanted, differences, False)

    node = enroller.stored()["a"]
    assert (node.driver_info["ipmi_password"], node.traits) == ("new-hush", ["CUSTOM_B"])
    assert (node.properties, enroller.macs("a")) == (
        {"capabilities": "x:1,y:2"},
        ["52:54:00:00:00:11"],
    )
    assert "Updated" not in enroller.enroll("--update", a_csv=second)[1]
    assert (
        "also that of the enrolled node b"
        in enroller.enroll("--update", a_csv="name,bmc\na,192.0.2.2")[1]
    )
    assert enroller.enroll("--update", a_csv="name,driver,bmc\na,redfish,192.0.2.1")[0] == 0
    node = enroller.stored()["a"]
    assert (node.power_interface, node.driver_info) == ("redfish", {"redfish_address": "192.0.2.1"})


def test_a_node_in_use_gets_another_bmc_only_after_a_yes(enroller):
    enroller.enroll(a_csv="name,driver,bmc\na,ipmi,192.0.2.1")
    used = enroller.stored()["a"]
    enroller.deployment.db.write(
        lambda tx: NODES.update(tx, NODES.get(tx, used.uuid), provision_state=State.ACTIVE)
    )

    status, said = enroller.enroll("--update", a_csv="name,bmc\na,192.0.2.2")

    assert (status, "give --yes" in said) == (1, True)
    assert enroller.stored()["a"].driver_info == used.driver_info
