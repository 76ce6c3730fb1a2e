"""/metrics, in Prometheus's text format."""

from typing import Final

from prometheus_client import generate_latest

from baremetal_ha.api.call import ApiCall, Response
from baremetal_ha.api.routing import Controller, expose
from baremetal_ha.cluster.runtime import Runtime

CONTENT_TYPE: Final = "text/plain; version=0.0.4; charset=utf-8"


class MetricsController(Controller):
    def __init__(self, runtime: Runtime) -> None:
        self._registry = runtime.meters.registry

    @expose("GET")
    def index(self, call: ApiCall) -> Response:
        call.policy.require(call.caller, "baremetal:metrics:get")
        return Response(generate_latest(self._registry), content_type=CONTENT_TYPE)
