"""Each job from start to end, judged by what the simulated machines and Nova saw.

CI does some jobs in a wide window and the others in a narrow one. `tox -e dashboard` does both.
"""

import csv
import os
import re
import threading
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from baremetal_ha.sim.agent import Behaviour, SimulatedServer
from tests.harness import fleet
from tests.harness.browser import NARROW, WIDE
from tests.harness.config_drives import KEY, config_drive_of
from tests.harness.provisioning import IMAGE_SHA256
from tests.harness.simulated_site import SimulatedSite
from tests.harness.waiting import eventually

pytestmark = [pytest.mark.long, pytest.mark.timeout(400)]

MARKUP = "<img src=x onerror=alert(1)>"
UUID = re.compile("[0-9a-f]{8}-[0-9a-f]{4}-")


def window(in_ci):
    sizes = {"wide": WIDE, "narrow": NARROW}
    names = list(sizes) if os.environ.get("BAREMETAL_HA_BOTH_WIDTHS") else [in_ci]
    return pytest.mark.parametrize("size", [sizes[name] for name in names], ids=names)


@pytest.fixture
def hosts(deploy, cloud, rack):
    yield SimulatedSite(deploy, cloud, rack)
    assert cloud.compute.split_brains == []


def offered(tab):
    return tab.main.locator(".heading").get_by_role("button")


def downloaded(tab, what):
    with tab.page.expect_download() as download:
        tab.click(f"Download CSV: {what}")
    return list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))


@window("wide")
def test_nodes_are_enrolled_inspected_deployed_edited_and_torn_down(site, new_tab, size):
    api, written = site.api, threading.Event()
    machines = [site.rack.add(name) for name in ("by-form", "by-sheet", "by-scan")]
    for machine in machines:
        machine.password = "right"
    slow = Behaviour(gates={"write_image": written})
    servers = [SimulatedServer(machine, api.url, slow) for machine in machines]
    addresses = [machine.driver_info()["redfish_address"] for machine in machines]
    login = {"username": machines[0].username, "password": machines[0].password}
    tab = new_tab(api.url, viewport=size).open(title="Fleet")

    tab.begin("Add a node", name="n1", address=addresses[0], **login | {"password": "wrong"})
    tab.submit("This enrolls 1 node.")
    tab.look("job-enroll")
    tab.agree()
    sheet = f"Name;BMC address;Colour\nn2;{addresses[1]};7\n".encode()
    tab.begin("Import a sheet", file={"name": "rack.csv", "buffer": sheet}, **login)
    tab.submit("“Columns to pass over”")
    tab.fill(ignore_columns="Colour")
    tab.submit("This enrolls 1 node.")
    tab.agree()
    tab.begin("Scan for BMCs", scan=addresses[2], name="n3", verify=False, **login)
    tab.submit(machines[2].macs[0])
    tab.agree()

    tab.panel("Needs attention").get_by_role("link", name="n1").click()
    tab.begin("Edit BMC login: as advised", password="wrong too", reason="a typo")
    tab.submit("The BMC refuses this user name or password. The stored login is kept.")
    tab.look("job-login")
    tab.fill(password=login["password"])
    tab.agree()
    tab.shows("a typo", within="Changes")
    for name in ("n1", "n2"):
        api.wait_for(name, provision_state="manageable")
    tab.open(title="Fleet").page.get_by_label("Select this page").check()
    tab.do("Verify (1)")
    tab.do("Inspect")
    for name in ("n1", "n2", "n3"):
        eventually(lambda name=name: api.node(name)["inspection_finished_at"])
        api.wait_for(name, provision_state="manageable")
    expect(tab.link("3 manageable")).to_be_visible()
    tab.do("Edit", resource_class="gpu")
    tab.look("job-selection")
    tab.begin("Make available", typed="3")
    tab.submit("That is not the name.")
    tab.agree("3 nodes")
    tab.begin("Deploy", image=site.instance_info["image_source"], ssh_key=KEY)
    tab.submit("Nothing was deployed.")
    tab.fill(checksum=IMAGE_SHA256)
    tab.submit("DHCP")
    tab.look("job-deploy")
    tab.agree()

    tab.link("n1").click()
    expect(tab.page.locator("#notice")).to_be_empty()
    expect(tab.main.locator("[aria-current=step]")).to_contain_text("write_image")
    tab.begin("Power off")
    expect(tab.dialog).to_contain_text("may leave a disk half written")
    tab.page.keyboard.press("Escape")
    expect(tab.button("Power off")).to_be_focused()
    written.set()
    for name, server in zip(("n1", "n2", "n3"), servers, strict=True):
        assert api.wait_for(name, provision_state="active")["resource_class"] == "gpu"
        assert server.disk_writes == [IMAGE_SHA256]
        assert config_drive_of(server)["meta_data"]["public_keys"] == {"key0": KEY}

    tab.shows("Its state is active")
    tab.begin("Edit", description=MARKUP)
    api.edit("n1", lessee="colleagues")
    tab.agree()
    tab.shows(MARKUP, within="Details")
    assert api.node("n1")["lessee"] == "colleagues"
    tab.look("job-node")
    tab.do("Tear down", "n1")
    tab.do("Delete", "n1")
    tab.is_at("Fleet")
    tab.shows("2 selected")
    tab.link("Audit").click()
    tab.page.get_by_label("Action").select_option("delete")
    tab.click("Show")
    tab.shows("delete node n1")
    tab.look("job-audit")


@window("narrow")
def test_a_node_is_powered_put_in_maintenance_and_held_to_a_baseline(open_site, new_tab, size):
    site = open_site(**fleet.QUICK)
    api, machine = site.api, fleet.enroll(site.api, site.rack, "n1", model="GPU Box")
    tab = new_tab(api.url, viewport=size).open("nodes/n1", "n1")

    tab.begin("Start maintenance", reason="mine")
    api.put("/v1/nodes/n1/maintenance", {"reason": "Replacing DIMM A3"})
    tab.submit("It has just been put in maintenance: “Replacing DIMM A3”.")
    tab.click("Go back")
    assert api.node("n1")["maintenance_reason"] == "Replacing DIMM A3"
    tab.begin("Power on")
    expect(tab.dialog).to_contain_text("somebody may be working on it: Replacing DIMM A3")
    tab.look("job-power")
    # A second Enter goes back.
    tab.page.keyboard.press("Enter")
    assert not machine.is_on
    tab.order("Power on")
    expect(tab.button("Power off")).to_be_visible()
    expect(tab.main.locator(".heading .actions")).to_be_focused()
    assert machine.is_on
    tab.do("Shut down")
    expect(tab.button("Power on")).to_be_visible()
    assert (machine.is_on, machine.actions[-1]) == (False, "GracefulShutdown")
    tab.do("End maintenance")

    tab.link("Hardware").click()
    tab.do("Set the baseline", file={"name": "b.yaml", "buffer": fleet.BASELINE.encode()})
    tab.panel("Drift").get_by_role("link", name="n1").click()
    tab.do("Read again")
    tab.shows("drifted", within="Baseline")
    tab.link("Hardware").click()
    tab.shows("should be 10", within="Drift")
    tab.look("job-hardware")
    tab.page.go_back()
    tab.do("Mend BIOS settings")
    tab.shows("matches", within="Baseline")


@window("wide")
def test_the_brake_holds_a_tear_down_too_many_and_the_node_is_taken_back(deploy, new_tab, size):
    api = deploy(conductor={"destruction_limit": 1}).api
    for name in ("n1", "n2"):
        api.move(api.enroll(name=name), "manage", "provide", "active")
        # Only a tear-down of Nova's is held. Any other is refused.
        api.edit(name, instance_uuid=str(uuid4()))
        api.ask(name, "deleted")
    eventually(lambda: [node for node in api.get("/v1/brake")["held"] if node["waits"]])
    tab = new_tab(api.url, viewport=size).open(title="Fleet")

    tab.link("Destruction brake").click()
    tab.shows("n1", within="Let pass")
    tab.look("job-brake")
    tab.do("Take back: n2")
    api.wait_for("n2", provision_state="active")
    tab.shows("It holds no node.")


@window("narrow")
def test_hosts_are_protected_drained_and_rolled(hosts, new_tab, size):
    # No host is to be found silent here, however slow the machine is.
    hosts.start(hosts=0, host_failure={"silence_margin": 3600})
    hosts.ha.delete(f"/v1/segments/{hosts.segment}")
    for name, node in (("compute-1", "compute-1"), ("compute-2", "compute-2"), ("compute-3", "n3")):
        uuid = hosts.api.enroll("redfish", name=node, driver_info=hosts.plug_in(name))
        hosts.api.move(uuid, "manage")
    server = hosts.add_server("compute-1", name="db-1")
    tab = new_tab(hosts.api.url, viewport=size).open("segments", "Segments")

    tab.do("Create segment", name="rack-a")
    tab.is_at("rack-a")
    tab.begin("Protect hosts")
    expect(tab.dialog).to_contain_text("compute-3 0 servers · no node has its name")
    tab.look("job-protect")
    tab.agree()
    tab.begin("Link: compute-3", node="n3")
    tab.submit(hosts.rack["compute-3"].driver_info()["redfish_address"])
    tab.look("job-link")
    tab.agree()
    tab.shows("3 protected")
    tab.begin("Change settings", shared_storage=True, flap_limit="5")
    tab.look("job-settings")
    tab.agree()
    settings = hosts.ha.get("/v1/segments/rack-a/settings")["settings"]
    assert (settings["shared_storage"], settings["flap_limit"]) == (True, 5)

    tab.panel("Hosts").get_by_role("link", name="compute-1").first.click()
    expect(offered(tab)).to_have_text(["Drain"])
    tab.begin("Drain", reason="new DIMMs")
    expect(tab.dialog).to_contain_text("There is room for its 1 server.")
    tab.look("job-drain")
    tab.agree()
    tab.is_at("Drain of compute-1")
    tab.shows("1 of 1 done")
    tab.panel("Details").get_by_role("link", name="compute-1").first.click()
    tab.do("Release host", bring_back=True)
    tab.is_at("Release of compute-1")
    hosts.await_running("compute-1", server)
    hosts.until(lambda: not hosts.ha.get("/v1/protection")["jobs"])

    tab.open("segments/rack-a", "rack-a").shows("3 protected")
    expect(tab.button("Protect hosts")).to_be_hidden()
    tab.begin("Roll")
    tab.submit("vouch for them with “Trust the unverified links”")
    tab.fill(reboot=False, wait_for_tool=True)
    for name in ("compute-1", "compute-3"):
        tab.dialog.get_by_label(name).uncheck()
    tab.submit("Its link is not proved yet.")
    tab.look("job-roll")
    tab.agree()
    tab.is_at("Roll of rack-a")
    tab.panel("Hosts").get_by_role("link", name="compute-2").click()
    expect(tab.button("Continue")).to_be_visible()
    told = hosts.api.get("/v1/nodes/compute-2/explanation")["explanation"]
    assert "A host roll job is working on that host." in told["summary"]
    tab.do("Continue")
    tab.shows("is finished")
    expect(tab.main.get_by_label("Steps")).to_contain_text("Await your tool")
    expect(tab.main.get_by_label("Steps")).not_to_contain_text(re.compile("Shut down|Power on"))
    tab.look("job-host-rolled")
    tab.page.go_back()
    tab.shows("1 of 1 done", within="Hosts")
    tab.look("job-rolled")
    hosts.await_in_service("compute-2")

    hosts.cut("compute-3")
    tab.open("segments/rack-a", "rack-a").do("Power hosts on")
    hosts.until(lambda: hosts.is_on("compute-3"))


@window("wide")
def test_recoveries_are_steered_and_reported(hosts, new_tab, size):
    # The fence test at the end gives up after this time too, so it cannot be zero.
    hosts.start(host_failure={"fence_alarm_after": 10, "silence_margin": 2})
    first, second = (hosts.add_server(f"compute-{n}", name=f"=db-{n}") for n in (1, 2))
    tab = new_tab(hosts.api.url, viewport=size).open("segments/rack", "rack")
    tab.do("Pause segment")
    tab.shows("3 not watched")

    hosts.await_first_readings()
    hosts.cut("compute-1")
    tab.link("Recovery of compute-1 is under way.").click()
    tab.shows("needs an operator")
    tab.panel("Details").get_by_role("link", name="compute-1").first.click()
    tab.is_at("compute-1")
    tab.look("job-host-waiting")
    tab.do("Resume segment: as advised")
    tab.link("Go to the recovery").click()
    tab.shows("1 of 1 done")
    tab.shows("was down", within="Servers")
    expect(tab.panel("Timeline")).not_to_contain_text(UUID)
    hosts.assert_moved(first)
    tab.look("job-recovery")

    # The first host has not come back, so the brake holds the second one's fence.
    hosts.lose_mains("compute-2")
    uuid = hosts.report("compute-2")
    tab.link("Segments").click()
    tab.shows("compute-2", within="Needs attention")
    tab.look("job-segments")
    tab.open(f"recoveries/{uuid}").do("Approve fence")
    tab.shows("There is no proof that host compute-2 is off.")
    expect(tab.button("Approve fence")).to_be_hidden()
    tab.do("Cancel")
    expect(tab.main.locator(".heading")).to_contain_text("cancelled")
    tab.do("Retry")
    assert hosts.cloud.servers[second].host == "compute-2"
    tab.do("Confirm fence", "compute-2")
    hosts.ends(uuid)
    hosts.assert_moved(second, source="compute-2")

    tab.link("Reports").click()
    tab.shows("db-2", within="Outages of servers")
    expect(tab.row("All")).to_contain_text("2")
    tab.look("job-reports")
    tab.panel("Failures and downtime").get_by_label("By").select_option("host")
    tab.click("Show")
    tab.panel("Failures and downtime").get_by_role("link", name="compute-2").click()
    tab.shows("Only those of compute-2.")
    [outage], totals = (downloaded(tab, each) for each in ("outages", "failures and downtime"))
    assert (outage["instance_name"], outage["host_name"]) == ("'=db-2", "compute-2")
    assert {row["host"]: row["servers"] for row in totals} == {"compute-1": "1", "compute-2": "1"}

    tab.open(title="Fleet").look("job-fleet")
    tab.do("Dismiss: compute-2: host failed")
    tab.shows("compute-2: fenced", within="Needs attention")
    advice = tab.panel("Needs attention").get_by_title("baremetal-ha host release compute-1")
    advice.first.click()
    expect(tab.dialog).to_contain_text("Return compute-1 to service?")
    tab.agree()
    tab.is_at("Release of compute-1")
    hosts.await_in_service("compute-1")
    tab.open("hosts/compute-1", "compute-1").do("Test fence")
    tab.is_at("Fence test of compute-1")
    hosts.until(lambda: hosts.power_offs("compute-1") == 2)
