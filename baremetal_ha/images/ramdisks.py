"""The agent's default kernel and ramdisk, which `baremetal-ha ramdisk build` installs.

Each build has a directory under `[conductor] ramdisk_path`, and a link that is named for the
architecture points to the current one.
"""

import os
import platform
from pathlib import Path
from typing import Final

from baremetal_ha.conf import Config

KERNEL: Final = "kernel"
RAMDISK: Final = "ramdisk"
_SYNONYMS: Final = {"amd64": "x86_64", "x86-64": "x86_64", "arm64": "aarch64"}


def architecture_name(given: object) -> str:
    """A node that has not been inspected is taken to be like this machine."""
    name = str(given or platform.machine()).lower()
    return _SYNONYMS.get(name, name)


def current_build(conf: Config, architecture: object) -> Path | None:
    folder, name = Path(conf.conductor.ramdisk_path).absolute(), architecture_name(architecture)
    try:
        return folder / os.readlink(folder / name) if name.isidentifier() else None
    except OSError:
        return None
