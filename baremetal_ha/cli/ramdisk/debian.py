"""Builds the ramdisk from Debian's packages and ironic-python-agent.

The agent erases disks. It is unpacked and compiled here, and never imported or run.
"""

import lzma
import os
import shutil
import ssl
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from baremetal_ha.cli.programs import run
from baremetal_ha.cli.ramdisk.drivers import keep_server_drivers
from baremetal_ha.images.cpio import append_archive
from baremetal_ha.images.ramdisks import KERNEL, RAMDISK

AGENT: Final = "ironic-python-agent==13.0.0"
SUITE: Final = "trixie"
# Each program that the build runs, and its package.
TOOLS: Final = {"mmdebstrap": "mmdebstrap", "mksquashfs": "squashfs-tools"}
ARCHITECTURES: Final = {"x86_64": "amd64", "aarch64": "arm64"}

_OVERLAY: Final = Path(__file__).with_name("overlay")
_PACKAGES: Final = """
    systemd-sysv systemd-resolved udev dbus kmod busybox-static iproute2 ca-certificates procps
    python3 python3-pip mount parted gdisk fdisk dosfstools e2fsprogs xfsprogs qemu-utils mdadm
    hdparm nvme-cli smartmontools efibootmgr psmisc file bsdextrautils util-linux-extra chrony
    lshw dmidecode pciutils ethtool ipmitool openssh-server sudo
    firmware-linux-free firmware-bnx2 firmware-bnx2x firmware-qlogic firmware-netxen
    firmware-cavium firmware-myricom firmware-realtek firmware-misc-nonfree
"""
# From Debian 13 on, this has the firmware of Intel's E810 cards.
_SINCE_TRIXIE: Final = "firmware-intel-misc"
_UNWANTED_UNITS: Final = """
    apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer fstrim.timer
    e2scrub_reap.service smartmontools.service ipmievd.service chrony.service ssh.socket
    systemd-firstboot.service ldconfig.service nvmf-autoconnect.service
    nvmefc-boot-connections.service xfs_scrub_all.timer
"""
_UNWANTED_FILES: Final = """
    boot/* var/cache/* var/lib/apt var/log/* etc/ssh/ssh_host_* usr/lib/*/gconv usr/lib/*/qemu
    usr/lib/python3/dist-packages/pip usr/share/python-wheels usr/bin/qemu-storage-daemon
"""
_TO_MOUNT_THE_ROOT: Final = ("loop", "squashfs", "overlay")


@dataclass(frozen=True)
class Recipe:
    architecture: str
    suite: str
    mirror: str
    agent: str
    packages: Sequence[str]
    overlay: Path | None
    san: bool


def build(recipe: Recipe, work: Path, output: Path, tell: Callable[[str], None]) -> None:
    root = work / "root"
    tell(f"Installing Debian {recipe.suite}")
    _bootstrap(recipe, root)
    tell(f"Installing {recipe.agent}")
    _install_agent(recipe, root)
    tell("Choosing drivers and firmware")
    kernel = max(root.glob("boot/vmlinuz-*"), key=os.path.getmtime)
    version = kernel.name.removeprefix("vmlinuz-")
    keep_server_drivers(root, version, san=recipe.san)
    _configure(recipe, root)
    tell(f"Compressing the ramdisk, with Linux {version}")
    shutil.copyfile(kernel, output / KERNEL)
    _pack(root, version, work / "root.squashfs", output / RAMDISK)


def _bootstrap(recipe: Recipe, root: Path) -> None:
    architecture = ARCHITECTURES[recipe.architecture]
    packages = [*_PACKAGES.split(), f"linux-image-{architecture}", *recipe.packages]
    if recipe.suite != "bookworm":
        packages.append(_SINCE_TRIXIE)
    # An empty `mirror` leaves the choice to mmdebstrap, which then adds security updates.
    mirror = [recipe.mirror] if recipe.mirror else []
    run(
        "mmdebstrap",
        "--variant=apt",
        f"--architectures={architecture}",
        "--components=main,non-free-firmware",
        f"--include={','.join(packages)}",
        "--dpkgopt=force-unsafe-io",
        *(f"--dpkgopt=path-exclude=/usr/share/{part}/*" for part in ("doc", "man", "locale")),
        "--dpkgopt=path-include=/usr/share/doc/*/copyright",
        *(f"--aptopt={line}" for line in run("apt-config", "dump").splitlines() if _is_proxy(line)),
        recipe.suite,
        root,
        *mirror,
        # The kernel's package would spend a minute on an initrd that nothing boots.
        env={"INITRD": "No"},
    )
    (root / "etc/apt/apt.conf.d/99mmdebstrap").unlink(missing_ok=True)


def _is_proxy(line: str) -> bool:
    return line.lower().startswith(("acquire::http::proxy ", "acquire::https::proxy "))


def _install_agent(recipe: Recipe, root: Path) -> None:
    """By the ramdisk's own Python, with this machine's name servers, CAs and pip settings."""
    bundle = os.environ.get("PIP_CERT") or ssl.get_default_verify_paths().cafile
    lent = {"etc/resolv.conf": "/etc/resolv.conf", "etc/pip.conf": "/etc/pip.conf"}
    lent["tmp/ca.pem"] = bundle or "/etc/ssl/certs/ca-certificates.crt"
    for name, source in lent.items():
        (root / name).unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.copyfile(source, root / name)
    pip = ("python3", "-m", "pip", "install", "--no-cache-dir", "--no-compile", "--prefer-binary")
    trust = dict.fromkeys(("PIP_CERT", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"), "/tmp/ca.pem")
    inside = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "TMPDIR": "/tmp", **trust}
    run("chroot", root, *pip, "--target=/opt/agent", recipe.agent, env=inside)
    for name in lent:
        (root / name).unlink(missing_ok=True)
    for tests in root.glob("opt/agent/*/tests"):
        shutil.rmtree(tests)
    compile_all = ("python3", "-m", "compileall", "-q", "--invalidation-mode=unchecked-hash")
    run("chroot", root, *compile_all, "/opt/agent", env=inside)


def _configure(recipe: Recipe, root: Path) -> None:
    (root / "etc/hostname").write_text("agent\n")
    (root / "etc/resolv.conf").symlink_to("../run/systemd/resolve/resolv.conf")
    (root / "etc/machine-id").write_text("")
    (root / "etc/ironic-python-agent.d").mkdir(exist_ok=True)
    for source in (_OVERLAY / "root").rglob("*"):
        if source.is_file():
            target = root / source.relative_to(_OVERLAY / "root")
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content := source.read_bytes())
            # A wheel keeps no modes.
            target.chmod(0o755 if content.startswith(b"#!") else 0o644)
    systemctl = ("chroot", root, "systemctl")
    run(*systemctl, "enable", "ironic-python-agent.service", "rescue-login.path")
    run(*systemctl, "enable", "static-network.service", "systemd-networkd.service")
    run(*systemctl, "disable", "ssh.service")
    run(*systemctl, "mask", *_UNWANTED_UNITS.split())
    # These would offer SSH over sockets of their own, and mount what they find on disks.
    (generators := root / "etc/systemd/system-generators").mkdir(exist_ok=True)
    for name in ("systemd-ssh-generator", "systemd-gpt-auto-generator"):
        (generators / name).symlink_to("/dev/null")
    if recipe.overlay:
        keep = ("--recursive", "--no-dereference", "--preserve=mode")
        run("cp", *keep, "--remove-destination", f"{recipe.overlay}/.", root)
        root.chmod(0o755)


def _pack(root: Path, version: str, image: Path, ramdisk: Path) -> None:
    """The system stays compressed in memory, so it needs less of it and starts sooner."""
    options = ("-noappend", "-no-progress", "-comp", "zstd", "-Xcompression-level", "9")
    run("mksquashfs", root, image, *options, "-wildcards", "-e", *_UNWANTED_FILES.split())
    files: dict[str, bytes | Path] = {
        "init": (_OVERLAY / "init").read_bytes(),
        "bin/busybox": (root / "bin/busybox").read_bytes(),
        "root.squashfs": image,
    }
    ask = ("modprobe", "--show-depends", "--all", f"--set-version={version}", *_TO_MOUNT_THE_ROOT)
    answer = (line.split() for line in run("chroot", root, *ask).splitlines())
    modules = dict.fromkeys(words[1] for words in answer if words[0] == "insmod")
    for number, module in enumerate(modules):
        content = (root / module.lstrip("/")).read_bytes()
        plain = lzma.decompress(content) if module.endswith(".xz") else content
        files[f"modules/{number:02}.ko"] = plain
    with ramdisk.open("wb") as target:
        append_archive(target, files)
