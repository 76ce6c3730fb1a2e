"""Whether a process lives, and whether it can do its work."""

from collections.abc import Sequence

from baremetal_ha.api.call import ApiCall, Response, json_response
from baremetal_ha.api.routing import Controller, always, expose
from baremetal_ha.cluster.membership import Membership
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.db.admin.disks import low_disk
from baremetal_ha.db.database import DatabaseUnavailable
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.model.errors import Unavailable
from baremetal_ha.model.json import JsonObject


class HealthController(Controller):
    """The root of every port."""

    def __init__(self, runtime: Runtime, memberships: Sequence[Membership] = ()) -> None:
        self._db = runtime.db
        self._conf = runtime.conf
        self._memberships = memberships

    @expose("GET", public=True, urgent=always)
    def healthz(self, call: ApiCall) -> Response:
        # A restart would not bring the database back, so this asks nothing of it.
        return Response("OK", content_type="text/plain")

    @expose("GET", public=True, urgent=always)
    def healthcheck(self, call: ApiCall) -> Response:
        disk = low_disk(self._conf)
        if disk and disk.full:
            raise Unavailable(disk.describe())
        self._ask_database()
        if disk:
            return Response(f"OK\nWarning: {disk.describe()}", content_type="text/plain")
        return Response("OK", content_type="text/plain")

    @expose("GET", public=True, urgent=always)
    def readyz(self, call: ApiCall) -> Response:
        # Work goes on without the broker and without Nova, so neither counts.
        checks = {"database": True}
        try:
            self._ask_database()
        except DatabaseUnavailable:
            checks["database"] = False
        # An engine with no cloud never joins.
        if joined := [each for each in self._memberships if each.session]:
            checks["lease"] = all(each.valid for each in joined)
        answer: JsonObject = {"checks": checks}
        if disk := low_disk(self._conf):
            # SQLite still answers a read then, but stores nothing.
            checks["disk"] = not (disk.full and disk.holds_database)
            answer["disk"] = disk.describe()
        ready = all(checks.values())
        return json_response(200 if ready else 503, {"ready": ready} | answer)

    def _ask_database(self) -> None:
        self._db.read(lambda tx: NODES.find(tx, id=0))
