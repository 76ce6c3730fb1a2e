"""Makes a build the default, in one step, so that no node gets half of each of two."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from baremetal_ha.images.ramdisks import KERNEL, RAMDISK
from baremetal_ha.model.errors import Conflict


@contextmanager
def workshop(folder: Path) -> Iterator[Path]:
    """An empty directory for one build. /tmp may be too small, or forbid programs and devices."""
    for missing in reversed([each for each in (folder, *folder.parents) if not each.exists()]):
        missing.mkdir()
        missing.chmod(0o755)
    work = folder / ".work"
    with (folder / ".lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Conflict(f"Another build is running in {folder}.") from None
        _clear(work)
        work.mkdir(mode=0o700)
        try:
            yield work
        finally:
            _clear(work)


def _clear(work: Path) -> None:
    if not work.exists():
        return
    # A build that was killed can leave this machine's /dev mounted there.
    inside = str(work.resolve()).replace(" ", r"\040") + "/"
    mounts = (line.split()[1] for line in Path("/proc/self/mounts").read_text().splitlines())
    if left := [point for point in mounts if point.startswith(inside)]:
        raise Conflict(f"A build has left {', '.join(left)} mounted. Unmount that, and try again.")
    shutil.rmtree(work)


def install(folder: Path, architecture: str, output: Path) -> Path:
    """The build before stays, for the nodes that are booting it. Older ones are removed."""
    digest = hashlib.sha256()
    for name in (KERNEL, RAMDISK):
        (output / name).chmod(0o644)
        with (output / name).open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
            os.fsync(file.fileno())
    link, build = folder / architecture, folder / f"{architecture}-{digest.hexdigest()[:12]}"
    before = link.resolve()
    if not build.exists():
        output.chmod(0o755)
        output.rename(build)
    if before != build.resolve():
        (draft := output.with_name("link")).symlink_to(build.name)
        draft.replace(link)
        for old in folder.glob(f"{architecture}-{'[0-9a-f]' * 12}"):
            if old.resolve() not in (before, build.resolve()):
                shutil.rmtree(old)
    return build
