"""Finds hooks by entry point, and runs them in the order of their dependencies."""

import logging
from abc import ABC, abstractmethod
from typing import ClassVar

from baremetal_ha.cluster import plugins
from baremetal_ha.conf import Config
from baremetal_ha.inspection.findings import Findings, InspectionFailed
from baremetal_ha.model.errors import ConfigurationError

LOG = logging.getLogger(__name__)


class Hook(ABC):
    """The constructor reads the hook's options, and raises `ConfigurationError` for bad ones."""

    # Hooks that run before this one, whether or not they are listed.
    dependencies: ClassVar[tuple[str, ...]] = ()
    # Hooks that run before this one if they are listed.
    follows: ClassVar[tuple[str, ...]] = ()

    def __init__(self, conf: Config) -> None:
        self.options = conf.inspector

    @abstractmethod
    def run(self, findings: Findings) -> None:
        """Edit the findings, or raise `InspectionFailed`."""


def load_hooks(conf: Config, names: str) -> dict[str, Hook]:
    listed = [name.strip() for name in names.split(",") if name.strip()]
    installed = plugins.installed("baremetal_ha.inspection.hooks")
    hooks: dict[str, Hook] = {}

    def load(name: str, waiting: tuple[str, ...]) -> None:
        if name in hooks:
            return
        if name not in installed:
            known = ", ".join(sorted(installed))
            raise ConfigurationError(f"There is no inspection hook {name}. Installed are: {known}.")
        if name in waiting:
            raise ConfigurationError(f"Inspection hooks {', '.join(waiting)} need each other.")
        hook: Hook = installed[name].load()(conf)
        # What a ramdisk says went wrong explains more than the gaps in its inventory do.
        optional = () if name == "ramdisk-error" else ("ramdisk-error", *hook.follows)
        for earlier in (*(each for each in optional if each in listed), *hook.dependencies):
            load(earlier, (*waiting, name))
        hooks[name] = hook

    for name in listed:
        load(name, ())
    return hooks


def run_hooks(hooks: dict[str, Hook], findings: Findings) -> None:
    for name, hook in hooks.items():
        try:
            hook.run(findings)
        except InspectionFailed as error:
            raise InspectionFailed(f"hook {name}: {error}") from None
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
            LOG.warning("Node %s: hook %s broke", findings.node["uuid"], name, exc_info=True)
            cause = f"has no {error}" if isinstance(error, KeyError) else "is malformed"
            raise InspectionFailed(f"hook {name}: the report {cause}.") from None
