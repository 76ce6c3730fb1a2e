"""Takes a kernel and a ramdisk that were built elsewhere, such as OpenStack's."""

import shutil
from pathlib import Path
from typing import Final

from baremetal_ha.conf import Config
from baremetal_ha.images.ramdisks import KERNEL
from baremetal_ha.images.sources import is_web_url
from baremetal_ha.images.store import ImageRef, ImageStore
from baremetal_ha.model.errors import Invalid

# Where the kernel's boot header is, and what it starts with.
_X86_KERNEL: Final = (0x202, b"HdrS")


def fetch(conf: Config, source: str, checksum: str, work: Path, target: Path) -> None:
    """`source` is a URL or a path, and `checksum` a digest or the URL of a list of them."""
    conf.set_override("instance_master_path", str(work / "downloads"), "pxe")
    if not is_web_url(source):
        path = Path(source.removeprefix("file://")).resolve()
        conf.set_override("file_url_allowed_paths", [str(path.parent)], "conductor")
        source = path.as_uri()
    store = ImageStore(conf)
    url = store.sources.check(source, f"--{target.name}")
    with (
        store.open(ImageRef(url, store.checksum(checksum, None, url))) as verified,
        target.open("wb") as file,
    ):
        shutil.copyfileobj(verified.file, file)


def require_kernel_for(architecture: str, output: Path) -> None:
    offset, magic = _X86_KERNEL
    with (output / KERNEL).open("rb") as file:
        is_x86 = file.read(offset + len(magic))[offset:] == magic
    if is_x86 != (architecture == "x86_64"):
        raise Invalid(
            f"--kernel is not a Linux kernel for {architecture}. "
            "Check --architecture, and that --kernel and --ramdisk are not swapped."
        )
