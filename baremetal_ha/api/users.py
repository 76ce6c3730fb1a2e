"""The files that list HTTP Basic users and their roles, in the formats of Apache's."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Final

from baremetal_ha.model.errors import ConfigurationError

BCRYPT_MAX_BYTES: Final = 72
# Each has the rights of those before it.
ROLES: Final = ("reader", "member", "admin")
_BCRYPT: Final = re.compile(r"\$2[aby]\$(0[4-9]|[12]\d|3[01])\$[./A-Za-z0-9]{53}")
_MEMBER: Final = re.compile(r'"([^"]+)"|([^\s,]+)')


def read_text(path: Path, option: str) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise ConfigurationError(f"Cannot read {option} {path} as UTF-8 text: {error}") from None


def parse_hashes(text: str, path: Path) -> dict[str, bytes]:
    hashes: dict[str, bytes] = {}
    for number, user, hashed in _entries(text):
        if not _BCRYPT.fullmatch(hashed):
            raise ConfigurationError(
                f"Line {number} of {path} is not user:bcrypt-hash. Write it with `htpasswd -B`."
            )
        hashes.setdefault(user, hashed.encode())
    return hashes


def parse_roles(text: str, path: Path) -> dict[str, str]:
    """Each user's highest role."""
    roles: dict[str, str] = {}
    for number, group, members in _entries(text):
        if (role := group.lower()) not in ROLES:
            raise ConfigurationError(
                f"Line {number} of {path} must be a role ({', '.join(ROLES)}), a colon, and users."
            )
        for user in members_of(members):
            roles[user] = max(role, roles.get(user, role), key=ROLES.index)
    return roles


def members_of(text: str) -> list[str]:
    """A comment may follow them, and those named in it get no role."""
    return [quoted or bare for quoted, bare in _MEMBER.findall(re.sub(r"(^|\s)#.*", "", text))]


def _entries(text: str) -> Iterator[tuple[int, str, str]]:
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line and not line.startswith("#"):
            name, _, value = map(str.strip, line.partition(":"))
            yield number, name, value
