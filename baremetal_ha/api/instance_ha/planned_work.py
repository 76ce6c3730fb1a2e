"""Our routes for planned work: a host's drain and release, and a segment's roll."""

from dataclasses import asdict
from typing import Final

from baremetal_ha.api.baremetal.provision_body import SERVICE_STEPS
from baremetal_ha.api.call import ApiCall, Response, ok
from baremetal_ha.api.instance_ha.protection import FORCE
from baremetal_ha.api.instance_ha.recoveries import JOB, started
from baremetal_ha.api.instance_ha.shapes import Name, OneOf, wrapped
from baremetal_ha.api.routing import Controller, Route, expose
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.recovery import JobKind
from baremetal_ha.recovery.flows.drain import DrainRequest
from baremetal_ha.recovery.flows.release import BringBackWanted
from baremetal_ha.recovery.flows.roll.request import Actions, RollRequest, Window
from baremetal_ha.recovery.jobs import Jobs
from baremetal_ha.recovery.moves.migrate import MigrationPolicy, OnTimeout
from baremetal_ha.recovery.planned_work import PlannedWork, Steps
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.types import Bool, Integer, ListOf, Nullable, Text, Uuid

_DRAINING: Final = (
    Field("reason", Nullable(Text(200))),
    Field("parallel_migrations", Nullable(Integer(1, 100))),
    Field("migration_timeout", Nullable(Integer(1, 7 * 86400))),
    Field("on_timeout", Nullable(OneOf(OnTimeout))),
    Field("allow_stop", Bool(), default=False),
    FORCE,
)
DRAIN: Final = wrapped("drain", Object(*_DRAINING))
ROLL: Final = wrapped(
    "roll",
    Object(
        # A script whose list of hosts has come out empty must not roll them all.
        Field("hosts", ListOf(Name(), min_items=1)),
        Field("wait_for_tool", Bool(), default=False),
        Field("reboot", Bool(), default=False),
        Field("service_steps", SERVICE_STEPS, hidden=True),
        Field("runbook", Nullable(Text(255))),
        Field("trust_links", Bool(), default=False),
        Field("parallel", Integer(1, 1000), default=1),
        Field("window", Nullable(Text(32))),
        Field("time_zone", Text(64), default="UTC"),
        *_DRAINING,
    ),
)
RELEASE: Final = Object(FORCE, Field("bring_back", Bool(), default=False))
ANSWER: Final = wrapped(
    "continue",
    Object(Field("succeeded", Bool(), default=True), Field("message", Nullable(Text(1000)))),
)
_MOVE: Final = Object(
    Field("id", Uuid()),
    Field("name", Text()),
    Field("destination", Nullable(Text())),
    Field("reason", Nullable(Text())),
)
_HOST: Final = Object(
    Field("name", Text()),
    Field("servers", Integer()),
    Field("position", Nullable(Integer())),
    Field("obstacle", Nullable(Text())),
    Field("link_proved", Bool()),
)
DRAIN_PLAN: Final = wrapped("servers", ListOf(_MOVE, max_items=2**31))
ROLL_PLAN: Final = wrapped("hosts", ListOf(_HOST, max_items=2**31))


class DrainController(Controller):
    def __init__(self, jobs: Jobs, planned: PlannedWork) -> None:
        self._jobs, self._planned = jobs, planned

    @expose("POST", body=DRAIN, returns=JOB.answer, status=202)
    def index(self, call: ApiCall, host: str) -> Response:
        given = DRAIN.parse(call.body, call.version)["drain"]
        request = DrainRequest(reason=given.get("reason"), policy=_policy(given))
        job = self._jobs.open(call.caller, host, JobKind.DRAIN, request, force=given["force"])
        return started(job, call)

    @expose("GET", returns=DRAIN_PLAN)
    def plan(self, call: ApiCall, host: str) -> Response:
        return ok({"servers": list(map(asdict, self._planned.preview_drain(call.caller, host)))})


class ReleaseController(Controller):
    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs

    @expose("POST", query=RELEASE, returns=JOB.answer, status=202)
    def index(self, call: ApiCall, host: str) -> Response:
        request, force = [BringBackWanted()] * call.query["bring_back"], call.query["force"]
        job = self._jobs.open(call.caller, host, JobKind.RELEASE, *request, force=force)
        return started(job, call)


class RollController(Controller):
    def __init__(self, planned: PlannedWork) -> None:
        self._planned = planned

    @expose("POST", body=ROLL, returns=JOB.answer, status=202)
    def index(self, call: ApiCall, segment: str) -> Response:
        request, steps, force = _roll(call)
        return started(self._planned.roll(call.caller, segment, request, steps, force=force), call)

    @expose("POST", body=ROLL, returns=ROLL_PLAN)
    def plan(self, call: ApiCall, segment: str) -> Response:
        request, steps, force = _roll(call)
        hosts = self._planned.preview_roll(call.caller, segment, request, steps, force=force)
        return ok({"hosts": list(map(asdict, hosts))})


def roll_orders(planned: PlannedWork) -> dict[str, Controller]:
    """The children of each job that steer a roll."""

    def pause(call: ApiCall, uuid: str) -> Response:
        return started(planned.pause(call.caller, uuid, paused=True), call)

    def resume(call: ApiCall, uuid: str) -> Response:
        return started(planned.pause(call.caller, uuid, paused=False), call)

    def answer(call: ApiCall, uuid: str) -> Response:
        given = ANSWER.parse(call.body, call.version)["continue"]
        succeeded, message = given["succeeded"], given.get("message")
        return started(
            planned.answer(call.caller, uuid, succeeded=succeeded, message=message), call
        )

    routes = {"pause": (pause, None), "resume": (resume, None), "continue": (answer, ANSWER)}
    return {
        name: Controller(Route("POST", handler, body=body, returns=JOB.answer, status=202))
        for name, (handler, body) in routes.items()
    }


def _policy(given: JsonObject) -> MigrationPolicy:
    return MigrationPolicy(
        parallel=given.get("parallel_migrations"),
        migration_timeout=given.get("migration_timeout"),
        on_timeout=given.get("on_timeout"),
        allow_stop=given["allow_stop"],
    )


def _roll(call: ApiCall) -> tuple[RollRequest, Steps, bool]:
    given = ROLL.parse(call.body, call.version)["roll"]
    hours = given.get("window")
    request = RollRequest(
        hosts=given.get("hosts", []),
        actions=Actions(wait_for_tool=given["wait_for_tool"], reboot=given["reboot"]),
        trust_links=given["trust_links"],
        parallel=given["parallel"],
        window=None if hours is None else Window.parse(hours, given["time_zone"]),
        reason=given.get("reason"),
        policy=_policy(given),
    )
    steps = Steps(steps=given.get("service_steps"), runbook=given.get("runbook"))
    return request, steps, given["force"]
