"""Our route for Nova's compute hosts, whether they are in a segment or not."""

from typing import Final

from baremetal_ha.api.call import ApiCall, Response, ok
from baremetal_ha.api.routing import Controller, expose
from baremetal_ha.recovery.segments.compute_hosts import ComputeHosts
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.types import Bool, Integer, ListOf, Nullable, Text

_HOST: Final = Object(
    Field("name", Text()),
    Field("zone", Nullable(Text())),
    Field("aggregates", ListOf(Text(), max_items=2**31)),
    Field("servers", Integer()),
    Field("segment_name", Nullable(Text())),
    *(Field(name, Bool()) for name in ("up", "enabled", "link_removed", "exempt")),
)
COMPUTE_HOSTS: Final = Object(Field("compute_hosts", ListOf(_HOST, max_items=2**31)))


class ComputeHostsController(Controller):
    def __init__(self, hosts: ComputeHosts) -> None:
        self._hosts = hosts

    @expose("GET", returns=COMPUTE_HOSTS)
    def index(self, call: ApiCall) -> Response:
        """List Nova's compute hosts, each with its segment if it is in one."""
        return ok({"compute_hosts": [vars(host) for host in self._hosts.list(call.caller)]})
