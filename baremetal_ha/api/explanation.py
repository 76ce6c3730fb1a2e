"""The shape that explanations have in both APIs."""

from typing import Any, Final

from baremetal_ha.api.call import ApiCall, Response, ok
from baremetal_ha.api.health import PROBLEMS
from baremetal_ha.api.resource import Resource
from baremetal_ha.model.downtime import ServerOutage
from baremetal_ha.model.explanation import Explanation, Offer, Progress
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.types import Bool, Choice, ListOf, Nullable, Text, Timestamp, Uuid

_STEP: Final = Object(Field("name", Text()), Field("state", Choice(*Progress)))
_ADVICE: Final = Object(
    Field("text", Text(2**31)),
    Field("command", Nullable(Text())),
    Field("action", Nullable(Text())),
)
_EXPLANATION: Final = Resource(
    Explanation,
    Field("uuid", Uuid()),
    Field("name", Text()),
    Field("state", Text()),
    Field("summary", Text(2**31)),
    Field("under_way", Bool()),
    Field("needs_operator", Bool()),
    Field("waiting_for", Nullable(Text(2**31))),
    Field("since", Nullable(Timestamp())),
    Field("deadline", Nullable(Timestamp())),
    Field("now", Timestamp()),
    Field("owner", Nullable(Text())),
    Field("request_id", Nullable(Text())),
    Field("steps", ListOf(_STEP), read=lambda told, _: [vars(step) for step in told.steps]),
    Field("advice", ListOf(_ADVICE), read=lambda told, _: [vars(each) for each in told.advice]),
)
_ACTION: Final = Resource(
    Offer,
    Field("name", Text()),
    Field("path", Text()),
    Field("available", Bool(), read=lambda offer, _: offer.obstacle is None),
    Field("reason", Nullable(Text(2**31)), attribute="obstacle"),
)
_DOWN: Final = Resource(
    ServerOutage,
    Field("instance_uuid", Uuid()),
    Field("instance_name", Text()),
    Field("since", Timestamp(), attribute="began_at"),
)


def _list_of(name: str, resource: Resource[Any], attribute: str) -> Field:
    def read(told: Explanation, call: ApiCall) -> Any:
        return resource.render_all(getattr(told, attribute), call, resource.select(call))

    return Field(name, ListOf(Object(*resource.fields.values())), read=read)


_OF_RECOVERY: Final = Resource(
    Explanation,
    *_EXPLANATION.fields.values(),
    _list_of("actions", _ACTION, "offers"),
    PROBLEMS,
    _list_of("servers_down", _DOWN, "servers_down"),
    Field("work_uuid", Nullable(Uuid()), read=lambda told, _: told.work and told.work.uuid),
    Field("work_type", Nullable(Text()), read=lambda told, _: told.work and told.work.noun),
)
WITH_ACTIONS: Final = Object(Field("explanation", _OF_RECOVERY, required=True))
EXPLANATION: Final = Object(Field("explanation", _EXPLANATION, required=True))


def explained(explanation: Explanation, call: ApiCall) -> Response:
    return ok({"explanation": _EXPLANATION.render(explanation, call)})


def explained_with_actions(explanation: Explanation, call: ApiCall) -> Response:
    """For a host, a recovery or a job."""
    return ok({"explanation": _OF_RECOVERY.render(explanation, call)})
