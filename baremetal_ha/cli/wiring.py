"""Builds services from configuration."""

import pkgutil
from collections.abc import Sequence
from typing import Final, Protocol

from oslo_config import cfg
from oslo_log import log

from baremetal_ha import conf as options
from baremetal_ha.cluster.bus import Bus, DirectBus
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.conf import Config
from baremetal_ha.db.clock import DatabaseClock
from baremetal_ha.db.database import Database
from baremetal_ha.model.record import Clock

# In the order in which they start: the API answers only once there is somebody to do the work.
SERVICES: Final = {
    "networking": "baremetal_ha.networking.service:NetworkingService",
    "conductor": "baremetal_ha.conductor.service:ConductorService",
    "engine": "baremetal_ha.recovery.service:EngineService",
    "api": "baremetal_ha.api.service:ApiService",
}


class Service(Protocol):
    def start(self) -> None: ...

    def stop(self) -> None: ...


def load_config(config_files: Sequence[str]) -> Config:
    conf = cfg.ConfigOpts()
    log.register_options(conf)
    return options.load(config_files, conf)


def build_runtime(conf: Config) -> Runtime:
    db = Database(conf)
    return Runtime(conf, db, db.clock, build_bus(conf, db.clock))


def build_bus(conf: Config, clock: Clock | None = None) -> Bus:
    if not conf.transport_url:
        return DirectBus()
    # oslo.messaging is slow to import, and the embedded service does without it.
    from baremetal_ha.cluster.broker import BrokerBus

    return BrokerBus(conf, clock or DatabaseClock())


def embedded_services(conf: Config) -> list[str]:
    has_switches = conf.ironic_networking.switch_config_file
    return [name for name in SERVICES if has_switches or name != "networking"]


def build_service(name: str, runtime: Runtime) -> Service:
    service: Service = pkgutil.resolve_name(SERVICES[name])(runtime)
    return service
