"""Finds hardware types and interfaces by entry point, and binds them to nodes."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import EntryPoint
from typing import Any, Generic, TypeVar

from baremetal_ha.cloud.neutron import Neutron
from baremetal_ha.cluster import plugins
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.drivers.boot.steps import BOOT_STEPS
from baremetal_ha.drivers.context import DriverContext
from baremetal_ha.drivers.fence import FENCE_METHODS, FenceMethod
from baremetal_ha.drivers.hardware_types import FAKE, HARDWARE_TYPE, HardwareType, stand_in
from baremetal_ha.drivers.interfaces.base import Interface, unsupported
from baremetal_ha.drivers.interfaces.boot import BootInterface
from baremetal_ha.drivers.interfaces.console import ConsoleInterface
from baremetal_ha.drivers.interfaces.deploy import DeployInterface
from baremetal_ha.drivers.interfaces.management import ManagementInterface
from baremetal_ha.drivers.interfaces.network import NetworkInterface
from baremetal_ha.drivers.interfaces.power import PowerInterface
from baremetal_ha.drivers.interfaces.storage import StorageInterface
from baremetal_ha.drivers.interfaces.vendor import VendorInterface
from baremetal_ha.drivers.steps import Step
from baremetal_ha.model.errors import ConfigurationError, Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import INTERFACE_KINDS, Node
from baremetal_ha.model.port import NEUTRON_INTERFACES, Port
from baremetal_ha.model.steps import Kind

LOG = logging.getLogger(__name__)
BoundInterface = TypeVar("BoundInterface", bound=Interface)


class _Bound(Generic[BoundInterface]):
    """A driver's interface of the kind that the attribute is named after."""

    def __set_name__(self, owner: type, kind: str) -> None:
        self._kind = kind

    def __get__(self, driver: "Driver", owner: type) -> BoundInterface:
        return driver.interface(self._kind)  # type: ignore[return-value]


@dataclass(frozen=True)
class Driver:
    """The interfaces of one node. Each is loaded when it is first used."""

    drivers: "Drivers"
    node: Node

    boot = _Bound[BootInterface]()
    console = _Bound[ConsoleInterface]()
    deploy = _Bound[DeployInterface]()
    management = _Bound[ManagementInterface]()
    network = _Bound[NetworkInterface]()
    power = _Bound[PowerInterface]()
    storage = _Bound[StorageInterface]()
    vendor = _Bound[VendorInterface]()

    def interface(self, kind: str) -> Interface:
        found = self.drivers.interface(kind, getattr(self.node, f"{kind}_interface"))
        return found.steps_for(self.node) if isinstance(found, DeployInterface) else found

    def steps(self, kind: str) -> Sequence[Step]:
        """Every boot interface is driven by the same steps, which follow its own."""
        return (*self.interface(kind).steps(), *(BOOT_STEPS if kind == "boot" else ()))

    def validate(self, interface_kinds: Sequence[str], ports: Sequence[Port], kind: Kind) -> None:
        for name in interface_kinds:
            interface = self.interface(name)
            if not interface.supported:
                raise unsupported(self.node, name)
            interface.validate(self.node, ports, kind)


class Drivers:
    def __init__(self, runtime: Runtime) -> None:
        self.context = DriverContext(runtime)
        self._conf = runtime.conf
        self._loaded: dict[tuple[str, str | None], Any] = {}
        self._warned: set[tuple[str, str]] = set()

    def bind(self, node: Node) -> Driver:
        return Driver(self, node)

    def interface(self, kind: str, name: str | None) -> Interface:
        return self._load(f"{kind} interface", plugins.interfaces(kind), name)  # type: ignore[no-any-return]

    def fence_methods(self) -> dict[str, FenceMethod]:
        installed = plugins.installed(FENCE_METHODS)
        return {name: self._load("fence method", installed, name) for name in installed}

    def offer(self) -> JsonObject:
        """What this conductor serves, in the shape of `Member.hardware_types`."""
        installed = plugins.installed("baremetal_ha.hardware_types")
        chosen = self._chosen("enabled_hardware_types", HARDWARE_TYPE, installed)
        offers = {name: self._offer(installed[name].load()) for name in chosen}
        for name, offer in list(offers.items()):
            lacking = [kind for kind in INTERFACE_KINDS if not offer[kind]["enabled"]]
            if lacking and self._conf.enabled_hardware_types:
                raise ConfigurationError(
                    f"Hardware type {name} has no enabled {lacking[0]} interface. "
                    f"Add one to [DEFAULT] enabled_{lacking[0]}_interfaces."
                )
            if lacking:
                del offers[name]
        return offers

    def enabled_interfaces(self) -> list[tuple[str, str]]:
        """The kind and name of each interface that some enabled hardware type can use."""
        offers = self.offer().values()
        return sorted(
            {(k, name) for offer in offers for k in offer for name in offer[k]["enabled"]}
        )

    def power_interfaces_with_hardware(self) -> list[str]:
        return [
            name
            for name, point in plugins.interfaces("power").items()
            if point.load().reads_hardware
        ]

    def close(self) -> None:
        self.context.close()

    def _offer(self, hardware: HardwareType) -> JsonObject:
        offer = {}
        for kind in INTERFACE_KINDS:
            allowed = self._chosen(f"enabled_{kind}_interfaces", kind, plugins.interfaces(kind))
            enabled = [name for name in hardware[kind] if name in allowed]
            default = self._conf[f"default_{kind}_interface"]
            if default and default not in enabled:
                default = stand_in(kind, default) or default
            if default and default not in allowed:
                raise ConfigurationError(
                    f"[DEFAULT] default_{kind}_interface is {default}, which is not enabled."
                )
            with_neutron = kind == "network" and Neutron.configured(self._conf)
            if not default and with_neutron and hardware is not FAKE:
                default = next((name for name in NEUTRON_INTERFACES if name in enabled), None)
            if default not in enabled:
                default = next(iter(enabled), None)
            offer[kind] = {"default": default, "enabled": enabled}
        return offer

    def _chosen(self, option: str, kind: str, installed: Mapping[str, EntryPoint]) -> list[str]:
        chosen = []
        for name in self._conf[option] or installed:
            served = name if name in installed else stand_in(kind, name)
            if served != name and (option, name) not in self._warned:
                self._warned.add((option, name))
                instead = f"Using {served} in its place" if served else "Ignoring it"
                LOG.warning(
                    "[DEFAULT] %s names %s, which only Ironic has. %s.", option, name, instead
                )
            # A vendor's name also enables what it extends, which nodes may have in its place.
            chosen += [each for each in (served, stand_in(kind, name)) if each]
        if unknown := [name for name in chosen if name not in installed]:
            raise ConfigurationError(
                f"[DEFAULT] {option} names {', '.join(unknown)}. "
                f"Installed are: {', '.join(sorted(installed))}."
            )
        return list(dict.fromkeys(chosen))

    def _load(self, what: str, installed: Mapping[str, EntryPoint], name: str | None) -> Any:
        if (what, name) not in self._loaded:
            if name not in installed:
                known = ", ".join(sorted(installed))
                raise Invalid(f"There is no {what} named {name}. Installed are: {known}.")
            self._loaded[what, name] = self.context.shared(installed[str(name)].load())
        return self._loaded[what, name]
