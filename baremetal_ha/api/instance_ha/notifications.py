"""Notifications and their vmoves."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Final

from baremetal_ha.api.call import ApiCall, Call, Response, accepted, ok
from baremetal_ha.api.instance_ha.pages import Pages
from baremetal_ha.api.instance_ha.shapes import BOOKKEEPING, Envelope, OneOf, UtcTime, wrapped
from baremetal_ha.api.resource import Resource
from baremetal_ha.api.routing import Controller, expose, when
from baremetal_ha.model import json
from baremetal_ha.model.move import MoveStatus, VMove
from baremetal_ha.model.recovery import (
    Notification,
    NotificationType,
    Status,
    TaskState,
    TimelineEntry,
)
from baremetal_ha.recovery.notifications import Notifications
from baremetal_ha.schemas.fields import Field, Filter, Object
from baremetal_ha.schemas.types import Choice, JsonObject, Nullable, Text, Uuid

_EVENT: Final = Field("event", Choice("STARTED", "STOPPED"), required=True)
PAYLOADS: Final = {
    NotificationType.COMPUTE_HOST: Object(
        _EVENT,
        Field("host_status", Choice("NORMAL", "UNKNOWN")),
        Field("cluster_status", Choice("ONLINE", "OFFLINE")),
    ),
    NotificationType.PROCESS: Object(
        _EVENT, Field("process_name", Text(min_length=1), required=True)
    ),
    NotificationType.VM: Object(
        Field("event", Text(min_length=1), required=True),
        Field("vir_domain_event", Text(min_length=1), required=True),
        Field("instance_uuid", Uuid(), required=True),
    ),
}
REPORT: Final = wrapped(
    "notification",
    Object(
        Field("type", OneOf(NotificationType), required=True),
        Field("hostname", Text(min_length=1), required=True),
        Field("generated_time", UtcTime(), required=True),
        Field("payload", JsonObject(), required=True),
    ),
)
NOTIFICATION: Final = Envelope(
    "notification",
    Resource(
        Notification,
        Field("notification_uuid", Uuid(), attribute="uuid"),
        Field("type", OneOf(NotificationType), filter=Filter.EQUALS),
        Field("status", OneOf(Status), filter=Filter.EQUALS),
        Field("source_host_uuid", Uuid(), attribute="host_uuid", filter=Filter.EQUALS),
        Field("failover_segment_uuid", Uuid(), attribute="segment_uuid"),
        Field("generated_time", UtcTime()),
        Field("payload", JsonObject()),
        Field("message", Nullable(Text())),
        *BOOKKEEPING,
    ),
)
PAGES: Final = Pages(
    "notifications",
    NOTIFICATION.resource,
    Field("generated-since", UtcTime(), attribute="generated_since"),
)
VMOVE: Final = Envelope(
    "vmove",
    Resource(
        VMove,
        Field("uuid", Uuid()),
        Field("notification_uuid", Uuid(), attribute="work_uuid"),
        Field("instance_uuid", Uuid()),
        Field("instance_name", Text()),
        Field("source_host", Text()),
        Field("dest_host", Nullable(Text())),
        Field("start_time", Nullable(UtcTime())),
        Field("end_time", Nullable(UtcTime())),
        Field("type", Text(), filter=Filter.EQUALS),
        Field("status", OneOf(MoveStatus), filter=Filter.EQUALS),
        Field("message", Nullable(Text())),
        *BOOKKEEPING,
    ),
)
MOVES: Final = Pages("vmoves", VMOVE.resource)


def _is_of_host(call: ApiCall) -> bool:
    match call.body:
        case {"notification": {"type": NotificationType.COMPUTE_HOST}}:
            return True
    return False


class NotificationsController(Controller):
    _value = "notification_id"

    def __init__(self, notifications: Notifications) -> None:
        self._notifications = notifications
        self._item = NotificationController(notifications)

    @expose("GET", query=PAGES.query, returns=PAGES.answer)
    def index(self, call: ApiCall) -> Response:
        query = PAGES.parse(call, "generated_since")
        return ok(PAGES.render(self._notifications.list(call.caller, query), call))

    @when(index, "POST", body=REPORT, returns=NOTIFICATION.answer, status=202, urgent=_is_of_host)
    def create(self, call: ApiCall) -> Response:
        notification = self._notifications.report(call.caller, *parse_report(call.body, call))
        return accepted(NOTIFICATION.render(notification, call))


class NotificationController(Controller):
    def __init__(self, notifications: Notifications) -> None:
        self._notifications = notifications
        self.vmoves = MovesController(notifications)

    @expose("GET", returns=NOTIFICATION.answer)
    def index(self, call: ApiCall, uuid: str) -> Response:
        return ok(in_detail(*self._notifications.with_timeline(call.caller, uuid), call))


class MovesController(Controller):
    _value = "vmove_id"

    def __init__(self, notifications: Notifications) -> None:
        self._notifications = notifications

    @expose("GET", query=MOVES.query, returns=MOVES.answer)
    def index(self, call: ApiCall, uuid: str) -> Response:
        moves = self._notifications.moves(call.caller, uuid, MOVES.parse(call))
        return ok(MOVES.render(moves, call))

    @expose("GET", returns=VMOVE.answer)
    def _item(self, call: ApiCall, uuid: str, move_uuid: str) -> Response:
        return ok(VMOVE.render(self._notifications.move(call.caller, uuid, move_uuid), call))


def parse_report(body: Any, call: Call) -> tuple[str, NotificationType, json.JsonObject, datetime]:
    report = REPORT.parse(body, call.version)["notification"]
    payload = PAYLOADS[report["type"]].parse(report["payload"], call.version)
    return report["hostname"], report["type"], payload, report["generated_time"]


def in_detail(
    notification: Notification, timeline: Sequence[TimelineEntry], call: Call
) -> json.JsonObject:
    body = NOTIFICATION.render(notification, call)
    if call.version >= (1, 1):
        body["notification"]["recovery_workflow_details"] = _workflow(notification, timeline)
    return body


def _workflow(
    notification: Notification, timeline: Sequence[TimelineEntry]
) -> list[json.JsonObject]:
    """The tasks that have begun, each with its part of the timeline."""
    tasks = []
    for name, state in notification.task_states():
        if state is TaskState.PENDING:
            continue
        progress = 1.0 if state is TaskState.SUCCESS else 0.0
        log = [
            {
                "timestamp": f"{entry.created_at:%Y-%m-%d %H:%M:%S.%f}",
                "message": entry.message,
                "progress": 0.0,
            }
            for entry in timeline
            if entry.task == name
        ]
        if log:
            log[-1]["progress"] = progress
        tasks.append({"name": name, "state": state, "progress": progress, "progress_details": log})
    return tasks
