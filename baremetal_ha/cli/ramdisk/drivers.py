"""Which of the kernel's modules, and which firmware, a server's ramdisk keeps."""

import os
import shutil
from pathlib import Path
from typing import Final

from baremetal_ha.cli.programs import run

# All else stays, so that a new card or controller needs no entry here.
_NOT_FOR_SERVERS: Final = """
    sound net/wireless net/mac80211 net/bluetooth net/netfilter net/can net/nfc net/atm net/sctp
    net/tipc net/ceph fs/ceph fs/smb fs/nfs fs/nfsd fs/ocfs2 fs/gfs2 fs/afs fs/jfs fs/reiserfs
    drivers/gpu drivers/accel drivers/media drivers/staging drivers/iio drivers/comedi drivers/isdn
    drivers/bluetooth drivers/atm drivers/nfc drivers/net/wireless drivers/net/wwan drivers/net/can
    drivers/net/wan drivers/net/hamradio drivers/input/touchscreen drivers/input/joystick
    drivers/usb/serial drivers/usb/gadget drivers/usb/atm drivers/target drivers/soundwire
"""
# Cleaning erases every disk that the agent sees, and a SAN's volumes may be other machines' too.
_SAN: Final = """
    drivers/scsi/lpfc drivers/scsi/qla2xxx drivers/scsi/qla4xxx drivers/scsi/bfa drivers/scsi/fnic
    drivers/scsi/bnx2fc drivers/scsi/bnx2i drivers/scsi/qedf drivers/scsi/qedi drivers/scsi/fcoe
    drivers/scsi/csiostor drivers/scsi/be2iscsi drivers/scsi/elx drivers/message/fusion/mptfc.ko*
    drivers/nvme/host/nvme-fc.ko*
"""
# The drivers ask for these by names that they compose, and so do not declare.
_UNDECLARED_FIRMWARE: Final = ("intel/ice/*/*", "cxgb4/*", "cxgb4/*/*", "qed/*", "bnx2x/*")


def keep_server_drivers(root: Path, version: str, *, san: bool) -> None:
    modules = root / "lib/modules" / version / "kernel"
    for pattern in (_NOT_FOR_SERVERS + ("" if san else _SAN)).split():
        for path in modules.glob(pattern):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    run("chroot", root, "depmod", version)
    _keep_firmware_of(root, [f"/{path.relative_to(root)}" for path in modules.rglob("*.ko*")])


def _keep_firmware_of(root: Path, modules: list[str]) -> None:
    firmware = root / "lib/firmware"
    declared = run("chroot", root, "modinfo", "--field=firmware", *modules).split()
    wanted = {path for name in {*declared, *_UNDECLARED_FIRMWARE} for path in firmware.glob(name)}
    kept = {os.path.realpath(path) for path in wanted}
    for path in list(firmware.rglob("*")):
        if not path.is_dir() and os.path.realpath(path) not in kept:
            path.unlink()
