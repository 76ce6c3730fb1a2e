"""Writes the archives that Linux unpacks at boot. It takes several, one after the other."""

import stat
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import BinaryIO, Final

_CHUNK: Final = 1 << 20
_PROGRAMS: Final = (b"#!", b"\x7fELF")


def append_archive(target: BinaryIO, files: Mapping[str, bytes | Path]) -> None:
    """Add an archive of these files, and their directories, to what `target` holds so far."""
    _align(target)
    folders = {str(parent) for name in files for parent in PurePosixPath(name).parents} - {"."}
    for folder in sorted(folders):
        _write_member(target, folder, stat.S_IFDIR | 0o755, 0, [])
    for name, content in files.items():
        if isinstance(content, bytes):
            mode = 0o755 if content.startswith(_PROGRAMS) else 0o644
            _write_member(target, name, stat.S_IFREG | mode, len(content), [content])
            continue
        with content.open("rb") as file:
            chunks = iter(lambda: file.read(_CHUNK), b"")
            _write_member(target, name, stat.S_IFREG | 0o644, content.stat().st_size, chunks)
    _write_member(target, "TRAILER!!!", 0, 0, [])


def _write_member(
    target: BinaryIO, name: str, mode: int, size: int, chunks: Iterable[bytes]
) -> None:
    path = name.encode() + b"\0"
    # Inode, mode, owner, group, links, time, size, four device numbers, name size, checksum.
    fields = (0, mode, 0, 0, 1, 0, size, 0, 0, 0, 0, len(path), 0)
    target.write(b"070701" + b"".join(b"%08X" % field for field in fields) + path)
    _align(target)
    target.writelines(chunks)
    _align(target)


def _align(target: BinaryIO) -> None:
    target.write(bytes(-target.tell() % 4))
