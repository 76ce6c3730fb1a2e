from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.model.baseline import as_document, parse_baselines
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.states import State
from baremetal_ha.sim.rack.quirks import Quirks
from tests.harness.fleet import MODELS, flashed, trial
from tests.harness.waiting import eventually


def test_a_check_reads_the_bmcs_and_changes_nothing(fleet):
    drifted, good = fleet.enroll("a"), fleet.enroll("b", model="  rack 2u")
    fleet.enroll("c", model="Other")
    fleet.rack.redfish["b"].firmware.versions["nic"] = "1.5"
    assert fleet.results("baseline check baseline.yaml a --dry-run")["a"][0] == "unknown"

    checked = fleet.run("baseline check baseline.yaml")

    rows = [[c.strip() for c in line.split("|")[1:7]] for line in checked.out.splitlines()[3:-2]]
    assert rows == [
        ["a", "Rack 1U", "drifted", "firmware bmc", "1.0", "3.0"],
        ["a", "Rack 1U", "drifted", "firmware bios", "1.0", "2.10"],
        ["a", "Rack 1U", "drifted", "bios Hyperthreading", "Enabled", "Disabled"],
        ["c", "Other", "no baseline", "", "", ""],
    ]
    assert (checked.status, drifted.commands, good.commands) == (3, [], [])
    assert "None of these nodes has the model GPU Box." in checked.err
    assert fleet.run("baseline check baseline.yaml b c").status == 0
    assert fleet.run("baseline check baseline.yaml c").status == 3

    good.quirks.failing_reads = 1000
    result, note = fleet.results("baseline check baseline.yaml b")["b"]
    assert (result, note.partition(".")[0]) == ("unknown", "It could not be read")


def test_the_metric_follows_the_stored_baseline_with_no_command_run(open_fleet, either_database):
    options = {"conductor": {"baseline_check_interval": 0.2}, "monitoring": {"cache_time": 0}}
    fleet = open_fleet(**options, **either_database)
    fleet.enroll("a", model="GPU Box")

    def counts(compliance):
        line = f'baremetal_ha_baseline_nodes{{compliance="{compliance}",model="GPU Box"}} 1.0'
        return line in fleet.api.send("GET", "/metrics").text

    assert fleet.run("baseline set baseline.yaml").status == 0
    eventually(lambda: counts("drifted"))
    fleet.rack.redfish["a"].bios.settings |= {"BootDelay": 10, "QuietBoot": False}
    eventually(lambda: counts("matches"))
    shown = fleet.run("baseline show").out
    assert "images.test" not in shown
    Path("again.yaml").write_text(shown)
    assert fleet.run("baseline check again.yaml").err == "1 of 1 nodes checked\n"
    fleet.run("baseline unset")
    assert not counts("matches")
    audited = fleet.api.get("/v1/audit", object_type="baseline")["audit"]
    assert [each["action"] for each in audited if each["object_name"] == "GPU Box"] == [
        "delete",
        "create",
    ]


def test_apply_mends_only_what_differs_and_erases_nothing(fleet):
    idle, spare = fleet.enroll("a"), fleet.enroll("b", "provide", model="GPU Box")
    fleet.rack.redfish["a"].firmware.versions["bmc"] = "3.0"
    # Providing it again would now need a ramdisk, which this site lacks.
    fleet.api.edit("b", automated_clean=True)

    assert "Add --yes" in fleet.run("baseline apply baseline.yaml --all").err
    assert "Name the nodes" in fleet.run("baseline apply baseline.yaml --yes").err
    planned = fleet.results("baseline apply baseline.yaml --all --dry-run")
    assert planned["b"] == ("to mend", "BootDelay 5 -> 10. QuietBoot True -> False.")
    assert idle.commands == spare.commands == []

    assert fleet.run("baseline apply baseline.yaml --all --yes").status == 0

    assert (flashed(idle), flashed(spare)) == (["bios-2.10.bin"], [])
    states = [fleet.api.node(name)["provision_state"] for name in "ab"]
    assert (states, idle.is_on, spare.is_on) == (["manageable", "available"], False, False)
    event = fleet.api.get("/v1/nodes/a/history")["history"][-1]["event"]
    assert "steps were: firmware.update, bios.apply_configuration" in event
    commands = len(idle.commands)
    assert fleet.results("baseline apply baseline.yaml a --yes") == {"a": ("matches", None)}
    assert len(idle.commands) == commands


def test_a_machine_that_may_be_in_use_is_left_alone(fleet):
    machines = [fleet.enroll("on", on=True), fleet.enroll("claimed"), fleet.enroll("deployed")]
    fleet.api.edit("claimed", instance_uuid="5f1c0000-0000-4000-8000-000000000000")
    fleet.deployment.db.write(
        lambda tx: NODES.update(tx, NODES.get(tx, "deployed"), provision_state=State.ACTIVE)
    )

    results = fleet.results("baseline apply baseline.yaml --all --yes")

    assert {result for result, _ in results.values()} == {"left out"}
    models = {"Rack 1U": {"bios": {"BootDelay": "9"}}}
    for machine in machines:
        path = f"/v1/nodes/{machine.name}/baseline/apply"
        assert fleet.api.send("POST", path, {"models": models}).status_code == 409
        assert machine.commands == []
    assert fleet.results("baseline apply baseline.yaml on --yes --reboot")["on"][0] == "mended"
    assert machines[0].is_on


def test_a_failed_flash_stops_the_nodes_that_would_follow(fleet):
    fleet.enroll("a", quirks=Quirks(flash_fails=True))
    spared = fleet.enroll("b")

    results = fleet.results("baseline apply baseline.yaml --all --yes --parallel 1")

    assert (results["a"][0], results["b"][0], spared.commands) == ("failed", "not started", [])
    assert "The signature is not valid" in results["a"][1]


def test_what_no_step_can_mend_is_named_and_the_rest_is_mended(fleet):
    fleet.enroll("a")
    Path("typed.yaml").write_text(
        "RACK  1U:\n Firmware: {BIOS: 2.0}\n BIOS:\n  hyperthreading: disabled\n"
        "  BootDelay: 99.0\n  QuietBot: no\n  AssetTag: Off\n"
    )

    result, note = fleet.results("baseline apply typed.yaml a --yes")["a"]

    assert (result, note) == (
        "partly mended",
        "Still to do: bios: The baseline has no url for it. BootDelay: The setting takes 0 to 60. "
        "QuietBot: The BIOS shows no such setting. Did you mean QuietBoot?",
    )
    settings = fleet.rack.redfish["a"].bios.settings
    assert (settings["Hyperthreading"], settings["AssetTag"]) == ("Disabled", "Off")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "names no model"),
        ("- R750", "must map models"),
        ("R750:\nbios:\n  A: b", "Model R750 has neither"),
        ("R750: {firmwares: {}}", "has the key firmwares"),
        ("R750: {firmware: {raid: 1}}", "bios, bmc or nic:NAME, not raid"),
        ("R750: {firmware: {bios: {url: x}}}", "needs a version"),
        ("R750:\n bios:\n  A:\n  B: c", "A has no value"),
        ('{"R750": {"bios": {"A": null}}}', "A has no value"),
        ("R750: {bios: {SysPassword: hunter2}}", "is a password"),
        ("R750: {bios: {A: b}}\nr750: {bios: {A: b}}", "names r750 twice"),
        ("R750: {bios: {A: b}}\n---\nr750: {bios: {A: b}}", "names r750 twice"),
    ],
)
def test_a_mistake_in_the_file_is_named(run, text, cause):
    Path("b.yaml").write_text(text)
    refused = run("baseline set b.yaml --dry-run")
    assert (refused.status, cause in refused.err, "hunter2" in refused.err) == (1, True, False)


_WORDS = st.sampled_from(["firmware", "bios", "BMC", "nic:1", "version", "url"]) | st.text(
    max_size=3
)


@given(
    st.recursive(
        st.none() | st.integers() | st.floats() | _WORDS,
        lambda inner: st.dictionaries(_WORDS, inner, max_size=2) | st.lists(inner, max_size=1),
    )
)
def test_any_document_is_refused_or_reads_back_the_same(document):
    try:
        parsed = parse_baselines({"R750": document})
    except Invalid:
        return
    assert parse_baselines(as_document(parsed)) == parsed


def test_a_fleet_reaches_its_baseline_and_new_passwords_though_conductors_die(fleet, run):
    for number in range(6):
        quirks = Quirks(locks_after_bad_logins=3, flash_seconds=0.2)
        fleet.enroll(f"m{number}", model=MODELS[number % 3], quirks=quirks)

    def kill():
        fleet.deployment.running("conductor")[0].kill()
        fleet.deployment.start("conductor")

    trial(run, fleet.api, fleet.rack, 6, kill, 1, "--parallel=3")
