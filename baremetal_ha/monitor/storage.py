"""Says where nova-compute keeps its servers' disks, in terms that two hosts can compare."""

from __future__ import annotations

import os
import re
from typing import Final, NamedTuple

from baremetal_ha.monitor import protocol
from baremetal_ha.monitor.nova_compute import NovaCompute, options_in

# These are told apart by their servers, and these by the UUID on their device.
_SERVED: Final = ("nfs", "nfs4", "ceph", "fuse.glusterfs", "lustre", "cifs")
_CLUSTERED: Final = ("gfs2", "ocfs2", "gpfs")
_LOCAL: Final = ("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "tmpfs", "overlay")
# In a mount's source or its `addr` option.
_LOOPBACK: Final = re.compile(r"(^|[=/@,\[])(localhost|127\.[0-9]+\.|::1\b|0@lo\b)")


class Storage(NamedTuple):
    storage_id: str | None = None
    storage_kind: str | None = None
    storage_remote: bool | None = None


class _Mount(NamedTuple):
    kind: str
    source: str
    options: list[str]


def of(nova: NovaCompute) -> Storage:
    """It may raise `OSError`, or hang for as long as a file server does."""
    if not nova.is_known:
        return Storage()
    images = nova.option("libvirt", "images_type")
    if images == "rbd":
        return _ceph_pool(nova)
    if images == "lvm":
        return Storage(None, "lvm", False)
    state = nova.option("default", "state_path")
    folder = nova.option("default", "instances_path") or "$state_path/instances"
    folder = re.sub(r"\$state_path|\$\{state_path\}", lambda _: state or "$", folder)
    return Storage() if "$" in folder else _file_system(nova, nova.path(folder))


def _ceph_pool(nova: NovaCompute) -> Storage:
    path = nova.path(nova.option("libvirt", "images_rbd_ceph_conf") or "/etc/ceph/ceph.conf")
    cluster = dict(options_in(path)).get(("global", "fsid"))
    pool = nova.option("libvirt", "images_rbd_pool") or "rbd"
    # A name such as vms-$host stands for another pool on each host.
    return Storage(_name(cluster, pool) if cluster and "$" not in pool else None, "rbd", True)


def _file_system(nova: NovaCompute, folder: str) -> Storage:
    found = os.stat(folder)
    mount = _mount_of(nova, found.st_dev)
    kind = mount.kind if mount else None
    if mount and kind in _SERVED:
        # One name may stand for another server on each host, and so does a loopback address.
        server = [option for option in mount.options if option.startswith("addr=")]
        own = any(map(_LOOPBACK.search, (mount.source, *server)))
        return Storage(None if own else _name(mount.source, server, found.st_ino), kind, True)
    if kind in _CLUSTERED:
        return Storage(_name(kind, os.statvfs(folder).f_fsid, found.st_ino), kind, True)
    # Only hosts under one kernel can be known to share anything else. A cloned disk is no proof.
    with open("/proc/sys/kernel/random/boot_id") as file:
        name = _name(file.read(), found.st_dev, found.st_ino)
    return Storage(name, kind, False if kind in _LOCAL else None)


def _mount_of(nova: NovaCompute, device: int) -> _Mount | None:
    number = f"{os.major(device)}:{os.minor(device)}"
    with open(f"{nova.folder}/mountinfo", errors="replace") as file:
        for line in file:
            before, _, after = line.rstrip("\n").partition(" - ")
            if before.split(" ")[2] == number:
                kind, source, options = after.split(" ")[:3]
                return _Mount(kind, source, options.split(","))
    return None


def _name(*marks: object) -> str:
    return protocol.digest(ascii(marks).encode()).hex()
