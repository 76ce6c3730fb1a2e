from collections.abc import Mapping
from typing import Final

from baremetal_ha.drivers.bmc.fields import Fields, is_url
from baremetal_ha.drivers.interfaces.vendor import Passthru, VendorInterface
from baremetal_ha.drivers.redfish import media
from baremetal_ha.drivers.redfish.bmc import Bmc, connect
from baremetal_ha.drivers.redfish.interface import RedfishInterface
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.errors import NotFound
from baremetal_ha.model.json import JsonObject

# HttpHeaders is left out, since it holds the receiver's secret.
SHOWN: Final = ("Id", "Context", "Protocol", "Destination", "EventTypes")


class RedfishVendor(RedfishInterface, VendorInterface):
    def methods(self) -> Mapping[str, Passthru]:
        return {
            "eject_vmedia": Passthru(
                "Eject all virtual media, or that of boot_device.",
                ("POST",),
                _eject,
                is_async=True,
                harmless=_always,
            ),
            "create_subscription": Passthru(
                "Have the BMC send events to Destination. Optional: Context, Protocol, "
                "EventTypes, HttpHeaders.",
                ("POST",),
                _subscribe,
                harmless=_always,
            ),
            "get_all_subscriptions": Passthru("List the subscriptions.", ("GET",), _list),
            "get_subscription": Passthru("Show the subscription with that id.", ("GET",), _show),
            "delete_subscription": Passthru(
                "Delete the subscription with that id.", ("DELETE",), _unsubscribe, harmless=_always
            ),
        }


def _always(_: JsonObject) -> bool:
    return True


def _eject(task: NodeTask, args: JsonObject) -> None:
    device = Fields(args, "the request").text("boot_device")
    with connect(task) as bmc:
        media.eject(
            bmc,
            [{"cd": "cdrom", "dvd": "cdrom", "usb": "disk"}.get(device, device)]
            if device
            else None,
        )


def _subscribe(task: NodeTask, args: JsonObject) -> JsonObject:
    fields = Fields(args, "the request")
    destination = fields.text("Destination") or ""
    if not is_url(destination):
        raise fields.invalid("Destination", "must be a URL")
    body = {
        "Destination": destination,
        "Protocol": fields.text("Protocol") or "Redfish",
        "Context": fields.text("Context") or "",
        "EventTypes": args.get("EventTypes", ["Alert"]),
        "HttpHeaders": args.get("HttpHeaders") or [],
    }
    for name in ("EventTypes", "HttpHeaders"):
        if not isinstance(body[name], list):
            raise fields.invalid(name, "must be a list")
    with connect(task) as bmc:
        service = bmc.require(bmc.root, "EventService")
        allowed = service.get("EventTypesForSubscription")
        if allowed and any(each not in allowed for each in body["EventTypes"]):
            raise fields.invalid("EventTypes", f"may hold only {', '.join(allowed)}")
        path = bmc.require(service, "Subscriptions")["@odata.id"]
        response = bmc.post(path, {name: value for name, value in body.items() if value != []})
        location = response.headers.get("Location")
        return _shown(bmc.read(location) if location else response.json())


def _list(task: NodeTask, _: JsonObject) -> JsonObject:
    with connect(task) as bmc:
        return _subscriptions(bmc)


def _show(task: NodeTask, args: JsonObject) -> JsonObject:
    with connect(task) as bmc:
        return _shown(bmc.read(_find(bmc, args)))


def _unsubscribe(task: NodeTask, args: JsonObject) -> None:
    with connect(task) as bmc:
        bmc.delete(_find(bmc, args))


def _subscriptions(bmc: Bmc) -> JsonObject:
    return bmc.require(bmc.require(bmc.root, "EventService"), "Subscriptions")


def _find(bmc: Bmc, args: JsonObject) -> str:
    """The id is looked up and never put in a path, where it could name any resource."""
    fields = Fields(args, "the request")
    wanted = fields.text("id")
    if wanted is None:
        raise fields.invalid("id", "is missing")
    for path in bmc.paths(_subscriptions(bmc)):
        if path.rstrip("/").rpartition("/")[2] == wanted:
            return path
    raise NotFound(f"BMC {bmc.name} has no subscription {wanted}.")


def _shown(subscription: JsonObject) -> JsonObject:
    return {name: subscription[name] for name in SHOWN if name in subscription}
