"""Notifications and their vmoves."""

from collections.abc import Sequence
from typing import Final

from baremetal_ha.api.call import ApiCall, Response, accepted, ok
from baremetal_ha.api.fields import Field, Filter, Object
from baremetal_ha.api.instance_ha.pages import Pages
from baremetal_ha.api.instance_ha.shapes import BOOKKEEPING, Envelope, OneOf, UtcTime, wrapped
from baremetal_ha.api.resource import Resource
from baremetal_ha.api.routing import route
from baremetal_ha.api.types import Choice, JsonObject, Nullable, Text, Uuid
from baremetal_ha.model import json
from baremetal_ha.model.recovery import (
    MoveStatus,
    Notification,
    NotificationType,
    Status,
    TaskState,
    TimelineEntry,
    VMove,
)
from baremetal_ha.recovery.notifications import Notifications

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
ONE: Final = "/v1/notifications/{notification_id}"


class NotificationsController:
    def __init__(self, notifications: Notifications) -> None:
        self._notifications = notifications

    @route("GET", "/v1/notifications", query=PAGES.query, returns=PAGES.answer)
    def index(self, call: ApiCall) -> Response:
        query = PAGES.parse(call, "generated_since")
        return ok(PAGES.render(self._notifications.list(call.caller, query), call))

    @route("POST", "/v1/notifications", body=REPORT, returns=NOTIFICATION.answer, status=202)
    def create(self, call: ApiCall) -> Response:
        report = REPORT.parse(call.body, call.version)["notification"]
        payload = PAYLOADS[report["type"]].parse(report["payload"], call.version)
        notification = self._notifications.report(
            call.caller, report["hostname"], report["type"], payload, report["generated_time"]
        )
        return accepted(NOTIFICATION.render(notification, call))

    @route("GET", ONE, returns=NOTIFICATION.answer)
    def show(self, call: ApiCall, uuid: str) -> Response:
        notification, timeline = self._notifications.with_timeline(call.caller, uuid)
        body = NOTIFICATION.render(notification, call)
        if call.version >= (1, 1):
            body["notification"]["recovery_workflow_details"] = _workflow(notification, timeline)
        return ok(body)

    @route("GET", ONE + "/vmoves", query=MOVES.query, returns=MOVES.answer)
    def moves(self, call: ApiCall, uuid: str) -> Response:
        moves = self._notifications.moves(call.caller, uuid, MOVES.parse(call))
        return ok(MOVES.render(moves, call))

    @route("GET", ONE + "/vmoves/{vmove_id}", returns=VMOVE.answer)
    def move(self, call: ApiCall, uuid: str, move_uuid: str) -> Response:
        return ok(VMOVE.render(self._notifications.move(call.caller, uuid, move_uuid), call))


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
