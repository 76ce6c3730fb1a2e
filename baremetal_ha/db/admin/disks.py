"""How much room is left where this process keeps its state."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from baremetal_ha.conf import Config
from baremetal_ha.db.database import DatabaseUnavailable, sqlite_file

MIB: Final = 2**20
# With less than this, a transaction of ordinary size may not fit.
FULL_BYTES: Final = MIB
# A tenth is too little room on a small disk, and more than is needed on a very large one.
LEAST_WARNING_BYTES: Final = 64 * MIB
MOST_WARNING_BYTES: Final = 5 * 2**30


@dataclass(frozen=True)
class Disk:
    mount_point: Path
    size: int
    free: int
    # The share of its inodes that is free.
    free_files: float
    holds_database: bool
    warning_share: float

    @property
    def full(self) -> bool:
        return self.free < FULL_BYTES or not self.free_files

    def is_low(self, margin: float = 1) -> bool:
        floor = min(LEAST_WARNING_BYTES, self.size / 2) if self.warning_share else 0
        least = min(max(self.size * self.warning_share, floor), MOST_WARNING_BYTES)
        short_of_files = self.free_files < self.warning_share * margin
        return self.full or self.free < least * margin or short_of_files

    def describe(self, host: str | None = None) -> str:
        state = "is full" if self.full else "is nearly full" if self.is_low() else "has room"
        room = f"{self.free // MIB:,} of {self.size // MIB:,} MiB are free"
        if self.free_files < self.warning_share or not self.free_files:
            room += f", and {self.free_files:.0%} of its inodes"
        text = (
            f"The state disk{f' of {host}' if host else ''}, {self.mount_point}, {state}: {room}."
        )
        if not self.is_low():
            return text
        loss = (
            "no change is stored and no host is recovered"
            if self.holds_database
            else "no image or boot file is stored"
        )
        return f"{text} {'Until it has room' if self.full else 'Once it is full'}, {loss}."


def state_disks(conf: Config) -> list[Disk]:
    """Those of `state_path` and of the SQLite file, the fullest first."""
    database, disks = sqlite_file(conf), {}
    for path in filter(None, (Path(conf.state_path), database and database.parent)):
        try:
            found, real = os.statvfs(path), path.resolve()
        except OSError:
            continue  # A process that has never made the folder has no use for it.
        if not found.f_blocks or found.f_flag & os.ST_RDONLY:
            continue
        mount_point = next(each for each in (real, *real.parents) if os.path.ismount(each))
        disks[mount_point] = Disk(
            mount_point,
            size=found.f_blocks * found.f_frsize,
            # Root may also use the blocks that are kept from other users.
            free=(found.f_bavail if os.geteuid() else found.f_bfree) * found.f_frsize,
            free_files=found.f_favail / found.f_files if found.f_files else 1,
            holds_database=database is not None and path == database.parent,
            warning_share=conf.monitoring.disk_warning_percent / 100,
        )
    return sorted(disks.values(), key=lambda disk: (not disk.full, not disk.is_low(), disk.free))


def require_room(conf: Config) -> None:
    """Raise an error that says so if the disk of the SQLite file is full."""
    for disk in state_disks(conf):
        if disk.full and disk.holds_database:
            raise DatabaseUnavailable(disk.describe())


def low_disk(conf: Config) -> Disk | None:
    return next((disk for disk in state_disks(conf) if disk.is_low()), None)
