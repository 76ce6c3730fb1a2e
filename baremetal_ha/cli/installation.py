"""Where `baremetal-ha setup` puts things, and how the other commands then find them."""

import os
import pwd
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Final

from baremetal_ha.model import audit, request_ids
from baremetal_ha.model.audit import Actor, Source
from baremetal_ha.model.errors import ConfigurationError

# The name of the service's user, of its unit, and of its cloud in clouds.yaml.
NAME: Final = "baremetal-ha"
ETC: Final = Path("/etc", NAME)
CONFIG: Final = ETC / f"{NAME}.conf"
CLOUDS: Final = ETC / "clouds.yaml"
ANSWERS: Final = ETC / "setup.json"
STATE: Final = Path("/var/lib", NAME)
# Set in the environment, it has commands behave as if `setup` had never run here.
IGNORE: Final = "BAREMETAL_HA_IGNORE_SETUP"


def _has(path: Path) -> bool:
    return not os.environ.get(IGNORE) and os.path.exists(path)


def config_files(given: Sequence[str]) -> list[str]:
    """Those that were given, or else the file of the service that `setup` has installed."""
    if given or not _has(ANSWERS):
        return list(given)
    if not os.access(CONFIG, os.R_OK):
        raise ConfigurationError(f"Cannot read {CONFIG}. Use sudo, or give --config-file.")
    return [str(CONFIG)]


def has_login() -> bool:
    if _has(CLOUDS) and not os.access(CLOUDS, os.R_OK):
        raise ConfigurationError(
            f"Cannot read {CLOUDS}. Use sudo, or name a cloud of your own with --os-cloud."
        )
    return _has(CLOUDS)


def _service_user(files: Sequence[str]) -> pwd.struct_passwd | None:
    """If root is acting on the installed service."""
    if os.geteuid() or str(CONFIG) not in files or not _has(ANSWERS):
        return None
    try:
        return pwd.getpwnam(NAME)
    except KeyError:
        return None


def become_service_user(files: Sequence[str]) -> None:
    """Root can read and write what the service cannot, and so would find no fault."""
    if user := _service_user(files):
        os.initgroups(user.pw_name, user.pw_gid)
        os.setgid(user.pw_gid)
        os.setuid(user.pw_uid)
        os.chdir("/")


@contextmanager
def on_behalf_of_service(files: Sequence[str]) -> Iterator[None]:
    """A database or key that root creates in the service's directory must be the service's."""
    try:
        yield
    finally:
        if (user := _service_user(files)) and STATE.is_dir():
            for path in STATE.iterdir():
                status = path.lstat()
                if status.st_uid == 0 and status.st_nlink == 1:
                    os.chown(path, user.pw_uid, user.pw_gid, follow_symlinks=False)


@contextmanager
def signed_by_login() -> Iterator[None]:
    """For a command that writes to the database itself: the audit names who ran it."""
    name = f"uid {os.getuid()}"
    with suppress(KeyError):
        name = pwd.getpwuid(os.getuid()).pw_name
    if os.getuid() == 0:
        name = os.environ.get("SUDO_USER") or name
    with request_ids.scope(request_ids.new()):
        audit.sign(Actor(name, Source.COMMAND))
        yield
