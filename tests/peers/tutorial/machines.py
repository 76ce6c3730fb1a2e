"""A fresh Debian machine for the service: a QEMU guest, or a chroot that runs at full speed."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pexpect

from tests.harness.waiting import eventually
from tests.peers.agent import rig
from tests.peers.tutorial.page import PROJECT

HERE = Path(__file__).parent
BUILT = rig.CACHE / "tutorial"
ROUTER, BMC, BRIDGE, CABLE = "192.0.2.254", "192.0.2.11", "site", "service"
NETWORK = f"""link set lo up
    link add {BRIDGE} type bridge
    address add {ROUTER}/24 dev {BRIDGE}
    address add {BMC}/24 dev {BRIDGE}
    link set {BRIDGE} up
    tuntap add {rig.TAP} mode tap
    link set {rig.TAP} master {BRIDGE} up
    tuntap add {CABLE} mode tap
    link set {CABLE} master {BRIDGE} up"""
PATIENCE = 3 * rig.PATIENCE
# What an emulated CPU needs. The agent's suite covers the overwriting of whole disks.
KERNEL_PARAMETERS = "console=ttyS0 quiet"
FOR_EMULATION = f"""[cluster]
lease_duration = 300
[deploy]
erase_devices_priority = 0
[pxe]
kernel_append_params = {KERNEL_PARAMETERS}
[redfish]
kernel_append_params = {KERNEL_PARAMETERS}
"""
# What the operator says at each question.
ANSWERS = {
    r"reach it \[192\.0\.2\.1\]: ": "",
    r"DHCP \[none\]: ": "",
    r"(?i)\[y/N\] ?": "y",
    r"\(yes/no.*\)\? ": "yes",
}


def call(*words, **options):
    subprocess.run(words, check=True, **options)


def leased_address(home):
    """What a DHCP client on the site's network is given. It does not take the address on."""
    (script := home / "bound").write_text('#!/bin/sh\n[ "$1" != bound ] || echo "$ip $router"\n')
    script.chmod(0o700)
    ask = ["busybox", "udhcpc", "-i", BRIDGE, "-fqn", "-t", "6", "-s", script]
    return subprocess.run(ask, capture_output=True, text=True).stdout.split()


def prepare(root):
    """Add an operator with a key and a clone, and stores in place of the internet."""
    call("cp", "-a", BUILT / "fresh", root)
    call("cp", "-a", BUILT / "stores", root / "srv/stores")
    call("chroot", root, "useradd", "-m", "-s", "/bin/bash", "-N", "operator")
    home = root / "home/operator"
    for part in ("baremetal_ha", "alembic", "etc"):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(PROJECT / part, home / "clone" / part, ignore=ignore)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(PROJECT / name, home / "clone")
    (home / ".ssh").mkdir()
    call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", home / ".ssh/id_ed25519")
    shutil.copy(home / ".ssh/id_ed25519.pub", home / ".ssh/authorized_keys")
    call("chroot", root, "chown", "-R", "operator", "/home/operator")
    files = {
        "etc/hostname": "service\n",
        "etc/hosts": "127.0.0.1 localhost service\n",
        "etc/resolv.conf": "",
        "etc/sudoers.d/operator": "operator ALL=(ALL) NOPASSWD: ALL\n",
        "etc/apt/sources.list": "deb [trusted=yes] file:/srv/stores/mirror ./\n",
        "etc/baremetal-ha/baremetal-ha.conf": FOR_EMULATION,
        "root/.config/pip/pip.conf": "[global]\nno-index = true\nfind-links = /srv/stores/wheels\n",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


class Machine:
    def __init__(self, home):
        self.home, self.root = home, home / "root"

    def type(self, command, answers=None, *, check=True, **where):
        """Type a command at the operator's terminal, and return all that it printed."""
        answers = ANSWERS | (answers or {})
        program, *words = map(str, self._terminal(f"cd clone && {command}", **where))
        env = {"PATH": os.environ["PATH"], "TERM": "xterm"}
        child = pexpect.spawn(program, words, env=env, encoding="utf-8", dimensions=(50, 200))
        log = self.home / "terminal.log"
        with log.open("a") as child.logfile_read:
            start = child.logfile_read.tell()
            print(f"$ {command}", file=child.logfile_read, flush=True)
            while asked := child.expect([pexpect.EOF, *answers], PATIENCE):
                child.sendline(list(answers.values())[asked - 1])
        status = child.wait()
        said = log.read_bytes()[start:].decode().replace("\r", "").partition("\n")[2]
        assert status == 0 or not check, f"{command}\n{said[-3000:]}"
        return said


class Guest(Machine):
    """Its first process is systemd."""

    def start(self):
        prepare(self.root)
        (self.root / "etc/systemd/network/site.network").write_text(
            f"[Match]\nType=ether\n[Network]\nAddress={rig.HOST}/24\nGateway={ROUTER}\n"
        )
        call("systemctl", "--root", self.root, "enable", "systemd-networkd")
        # It would take an emulated CPU ten minutes to compile modules that nothing imports.
        with (self.root / "root/.config/pip/pip.conf").open("a") as settings:
            settings.write("[install]\ncompile = false\n")
        call("mkfs.ext4", "-qL", "root", "-d", self.root, self.home / "root.raw", "4G")
        options = f"""
            -machine q35 -accel tcg -m 2048 -nodefaults -nographic -device virtio-rng-pci
            -serial file:{self.home}/service-console.log
            -kernel {self.root}/vmlinuz -initrd {self.root}/initrd.img
            -drive if=virtio,format=raw,cache=unsafe,file={self.home}/root.raw
            -netdev tap,id=net,ifname={CABLE},script=no,downscript=no
            -device virtio-net-pci,netdev=net"""
        line = "root=LABEL=root rw console=ttyS0 quiet systemd.default_timeout_start_sec=1800"
        command = ["qemu-system-x86_64", *options.split(), "-append", line]
        self._qemu = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        self._key = f"-i{self.root}/home/operator/.ssh/id_ed25519"
        eventually(self.boot_id, PATIENCE)

    def boot_id(self):
        return rig.ssh(f"operator@{rig.HOST}", "cat /proc/sys/kernel/random/boot_id", self._key)

    def _terminal(self, command):
        return ["ssh", "-qtt", *rig.ANY_HOST, self._key, f"operator@{rig.HOST}", command]

    def stop(self):
        self._qemu.kill()
        self._qemu.wait()


class Chroot(Machine):
    """It has processes, mounts and a network of its own, and a script in the place of systemd."""

    def start(self):
        prepare(self.root)
        shutil.copy(HERE / "systemctl", self.root / "usr/local/bin")
        (self.root / "run/systemd/system").mkdir(parents=True)
        root = shlex.quote(str(self.root))
        init = f"""set -e; hostname service; mount --bind {root} {root}; cd {root}
            mount -t proc proc proc; mount --bind /dev/pts dev/pts; mount -t tmpfs tmpfs dev/shm
            exec chroot . sh -c 'echo $$; while :; do sleep 3600 & wait; done'"""
        spaces = ["--net", "--pid", "--mount", "--uts", "--fork", "--kill-child"]
        self._outer = subprocess.Popen(
            ["setpriv", "--pdeathsig=KILL", "unshare", *spaces, "sh", "-c", init],
            stdout=subprocess.PIPE,
        )
        assert self._outer.stdout.readline() == b"1\n"
        pid = self._outer.pid
        self._init = Path(f"/proc/{pid}/task/{pid}/children").read_text().strip()
        cable = f"to{pid}"
        call("ip", "link", "add", cable, "type", "veth", "peer", "eth0", "netns", self._init)
        call("ip", "link", "set", cable, "master", BRIDGE, "up")
        inside = f"""link set lo up
            link set eth0 up
            address add {rig.HOST}/24 dev eth0
            route add default via {ROUTER}"""
        call("nsenter", "--net", "-t", self._init, "ip", "-batch", "-", input=inside, text=True)

    def type_online(self, command, network):
        """On the network that the tests were started on, with its name servers and CAs."""
        for name in ("etc/resolv.conf", "etc/ssl/certs/ca-certificates.crt"):
            shutil.copy(Path("/", name), self.root / name)
        pip = self.root / "root/.config/pip/pip.conf"
        pip.unlink()
        try:
            return self.type(command, network=network)
        finally:
            (self.root / "etc/resolv.conf").write_text("")

    def _terminal(self, command, network=None):
        net = f"--net={network}" if network else "--net"
        enter = ["nsenter", "-t", self._init, net, "--mount", "--pid", "--uts", "--root", "--wd"]
        login = ["setpriv", "--reuid=operator", "--regid=users", "--init-groups", "--reset-env"]
        return [*enter, *login, "bash", "-c", f"cd; {command}"]

    def stop(self):
        self._outer.kill()
        self._outer.wait()
