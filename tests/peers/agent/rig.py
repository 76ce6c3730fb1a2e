"""A QEMU guest behind a simulated machine's Redfish BMC, on a network with only our services."""

import ctypes
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import requests

from tests.harness.waiting import eventually

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "baremetal-ha"
BUILT = CACHE / "agent-images"
HOST = "192.0.2.1"
TAP = "provisioning"
# Software emulation on a busy machine.
PATIENCE = 1500
LOADERS = {
    "undionly.kpxe": "/usr/lib/ipxe/undionly.kpxe",
    "snponly.efi": "/usr/lib/ipxe/snponly.efi",
    "pxelinux.0": "/usr/lib/PXELINUX/pxelinux.0",
    "ldlinux.c32": "/usr/lib/syslinux/modules/bios/ldlinux.c32",
    "bootx64.efi": BUILT / "grubnet.efi",
    "grubhttp.efi": BUILT / "grubhttp.efi",
}
PROVISIONING = f"""link set lo up
    tuntap add {TAP} mode tap
    address add {HOST}/24 dev {TAP}
    link set {TAP} up"""
ANY_HOST = ["-F/dev/null", "-oUserKnownHostsFile=/dev/null", "-oStrictHostKeyChecking=no"]
_CLONE_NEWNET = 0x40000000


def build_images():
    subprocess.run([HERE / "build-images", sys.executable, BUILT], check=True)


def isolate_network(commands=PROVISIONING):
    """Move this thread, and all that it starts from now on, to a network with no way out."""
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "This suite must run as root, to make its own network")
    subprocess.run(["ip", "-batch", "-"], input=commands, text=True, check=True)


def ssh(destination, command, *options, env=None):
    """The command's output, or None if we cannot log in yet."""
    done = subprocess.run(
        ["ssh", *ANY_HOST, "-oConnectTimeout=120", *options, destination, command],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
    )
    return done.stdout if done.returncode == 0 else None


def start_dnsmasq(home, edit=str):
    """Run the sample configuration, with only its directories changed."""
    sample = edit((HERE.parents[2] / "etc/dnsmasq.conf").read_text())
    sample = sample.replace("/var/lib/baremetal-ha-tftp", f"{home}/tftp")
    (home / "dnsmasq.conf").write_text(sample.replace("/etc/dnsmasq.d", str(home)))
    for folder in ("tftp", "hostsdir.d", "optsdir.d"):
        (home / folder).mkdir(exist_ok=True)
    options = (
        f"conf-file={home}/dnsmasq.conf dhcp-leasefile={home}/leases no-daemon no-ping log-dhcp"
    )
    with (home / "dnsmasq.log").open("w") as log:
        return subprocess.Popen(["dnsmasq", *(f"--{each}" for each in options.split())], stderr=log)


class Guest:
    """Runs QEMU while the machine is on, booting whatever its BMC was told to."""

    def __init__(self, machine, home, disk_mib=256, disks=1):
        self.machine, self._home = machine, home
        self.disks = [home / f"disk{number}.raw" for number in range(disks)]
        for disk in self.disks:
            with disk.open("wb") as file:
                file.truncate(disk_mib << 20)
        self._console = home / "console.log"
        self._console.touch()
        self._process = None
        self._generation = 0
        self._lock = threading.Lock()
        shutil.copy("/usr/share/OVMF/OVMF_VARS_4M.fd", home / "nvram.fd")
        # With no URL the simulated machine would go to its disk. The guest gets one by DHCP.
        machine.http_boot_url = f"http://{HOST}/"
        machine.on_boot(self._boot)
        machine.on_power_off(self.stop)

    @property
    def console(self):
        return self._console.read_text(errors="replace")

    def wait_for(self, text, times=1):
        eventually(
            lambda: self.console.count(text) >= times, PATIENCE, lambda: self.console[-3000:]
        )

    def stop(self):
        with self._lock:
            self._generation += 1
            if self._process:
                self._process.kill()
                self._process.wait()

    def _boot(self, boot):
        threading.Thread(target=self._run, args=(boot, self._generation), daemon=True).start()

    def _run(self, boot, generation):
        command = self._command(boot)
        with self._lock:
            if generation != self._generation:
                return
            process = self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        process.wait()
        if generation == self._generation:
            self.machine.power_off()

    def _command(self, boot):
        def first(*devices):
            return ",bootindex=0" if boot.device in devices else ""

        home = self._home
        # The card's ROM is iPXE. Without it, UEFI's own PXE and HTTP clients do the booting.
        card = f"mac={self.machine.macs[0]}" + (",romfile=" if boot.mode == "uefi" else "")
        options = f"""
            -machine q35 -accel tcg -m 1024 -nodefaults -nographic -no-reboot -boot strict=on
            -chardev file,id=console,path={self._console},append=on -serial chardev:console
            -uuid {self.machine.uuid} -device virtio-rng-pci
            -netdev tap,id=net,ifname={TAP},script=no,downscript=no
            -device virtio-net-pci,netdev=net,{card}{first("pxe", "http")}"""
        for number, disk in enumerate(self.disks):
            options += f"""
                -drive if=none,id=disk{number},format=raw,file={disk}
                -device virtio-blk-pci,drive=disk{number},serial=DISK{number}"""
            options += "" if number else first("disk")
        if boot.mode == "uefi":
            options += f"""
                -drive if=pflash,format=raw,readonly=on,file=/usr/share/OVMF/OVMF_CODE_4M.fd
                -drive if=pflash,format=raw,file={home}/nvram.fd
                -fw_cfg name=opt/org.tianocore/IPv6PXESupport,string=n"""
        if boot.device == "http":
            options += " -fw_cfg name=opt/org.tianocore/IPv4PXESupport,string=n"
        if boot.device == "cdrom":
            (home / "cd.iso").write_bytes(requests.get(boot.url, timeout=PATIENCE).content)
            options += f"""
                -drive if=none,id=cd,format=raw,media=cdrom,file={home}/cd.iso
                -device ide-cd,drive=cd,bootindex=0"""
        return ["qemu-system-x86_64", *options.split()]
