"""The systemd units, and starting them."""

import socket
import sys
import time
from functools import partial
from pathlib import Path
from typing import Final

from baremetal_ha.cli import programs
from baremetal_ha.cli.installation import NAME
from baremetal_ha.cli.setup.changes import Change
from baremetal_ha.model.errors import Invalid, Unavailable

SERVICE: Final = f"{NAME}.service"
DHCP: Final = f"{NAME}-dnsmasq.service"
FOLDER: Final = Path("/etc/systemd/system")
USERS: Final = Path(f"/etc/sysusers.d/{NAME}.conf")
PROGRAM: Final = Path(sys.executable).with_name(NAME)
# A first start migrates the database.
LONGEST_START: Final = 1800
_USUAL_PROGRAM: Final = f"/opt/{NAME}/bin/{NAME}"
_HIDDEN_FROM_UNITS: Final = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")


def shipped(name: str) -> str:
    here = Path(__file__).parent
    in_wheel, in_checkout = here / "systemd", here.parents[2] / "etc/systemd"
    text = ((in_wheel if in_wheel.is_dir() else in_checkout) / name).read_text()
    program = str(PROGRAM).replace("%", "%%")
    return text.replace(_USUAL_PROGRAM, f'"{program}"' if " " in program else program)


def require_reachable_program() -> None:
    advice = f"Install it into a virtualenv of Debian's Python at /opt/{NAME}, and run that."
    if not PROGRAM.is_file():
        raise Invalid(f"There is no {PROGRAM} for the unit to start. {advice}")
    for path in (PROGRAM, Path(sys.executable).resolve(), Path(__file__).resolve()):
        hidden = any(map(path.is_relative_to, _HIDDEN_FROM_UNITS))
        if hidden or not all(each.stat().st_mode & 0o005 for each in (path, *path.parents)):
            raise Invalid(f"The service's user could not read {path}. {advice}")


def systemd_runs() -> bool:
    return Path("/run/systemd/system").is_dir()


def _state(unit: str, question: str) -> str:
    return programs.run("systemctl", question, unit, check=False).strip()


def is_running(unit: str) -> bool:
    return systemd_runs() and _state(unit, "is-active") == "active"


def switch_on(unit: str, *, changed: bool) -> list[Change]:
    changes = []
    if _state(unit, "is-enabled") != "enabled":
        enable = partial(programs.run, "systemctl", "enable", unit)
        changes.append(Change(f"start {unit} at every boot", enable))
    if systemd_runs() and (changed or not is_running(unit)):
        verb = "restart" if is_running(unit) else "start"
        changes.append(Change(f"{verb} {unit}", partial(_restart, unit)))
    return changes


def switch_off(unit: str) -> list[Change]:
    if _state(unit, "is-enabled") != "enabled" and not is_running(unit):
        return []
    words = ("systemctl", "disable", *(["--now"] if systemd_runs() else []), unit)
    return [Change(f"stop {unit}, for good", partial(programs.run, *words))]


def _restart(unit: str) -> None:
    programs.run("systemctl", "daemon-reload")
    try:
        programs.run("systemctl", "restart", unit)
    except programs.ProgramFailed:
        raise _failure(unit, "did not start") from None


def wait_for_api(host: str, port: int) -> None:
    """The API is the last part of the service to start."""

    def process() -> str:
        return programs.run("systemctl", "show", "--value", "--property=MainPID", SERVICE).strip()

    first, deadline = process(), time.monotonic() + LONGEST_START
    while time.monotonic() < deadline:
        if first == "0" or process() != first:
            raise _failure(SERVICE, "ended as it started")
        try:
            socket.create_connection((host, port), timeout=5).close()
        except OSError:
            time.sleep(2)
        else:
            return
    raise _failure(SERVICE, f"does not answer on {host}, port {port}")


def _failure(unit: str, what: str) -> Unavailable:
    log = programs.run("journalctl", "--unit", unit, "--lines=6", "--output=cat", check=False)
    return Unavailable(f"{unit} {what}. `journalctl -u {unit}` ends with: {log}")
