"""A site with no Nova, and so no engine, whose state disk fills."""

import os

import pytest

from baremetal_ha.cluster.disks import DiskWatch
from tests.harness.commands import run  # noqa: F401
from tests.harness.monitoring import Receiver, Scrape
from tests.harness.servers import free_port
from tests.harness.waiting import eventually

MIB = 2**20


@pytest.fixture
def disk(monkeypatch):
    """Every file system has 1,000 MiB and 1,000 inodes, of which these are free."""
    free = {"mib": 500, "inodes": 500}

    def statvfs(path):
        blocks, inodes = [free["mib"]] * 2, [free["inodes"]] * 2
        return os.statvfs_result((MIB, MIB, 1000, *blocks, 1000, *inodes, 0, 255))

    monkeypatch.setattr(os, "statvfs", statvfs)
    return free


def test_a_filling_disk_is_named_everywhere_before_and_once_it_is_full(deploy, disk, run):  # noqa: F811
    with Receiver() as receiver:
        site = deploy(
            "api", "engine", monitoring={"cache_time": 0}, cluster={"renew_interval": 0.1}
        )
        # The first to claim the webhook has no route to the receiver.
        nowhere = {"url": f"http://127.0.0.1:{free_port()}/", "retry_interval": 3600}
        site.start("conductor", alarm_webhook=nowhere)
        site.start("conductor", alarm_webhook={"url": receiver.url})
        api = site.running("api")[0]
        urls = f"--url={api.service.instance_ha_url} --baremetal-url={api.service.baremetal_url}"
        doctor = f"doctor --config-file={site.home}/api-1.conf"
        assert site.api.send("GET", "/healthcheck").text == "OK"
        assert run(f"status {urls}").status == 0

        disk["mib"] = 90
        (watch := DiskWatch(api.runtime)).start()
        try:
            warning = "is nearly full: 90 of 1,000 MiB are free."
            [event] = eventually(lambda: receiver.taken)
            assert event["text"].startswith("Alarm raised for the site: disk filling.")
            assert Scrape(site.api)("alarms", kind="disk filling") == 1
            assert warning in run(f"alarm list {urls.split()[0]} --json").out
            assert run(f"status {urls}").out.count(warning) == 1
            assert warning in run(doctor).out
            health = site.api.send("GET", "/healthcheck")
            assert (health.status_code, warning in health.text) == (200, True)
            disk["mib"] = 500
            eventually(lambda: receiver.taken[-1]["event"] == "cleared")
        finally:
            watch.stop()

    for conductor in site.running("conductor"):
        conductor.kill()
    for lack in ({"mib": 0}, {"mib": 500, "inodes": 0}):
        disk.update(lack)
        for probe in ("/healthcheck", "/readyz"):
            health = site.api.send("GET", probe)
            assert (health.status_code, "is full" in health.text) == (503, True)
        assert "is full" in site.api.send("POST", "/v1/nodes", {"driver": "fake-hardware"}).text
        status = run(f"status {urls}")
        assert (status.status, "is full" in status.out, "died" in status.out) == (3, True, False)
    assert "It can store nothing, because its disk is full." in run(doctor).out
