"""Our routes for the fleet at a glance: /v1/fleet and /v1/members."""

from typing import Final

from baremetal_ha.api.baremetal.nodes import NODE
from baremetal_ha.api.call import ApiCall, Response, ok
from baremetal_ha.api.resource import Resource
from baremetal_ha.api.routing import Controller, expose
from baremetal_ha.db.admin.disks import low_disk
from baremetal_ha.inventory.overview import MemberLoad, Overview, Search
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.member import Role
from baremetal_ha.model.states import NEEDS_ATTENTION, Concern, State
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.types import (
    Bool,
    Choice,
    Integer,
    JsonObject,
    ListOf,
    Nullable,
    Schema,
    Text,
    Timestamp,
    Uuid,
)

MAX_WORDS: Final = 8
MAX_UUIDS: Final = 100
_SECONDS: Final = Schema({"type": "number"})
_SUMMARY: Final = Object(
    Field("time", Timestamp()),
    # Set if the caller sees only this project's nodes.
    Field("project", Nullable(Text())),
    Field("total", Integer()),
    Field("attention", Integer()),
    *(Field(name, JsonObject()) for name in ("states", "power", "concerns")),
)
_WORDS: Final = Field("search", Text(), default="")
_SEARCH: Final = Object(
    _WORDS,
    Field("uuids", Text(37 * MAX_UUIDS), default=""),
    Field("provision_state", Choice(*State)),
    Field("concern", Choice("attention", *Concern)),
    Field("limit", Integer(1), default=50),
    Field("offset", Integer(0), default=0),
)
_NODE_FIELDS: Final = (
    *(
        NODE.fields[name]
        for name in (
            "uuid",
            "name",
            "driver",
            "inspect_interface",
            "resource_class",
            "instance_uuid",
            "instance_name",
            "provision_state",
            "target_provision_state",
            "provision_updated_at",
            "power_state",
            "target_power_state",
            "maintenance",
            "maintenance_reason",
            "fault",
            "last_error",
        )
    ),
    Field("protected_host", Nullable(Text())),
    Field("held_by", Nullable(Uuid())),
    Field(
        "step",
        Nullable(Text()),
        read=lambda node, _: (node.deploy_step or node.clean_step or node.service_step).get("step"),
    ),
)
_VERDICTS: Final = (
    Field("concern", Nullable(Choice(*Concern))),
    Field("actions", ListOf(Text())),
    Field("bmc_error", Nullable(Text(2**31))),
    Field("host_job", Nullable(Text())),
)
_FOUND: Final = Object(
    Field("nodes", ListOf(Object(*_NODE_FIELDS, *_VERDICTS))),
    Field("matches", Integer()),
)
_MEMBER: Final = Resource(
    MemberLoad,
    Field("role", Choice(*Role)),
    Field("name", Text()),
    Field("conductor_group", Text()),
    Field("hardware_types", ListOf(Text()), read=lambda member, _: sorted(member.hardware_types)),
    Field("alive", Bool()),
    Field("renewed_at", Timestamp()),
    Field("lease_left", _SECONDS),
    Field("workers", Nullable(Integer()), read=lambda member, _: member.workers or None),
    Field("died_at", Nullable(Timestamp())),
    Field("running", Integer()),
    Field("under_way", Integer()),
    Field("queued", Nullable(Integer())),
    Field("nodes", Nullable(Integer())),
)
_DISK: Final = Object(
    Field("message", Text()), Field("full", Bool()), Field("holds_database", Bool())
)
_MEMBERS: Final = Object(
    Field("time", Timestamp()),
    Field("lease_duration", _SECONDS),
    Field("unserved_nodes", Integer()),
    Field("members", ListOf(_MEMBER)),
    # The state disk of the API that answers, unless it has room.
    Field("low_disk", Nullable(_DISK)),
)


class OverviewController(Controller):
    def __init__(self, overview: Overview) -> None:
        self._overview = overview

    @expose("GET", query=Object(_WORDS), returns=Object(Field("fleet", _SUMMARY)))
    def index(self, call: ApiCall) -> Response:
        now, census, project = self._overview.summary(call.caller, _words(call))
        fleet = {
            "time": now.isoformat(),
            "project": project,
            "total": census.states.total(),
            "attention": sum(census.concerns[concern] for concern in NEEDS_ATTENTION),
            "states": dict(census.states.most_common()),
            "power": census.power,
            "concerns": {concern: census.concerns[concern] for concern in Concern},
        }
        return ok({"fleet": fleet})

    @expose("GET", query=_SEARCH, returns=_FOUND, unversioned=True)
    def nodes(self, call: ApiCall) -> Response:
        page, matches = self._overview.search(call.caller, _search(call))
        nodes = [
            NODE.render(each.node, call, _NODE_FIELDS)
            | {field.name: getattr(each, field.name) for field in _VERDICTS}
            for each in page
        ]
        return ok({"nodes": nodes, "matches": matches})


class MembersController(Controller):
    def __init__(self, overview: Overview) -> None:
        self._overview = overview

    @expose("GET", returns=_MEMBERS)
    def index(self, call: ApiCall) -> Response:
        found = self._overview.members(call.caller)
        members = [_MEMBER.render(member, call) for member in found.members]
        disk = low_disk(call.conf)
        low = disk and {
            "message": disk.describe(call.conf.host),
            "full": disk.full,
            "holds_database": disk.holds_database,
        }
        return ok(
            vars(found) | {"time": found.time.isoformat(), "members": members, "low_disk": low}
        )


def _words(call: ApiCall) -> set[str]:
    words = set(call.query["search"].split())
    if len(words) > MAX_WORDS:
        raise Invalid(f"A search may have at most {MAX_WORDS} words.")
    return words


def _search(call: ApiCall) -> Search:
    query, concern = call.query, call.query.get("concern")
    return Search(
        words=_words(call),
        uuids=query["uuids"].lower().replace(",", " ").split(),
        provision_state=query.get("provision_state"),
        concerns=NEEDS_ATTENTION if concern == "attention" else [concern] if concern else [],
        limit=min(query["limit"], call.conf.api.max_limit),
        offset=query["offset"],
    )
