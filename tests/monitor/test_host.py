"""What the monitor finds out about its host, from a /proc that the test has laid out."""

import os
import shutil
import socket

import pytest

from baremetal_ha.monitor import host, news, protocol, settings
from baremetal_ha.monitor.sender import Sender

KEY = bytes(range(32))
NAME = "c1.dc.example"
NOVA = f"[DEFAULT]\nhost = {NAME}\nstate_path = /var/lib/nova\n[pci]\nalias = a\nalias = b\n"


class Machine:
    def __init__(self, home):
        self.proc, self.sender = home / "proc", Sender(KEY, 1)
        self.proc.mkdir(parents=True)
        self.host = host.Host(settings.Settings(NAME, KEY, []), self.sender, str(self.proc))

    def start(self, command="/usr/bin/python3 -s /usr/bin/nova-compute", files=None, mount="ext4"):
        folder = self.proc / "71"
        (folder / "root/var/lib/nova/instances").mkdir(parents=True)
        device = folder.stat().st_dev
        mount = mount if " " in mount else f"{mount} /dev/sda1 rw"
        (folder / "mountinfo").write_text(
            f"1 0 {os.major(device)}:{os.minor(device)} / / rw shared:1 - {mount}\n"
        )
        (folder / "comm").write_text("python3\n")
        (folder / "cmdline").write_text(command.replace(" ", "\0") + "\0")
        for path, text in (files or {"etc/nova/nova.conf": NOVA}).items():
            (folder / "root" / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / "root" / path).write_text(text)

    def stop(self):
        shutil.rmtree(self.proc / "71")

    def facts(self, now=0):
        self.host.watch_compute(now)
        self.host.watch_storage()
        return news.read_news(protocol.read_beat(KEY, self.sender.beats(now)[0]).news).facts


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_nova_compute_has_stopped_only_if_it_ran_and_has_been_gone_for_the_grace(machine):
    assert [machine.facts(now).compute_runs for now in (0, 100)] == [None, None]
    machine.start()
    assert machine.facts(101).compute_runs
    machine.stop()
    assert machine.facts(102).compute_runs
    machine.start()
    assert machine.facts(131).compute_runs
    machine.stop()
    assert [machine.facts(now).compute_runs for now in (140, 169, 170)] == [True, True, False]
    machine.start()
    assert [machine.facts(now).compute_runs for now in (171, 201)] == [False, True]


def test_a_program_that_only_mentions_nova_compute_is_not_taken_for_it(machine):
    machine.start("python3 /usr/bin/ansible-thing nova-compute")

    assert machine.facts().compute_runs is None


@pytest.mark.parametrize(
    ("hostname", "in_nova", "beats"),
    [
        ("c1", None, True),
        ("c10", None, False),
        ("c1.lab.example", None, False),
        ("anything", NAME, True),
        ("c1", "c1.lab.example", False),
    ],
)
def test_it_beats_only_under_its_own_hosts_name(machine, monkeypatch, hostname, in_nova, beats):
    monkeypatch.setattr(socket, "gethostname", lambda: hostname)
    if in_nova:
        files = {"a.conf": NOVA, "more/b.conf": f"[DEFAULT]\nhost={in_nova}\n"}
        machine.start("nova-compute --config-file=/a.conf --config-dir /more", files)

    machine.facts()

    assert machine.host.has_name is beats


@pytest.mark.parametrize(
    ("mount", "more", "kind", "remote"),
    [
        ("xfs", "", "xfs", False),
        ("nfs4 filer:/nova rw,addr=192.0.2.9", "", "nfs4", True),
        ("fuse.unheard-of", "", "fuse.unheard-of", None),
        ("nfs4 filer:/nova rw", "[libvirt]\nimages_type = lvm\n", "lvm", False),
        ("xfs", "[libvirt]\nimages_type = rbd\n", "rbd", True),
        ("xfs", "[DEFAULT]\ninstances_path = $pybasedir/instances\n", None, None),
    ],
)
def test_the_storage_is_that_which_nova_puts_disks_on(machine, mount, more, kind, remote):
    files = {"etc/nova/nova.conf": NOVA + more, "etc/ceph/ceph.conf": "[global]\nfsid = 7\n"}
    machine.start(files=files, mount=mount)

    facts = machine.facts()

    assert (facts.storage_kind, facts.storage_remote) == (kind, remote)
    assert (facts.storage_id is None) == (kind in ("lvm", None))


@pytest.mark.parametrize(
    ("mount", "more"),
    [
        ("nfs4 store:/nova rw,addr=127.0.1.1", ""),
        ("nfs4 store:/nova rw,addr=::1", ""),
        ("fuse.glusterfs localhost:/nova rw", ""),
        ("cifs //127.0.0.1/nova rw", ""),
        ("xfs", "[libvirt]\nimages_type = rbd\nimages_rbd_pool = vms-$host\n"),
    ],
)
def test_a_name_that_means_another_store_on_each_host_is_shared_with_nobody(machine, mount, more):
    files = {"etc/nova/nova.conf": NOVA + more, "etc/ceph/ceph.conf": "[global]\nfsid = 7\n"}
    machine.start(files=files, mount=mount)

    facts = machine.facts()

    assert (facts.storage_id, facts.storage_remote) == (None, True)


def test_hosts_share_a_ceph_pool_only_in_one_cluster_and_never_their_own_folders(tmp_path):
    def storage_id(name, options, fsid="7"):
        machine = Machine(tmp_path / name)
        ceph = {"etc/ceph/ceph.conf": f"[global]\nfsid = {fsid}\n"}
        machine.start(files={"etc/nova/nova.conf": f"{NOVA}[libvirt]\n{options}\n"} | ceph)
        return machine.facts().storage_id

    rbd = "images_type = rbd"
    assert storage_id("a", rbd) == storage_id("b", rbd)
    apart = [(rbd,), (rbd, "8"), (f"{rbd}\nimages_rbd_pool = vms",), ("",), ("",)]
    assert len({storage_id(str(n), *each) for n, each in enumerate(apart)}) == len(apart)


@pytest.mark.parametrize(
    ("jobs", "state"),
    [
        ("12 reboot.target start waiting\n13 nova-compute.service stop running", "rebooting"),
        ("12 poweroff.target start waiting", "shut down"),
        ("13 baremetal-ha-monitor.service restart running", "stopped"),
        (None, "stopped"),
    ],
)
def test_systemd_says_why_the_monitor_ends(tmp_path, monkeypatch, jobs, state):
    if jobs:
        (tmp_path / "systemctl").write_text(f"#!/bin/sh\necho '{jobs}'\n")
        (tmp_path / "systemctl").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    assert host.reason_to_stop().value == state


@pytest.mark.parametrize(
    ("old", "new", "mode", "complaint"),
    [
        ("", "", 0o644, "chmod 600"),
        ("[monitor]\n", "", 0o600, r"needs a line \[monitor\]"),
        ("key = ", "key ", 0o600, "name = value"),
        ("key = ", "key = 0", 0o600, "64 hexadecimal digits"),
        ("engines", "engine", 0o600, "takes only host, key, engines"),
        (":7", ":seven", 0o600, "is not like 192.0.2.1"),
        ("host", "process_grace = nan\nhost", 0o600, "not a number"),
    ],
)
def test_a_faulty_file_is_named_and_its_key_is_not(tmp_path, old, new, mode, complaint):
    path = tmp_path / "monitor.conf"
    path.write_text(settings.text_of(NAME, KEY.hex(), ["127.0.0.1:7"]).replace(old, new))
    path.chmod(mode)

    with pytest.raises(settings.Unusable, match=complaint) as refusal:
        settings.read(str(path))

    assert KEY.hex() not in str(refusal.value)
