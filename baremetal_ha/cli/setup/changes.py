"""What `setup` may do to a machine. Each change can be shown first, and is made only if needed."""

import difflib
import grp
import os
import pwd
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Change:
    summary: str
    make: Callable[[], object]
    details: tuple[str, ...] = ()


def replace_file(path: Path, content: bytes, mode: int, owner: tuple[int, int]) -> None:
    """No reader sees half of it, and nobody sees it before it has its mode."""
    path = path.resolve()
    for folder in reversed([each for each in path.parents if not each.exists()]):
        folder.mkdir()
        folder.chmod(0o755)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as draft:
        try:
            draft.write(content)
            draft.flush()
            os.fchown(draft.fileno(), *owner)
            os.fchmod(draft.fileno(), mode)
            os.fsync(draft.fileno())
            os.replace(draft.name, path)
        except BaseException:
            os.unlink(draft.name)
            raise


@dataclass(frozen=True)
class Tree:
    """The machine's files, or a directory that stands for them and in which nothing has owners."""

    root: Path | None

    def at(self, path: Path) -> Path:
        return self.root / path.relative_to("/") if self.root else path

    def read(self, path: Path) -> bytes | None:
        try:
            return self.at(path).read_bytes()
        except FileNotFoundError:
            return None

    def text(self, path: Path) -> str:
        return (self.read(path) or b"").decode("utf-8-sig")

    def file(
        self,
        path: Path,
        content: str | bytes,
        mode: int = 0o644,
        *,
        user: str | None = None,
        group: str | None = None,
        shown: Callable[[str], list[str]] | None = None,
        why: str = "",
    ) -> list[Change]:
        """`shown` picks the lines that may be printed. Without it, none is."""
        new, old = content.encode() if isinstance(content, str) else content, self.read(path)
        if new == old:
            return []
        details: list[str] = []
        if shown:
            before, after = (shown((each or b"").decode("utf-8-sig")) for each in (old, new))
            difference = list(difflib.unified_diff(before, after, n=0, lineterm=""))[2:]
            details = [line for line in difference if line[0] in "+-" and line[1:].strip()]
        summary = f"{'write' if old is None else 'change'} {path}{why and f': {why}'}"

        def make() -> None:
            replace_file(self.at(path), new, mode, self._owner(user, group))

        return [Change(summary, make, tuple(details))]

    def directory(self, path: Path, user: str | None = None) -> list[Change]:
        def make() -> None:
            self.at(path).mkdir(parents=True, exist_ok=True)
            self.at(path).chmod(0o755)
            os.chown(self.at(path), *self._owner(user, user))

        return [] if self.at(path).is_dir() else [Change(f"make the directory {path}", make)]

    def link(self, path: Path, target: Path) -> list[Change]:
        """Whatever is there already stays."""

        def make() -> None:
            self.at(path).parent.mkdir(parents=True, exist_ok=True)
            self.at(path).symlink_to(target)

        return [] if os.path.lexists(self.at(path)) else [Change(f"link {path} to {target}", make)]

    def _owner(self, user: str | None, group: str | None) -> tuple[int, int]:
        if self.root:
            return -1, -1
        uid = pwd.getpwnam(user).pw_uid if user else -1
        return uid, grp.getgrnam(group).gr_gid if group else -1
