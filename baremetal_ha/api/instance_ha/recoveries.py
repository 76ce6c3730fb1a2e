"""Our routes for work in progress: recoveries, jobs, their timelines, and alarms."""

from collections.abc import Sequence
from functools import partial
from typing import Final

from baremetal_ha.api.call import ApiCall, Response, accepted, no_content, ok
from baremetal_ha.api.explanation import WITH_ACTIONS, explained_with_actions
from baremetal_ha.api.instance_ha.pages import Pages
from baremetal_ha.api.instance_ha.shapes import Envelope, OneOf, wrapped
from baremetal_ha.api.resource import Resource
from baremetal_ha.api.routing import Controller, Route, always, expose
from baremetal_ha.model.alarm import Alarm, AlarmKind
from baremetal_ha.model.move import VMove
from baremetal_ha.model.recovery import (
    CANCELLED,
    EntryKind,
    Job,
    JobKind,
    Notification,
    NotificationType,
    Status,
    TimelineEntry,
)
from baremetal_ha.recovery.flows.roll.request import Paused, RollRequest
from baremetal_ha.recovery.jobs import Jobs
from baremetal_ha.recovery.notifications import ORDERS, Notifications
from baremetal_ha.recovery.reporting.explanations import Explanations
from baremetal_ha.recovery.segments.protection import Protection
from baremetal_ha.schemas.fields import Field, Filter
from baremetal_ha.schemas.records import TIMESTAMPS
from baremetal_ha.schemas.types import (
    Bool,
    Choice,
    JsonObject,
    ListOf,
    Nullable,
    Text,
    Timestamp,
    Uuid,
)

_WORK: Final = (
    Field("uuid", Uuid()),
    Field("host_name", Text(), filter=Filter.EQUALS),
    Field("segment_uuid", Uuid(), filter=Filter.EQUALS),
    Field("status", OneOf(Status), filter=Filter.EQUALS),
    Field("outcome", Choice(*Status, CANCELLED), read=lambda work, _: work.outcome),
    Field("awaiting", Nullable(Text())),
    Field("message", Nullable(Text())),
    Field("cancelled_by", Nullable(Text())),
    *TIMESTAMPS,
)
RECOVERY: Final = Envelope(
    "recovery",
    Resource(
        Notification,
        *_WORK,
        Field("type", OneOf(NotificationType), filter=Filter.EQUALS),
        Field("payload", JsonObject()),
        Field("detected", Bool()),
        Field("confirmed_by", Nullable(Text())),
        Field("approved_by", Nullable(Text())),
    ),
)
RECOVERIES: Final = Pages("recoveries", RECOVERY.resource)
JOB: Final = Envelope(
    "job",
    Resource(
        Job,
        *_WORK,
        Field("kind", OneOf(JobKind), filter=Filter.EQUALS),
        Field("requested_by", Nullable(Text())),
        Field("paused", Bool(), read=lambda job, _: job.has(Paused)),
        # Those that a roll takes. Any other job has none.
        Field(
            "hosts",
            ListOf(Text(), max_items=2**31),
            read=lambda job, _: job.get(RollRequest).hosts if job.has(RollRequest) else [],
        ),
    ),
)
JOBS: Final = Pages("jobs", JOB.resource)
ENTRY: Final = Resource(
    TimelineEntry,
    Field("time", Timestamp(), attribute="created_at"),
    Field("task", Nullable(Text())),
    Field("kind", OneOf(EntryKind)),
    Field("message", Text()),
)
WAITING_SERVER: Final = Resource(
    VMove,
    Field("instance_uuid", Uuid()),
    Field("instance_name", Text()),
    Field("reason", Text(), attribute="stays_because"),
)
WAITING: Final = wrapped("servers", ListOf(WAITING_SERVER, max_items=2**31))
TIMELINE: Final = wrapped("timeline", ListOf(ENTRY, max_items=2**31))
ALARMS: Final = Pages(
    "alarms",
    Resource(
        Alarm,
        Field("uuid", Uuid()),
        Field("kind", OneOf(AlarmKind), filter=Filter.EQUALS),
        Field("message", Text()),
        Field("segment_uuid", Nullable(Uuid()), filter=Filter.EQUALS),
        Field("host_name", Nullable(Text()), filter=Filter.EQUALS),
        Field("work_uuid", Nullable(Uuid())),
        Field("created_at", Timestamp()),
        Field("cleared_at", Nullable(Timestamp())),
        Field("outcome", Nullable(Text())),
    ),
    Field("all", Bool(), default=False),
)


class RecoveriesController(Controller):
    _value = "recovery_id"

    def __init__(
        self, notifications: Notifications, explanations: Explanations, **of_each: Controller
    ) -> None:
        self._notifications = notifications
        self._item = RecoveryController(notifications, explanations, **of_each)

    @expose("GET", query=RECOVERIES.query, returns=RECOVERIES.answer)
    def index(self, call: ApiCall) -> Response:
        found = self._notifications.list(call.caller, RECOVERIES.parse(call))
        return ok(RECOVERIES.render(found, call))


class RecoveryController(Controller):
    def __init__(
        self, notifications: Notifications, explanations: Explanations, **children: Controller
    ) -> None:
        post = partial(Route, "POST", returns=RECOVERY.answer, status=202, urgent=always)
        orders = {name: Controller(post(partial(self._order, name))) for name in ORDERS}
        super().__init__(**orders, **children)
        self._notifications, self._explanations = notifications, explanations

    def _order(self, name: str, call: ApiCall, uuid: str) -> Response:
        return accepted(RECOVERY.render(self._notifications.order(call.caller, uuid, name), call))

    @expose("GET", returns=RECOVERY.answer)
    def index(self, call: ApiCall, uuid: str) -> Response:
        return ok(RECOVERY.render(self._notifications.get(call.caller, uuid), call))

    @expose("GET", returns=TIMELINE)
    def timeline(self, call: ApiCall, uuid: str) -> Response:
        return _timeline(self._notifications.with_timeline(call.caller, uuid)[1], call)

    @expose("GET", returns=WAITING)
    def waiting_servers(self, call: ApiCall, uuid: str) -> Response:
        moves = self._notifications.waiting_for_host(call.caller, uuid)
        return ok({"servers": [WAITING_SERVER.render(move, call) for move in moves]})

    @expose("GET", returns=WITH_ACTIONS)
    def explanation(self, call: ApiCall, uuid: str) -> Response:
        return explained_with_actions(self._explanations.recovery(call.caller, uuid), call)


class JobsController(Controller):
    _value = "job_id"

    def __init__(self, jobs: Jobs, explanations: Explanations, **of_each: Controller) -> None:
        self._jobs = jobs
        self._item = JobController(jobs, explanations, **of_each)

    @expose("GET", query=JOBS.query, returns=JOBS.answer)
    def index(self, call: ApiCall) -> Response:
        return ok(JOBS.render(self._jobs.list(call.caller, JOBS.parse(call)), call))


class JobController(Controller):
    def __init__(self, jobs: Jobs, explanations: Explanations, **children: Controller) -> None:
        super().__init__(**children)
        self._jobs, self._explanations = jobs, explanations

    @expose("GET", returns=JOB.answer)
    def index(self, call: ApiCall, uuid: str) -> Response:
        return ok(JOB.render(self._jobs.get(call.caller, uuid), call))

    @expose("GET", returns=TIMELINE)
    def timeline(self, call: ApiCall, uuid: str) -> Response:
        return _timeline(self._jobs.timeline(call.caller, uuid), call)

    @expose("GET", returns=WITH_ACTIONS)
    def explanation(self, call: ApiCall, uuid: str) -> Response:
        return explained_with_actions(self._explanations.job(call.caller, uuid), call)

    @expose("POST", returns=JOB.answer, status=202)
    def cancel(self, call: ApiCall, uuid: str) -> Response:
        return started(self._jobs.cancel(call.caller, uuid), call)

    @expose("POST", returns=JOB.answer, status=202)
    def retry(self, call: ApiCall, uuid: str) -> Response:
        return started(self._jobs.retry(call.caller, uuid), call)


class AlarmsController(Controller):
    _value = "alarm_id"

    def __init__(self, protection: Protection) -> None:
        self._protection = protection

    @expose("GET", query=ALARMS.query, returns=ALARMS.answer)
    def index(self, call: ApiCall) -> Response:
        query, cleared_too = ALARMS.parse(call), call.query["all"]
        found = self._protection.alarms(call.caller, query, cleared_too=cleared_too)
        return ok(ALARMS.render(found, call))

    @expose("DELETE", status=204)
    def _item(self, call: ApiCall, uuid: str) -> Response:
        self._protection.dismiss_alarm(call.caller, uuid)
        return no_content()


def explanation_of_host(explanations: Explanations) -> Controller:
    def explanation(call: ApiCall, ident: str) -> Response:
        """The host's problems, its servers that are down, and the orders that can work now."""
        return explained_with_actions(explanations.host(call.caller, ident), call)

    return Controller(Route("GET", explanation, returns=WITH_ACTIONS))


def started(job: Job, call: ApiCall) -> Response:
    return accepted(JOB.render(job, call), location=call.url("jobs", job.uuid))


def _timeline(entries: Sequence[TimelineEntry], call: ApiCall) -> Response:
    fields = ENTRY.select(call)
    return ok({"timeline": [ENTRY.render(entry, call, fields) for entry in entries]})
