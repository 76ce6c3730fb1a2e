"""The commands of the pages on keeping a fleet do what those pages say."""

# Fixtures are imported, and then named as arguments.
# ruff: noqa: F811

from pathlib import Path

from baremetal_ha.sim.agent import Behaviour
from tests.doc.reader import blocks, following
from tests.doc.test_how_to import local, reader  # noqa: F401
from tests.harness import fleet
from tests.harness.commands import run  # noqa: F401

BASELINES = "how-to/baselines.md#"


@following(
    BASELINES + "find-the-drift",
    BASELINES + "mend-it",
    "how-to/bmc-passwords.md#rotate",
    "how-to/inventory-export.md",
)
def test_baselines_passwords_and_the_export(reader, local, deploy, rack):
    local(deployment := deploy(**fleet.QUICK))
    machine = fleet.enroll(deployment.api, rack, "r1-01")
    deployment.api.edit("r1-01", automated_clean=False)
    deployment.api.move("r1-01", "provide")
    [baseline], old = blocks(BASELINES + "write-the-file", "yaml"), machine.password
    Path("baseline.yaml").write_text(baseline)

    assert "| r1-01 | Rack 1U | drifted | firmware bios " in reader.types(
        "baseline check", status=3
    )
    assert "bios 1.0 -> 2.10. Hyperthreading Enabled -> Disabled." in reader.types("baseline apply")
    assert "Rotated: 1." in reader.types("bmc rotate-password")
    assert machine.password != old
    reader.types("inventory export -o")
    assert machine.serial in Path("fleet.csv").read_text()
    assert '"bios": "2.10"' in reader.types("inventory export 'r1-*'")
    assert machine.serial in reader.types("inventory export --provision-state")


@following("how-to/erasure-records.md#find-a-record")
def test_erasure_records(reader, local, site):
    local(site.deployment)
    disks = [{"name": "/dev/sda", "serial": "S3Z9NB0K123"}]
    server = site.enroll("manage", behaviour=Behaviour(inventory={"disks": disks}))
    site.api.move(
        server.node, "clean", clean_steps=[{"interface": "deploy", "step": "erase_devices"}]
    )
    [record] = site.api.get("/v1/erasures")["erasures"]
    example = "4cc9b9b1-8cb6-4421-85de-4fa5644e3034"
    reader.instead = {"r1-07": "server-0", example: record["uuid"]}

    for command in ("erasure list", "erasure list --serial", "erasure list --csv"):
        assert record["uuid"] in reader.types(command)
    assert "The agent reported success." in reader.types("erasure show")


@following("how-to/check-a-bmc.md", "how-to/check-a-bmc.md#record-a-bmc-for-a-bug-report")
def test_a_bmc_is_checked_and_recorded(reader, rack, monkeypatch):
    machine = rack.add()
    monkeypatch.setenv("BMC_PASSWORD", machine.password)
    reader.instead = {
        "192.0.2.10": machine.driver_info()["redfish_address"],
        "root": machine.username,
        " --bmc-ca bmc-ca.pem": "",
    }

    assert "Nothing was changed" in reader.types("bmc check")
    reader.types("bmc check")
    assert (Path("r750.json.xz").exists(), machine.commands) == (True, [])
