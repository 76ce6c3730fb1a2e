import csv
import io
import threading

import pytest

from baremetal_ha.sim.agent import Behaviour
from tests.harness.waiting import eventually

ERASE = [{"interface": "deploy", "step": "erase_devices"}]
INSTANCE = "5f1c0000-0000-4000-8000-000000000000"
DISKS = [
    {"name": "/dev/sda", "serial": "S3Z9_1", "size": 10**12, "model": "SSD"},
    {"name": "/dev/sdb", "serial": "=KEPT"},
    {"name": "/dev/sdc"},
]


def records(site, **query):
    return site.api.get("/v1/erasures", **query)["erasures"]


def test_the_record_names_each_disk_and_outlives_the_node(open_site, run, either_database):
    site = open_site(**either_database)
    skipping = {"skip_block_devices": [{"name": "/dev/sdb"}]}
    server = site.available(behaviour=Behaviour(inventory={"disks": DISKS}), properties=skipping)
    site.api.edit(server.node, automated_clean=True, instance_uuid=INSTANCE)
    site.api.move(server.node, "active", "deleted", "manage")
    site.api.delete(f"/v1/nodes/{server.node}")

    metadata, whole = run(f"erasure list server-0 --json --url {site.api.url}").json

    assert [each["step"] for each in (metadata, whole)] == [
        "deploy.erase_devices_metadata",
        "deploy.erase_devices",
    ]
    assert (whole["outcome"], whole["instance_uuid"]) == ("succeeded", INSTANCE)
    assert (whole["node_uuid"], whole["system_serial"]) == (server.node, server.machine.serial)
    assert whole["started_at"] <= whole["ended_at"]
    named = [(disk["serial"], disk["in_result"]) for disk in whole["disks"]]
    assert named == [("S3Z9_1", True), ("=KEPT", False), (None, True)]
    assert {disk["in_result"] for disk in metadata["disks"]} == {None}
    found = {serial: len(records(site, serial=serial)) for serial in ("s3z9_1", "S3Z9", "S3Z9%")}
    assert found == {"s3z9_1": 2, "S3Z9": 0, "S3Z9%": 0}
    assert "stays readable" in run(f"erasure show {metadata['uuid']} --url {site.api.url}").out
    assert "=KEPT (passed over)" in run(f"erasure list --url {site.api.url}").out
    rows = csv.DictReader(io.StringIO(run(f"erasure list --csv --url {site.api.url}").out))
    assert [row["disk_serial"] for row in rows] == ["S3Z9_1", "'=KEPT", ""] * 2


@pytest.mark.parametrize(
    ("failing", "expected"),
    [
        ("erase_devices", {"outcome": "failed", "error": "It broke", "disks_error": None}),
        ("get_hardware_info", {"outcome": "succeeded", "error": None, "system_serial": None}),
    ],
)
def test_the_record_claims_no_more_than_the_agent_reported(site, failing, expected):
    server = site.enroll("manage", behaviour=Behaviour(failures={failing: "It broke"}))
    site.api.ask(server.node, "clean", clean_steps=ERASE)
    site.api.settled(server.node)

    [record] = records(site)

    assert expected.items() <= record.items()
    [disk], erased = record["disks"], failing != "erase_devices"
    assert (disk["in_result"], disk["serial"] is None) == (erased or None, erased)


def test_a_takeover_adds_no_record_and_an_abort_proves_nothing(site):
    server = site.enroll("manage", behaviour=Behaviour(gates={"erase_devices": threading.Event()}))
    burn_in = {"interface": "deploy", "step": "burnin_cpu"}
    site.api.ask(server.node, "clean", clean_steps=[burn_in, *ERASE])
    eventually(lambda: "erase_devices" in server.step_names)
    site.deployment.running("conductor")[0].kill()
    site.deployment.start("conductor")
    assert [record["outcome"] for record in records(site)] == ["running"]

    path = f"/v1/nodes/{server.node}/states/provision"
    eventually(lambda: site.api.send("PUT", path, {"target": "abort"}).ok)
    site.api.settled(server.node)

    assert [(each["outcome"], each["ended_at"]) for each in records(site)] == [
        ("unconfirmed", None)
    ]
