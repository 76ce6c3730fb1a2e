"""Routes that ask a node's BMC now: boot device, NMI, indicators, console, media and passthru."""

from typing import Any, Final

from baremetal_ha.api.call import ApiCall, Call, Response, accepted, no_content, ok
from baremetal_ha.api.routing import Controller, Handler, Route, expose, when
from baremetal_ha.drivers.interfaces.management import BootDevice
from baremetal_ha.inventory.node_management import NodeManagement
from baremetal_ha.model.errors import Invalid, NotBuilt
from baremetal_ha.model.masking import mask_secrets
from baremetal_ha.schemas.fields import Field, Object, quoted
from baremetal_ha.schemas.types import Bool, Choice, JsonObject, ListOf, Text
from baremetal_ha.schemas.versions import Version

BOOT_DEVICE: Final = Object(
    Field("boot_device", Choice(*BootDevice), required=True, attribute="device"),
    Field("persistent", Bool(), default=False),
)
INDICATOR: Final = Object(Field("state", Text(), required=True))
_CONSOLE: Final = Object(Field("enabled", Bool(), required=True))
_MEDIA_TYPE: Final = Choice("cdrom", "disk", "floppy")
_MEDIA_URL: Final = Text(
    4096, 1, r"(https?|nfs|cifs|smb)://\S+", "an http(s), nfs, cifs or smb URL"
)
_MEDIA: Final = Object(
    Field("device_type", _MEDIA_TYPE, required=True),
    Field("image_url", _MEDIA_URL, required=True, hidden=True),
    Field("image_download_source", Choice("http", "local", "swift"), default="http"),
)
EJECT: Final = Object(Field("device_types", ListOf(_MEDIA_TYPE)))
PASSTHRU_VERBS: Final = ("GET", "POST", "PUT", "PATCH", "DELETE")
_PASSTHRU_ARGUMENTS: Final = Field("body", JsonObject())


class _BmcController(Controller):
    def __init__(self, management: NodeManagement) -> None:
        self._management = management
        self._ask, self._order = management.ask, management.order


class BootDeviceController(_BmcController):
    @expose("GET")
    def index(self, call: ApiCall, ident: str) -> Response:
        return ok(self._ask(call.caller, ident, "boot_device"))

    @when(index, "PUT", body=BOOT_DEVICE, status=204)
    def put(self, call: ApiCall, ident: str) -> Response:
        override = BOOT_DEVICE.parse(call.body, call.version)
        self._order(call.caller, ident, "set_boot_device", **override)
        return no_content()

    @expose("GET")
    def supported(self, call: ApiCall, ident: str) -> Response:
        devices = self._ask(call.caller, ident, "supported_boot_devices")
        return ok({"supported_boot_devices": devices})


class ManagementController(_BmcController):
    def __init__(self, management: NodeManagement) -> None:
        super().__init__(management)
        self.boot_device = BootDeviceController(management)
        self.indicators = IndicatorsController(management)

    @expose("PUT", since=(1, 29), status=204)
    def inject_nmi(self, call: ApiCall, ident: str) -> Response:
        self._management.inject_nmi(call.caller, ident, forced=False)
        return no_content()


class ForcedManagementController(_BmcController):
    @expose("PUT", status=204)
    def inject_nmi(self, call: ApiCall, ident: str) -> Response:
        self._management.inject_nmi(call.caller, ident, forced=True)
        return no_content()


class IndicatorsController(_BmcController):
    _value = "indicator"

    @expose("GET", query=Object(extra=True))
    def index(self, call: ApiCall, ident: str) -> Response:
        found = self._ask(call.caller, ident, "indicators")
        return ok({"indicators": shown_indicators(found, ident, call)})

    @expose("GET")
    def _item(self, call: ApiCall, ident: str, indicator: str) -> Response:
        return ok({"state": self._ask(call.caller, ident, "indicator_state", **_split(indicator))})

    @when(_item, "PUT", body=INDICATOR, status=204)
    def put(self, call: ApiCall, ident: str, indicator: str) -> Response:
        state = INDICATOR.parse(call.body, call.version)
        self._order(call.caller, ident, "set_indicator_state", **_split(indicator), **state)
        return no_content()


class ConsoleController(_BmcController):
    def show(self, call: ApiCall, ident: str) -> Response:
        return ok(self._ask(call.caller, ident, "console"))

    index = expose("GET")(show)

    @when(index, "PUT", body=_CONSOLE, status=202)
    def put(self, call: ApiCall, ident: str) -> Response:
        self._order(call.caller, ident, "set_console", **_CONSOLE.parse(call.body, call.version))
        return accepted(location=call.url("nodes", ident, "states", "console"))


class MediaController(_BmcController):
    @expose("GET", since=(1, 93))
    def index(self, call: ApiCall, ident: str) -> Response:
        return ok(mask_secrets(self._ask(call.caller, ident, "virtual_media")))

    @when(index, "POST", since=(1, 89), body=_MEDIA, status=204)
    def insert(self, call: ApiCall, ident: str) -> Response:
        kind, url, keep_copy = parse_media(call.body, call.version)
        self._management.insert_media(call.caller, ident, kind, url, keep_copy=keep_copy)
        return no_content()

    @when(index, "DELETE", since=(1, 89), query=EJECT, status=204)
    def eject(self, call: ApiCall, ident: str) -> Response:
        types = (call.query | EJECT.parse(call.body, call.version)).get("device_types")
        self._order(call.caller, ident, "eject_media", media_types=types or None)
        return no_content()


class PassthruController(Controller):
    """The vendor's method is named in the path or in the query."""

    _value = "method"

    def __init__(self, methods: Handler, run: Handler) -> None:
        def by_query(call: ApiCall, owner: str) -> Response:
            return run(call, owner, call.query["method"])

        query = Object(Field("method", Text(min_length=1), required=True))
        super().__init__(*(Route(verb, by_query, query=query) for verb in PASSTHRU_VERBS))
        self._item = Controller(*(Route(verb, run) for verb in PASSTHRU_VERBS))
        self.methods = Controller(Route("GET", methods))


def node_passthru(management: NodeManagement) -> PassthruController:
    def methods(call: ApiCall, ident: str) -> Response:
        return ok(management.ask(call.caller, ident, "passthru_methods"))

    def run(call: ApiCall, ident: str, name: str) -> Response:
        arguments = _PASSTHRU_ARGUMENTS.parse(call.body, call.version)
        outcome = management.passthru(
            call.caller, ident, name=name, http_method=call.request.method, arguments=arguments
        )
        return accepted() if outcome["async"] else ok(outcome["result"])

    return PassthruController(methods, run)


def shown_indicators(found: list[Any], ident: str, call: Call) -> list[Any]:
    for indicator in found:
        name = indicator["name"] = f"{indicator['name']}@{indicator['component']}"
        indicator["links"] = call.links("nodes", ident, "management", "indicators", name)
    return found


def parse_media(body: Any, version: Version) -> tuple[str, str, bool]:
    """The device, the image, and whether to serve the image from here."""
    media = _MEDIA.parse(body, version)
    if media["image_download_source"] == "swift":
        raise NotBuilt(
            "baremetal-ha does not use Swift. Set image_download_source to 'local' to have "
            "the image served from here, or to 'http' to have the BMC fetch it."
        )
    return media["device_type"], media["image_url"], media["image_download_source"] == "local"


def _split(indicator: str) -> dict[str, str]:
    name, at, component = indicator.partition("@")
    if not at:
        raise Invalid(f"An indicator is named as NAME@COMPONENT, not as {quoted(indicator)}.")
    return {"name": name, "component": component}
