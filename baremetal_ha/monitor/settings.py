"""The monitor's one file, which `baremetal-ha monitor keys` writes."""

from __future__ import annotations

import configparser
import os
import re
from collections.abc import Sequence
from typing import Final, NamedTuple

from baremetal_ha.monitor import protocol

DEFAULT_FILE: Final = "/etc/baremetal-ha-monitor.conf"
MOST_ENGINES: Final = 32
_SECTION: Final = "monitor"


class Unusable(Exception):
    """The monitor cannot start. The message says why."""


class Settings(NamedTuple):
    host: str
    key: bytes
    engines: Sequence[tuple[str, int]]
    dmi_folder: str = "/sys/class/dmi/id"
    libvirt_uri: str = "qemu:///system"
    process_grace: float = 30.0


def text_of(host: str, key: str, engines: Sequence[str]) -> str:
    return f"[{_SECTION}]\nhost = {host}\nkey = {key}\nengines = {', '.join(engines)}\n"


def read(path: str) -> Settings:
    parser = configparser.ConfigParser(interpolation=None)
    try:
        with open(path, encoding="utf-8-sig") as file:
            if os.fstat(file.fileno()).st_mode & 0o077:
                raise Unusable(f"Others can read or change {path}. Run `chmod 600` on it.")
            parser.read_file(file)
    except OSError as error:
        raise Unusable(f"Cannot read {path}: {error.strerror}.") from None
    except (configparser.Error, UnicodeError):
        # The parser's own message would quote the line, which may hold the key.
        raise Unusable(
            f"{path} needs a line [{_SECTION}], then each `name = value` once."
        ) from None
    try:
        return _parse(dict(parser[_SECTION]) if _SECTION in parser else {})
    except ValueError as error:
        raise Unusable(f"{path}: {error}.") from None


def _parse(given: dict[str, str]) -> Settings:
    if set(given) - set(Settings._fields):
        raise ValueError(f"[{_SECTION}] takes only {', '.join(Settings._fields)}")
    for name in ("host", "key", "engines"):
        if not given.get(name):
            raise ValueError(f"[{_SECTION}] has no {name}")
    if not re.fullmatch(f"[0-9a-fA-F]{{{2 * protocol.KEY_BYTES}}}", given["key"]):
        raise ValueError(f"the key is not {2 * protocol.KEY_BYTES} hexadecimal digits")
    engines = [protocol.parse_address(each) for each in given["engines"].replace(",", " ").split()]
    if not 0 < len(engines) <= MOST_ENGINES:
        raise ValueError(f"engines needs from 1 to {MOST_ENGINES} addresses")
    settings = Settings(given["host"], bytes.fromhex(given["key"]), engines)
    grace = given.get("process_grace", str(settings.process_grace))
    if not re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?", grace):
        raise ValueError("process_grace is not a number of seconds")
    return settings._replace(
        dmi_folder=given.get("dmi_folder", settings.dmi_folder),
        libvirt_uri=given.get("libvirt_uri", settings.libvirt_uri),
        process_grace=float(grace),
    )
