"""Our routes for baselines of firmware versions and BIOS settings."""

from dataclasses import asdict
from typing import Final

from baremetal_ha.api.call import ApiCall, Response, accepted, ok
from baremetal_ha.api.resource import Resource
from baremetal_ha.api.routing import Controller, expose, when
from baremetal_ha.api.uploads import FILE, uploaded
from baremetal_ha.inventory.baseline_files import read_baseline
from baremetal_ha.inventory.baselines import Baselines, NodeDrift, why_not_idle
from baremetal_ha.model.baseline import as_document, parse_baselines
from baremetal_ha.model.drift import Compliance
from baremetal_ha.model.errors import ConfigurationError, Invalid
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.types import (
    Bool,
    Choice,
    Integer,
    JsonObject,
    ListOf,
    Nullable,
    Text,
    Timestamp,
    Uuid,
)

_TEXT: Final = Nullable(Text())
_MODELS: Final = Field("models", JsonObject(), required=True)
_BASELINE: Final = Object(_MODELS)
_ORDER: Final = Object(_MODELS, Field("reboot", Bool(), default=False))
_DIFFERENCE: Final = Object(
    Field("kind", Choice("firmware", "bios")),
    *(Field(name, _TEXT) for name in ("name", "wanted", "found", "obstacle")),
)
_DRIFT: Final = Resource(
    NodeDrift,
    Field("model", _TEXT, read=lambda it, _: it.reading and it.reading.model),
    Field("read_at", Nullable(Timestamp()), read=lambda it, _: it.reading and it.reading.tried_at),
    Field("read_error", _TEXT, read=lambda it, _: it.reading and it.reading.error),
    Field("compliance", Choice(*Compliance), read=lambda it, _: it.drift.compliance),
    Field(
        "differences",
        ListOf(_DIFFERENCE),
        read=lambda it, _: [asdict(each) for each in it.drift.differences],
    ),
    Field("steps", ListOf(JsonObject()), read=lambda it, _: it.drift.steps),
    Field("under_way", Bool()),
    Field("protected_host", _TEXT, read=lambda it, _: it.node.protected_host),
    Field("not_idle", _TEXT, read=lambda it, _: why_not_idle(it.node, reboot=it.reboot)),
)
_FILE: Final = Object(Field("file", FILE, required=True, hidden=True))
_PAGE: Final = Object(
    Field("limit", Integer(1), default=50), Field("offset", Integer(0), default=0)
)
_LISTED: Final = Object(
    Field("uuid", Uuid()),
    Field("name", _TEXT),
    Field("model", _TEXT),
    Field("compliance", Choice(*Compliance)),
    Field("differences", ListOf(_DIFFERENCE)),
)
_OF_THE_SITE: Final = Object(Field("counts", JsonObject()), Field("nodes", ListOf(_LISTED)))


class BaselineController(Controller):
    def __init__(self, baselines: Baselines) -> None:
        self._baselines = baselines

    @expose("GET", returns=_BASELINE, unversioned=True)
    def index(self, call: ApiCall) -> Response:
        """Show the baseline that the drift metric follows."""
        return ok({"models": as_document(self._baselines.stored(call.caller))})

    @when(index, "PUT", body=_BASELINE, returns=_BASELINE, unversioned=True)
    def _store(self, call: ApiCall) -> Response:
        """Replace that baseline."""
        wanted = parse_baselines(_BASELINE.parse(call.body, call.version)["models"])
        return ok({"models": as_document(self._baselines.store(call.caller, wanted))})

    @expose("PUT", body=_FILE, returns=_BASELINE, unversioned=True)
    def file(self, call: ApiCall) -> Response:
        """Replace that baseline by the one in a YAML or JSON file."""
        call.policy.require(call.caller, "baremetal:baseline:set")
        try:
            models = read_baseline(uploaded(_FILE.parse(call.body, call.version)["file"]))
        except ConfigurationError as error:
            raise Invalid(str(error)) from None
        stored = self._baselines.store(call.caller, parse_baselines(models))
        return ok({"models": as_document(stored)})

    @expose("GET", query=_PAGE, returns=_OF_THE_SITE, unversioned=True)
    def drift(self, call: ApiCall) -> Response:
        """List the nodes that differ from the stored baseline, or may, as they were last read."""
        limit = min(call.query["limit"], call.conf.api.max_limit)
        counts, page = self._baselines.drifted(call.caller, limit, call.query["offset"])
        nodes = [
            {"uuid": node.uuid, "name": node.name, "model": model or None}
            | {"compliance": drift.compliance, "differences": list(map(asdict, drift.differences))}
            for node, model, drift in page
        ]
        return ok({"counts": {str(result): n for result, n in counts.items()}, "nodes": nodes})


class NodeBaselineController(Controller):
    def __init__(self, baselines: Baselines) -> None:
        self._baselines = baselines

    @expose("POST", status=202, unversioned=True)
    def read(self, call: ApiCall, ident: str) -> Response:
        """Read the node's model, firmware versions and BIOS settings from its BMC."""
        self._baselines.read_hardware(call.caller, ident)
        return accepted()

    @expose("POST", body=_ORDER, returns=_DRIFT, unversioned=True)
    def check(self, call: ApiCall, ident: str) -> Response:
        """Compare the last reading with the given baseline."""
        order = _ORDER.parse(call.body, call.version)
        wanted = parse_baselines(order["models"])
        found = self._baselines.check(call.caller, ident, wanted, reboot=order["reboot"])
        return ok(_DRIFT.render(found, call))

    @expose("POST", body=_ORDER, returns=_DRIFT, status=202, unversioned=True)
    def apply(self, call: ApiCall, ident: str) -> Response:
        """Begin to mend what differs on an idle node."""
        order = _ORDER.parse(call.body, call.version)
        wanted = parse_baselines(order["models"])
        found = self._baselines.apply(call.caller, ident, wanted, reboot=order["reboot"])
        return accepted(_DRIFT.render(found, call))
