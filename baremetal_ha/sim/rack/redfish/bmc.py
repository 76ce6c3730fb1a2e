import socket
import ssl
import threading
import time
from collections import Counter
from pathlib import PurePosixPath

from baremetal_ha.sim.rack.machine import Machine
from baremetal_ha.sim.rack.redfish import events, http, parts
from baremetal_ha.sim.rack.redfish.accounts import Accounts
from baremetal_ha.sim.rack.redfish.bios import Bios
from baremetal_ha.sim.rack.redfish.firmware import Firmware
from baremetal_ha.sim.rack.redfish.http import ROOT, Refusal, Reply, Request, Routes, link
from baremetal_ha.sim.rack.redfish.manager import Manager
from baremetal_ha.sim.rack.redfish.media import VirtualMedia
from baremetal_ha.sim.rack.redfish.sessions import SESSIONS, Sessions
from baremetal_ha.sim.rack.redfish.storage import Storage
from baremetal_ha.sim.rack.redfish.system import System
from baremetal_ha.sim.rack.redfish.tasks import Tasks

SERVICES = ("Systems", "Managers", "Chassis", "Registries", "UpdateService", "EventService")
WEAK_ETAG = 'W/"7"'
IF_MATCH = {"weak": WEAK_ETAG, "strong": '"7"', "absent": None, "empty": None}


class RedfishBmc:
    """Routes a request to its resource, with the faults that can strike any request."""

    def __init__(self, machine: Machine, tls: ssl.SSLContext | None) -> None:
        self._machine = machine
        self._tls = tls
        self._lock = threading.Lock()
        self.requests: Counter[tuple[str, str]] = Counter()
        self.if_matches: list[str | None] = []
        self.sessions = Sessions(machine)
        self.tasks = Tasks(machine)
        self.firmware = Firmware(machine, self.tasks)
        self.system = System(machine, self.firmware.versions)
        self.manager = Manager(machine, self.firmware.versions)
        self.bios = Bios(machine)
        self.storage = Storage(machine, self.tasks)
        self.routes: Routes = {
            ("GET", ROOT): self._show_root,
            **self.system.routes(),
            **self.sessions.routes(),
            **Accounts(machine, self.sessions).routes(),
            **self.tasks.routes(),
            **self.firmware.routes(),
            **self.manager.routes(),
            **self.bios.routes(),
            **self.storage.routes(),
            **events.routes(machine),
            **VirtualMedia(machine).routes(),
        }

    def serve(self, connection: socket.socket) -> None:
        if self._tls is None:
            http.converse(connection, self._answer)
            return
        with self._tls.wrap_socket(connection.dup(), server_side=True) as secured:
            http.converse(secured, self._answer)

    def _answer(self, request: Request) -> Reply:
        try:
            return self._take(request)
        except Refusal as refusal:
            if not self._machine.quirks.plain_errors:
                raise
            return Reply({"error": str(refusal)}, refusal.reply.status)

    def _take(self, request: Request) -> Reply:
        quirks = self._machine.quirks
        with self._lock:
            self.requests[request.method, request.path] += 1
        if not self._machine.bmc_answers or (quirks.silent_during_flash and self.firmware.flashing):
            raise http.Silence
        if quirks.drops_reused_connections and request.connection_reused:
            raise http.HangUp
        time.sleep(quirks.latency)
        with self._lock:
            self.sessions.admit(request)
            if request.method == "GET":
                return self._read(request)
            if request.path.startswith(SESSIONS):
                return self._route(request)
            return self._command(request)

    def _read(self, request: Request) -> Reply:
        quirks = self._machine.quirks
        if quirks.use("failing_reads"):
            raise Refusal(500, "InternalError", "The request failed due to an internal error.")
        reply = self._route(request)
        if quirks.if_match != "anything":
            reply.headers["ETag"] = "" if quirks.if_match == "empty" else WEAK_ETAG
        return reply

    def _command(self, request: Request) -> Reply:
        quirks = self._machine.quirks
        if quirks.use("lost_requests"):
            raise http.HangUp
        if quirks.use("not_ready_replies"):
            raise Refusal(500, "IDRAC.2.8.SYS518", "The BMC is not ready. Retry the operation.")
        if request.method == "PATCH":
            sent = request.headers.get("If-Match")
            self.if_matches.append(sent)
            if sent != IF_MATCH.get(quirks.if_match, sent):
                raise Refusal(412, "PreconditionFailed", "The ETag does not match.")
        reply = self._route(request)
        if quirks.use("lost_replies"):
            raise http.HangUp
        return reply

    def _route(self, request: Request) -> Reply:
        if handler := self.routes.get((request.method, request.path)):
            return handler(request)
        for (method, pattern), handler in self.routes.items():
            if method == request.method and PurePosixPath(request.path).match(pattern):
                return handler(request)
        described = parts.describe(self._machine, self.firmware.versions)
        if request.method == "GET" and request.path in described:
            return described[request.path]
        raise http.missing(request)

    def _show_root(self, _: Request) -> Reply:
        links = {name: link(f"{ROOT}/{name}") for name in SERVICES}
        links["AccountService"] = link(f"{ROOT}/AccountService")
        links["Tasks"] = link(f"{ROOT}/TaskService")
        if self._machine.quirks.offers_sessions:
            links["SessionService"] = link(f"{ROOT}/SessionService")
            links["Links"] = {"Sessions": link(SESSIONS)}
        return http.resource(ROOT, "ServiceRoot.v1_9_0", RedfishVersion="1.11.0", **links)
