"""A BMC that answers reads from a recording of a real one, and guesses at what writes do."""

import json
import lzma
import socket
import threading
from pathlib import Path
from urllib.parse import unquote, urlsplit

from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.sim.rack.redfish import http
from baremetal_ha.sim.rack.redfish.http import ROOT, Refusal, Reply, Request

MAX_BYTES = 256 * 2**20
_OFF = ("ForceOff", "GracefulShutdown", "Off")


def load_recording(path: Path) -> JsonObject:
    """One JSON object, from path to page. A name that ends in .xz says that it is compressed."""
    try:
        with lzma.open(path) if path.suffix == ".xz" else path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"it holds more than {MAX_BYTES >> 20} MiB")
        pages = json.loads(content)
    except (OSError, EOFError, lzma.LZMAError, ValueError, RecursionError) as error:
        raise Invalid(f"Cannot read the recording {path}: {error}.") from None
    if not isinstance(pages, dict) or ROOT not in map(_key, pages):
        raise Invalid(f"{path} is no recording of a BMC: it has no page {ROOT}.")
    return pages


def _key(path: object) -> str:
    """Recordings that were once folders spell paths as a file system lets them."""
    return unquote(urlsplit(str(path)).path).rstrip("/").replace(":", "_").lower()


def _merge(page: JsonObject, change: JsonObject) -> None:
    for name, value in change.items():
        if isinstance(value, dict) and isinstance(page.get(name), dict):
            _merge(page[name], value)
        else:
            page[name] = value


class RecordedBmc:
    """Any password is right. A write is checked against the values that the recording allows."""

    def __init__(self, pages: JsonObject) -> None:
        self.url = ""
        self.writes: list[tuple[str, str, JsonObject]] = []
        self._lock = threading.Lock()
        # A further page of a collection differs from the first only in its query.
        self._further = {path: page for path, page in pages.items() if "?" in path}
        self._pages = {
            _key(path): page
            for path, page in pages.items()
            if isinstance(page, dict) and "?" not in path
        }
        self._pending: list[tuple[JsonObject, JsonObject]] = []

    def page(self, link: object) -> JsonObject:
        """By its path, or by a link to it. Empty if it was not recorded."""
        return self._pages.get(_key(link.get("@odata.id") if isinstance(link, dict) else link), {})

    @property
    def hosts(self) -> list[JsonObject]:
        listed = self.page(self.page(ROOT).get("Systems")).get("Members") or ()
        systems = [system for system in map(self.page, listed) if system]
        return [system for system in systems if system.get("Boot")] or systems

    def driver_info(self, system: JsonObject) -> JsonObject:
        return {
            "redfish_address": self.url,
            "redfish_system_id": system["@odata.id"],
            "redfish_username": "admin",
            "redfish_password": "simulated",
        }

    def serve(self, connection: socket.socket) -> None:
        http.converse(connection, self._answer)

    def _answer(self, request: Request) -> Reply:
        key = _key(request.path)
        if request.method == "POST" and key.endswith("/sessions"):
            headers = {"X-Auth-Token": "recorded", "Location": f"{request.path}/recorded"}
            return Reply({"Id": "recorded"}, 201, headers)
        if request.method == "DELETE" and key.endswith("/sessions/recorded"):
            return Reply()
        with self._lock:
            if request.method != "GET":
                self.writes.append((request.method, request.path, request.body))
            if request.method == "POST":
                return self._act(request)
            if key not in self._pages:
                raise http.missing(request)
            if request.method == "GET":
                page = self._further.get(f"{request.path}?{request.query}", self._pages[key])
                return Reply(page=json.dumps(page).encode())
            if request.method == "PATCH":
                self._patch(key, request.body)
            return Reply()

    def _patch(self, key: str, change: JsonObject) -> None:
        page = self._pages[key]
        owners = [
            each
            for each in self._pages.values()
            if self.page((each.get("@Redfish.Settings") or {}).get("SettingsObject")) is page
        ]
        allowed = (owners[0] if owners else page).get("Boot") or {}
        for name, value in (change.get("Boot") or {}).items():
            if listed := allowed.get(f"{name}@Redfish.AllowableValues"):
                http.one_of(name, value, listed)
        _merge(page, change)
        self._pending += [(owner, change) for owner in owners]

    def _act(self, request: Request) -> Reply:
        service, key = self.page(self.page(ROOT).get("UpdateService")), _key(request.path)
        if key in (_key(service.get(name)) for name in ("HttpPushUri", "MultipartHttpPushUri")):
            return Reply(status=202)
        for page in self._pages.values():
            actions = page.get("Actions")
            for name, action in actions.items() if isinstance(actions, dict) else ():
                if isinstance(action, dict) and _key(action.get("target")) == key:
                    self._check(action, request)
                    self._carry_out(page, name, request.body)
                    return Reply()
        raise Refusal(404, "ActionNotSupported", "The recording has no such action.")

    def _check(self, action: JsonObject, request: Request) -> None:
        described = self.page(action.get("@Redfish.ActionInfo")).get("Parameters") or ()
        parameters = {each.get("Name"): each for each in described}
        for name in (name for name, each in parameters.items() if each.get("Required")):
            request.require(name)
        for name, value in request.body.items():
            allowed = action.get(f"{name}@Redfish.AllowableValues")
            allowed = allowed or parameters.get(name, {}).get("AllowableValues")
            for each in value if isinstance(value, list) else [value]:
                if allowed and name != "Image":
                    http.one_of(name, each, allowed)

    def _carry_out(self, page: JsonObject, action: str, body: JsonObject) -> None:
        if action == "#ComputerSystem.Reset" and body.get("ResetType") != "Nmi":
            power = "Off" if body.get("ResetType") in _OFF else "On"
            cases = map(self.page, (page.get("Links") or {}).get("Chassis") or ())
            for part in (page, *(case for case in cases if "PowerState" in case)):
                part["PowerState"] = power
            while power == "On" and self._pending:
                _merge(*self._pending.pop(0))
        elif action.endswith(("InsertMedia", "EjectMedia")):
            page.update(Inserted=action.endswith("InsertMedia"), Image=body.get("Image"))
