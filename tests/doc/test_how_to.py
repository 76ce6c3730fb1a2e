"""The commands of the getting-started and how-to pages do what those pages say."""

# Fixtures are imported, and then named as arguments.
# ruff: noqa: F811

import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from baremetal_ha.cli import site as cli_site
from baremetal_ha.cli.operate import job_batches, work
from baremetal_ha.sim.agent import SimulatedServer
from tests.cli.setup.conftest import etc, quick_hashes, setup  # noqa: F401
from tests.doc.reader import Reader, blocks, following
from tests.harness.commands import run  # noqa: F401
from tests.harness.config_drives import KEY, config_drive_of
from tests.harness.provisioning import IMAGE, IMAGE_SHA256
from tests.scenarios.recovery.conftest import cloud, simulated, stepped  # noqa: F401

TUTORIAL = "get-started/tutorial.md#"
NIGHT = "how-to/emergencies.md"
DEBIAN = "https://cloud.debian.org/images/cloud/trixie/latest/debian-13-generic-amd64.qcow2"


@pytest.fixture
def reader(request, run):
    reader = Reader(request.param, run)
    yield reader
    assert list(reader.left) == [], "the test does not type these commands of the manual"


@pytest.fixture
def local(monkeypatch):
    """Make a deployment the one that the commands find with no flags."""

    def point_at(deployment):
        monkeypatch.setattr(cli_site, "LOCAL_URL", deployment.ha.url)
        monkeypatch.setattr(cli_site, "LOCAL_BAREMETAL_URL", deployment.api.url)
        return str(deployment.home / f"{deployment.instances[0].name}.conf")

    return point_at


@pytest.fixture
def segment(stepped, monkeypatch):
    """Start three protected hosts, with a server on each of those named. Return the servers.

    The site has the default options, and its time passes only while a command or the test waits.
    """

    def start(*hosts):
        stepped.start(3)
        monkeypatch.setattr(cli_site, "LOCAL_URL", stepped.ha.url)
        monkeypatch.setattr(cli_site, "LOCAL_BAREMETAL_URL", stepped.api.url)
        clock = SimpleNamespace(**vars(time) | {"sleep": lambda _: stepped.wait(1)})
        for module in (job_batches, work):
            monkeypatch.setattr(module, "time", clock)
        return [stepped.add_server(host) for host in hosts]

    return start


@following(
    TUTORIAL + "2-start-the-service",
    "how-to/installation.md",
    "how-to/network-boot.md",
    "how-to/authentication.md#http-basic",
)
def test_setup_and_its_users(reader, setup, etc, tmp_path):
    for mode in (None, "proxy", "server", None, "proxy", "server"):
        reader.types("setup", "--yes", f"--root={tmp_path}/root")
        if mode:
            assert (",proxy," in (etc / "dnsmasq.conf").read_text()) == (mode == "proxy")

    Path("password").write_text("a long password")
    config = etc / "baremetal-ha.conf"
    config.write_text(config.read_text().replace("= /etc/baremetal-ha/", f"= {etc}/"))
    reader.types("user set ann --role", "--password-file=password")
    reader.types("user set ann", "--password-file=password")
    assert "member" in reader.types("user list")
    reader.types("user remove")
    assert "ann" not in (etc / "htpasswd").read_text().split(":")


@following(
    TUTORIAL + "4-enroll-the-server",
    TUTORIAL + "5-deploy-it",
    TUTORIAL + "7-see-how-things-stand",
    "how-to/deploying.md",
    "how-to/deploying.md#when-it-fails",
)
def test_a_first_server_is_deployed(reader, open_site, local, monkeypatch):
    site = open_site(DEFAULT={"default_boot_interface": "redfish-virtual-media"})
    config = local(site.deployment)
    server = SimulatedServer(site.rack.add(), site.api.url)
    monkeypatch.setenv("BMC_PASSWORD", server.machine.password)
    Path("me.pub").write_text(KEY)
    Path("debian.qcow2").write_bytes(IMAGE)
    site.images.put("SHA256SUMS", f"{IMAGE_SHA256}  disk.img\n".encode())
    reader.instead = {
        "192.0.2.11": server.machine.driver_info()["redfish_address"],
        "~/.ssh/id_ed25519.pub": "me.pub",
        DEBIAN: site.images.url("disk.img"),
    }

    assert blocks(TUTORIAL + "4-enroll-the-server", "text")[0] in reader.types("enroll")
    assert blocks(TUTORIAL + "5-deploy-it", "text")[0] in reader.types("deploy", "--yes")
    assert config_drive_of(server)["meta_data"]["public_keys"] == {"key0": KEY}
    status = reader.types("status")
    assert status.startswith("All is well") and "alive, 1 node, " in status
    reader.types("doctor", f"--config-file={config}")

    reader.types("deploy", "--yes", "--rebuild")
    assert server.disk_writes == [IMAGE_SHA256] * 2
    assert "active" in reader.types("explain")


@following(
    "how-to/enrolment.md",
    "how-to/enrolment.md#correcting-enrolled-nodes",
    "how-to/deploying.md#many-nodes",
)
def test_a_rack_is_enrolled_and_deployed_from_sheets(reader, open_site, local, monkeypatch):
    site = open_site()
    local(site.deployment)
    scanned, *servers = (SimulatedServer(site.rack.add(nics=2), site.api.url) for _ in range(3))
    monkeypatch.setenv("BMC_PASSWORD", scanned.machine.password)
    reader.instead = {
        "192.0.2.11-30": scanned.machine.driver_info()["redfish_address"],
        "r1-{n:02}": "r0-{n:02}",
    }
    [rack] = blocks("how-to/enrolment.md#spreadsheets", "text")
    for example, server in zip(("192.0.2.11", "192.0.2.12"), servers, strict=True):
        server.machine.password = "s3cret"
        rack = rack.replace(example, server.machine.driver_info()["redfish_address"])
    Path("rack.csv").write_text(rack)

    reader.types("enroll --bmc")
    assert site.api.node("r0-01")["provision_state"] == "manageable"
    reader.types("enroll rack.csv")
    Path("rack.csv").write_text(rack.removesuffix("gold\n") + "silver\n")
    assert "r1-02: resource_class: gold -> silver" in reader.types("enroll rack.csv --update")

    Path("servers.csv").write_text(blocks("how-to/deploying.md#many-nodes", "text")[0])
    Path("debian.qcow2").write_bytes(IMAGE)
    Path("team.pub").write_text(KEY)
    for name in ("web.yaml", "db.yaml"):
        Path(name).write_text("#cloud-config\npackages: [vim]\n")
    reader.types("deploy --sheet", "--yes")
    assert [config_drive_of(s)["meta_data"]["hostname"] for s in servers] == ["web1", "db1"]


@following(
    "how-to/cluster.md#set-it-up",
    "how-to/encryption.md#rotate-the-key",
    "how-to/upgrades.md#back-up",
    "how-to/upgrades.md#restore",
    "how-to/upgrades.md#purge-old-recoveries",
    "how-to/migration.md#the-steps",
    NIGHT + "#the-services-disk-is-full",
)
def test_a_database_is_made_backed_up_and_restored(reader, deploy, local, tmp_path):
    for name in ("site", "new"):
        Path(f"{name}.conf").write_text(f"[DEFAULT]\nstate_path = {tmp_path}/{name}\n")
    old, new = "--config-file=site.conf", "--config-file=new.conf"
    reader.instead = {"$OURS": new}

    reader.types("db upgrade")
    reader.types("db key add")
    assert "STATE" in reader.types("db key list", old)
    reader.types("db backup", old)
    reader.types("db restore", new)
    reader.types("db purge", new)
    reader.types("db upgrade")
    assert "disk" in reader.types("doctor", f"--config-file={local(deploy())}")
    reader.types("db purge", new)


@following(NIGHT, NIGHT + "#a-host-is-dead-and-so-is-its-bmc")
def test_a_host_with_a_dead_bmc_is_recovered_on_the_operators_word(reader, segment, stepped):
    [server] = segment("compute-1")
    stepped.lose_mains("compute-1")
    stepped.await_alarm("fence unproved", "compute-1")

    assert "fence unproved" in reader.types("status", status=3)
    assert "confirm-fence" in reader.types("explain", status=3)
    reader.types("recovery confirm-fence", "--yes")
    reader.types("recovery timeline")
    stepped.assert_moved(server)


@following(NIGHT + "#the-site-lost-power")
def test_servers_run_again_after_a_power_cut(reader, segment, stepped):
    servers = segment("compute-1", "compute-2")
    for host in ("compute-1", "compute-2", "compute-3"):
        stepped.cut(host)
    stepped.await_alarm("outage")
    stepped.until(lambda: all(h["down_since"] for h in stepped.ha.get("/v1/hosts")["hosts"]))

    assert "power off" in reader.types("host list")
    reader.types("segment start")
    stepped.await_running("compute-1", servers[0])
    stepped.await_running("compute-2", servers[1])
    assert "restart servers" in reader.types("job list")


@following(
    NIGHT + "#several-hosts-died-at-once",
    "how-to/return-to-service.md",
    "how-to/return-to-service.md#by-policy",
    "how-to/return-to-service.md#test-a-fence",
)
def test_two_of_three_hosts_are_recovered_and_one_returns(reader, segment, stepped):
    servers = segment("compute-1", "compute-2")
    stepped.cut("compute-1")
    stepped.cut("compute-2")
    stepped.await_alarm("outage")
    reader.types("host recover compute-1")
    reader.types("host recover compute-2")
    stepped.await_running("compute-3", *servers)

    assert "The host is back in service." in reader.types("host release")
    reader.types("segment set")
    assert "The fence works" in reader.types("host fence-test")


@following(
    NIGHT + "#servers-are-stuck-in-rebuild-or-error",
    NIGHT + "#a-release-hangs",
)
def test_a_server_with_no_room_and_a_host_that_does_not_boot(reader, segment, stepped):
    [server] = segment("compute-1")
    for host in ("compute-2", "compute-3"):
        stepped.set_service(host, status="disabled")
    stepped.cloud.hosts["compute-1"].alive = lambda: False
    stepped.cut("compute-1")
    recovery = stepped.detected("compute-1")
    stepped.until(lambda: stepped.ha.get("/v1/jobs")["jobs"])

    assert "No valid host" in reader.types("recovery timeline")
    stepped.set_service("compute-2", status="enabled")
    reader.types("recovery retry")
    stepped.ends(recovery)
    stepped.await_running("compute-2", server)

    job = stepped.start_job("compute-1", "release")
    stepped.until(lambda: "does not report" in (stepped.job(job)["awaiting"] or ""))
    assert "The host does not report to Nova yet." in reader.types("job timeline")
    reader.types("job cancel")
    stepped.job_ends(job, "failed")
    stepped.cloud.hosts["compute-1"].alive = lambda: True
    reader.types("job retry")
    stepped.await_in_service("compute-1")


@following(NIGHT + "#two-hosts-have-each-others-bmc", "get-started/demo.md#keep-it-running")
def test_swapped_bmcs_are_put_right(reader, segment, stepped):
    stepped.swap_bmcs("compute-1", "compute-2")
    [server] = segment("compute-1")
    stepped.cut("compute-1")
    for host in ("compute-1", "compute-2"):
        stepped.await_alarm("link suspended", host)

    assert "swap-links" in reader.types("alarm list")
    reader.types("host swap-links")
    stepped.ends(stepped.detected("compute-1"))
    stepped.assert_moved(server)

    reader.types("status", status=3)
    assert "1 of 1 servers have moved" in reader.types("recovery timeline")
    stepped.job_ends(stepped.start_job("compute-1", "release"))
    assert "The host is empty" in reader.types("host drain")


@following(
    "how-to/capacity.md",
    "how-to/capacity.md#ask-now",
    "how-to/host-power.md",
    "how-to/failing-hardware.md#choose-what-follows",
)
def test_only_an_empty_host_is_rebooted(reader, simulated, local):
    local(simulated.start(3).deployment)
    simulated.add_server("compute-1")
    reader.types("segment set rack-1 --survive-failures")
    reader.types("segment capacity")
    reader.types("host power compute-2")
    assert "--force" in reader.types("host power compute-1", status=1)
    assert (simulated.power_offs("compute-1"), simulated.power_offs("compute-2")) == (0, 1)
    assert "no-new-servers" in reader.types("segment set rack-1 --on-hardware-warning")
