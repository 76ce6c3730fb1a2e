"""Routes that ask a node's BMC now: boot device, NMI, indicators, console, media and passthru."""

from typing import Final

from baremetal_ha.api.baremetal.node_ident import node_ident, node_route
from baremetal_ha.api.call import ApiCall, Response, accepted, no_content, ok
from baremetal_ha.api.fields import Field, Object, quoted
from baremetal_ha.api.routing import Handler, Route, route
from baremetal_ha.api.types import Bool, Choice, JsonObject, ListOf, Text
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.drivers.interfaces.management import BootDevice
from baremetal_ha.inventory.node_management import NodeManagement
from baremetal_ha.model.errors import Invalid, NotBuilt
from baremetal_ha.model.masking import mask_secrets
from baremetal_ha.policy.enforcer import Policy

_BOOT_DEVICE: Final = Object(
    Field("boot_device", Choice(*BootDevice), required=True, attribute="device"),
    Field("persistent", Bool(), default=False),
)
_INDICATOR: Final = Object(Field("state", Text(), required=True))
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
_EJECT: Final = Object(Field("device_types", ListOf(_MEDIA_TYPE)))
_PASSTHRU_ARGUMENTS: Final = Field("body", JsonObject())


class NodeManagementController:
    def __init__(self, management: NodeManagement) -> None:
        self._ask = management.ask
        self._order = management.order
        self._insert_media = management.insert_media
        self._management = management

    @node_route("GET", "/management/boot_device")
    def boot_device(self, call: ApiCall, ident: str) -> Response:
        return ok(self._ask(call.caller, ident, "boot_device"))

    @node_route("GET", "/management/boot_device/supported")
    def supported_boot_devices(self, call: ApiCall, ident: str) -> Response:
        devices = self._ask(call.caller, ident, "supported_boot_devices")
        return ok({"supported_boot_devices": devices})

    @node_route("PUT", "/management/boot_device", body=_BOOT_DEVICE, status=204)
    def set_boot_device(self, call: ApiCall, ident: str) -> Response:
        override = _BOOT_DEVICE.parse(call.body, call.version)
        self._order(call.caller, ident, "set_boot_device", **override)
        return no_content()

    @node_route("PUT", "/management/inject_nmi", since=(1, 29), status=204)
    def inject_nmi(self, call: ApiCall, ident: str) -> Response:
        self._management.inject_nmi(call.caller, ident, forced=False)
        return no_content()

    @node_route("PUT", "/forced/management/inject_nmi", status=204)
    def force_nmi(self, call: ApiCall, ident: str) -> Response:
        self._management.inject_nmi(call.caller, ident, forced=True)
        return no_content()

    @node_route("GET", "/management/indicators", query=Object(extra=True))
    def indicators(self, call: ApiCall, ident: str) -> Response:
        found = self._ask(call.caller, ident, "indicators")
        for indicator in found:
            name = indicator["name"] = f"{indicator['name']}@{indicator['component']}"
            indicator["links"] = call.links("nodes", ident, "management", "indicators", name)
        return ok({"indicators": found})

    @node_route("GET", "/management/indicators/{indicator}")
    def indicator(self, call: ApiCall, ident: str, indicator: str) -> Response:
        return ok({"state": self._ask(call.caller, ident, "indicator_state", **_split(indicator))})

    @node_route("PUT", "/management/indicators/{indicator}", body=_INDICATOR, status=204)
    def set_indicator(self, call: ApiCall, ident: str, indicator: str) -> Response:
        state = _INDICATOR.parse(call.body, call.version)
        self._order(call.caller, ident, "set_indicator_state", **_split(indicator), **state)
        return no_content()

    @node_route("GET", "/states/console")
    def console(self, call: ApiCall, ident: str) -> Response:
        return ok(self._ask(call.caller, ident, "console"))

    # Ironic answers here too by an accident of its routing, and Tempest's client relies on it.
    @route("GET", "/v1/nodes/states/console/{node_ident}")
    def console_by_suffix(self, call: ApiCall, ident: str) -> Response:
        return self.console(call, ident)

    @node_route("PUT", "/states/console", body=_CONSOLE, status=202)
    def set_console(self, call: ApiCall, ident: str) -> Response:
        self._order(call.caller, ident, "set_console", **_CONSOLE.parse(call.body, call.version))
        return accepted(location=call.url("nodes", ident, "states", "console"))

    @node_route("GET", "/vmedia", since=(1, 93))
    def media(self, call: ApiCall, ident: str) -> Response:
        return ok(mask_secrets(self._ask(call.caller, ident, "virtual_media")))

    @node_route("POST", "/vmedia", since=(1, 89), body=_MEDIA, status=204)
    def insert_media(self, call: ApiCall, ident: str) -> Response:
        media = _MEDIA.parse(call.body, call.version)
        source = media["image_download_source"]
        if source == "swift":
            raise NotBuilt(
                "baremetal-ha does not use Swift. Set image_download_source to 'local' to have "
                "the image served from here, or to 'http' to have the BMC fetch it."
            )
        self._insert_media(
            call.caller, ident, media["device_type"], media["image_url"], keep_copy=source != "http"
        )
        return no_content()

    @node_route("DELETE", "/vmedia", since=(1, 89), query=_EJECT, status=204)
    def eject_media(self, call: ApiCall, ident: str) -> Response:
        types = (call.query | _EJECT.parse(call.body, call.version)).get("device_types")
        self._order(call.caller, ident, "eject_media", media_types=types or None)
        return no_content()

    @node_route("GET", "/vendor_passthru/methods")
    def passthru_methods(self, call: ApiCall, ident: str) -> Response:
        return ok(self._ask(call.caller, ident, "passthru_methods"))

    def passthru(self, call: ApiCall, ident: str, name: str | None = None) -> Response:
        outcome = self._management.passthru(
            call.caller,
            node_ident(call, ident),
            name=name or call.query["method"],
            http_method=call.request.method,
            arguments=_PASSTHRU_ARGUMENTS.parse(call.body, call.version),
        )
        return accepted() if outcome["async"] else ok(outcome["result"])


def _split(indicator: str) -> dict[str, str]:
    name, at, component = indicator.partition("@")
    if not at:
        raise Invalid(f"An indicator is named as NAME@COMPONENT, not as {quoted(indicator)}.")
    return {"name": name, "component": component}


def passthru_routes(owner_path: str, handler: Handler) -> list[Route]:
    """The vendor's method is named in the path or in the query."""
    by_query = Object(Field("method", Text(min_length=1), required=True))
    return [
        Route(method, f"{owner_path}/vendor_passthru{suffix}", handler, query=query)
        for method in ("GET", "POST", "PUT", "PATCH", "DELETE")
        for suffix, query in (("", by_query), ("/{method}", Object()))
    ]


def controllers(runtime: Runtime, policy: Policy) -> list[object]:
    controller = NodeManagementController(NodeManagement(runtime, policy))
    return [controller, *passthru_routes("/v1/nodes/{node_ident}", controller.passthru)]
