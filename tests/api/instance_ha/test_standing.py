from baremetal_ha.sim.cloud import SimCloud
from tests.harness.simulated_site import SimulatedSite


def test_each_host_says_whether_it_can_be_fenced_and_why_not(deploy, rack):
    with SimCloud() as cloud:
        site = SimulatedSite(deploy, cloud, rack).start(["well", "dark", "unlinked", "resting"])
        for name in ("no-node", "fake-bmc", "theirs"):
            cloud.add_host(name)
        site.api.enroll(name="fake-bmc")
        site.api.enroll(name="theirs", owner="another project")
        for name in ("no-node", "fake-bmc", "theirs"):
            site.enroll(name)
        site.ha.delete("/v1/hosts/unlinked/link")
        site.edit_host("resting", on_maintenance=True)
        rack["dark"].has_mains = False
        site.until(lambda: site.host("dark")["standing"] == "bmc unreachable")
        site.configure(paused=True)

        for name, standing, reason in (
            ("unlinked", "not linked", "An operator removed its link"),
            ("no-node", "not linked", "No node has its name"),
            ("fake-bmc", "not linked", "its power interface, fake, cannot fence"),
            ("theirs", "not linked", "belongs to another project"),
            ("resting", "maintenance", "starts no recovery"),
        ):
            host = site.host(name)
            assert (host["standing"], reason in host["standing_reason"]) == (standing, True), host
        assert site.host("well")["standing_reason"] is None

        site.cut("well")
        uuid = site.detected("well")
        overview = site.ha.get("/v1/protection")
        [segment] = overview["segments"]
        counts = {"down": 1, "bmc unreachable": 1, "not linked": 4, "maintenance": 1}
        assert (segment["hosts"], segment["paused"]) == (counts, True)
        assert [recovery["uuid"] for recovery in overview["recoveries"]] == [uuid]

        site.configure(paused=False)
        site.ends(uuid)
        assert site.host("well")["standing"] == "fenced"
        assert site.ha.get("/v1/protection")["recoveries"] == []
