import socket
import uuid

import pytest

from baremetal_ha.monitor.news import State
from baremetal_ha.sim.cloud import SimCloud
from baremetal_ha.sim.monitors import SimMonitor, SimMonitors
from tests.harness.commands import run  # noqa: F401
from tests.harness.servers import free_port
from tests.harness.simulated_site import QUICK, SimulatedSite
from tests.harness.waiting import eventually

HOSTS = ("c1", "c2", "c3")


class Cloud(SimulatedSite):
    """Three compute hosts, of which the service knows nothing yet."""

    def __init__(self, deploy, cloud, rack, command, home):
        super().__init__(deploy, cloud, rack)
        self._command, self._home, port = command, home, free_port(socket.SOCK_DGRAM)
        options = QUICK | {"nova": cloud.nova_options, "monitor": {"listen": f"127.0.0.1:{port}"}}
        self.deployment = deploy("api", "conductor", "engine", **options)
        self.api, self.ha = self.deployment.api, self.deployment.ha
        self.monitors = SimMonitors([("127.0.0.1", port)], interval=0.2)
        for name in HOSTS:
            self.plug_in(name)
            self.add_server(name)

    def install_monitors(self):
        for each in self.ha.post("/v1/monitor_keys", {"monitor_keys": {}})["monitor_keys"]:
            # A machine's DMI may give its UUID in the other byte order than its BMC does.
            dmi = uuid.UUID(bytes=uuid.UUID(self.rack[each["host"]].uuid).bytes_le)
            self.monitors.add(each["host"], each["key"], system_uuid=str(dmi), storage_remote=False)
        eventually(
            lambda: all(
                each["system_uuid"] and each["state"] == "beating"
                for each in self.ha.get("/v1/monitors")["monitors"]
            )
        )

    def sheet(self, **machines):
        """Each keyword is a row's name, and its value the machine whose BMC the row gives."""
        rows = ["Host name;BMC address;User;Password;MAC"]
        for name, machine in machines.items():
            info, mac = self.rack[machine].driver_info(), self.rack.machines.get(name)
            secret = info["redfish_password"]
            rows.append(
                f"{name};{info['redfish_address']};admin;{secret};{mac.macs[0] if mac else ''}"
            )
        (self._home / "bmcs.csv").write_text("\n".join(rows))
        return "bmcs.csv"

    def protect(self, *words):
        return self._command("protect --url", self.ha.url, "--baremetal-url", self.api.url, *words)

    def machines(self):
        """The machine that each linked host would have powered off."""
        names = {machine.driver_info()["redfish_address"]: machine.name for machine in self.rack}
        return {
            host["name"]: names[self.api.node(host["node_uuid"])["driver_info"]["redfish_address"]]
            for host in self.ha.get("/v1/hosts")["hosts"]
            if host["node_uuid"]
        }


@pytest.fixture
def site(deploy, rack, run, tmp_path):  # noqa: F811
    with SimCloud() as cloud:
        site = Cloud(deploy, cloud, rack, run, tmp_path)
        with site.monitors:
            yield site
        site.assert_nothing_was_done()


RIGHT = {name: name for name in HOSTS}


def test_one_command_protects_a_cloud_and_a_second_adds_only_what_is_new(site):
    sheet = site.sheet(**RIGHT)
    trial = site.protect(sheet, "--dry-run")
    assert (trial.status, site.api.get("/v1/nodes")["nodes"]) == (0, [])
    assert site.ha.get("/v1/segments")["segments"] == []

    first = site.protect(sheet, "--json")

    assert (first.status, site.machines()) == (0, RIGHT), first
    assert [line for line in first.json["plan"] if line not in trial.out] == []
    assert [(row["segment"], row["fits"], row["to_do"]) for row in first.json["hosts"]] == [
        ("nova", True, ["Install the monitor."])
    ] * 3
    assert site.rack["c1"].password not in first.out + first.err + trial.out + trial.err
    assert "Nothing is new. Protected: 3 of 3." in site.protect(sheet).out

    site.plug_in("c4")
    again = site.protect(site.sheet(**RIGHT, C4="c4"), "--json").json
    assert [line.partition(" (")[0] for line in again["plan"]] == [
        "Enroll and read the BMCs of C4.",
        "Add to segment nova: c4.",
        "Link host c4 to node C4",
    ]


def test_two_bmcs_that_are_swapped_in_the_sheet_are_named_and_put_right(site):
    site.install_monitors()
    sheet = site.sheet(c1="c2", c2="c1", c3="c3")

    told = site.protect(sheet)

    assert "The BMCs of c1 and c2 are swapped" in told.out
    assert (told.status, site.machines(), told.out.count("| proved |")) == (0, RIGHT, 3), told
    assert [site.host(name)["node_name"] for name in HOSTS] == list(HOSTS)
    [port] = site.api.get("/v1/ports", node="c1")["ports"]
    assert port["address"] == site.rack["c1"].macs[0]
    again = site.protect(sheet, "--json").json
    assert (again["plan"], len(again["findings"]), site.alarms()) == ([], 1, [])


def test_links_that_were_made_by_name_are_corrected_once_monitors_show_them_wrong(site):
    site.protect(site.sheet(c1="c2", c2="c3", c3="c1"))
    assert site.machines() == {"c1": "c2", "c2": "c3", "c3": "c1"}
    site.install_monitors()

    told = site.protect()

    assert (told.status, site.machines()) == (0, RIGHT), told
    assert "The BMC that is listed for c3 is that of c1" in told.out
    assert "Rename its node, which has the name of host c3." in told.out


def test_a_monitor_that_has_ended_does_not_link_its_host_to_the_machine_that_it_ran_on(site):
    site.protect(site.sheet(**RIGHT))
    [issued] = site.ha.post("/v1/monitor_keys", {"monitor_keys": {"hosts": ["c1"]}})["monitor_keys"]
    former = SimMonitor(issued["key"], 1, system_uuid=site.rack["c2"].uuid)
    former.leave(State.STOPPED)
    site.monitors.monitors["c1"] = former
    eventually(lambda: site.ha.get("/v1/monitors/c1")["monitor"]["node_uuid"])

    told = site.protect("--json")

    assert (told.json["plan"], site.machines()) == ([], RIGHT)


def test_a_scan_needs_no_names_where_hosts_have_monitors(site, monkeypatch):
    site.install_monitors()
    site.cloud.add_aggregate("fast", ["c1", "c2"])
    for machine in site.rack:
        machine.password = "same"
    monkeypatch.setenv("BMC_PASSWORD", "same")
    addresses = [f"--bmc={machine.driver_info()['redfish_address']}" for machine in site.rack]

    told = site.protect(*addresses, "--username=admin", "--by=aggregate", "--json")

    assert (told.status, site.machines()) == (0, RIGHT), told
    rows = [(row["segment"], row["link_proof"], row["storage"]) for row in told.json["hosts"]]
    assert rows == [(name, "monitor", "local") for name in ("fast", "fast", "nova")]
    for row in told.json["hosts"]:
        assert (row["fits"], "the host's own storage" in row["to_do"][0]) == (False, True)


def test_what_keeps_a_host_unprotected_is_told_and_the_others_go_on(site):
    site.rack["c2"].quirks.failing_reads = 10**6
    sheet = site.sheet(c1="c1", c2="c2")

    told = site.protect(sheet, "--segment=rack", "--json")

    left = {
        row["host"]: " ".join(row["to_do"]) for row in told.json["hosts"] if not row["protected"]
    }
    assert (told.status, sorted(left), site.machines()) == (3, ["c2", "c3"], {"c1": "c1"})
    assert "HTTP 500" in left["c2"]
    assert "No BMC is known" in left["c3"]

    site.rack["c2"].quirks.failing_reads = 0
    site.ha.send("DELETE", "/v1/hosts/c1/link")
    told = site.protect(sheet, "--host=c[12]")
    assert (told.status, site.machines()) == (3, {"c2": "c2"})
    assert "Its link was removed" in told.out

    refused = site.protect(site.sheet(c1="c3"))
    assert (refused.status, "is not that of the enrolled node c1" in refused.err) == (1, True)
    assert "no such compute host" in site.protect("--host=c9").err
