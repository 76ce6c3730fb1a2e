"""The service that answers both APIs."""

import logging
from contextlib import ExitStack
from typing import Any
from wsgiref.types import WSGIApplication

from baremetal_ha.api import openapi
from baremetal_ha.api.admission import Api
from baremetal_ha.api.app import application
from baremetal_ha.api.auth import authenticator
from baremetal_ha.api.baremetal.boot_files import BootFileServer
from baremetal_ha.api.baremetal.root import BareMetalRoot
from baremetal_ha.api.browsers import for_own_pages_only
from baremetal_ha.api.dashboard.mount import with_dashboard
from baremetal_ha.api.dialects import BareMetal, Dialect, InstanceHa
from baremetal_ha.api.instance_ha.root import InstanceHaRoot
from baremetal_ha.api.monitoring.gauges import ClusterGauges
from baremetal_ha.api.rate_limit import RateLimit
from baremetal_ha.api.routing import Controller
from baremetal_ha.api.server import Listener, PlainListener
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.policy.enforcer import Policy

LOG = logging.getLogger(__name__)


def build_apis(runtime: Runtime) -> tuple[Api, Api]:
    """The Bare Metal API and the Instance HA API."""
    conf, policy = runtime.conf, Policy(runtime.conf)
    runtime.meters.registry.register(ClusterGauges(runtime))

    def api(dialect: Dialect, root: Controller, *more: Any) -> Api:
        openapi.publish(dialect, root)
        identity = authenticator(conf, dialect.service_type)
        return Api(
            dialect,
            root,
            identity,
            conf,
            policy,
            runtime.meters,
            RateLimit(conf),
            runtime.right_of_way,
            *more,
        )

    mounts = {"/boot/": BootFileServer(runtime)}
    baremetal = api(BareMetal(), BareMetalRoot(runtime, policy), conf.api.public_endpoint, mounts)
    return baremetal, api(InstanceHa(), InstanceHaRoot(runtime, policy))


def applications(baremetal: Api, instance_ha: Api) -> dict[str, WSGIApplication]:
    """What is served over HTTP, by service type."""
    return {
        api.dialect.service_type: for_own_pages_only(application(api), api.dialect, api.conf)
        for api in (with_dashboard(baremetal, instance_ha), instance_ha)
    }


class ApiService:
    def __init__(self, runtime: Runtime) -> None:
        conf = self._conf = runtime.conf
        apis = build_apis(runtime)
        self._rpc = None
        if conf.transport_url and conf.api.enable_rpc:
            # oslo.messaging is slow to import, and the embedded service does without it.
            from baremetal_ha.api.rpc.server import RpcServer

            self._rpc = RpcServer(runtime, apis[0].policy)
        served = applications(*apis)
        self._baremetal = Listener(served["baremetal"], conf.api.host_ip, conf.api.port, conf)
        self._instance_ha = Listener(
            served["instance-ha"], conf.masakari_api_listen, conf.masakari_api_listen_port, conf
        )
        self._boot_files = None
        if (port := conf.deploy.http_port) is not None:
            self._boot_files = PlainListener(BootFileServer(runtime), conf.api.host_ip, port, conf)

    @property
    def baremetal_url(self) -> str:
        return self._baremetal.url

    @property
    def instance_ha_url(self) -> str:
        return self._instance_ha.url

    def start(self) -> None:
        self._baremetal.start()
        # Boot scripts name the port, and port 0 has only now become a real one.
        self._conf.set_override("port", self._baremetal.port, group="api")
        with ExitStack() as on_failure:
            on_failure.callback(self._baremetal.stop)
            self._instance_ha.start()
            on_failure.callback(self._instance_ha.stop)
            if self._boot_files:
                self._boot_files.start()
                self._conf.set_override("http_port", self._boot_files.port, group="deploy")
            on_failure.pop_all()
        if self._rpc:
            self._rpc.start()
        LOG.info(
            "Bare Metal API: %s; Instance HA API: %s", self.baremetal_url, self.instance_ha_url
        )

    def reload(self) -> None:
        self._baremetal.reload()
        self._instance_ha.reload()

    def stop(self) -> None:
        if self._rpc:
            self._rpc.stop()
        self._baremetal.stop()
        self._instance_ha.stop()
        if self._boot_files:
            self._boot_files.stop()
