from pathlib import Path

from tests.harness.fleet import flashed

BASELINE = "Rack Server: {firmware: {bios: {version: 2.0, url: http://images.test/bios-2.0.bin}}}"


def test_only_the_hosts_that_have_drifted_are_drained_and_flashed(simulated, run):
    site = simulated.start(
        5, redfish={"task_poll_interval": 0.1}, conductor={"power_poll_interval": 0.1}
    )
    site.await_first_readings()
    names = [f"compute-{number}" for number in range(1, 6)]
    for name in names[2:]:
        site.rack.redfish[name].firmware.versions["bios"] = "2.0"
    server = site.add_server("compute-1")
    site.edit_host("compute-2", on_maintenance=True)
    Path("b.yaml").write_text(BASELINE)

    def apply(flags):
        flags += " --trust-links"
        urls = f"--url {site.api.url} --instance-ha-url {site.ha.url}"
        return {
            r["name"]: r for r in run(f"baseline apply b.yaml --all --json {flags} {urls}").json
        }

    assert apply("--dry-run")["compute-1"]["result"] == "to roll"
    assert apply("--yes --idle-only")["compute-1"]["result"] == "left out"
    assert site.ha.get("/v1/jobs")["jobs"] == []

    rows = apply("--yes")

    assert [rows[name]["result"] for name in names] == ["mended", "left out", *["matches"] * 3]
    assert "maintenance" in rows["compute-2"]["note"]
    assert [flashed(site.rack[name]) for name in names] == [["bios-2.0.bin"], [], [], [], []]
    assert site.runs_on(server) not in (None, "compute-1")
    assert not site.host("compute-1")["on_maintenance"]
