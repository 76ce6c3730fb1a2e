"""Our routes for a host: its link, its fence, and its return to service."""

from typing import Final

from baremetal_ha.api.call import ApiCall, Response, accepted, no_content, ok
from baremetal_ha.api.instance_ha.pages import Pages
from baremetal_ha.api.instance_ha.recoveries import JOB, JOBS, RECOVERIES, RECOVERY, started
from baremetal_ha.api.instance_ha.shapes import Envelope, IpAddress, Name, OneOf, wrapped
from baremetal_ha.api.resource import Resource
from baremetal_ha.api.routing import Controller, Route, always, expose, when
from baremetal_ha.model.recovery import Job, JobKind, Notification
from baremetal_ha.model.segment import Maintenance, ProtectionState, RecoveryMethod, Storage
from baremetal_ha.recovery.jobs import Jobs
from baremetal_ha.recovery.segments.protection import ProtectedHost, Protection, SegmentCover
from baremetal_ha.schemas.fields import Field, Filter, Object, Write
from baremetal_ha.schemas.types import (
    Bool,
    JsonObject,
    ListOf,
    LogicalName,
    Nullable,
    Text,
    Timestamp,
    Type,
    Uuid,
)


def _of_fencing(name: str, kind: Type) -> Field:
    return Field(
        name,
        Nullable(kind),
        read=lambda host, _: host.fencing and getattr(host.fencing, name),
    )


HOST: Final = Envelope(
    "host",
    Resource(
        ProtectedHost,
        Field("uuid", Uuid()),
        Field("name", Text()),
        Field("segment_uuid", Uuid()),
        Field("segment_name", Text(), read=lambda host, _: host.segment.name),
        Field("reserved", Bool(), filter=Filter.EQUALS),
        Field("on_maintenance", Bool(), filter=Filter.EQUALS),
        Field("maintenance_cause", Nullable(OneOf(Maintenance))),
        Field("draining", Bool()),
        Field("standing", OneOf(ProtectionState), read=lambda host, _: host.standing),
        Field("standing_reason", Nullable(Text()), read=lambda host, _: host.standing_reason),
        Field("node_uuid", Nullable(Uuid())),
        Field("node_name", Nullable(Text()), read=lambda host, _: host.node_name),
        Field("link_suspended", Nullable(Text())),
        Field("link_proof", Nullable(Text())),
        Field(
            "storage",
            Nullable(OneOf(Storage)),
            read=lambda host, _: host.known_storage(host.segment),
        ),
        Field("storage_seen", Nullable(OneOf(Storage))),
        Field("address", Nullable(Text())),
        Field("down_since", Nullable(Timestamp())),
        Field("fence_tested_at", Nullable(Timestamp())),
        _of_fencing("power", Text()),
        _of_fencing("bmc_error", Text()),
        _of_fencing("held_by", Uuid()),
        _of_fencing("fenced_at", Timestamp()),
        _of_fencing("fenced_through", Text()),
        _of_fencing("fence_error", Text()),
        Field("hardware", Text(), read=lambda host, _: host.health.verdict),
        Field(
            "failing_parts",
            ListOf(Text(), max_items=2**31),
            read=lambda host, _: list(map(str, host.health.faults)),
        ),
        Field("watched_parts", JsonObject(), read=lambda host, _: host.health.watched),
        Field("hardware_error", Nullable(Text()), read=lambda host, _: host.health.error),
        Field("created_at", Timestamp()),
    ),
)
HOSTS: Final = Pages("hosts", HOST.resource, Field("segment", Text()))
LINK: Final = wrapped("link", Object(Field("node", LogicalName(), required=True)))
SWAP: Final = wrapped("swap_link", Object(Field("host", Name(), required=True)))
SETTINGS: Final = Envelope(
    "settings",
    Resource(
        ProtectedHost,
        Field("storage", Nullable(OneOf(Storage)), write=Write.ON_UPDATE),
        Field("address", Nullable(IpAddress()), write=Write.ON_UPDATE),
    ),
)
FORCE: Final = Field("force", Bool(), default=False)
COVER: Final = Resource(
    SegmentCover,
    Field("uuid", Uuid()),
    Field("name", Text()),
    Field("recovery_method", OneOf(RecoveryMethod)),
    *(Field(name, Bool()) for name in ("enabled", "paused", "observe")),
    Field("hosts", JsonObject()),
)
OVERVIEW: Final = Object(
    Field("segments", ListOf(COVER, max_items=2**31)),
    Field("recoveries", ListOf(RECOVERY.resource, max_items=2**31)),
    Field("jobs", ListOf(JOB.resource, max_items=2**31)),
)


class ProtectionController(Controller):
    def __init__(self, protection: Protection) -> None:
        self._protection = protection

    @expose("GET", returns=OVERVIEW)
    def index(self, call: ApiCall) -> Response:
        segments, works = self._protection.overview(call.caller)
        return ok(
            {"segments": [COVER.render(segment, call) for segment in segments]}
            | RECOVERIES.render([work for work in works if isinstance(work, Notification)], call)
            | JOBS.render([work for work in works if isinstance(work, Job)], call)
        )


class ProtectedHostsController(Controller):
    _value = "host_id"

    def __init__(self, protection: Protection, **of_each: Controller) -> None:
        self._protection = protection
        self._item = ProtectedHostController(protection, **of_each)

    @expose("GET", query=HOSTS.query, returns=HOSTS.answer)
    def index(self, call: ApiCall) -> Response:
        hosts = self._protection.hosts(call.caller, call.query.get("segment"), HOSTS.parse(call))
        return ok(HOSTS.render(hosts, call))


class ProtectedHostController(Controller):
    def __init__(self, protection: Protection, **children: Controller) -> None:
        super().__init__(**children)
        self._protection = protection

    @expose("GET", returns=HOST.answer)
    def index(self, call: ApiCall, ident: str) -> Response:
        return ok(HOST.render(self._protection.host(call.caller, ident), call))

    @expose("PUT", body=LINK, returns=HOST.answer)
    def link(self, call: ApiCall, ident: str) -> Response:
        node = LINK.parse(call.body, call.version)["link"]["node"]
        return ok(HOST.render(self._protection.link(call.caller, ident, node), call))

    @when(link, "DELETE", status=204)
    def unlink(self, call: ApiCall, ident: str) -> Response:
        self._protection.unlink(call.caller, ident)
        return no_content()

    @expose("POST", body=SWAP, returns=HOST.answer)
    def swap_link(self, call: ApiCall, ident: str) -> Response:
        other = SWAP.parse(call.body, call.version)["swap_link"]["host"]
        return ok(HOST.render(self._protection.swap_links(call.caller, ident, other), call))

    @expose("PUT", body=SETTINGS.update, returns=HOST.answer)
    def settings(self, call: ApiCall, ident: str) -> Response:
        host = self._protection.configure(call.caller, ident, SETTINGS.changes(call))
        return ok(HOST.render(host, call))

    @expose("POST", returns=RECOVERY.answer, status=202, urgent=always)
    def recover(self, call: ApiCall, ident: str) -> Response:
        recovery = self._protection.recover(call.caller, ident)
        return accepted(
            RECOVERY.render(recovery, call), location=call.url("recoveries", recovery.uuid)
        )


def job_opener(jobs: Jobs, kind: JobKind, *options: Field) -> Controller:
    """Opens a job on the host, with the options that the query gives."""

    def post(call: ApiCall, ident: str) -> Response:
        return started(jobs.open(call.caller, ident, kind, **call.query), call)

    return Controller(Route("POST", post, query=Object(*options), returns=JOB.answer, status=202))
