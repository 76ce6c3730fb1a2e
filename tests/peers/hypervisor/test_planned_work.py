"""Hosts are drained and rolled under real guests, which must never notice."""

import pytest

HOSTS = ["compute-1", "compute-2", "compute-3"]


def finish_with_a_kill_at_each_stage(site, uuid, killed_at):
    def ended():
        for job in site.ha.get("/v1/jobs", status="running")["jobs"]:
            steps = site.ha.get(f"/v1/jobs/{job['uuid']}/explanation")["explanation"]["steps"]
            stages = {(job["kind"], s["name"]) for s in steps if s["state"] == "current"}
            if stages - killed_at:
                killed_at.update(stages)
                site.cluster.kill_engine()
        return site.job(uuid)["status"] not in ("new", "running")

    site.until(ended)
    site.job_ends(uuid)


@pytest.mark.parametrize("storage", ["shared", "local"])
def test_a_drain_and_a_roll_cycle_every_host_and_reboot_no_guest(judged, storage):
    site = judged.prepare(storage)
    guests = site.add_guests("compute-1", "compute-2")
    site.set_service("compute-4", status="disabled")
    site.start()
    site.patience, killed_at = 1800, set()

    finish_with_a_kill_at_each_stage(site, site.drain("compute-1"), killed_at)
    assert site.server(guests[0])[0] != "compute-1"
    finish_with_a_kill_at_each_stage(site, site.roll(reboot=True, hosts=HOSTS), killed_at)

    print("The engine was killed at", sorted(killed_at))
    assert len(killed_at) >= 6
    for name in HOSTS:
        assert [power for host, power in site.power_commands() if host == name][-2:] == [
            "off",
            "on",
        ]
        assert (site.host(name)["standing"], site.service(name)["status"]) == (
            "protected",
            "enabled",
        )
    for guest in guests:
        site.counts_on(guest)
        assert len(site.consoles.boots(guest)) == 1, "a guest was rebooted"


@pytest.mark.parametrize("dies", ["source", "destination"])
def test_when_a_host_is_cut_in_mid_migration_only_its_own_guests_restart(shared, dies):
    site = shared
    moving, second = site.add_guests("compute-1", "compute-1")
    [bystander] = site.add_guests("compute-3")
    site.start()
    job = site.drain("compute-1", parallel_migrations=1)

    def under_way():
        records = site.nova.get("/os-migrations?source_compute=compute-1").json()["migrations"]
        ours = [each for each in records if each["instance_uuid"] in (moving, second)]
        return [each for each in ours if each["status"] in ("preparing", "running")]

    [record] = site.until(under_way)
    dead = "compute-1" if dies == "source" else record["dest_compute"]
    site.cut(dead)
    # A server that was being prepared restarts in place, for which its host has to be powered on.
    site.until(lambda: site.host(dead)["fenced_at"])
    site.configure(shared_storage=True)
    site.ends(site.detected(dead))

    if dies == "source":
        [waiting] = {moving, second} - {record["instance_uuid"]}
        assert site.comes_back(waiting) != dead
        assert "has taken it" in site.job(job)["message"]
        unharmed = [bystander]
    else:
        site.job_ends(job)
        unharmed = [moving, second] + [bystander] * (dead != "compute-3")
    for guest in unharmed:
        site.counts_on(guest)
        assert len(site.consoles.boots(guest)) == 1, "a guest of another host was restarted"
