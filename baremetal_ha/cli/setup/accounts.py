"""Edits the files of HTTP Basic users. Comments and other users' lines stay as they are."""

import getpass
import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final

import bcrypt

from baremetal_ha.api import users
from baremetal_ha.model.errors import Invalid

SHORTEST_PASSWORD: Final = 8


def user_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.@+-]{0,63}", name):
        raise Invalid(f"A user's name has up to 64 letters, digits and . @ + - _, unlike {name!r}.")
    return name


def read_password(file: str | None) -> str:
    """From a file, `-` for standard input, or else from the terminal."""
    if file:
        text = sys.stdin.read() if file == "-" else users.read_text(Path(file), "--password-file")
        password = text.rstrip("\r\n")
    elif not sys.stdin.isatty():
        raise Invalid("There is no terminal to ask for the password. Give --password-file.")
    elif (password := getpass.getpass("Password: ")) != getpass.getpass("Again: "):
        raise Invalid("The two passwords differ.")
    # Clients send other characters in one of two encodings, and do not say which.
    if not re.fullmatch(rf"[ -~]{{{SHORTEST_PASSWORD},{users.BCRYPT_MAX_BYTES}}}", password):
        raise Invalid(
            f"A password is one line of {SHORTEST_PASSWORD} to {users.BCRYPT_MAX_BYTES} "
            "printable ASCII characters."
        )
    return password


@dataclass(frozen=True)
class Accounts:
    user_file: Path
    group_file: Path
    user_text: str
    group_text: str

    @property
    def hashes(self) -> dict[str, bytes]:
        return users.parse_hashes(self.user_text, self.user_file)

    @property
    def roles(self) -> dict[str, str]:
        return users.parse_roles(self.group_text, self.group_file)

    def accepts(self, name: str, password: str) -> bool:
        hashed, typed = self.hashes.get(name), password.encode()[: users.BCRYPT_MAX_BYTES]
        return hashed is not None and bcrypt.checkpw(typed, hashed)

    def with_password(self, name: str, password: str | None) -> "Accounts":
        """None removes the user."""
        lines = [line for line in self.user_text.splitlines() if _key(line) != name]
        if password:
            lines.append(f"{name}:{bcrypt.hashpw(password.encode(), bcrypt.gensalt()).decode()}")
        return replace(self, user_text=_joined(lines))

    def with_role(self, name: str, role: str | None) -> "Accounts":
        if self.roles.get(name) == role:
            return self
        lines = []
        for line in self.group_text.splitlines():
            members = [] if _key(line).startswith("#") else users.members_of(line.partition(":")[2])
            if name not in members:
                lines.append(line)
            elif others := [_quoted(each) for each in members if each != name]:
                lines.append(f"{_key(line)}: {' '.join(others)}")
        if role:
            lines.append(f"{role}: {_quoted(name)}")
        return replace(self, group_text=_joined(lines))


def _key(line: str) -> str:
    return line.partition(":")[0].strip()


def _quoted(name: str) -> str:
    return f'"{name}"' if re.search(r"[\s,]", name) else name


def _joined(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
