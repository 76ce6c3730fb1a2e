"""The boot loaders, which all come from Debian's packages, and the EFI image made of two."""

import platform
import tempfile
from pathlib import Path
from typing import Final

from baremetal_ha.cli.programs import run
from baremetal_ha.cli.setup.changes import Change, replace_file

IMAGES: Final = Path("/var/lib/baremetal-ha-images")
EFI_IMAGE: Final = IMAGES / "esp.img"
# Where Debian's signed GRUB looks, and it cannot be told otherwise.
GRUB_CONFIG: Final = "EFI/debian/grub.cfg"
IPXE: Final = {name: f"/usr/lib/ipxe/{name}" for name in ("undionly.kpxe", "snponly.efi")}

_DEBIAN, _GRUB, _EFI = (
    ("arm64", "arm64", "aa64") if platform.machine() == "aarch64" else ("amd64", "x86_64", "x64")
)
PACKAGES: Final = (
    *("shim-signed", f"grub-efi-{_DEBIAN}-signed", "dosfstools", "mtools"),
    *("isolinux", "syslinux-common", "ipxe"),
)
# Both are signed, so that a server may keep Secure Boot on.
_CONTENTS: Final = {
    f"BOOT{_EFI.upper()}.EFI": Path(f"/usr/lib/shim/shim{_EFI}.efi.signed"),
    f"grub{_EFI}.efi": Path(f"/usr/lib/grub/{_GRUB}-efi-signed/grub{_EFI}.efi.signed"),
}


def efi_image() -> list[Change]:
    try:
        made = EFI_IMAGE.stat().st_mtime
        # A package's files keep their old times, but for the time of change.
        if all(source.stat().st_ctime <= made for source in _CONTENTS.values()):
            return []
    except FileNotFoundError:
        pass
    return [Change(f"make {EFI_IMAGE}, with Debian's signed shim and GRUB", _make_efi_image)]


def _make_efi_image() -> None:
    kib = sum(source.stat().st_size for source in _CONTENTS.values()) // 1024
    with tempfile.TemporaryDirectory() as work:
        image = Path(work, "esp.img")
        run("mkfs.vfat", "-C", image, str((kib // 1024 + 2) * 1024))
        run("mmd", "-i", image, "::EFI", "::EFI/BOOT")
        for name, source in _CONTENTS.items():
            run("mcopy", "-i", image, source, f"::EFI/BOOT/{name}")
        replace_file(EFI_IMAGE, image.read_bytes(), 0o644, (-1, -1))


if __name__ == "__main__":  # The Containerfile runs this.
    _make_efi_image()
