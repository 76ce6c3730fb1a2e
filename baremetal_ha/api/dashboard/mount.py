"""Puts the dashboard, and its way to the Instance HA API, on the Bare Metal API's port."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Final
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from baremetal_ha.api.admission import Api
from baremetal_ha.api.app import application
from baremetal_ha.api.body import discard_rest
from baremetal_ha.api.browsers import is_open
from baremetal_ha.api.call import ApiCall, Response, json_response
from baremetal_ha.api.dashboard.demo_relay import DemoController
from baremetal_ha.api.dashboard.files import FilesController
from baremetal_ha.api.dashboard.sign_in import SignInController
from baremetal_ha.api.dialects import InstanceHa
from baremetal_ha.api.routing import Controller, expose
from baremetal_ha.api.server import is_loopback
from baremetal_ha.conf import Config
from baremetal_ha.schemas.fields import Object

INSTANCE_HA: Final = "/dashboard/instance-ha"


class DashboardController(SignInController):
    def __init__(self, conf: Config) -> None:
        super().__init__(conf)
        self.static = FilesController()
        if conf.dashboard.demo_controls_url:
            self.demo = DemoController(conf.dashboard.demo_controls_url)

    # Chat and mail programs add parameters to links.
    @expose("GET", public=True, query=Object(extra=True))
    def index(self, call: ApiCall) -> Response:
        if call.request.path_info.endswith("/"):
            return self.static.file("index.html")
        # The page's links are relative, so that it works under a proxy's prefix.
        return Response(status=302, location=f"{call.base_url}/dashboard/")


def with_dashboard(baremetal: Api, instance_ha: Api) -> Api:
    """One origin serves both APIs, so neither has to answer pages of another."""
    conf = baremetal.conf
    if not conf.dashboard.enabled:
        return baremetal
    own = replace(baremetal, root=Controller(dashboard=DashboardController(conf)), mounts={})
    mounts = {
        f"{INSTANCE_HA}/": _passage(conf, application(instance_ha)),
        "/dashboard": application(own),
    }
    return replace(baremetal, mounts={**baremetal.mounts, **mounts})


def _passage(conf: Config, instance_ha: WSGIApplication) -> WSGIApplication:
    # With no credentials to ask for, its address is all that protects the Instance HA API.
    kept_apart = is_open(conf) and conf.masakari_api_listen not in (
        "0.0.0.0",
        "::",
        conf.api.host_ip,
    )

    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if kept_apart and not is_loopback(environ["REMOTE_ADDR"]):
            discard_rest(environ["wsgi.input"])
            body = InstanceHa().error_body(
                403,
                "The Instance HA API has no authentication and listens on another address. "
                "Set [DEFAULT] auth_strategy, or give both APIs the same address.",
            )
            return json_response(403, body)(environ, start_response)
        environ["SCRIPT_NAME"] += INSTANCE_HA
        environ["PATH_INFO"] = environ["PATH_INFO"].removeprefix(INSTANCE_HA)
        return instance_ha(environ, start_response)

    return serve
