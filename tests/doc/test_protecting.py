"""The commands of the pages on protecting and patching a cloud do what those pages say."""

# Fixtures are imported, and then named as arguments.
# ruff: noqa: F811

import re
from pathlib import Path

from tests.doc.reader import blocks, following
from tests.doc.test_how_to import local, reader, segment  # noqa: F401
from tests.harness.commands import run  # noqa: F401
from tests.scenarios.recovery.conftest import cloud, simulated, stepped  # noqa: F401

FIRST_HOSTS = "get-started/protect.md#"
HOSTS = ("compute-1", "compute-2", "compute-3")


@following(
    FIRST_HOSTS + "2-protect-the-hosts",
    "how-to/protect-a-cloud.md#run-it",
    "how-to/host-monitor.md#install-it",
    "how-to/audit.md",
)
def test_a_sheet_of_bmcs_protects_a_cloud(reader, simulated, deploy, local):
    # With Nova's real pace, no host can seem silent while the commands run.
    local(deployment := deploy("api", "conductor", "engine", nova=simulated.cloud.nova_options))
    sheet, ending = blocks(FIRST_HOSTS + "2-protect-the-hosts", "text")
    for name in HOSTS:
        info = simulated.plug_in(name)
        row = f"{name},{info['redfish_address']},admin,{info['redfish_password']}"
        sheet = re.sub(f"{name},.*", row, sheet)
    Path("bmcs.csv").write_text(sheet)

    assert ending in reader.types("protect", "--yes")
    reader.types("segment set")
    hosts = deployment.ha.get("/v1/hosts")["hosts"]
    assert sorted(host["node_name"] for host in hosts) == list(HOSTS)
    assert "Nothing is new." in reader.types("protect")

    reader.types("monitor bundle")
    reader.types("monitor keys", "--engine=127.0.0.1")
    assert sorted(path.stem for path in Path("keys").iterdir()) == list(HOSTS)
    assert reader.types("monitor list").count("waiting") == len(HOSTS)
    reader.instead["r1-07"] = "compute-1"
    assert "compute-1" in reader.types("audit")


@following(
    FIRST_HOSTS + "3-install-the-monitor",
    FIRST_HOSTS + "4-try-a-failure",
    "how-to/reports.md",
    "how-to/reports.md#for-a-projects-members",
)
def test_a_first_failure(reader, segment, stepped):
    [server] = segment("compute-1")
    assert reader.types("host list").count("protected") == 3
    # `doctor` and `status` look for the processes, which a stepped site does not run.
    reader.passes_over("doctor")

    stepped.cut("compute-1")
    stepped.detected("compute-1")
    assert "1 of 1 servers have moved" in reader.types("recovery timeline")
    reader.types("host release")
    assert stepped.runs_on(server) == ["compute-1"]
    reader.passes_over("status")

    assert "power loss: 1" in reader.types("report --by host")
    assert "power loss" in reader.types("report --outages")


@following(
    "how-to/patching.md#drain-one-host",
    "how-to/patching.md#roll-a-segment",
    "how-to/servicing-a-host.md#service-it",
)
def test_a_host_is_drained_and_a_segment_rolled(reader, segment, stepped):
    [server] = segment("compute-1")

    assert "Would go to" in reader.types("host drain compute-1 --dry-run")
    assert "The host is empty" in reader.types("host drain")
    assert "1 of 1 servers are back" in reader.types("host release")
    stepped.prove_links()
    assert "compute-3" in reader.types("segment roll rack-1 --reboot --dry-run")
    assert "3 of 3 hosts are done." in reader.types("segment roll")
    reader.types("host drain")
    reader.types("host release")
    stepped.await_in_service("compute-1")
    assert len(stepped.runs_on(server)) == 1
