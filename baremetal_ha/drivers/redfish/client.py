"""Logins to Redfish services, kept for as long as they are used."""

import asyncio
import base64
import contextlib
import json
import math
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Final
from urllib.request import getproxies

import requests
from requests.utils import get_environ_proxies, requote_uri, select_proxy
from sushy.exceptions import AccessError, HTTPError, SushyError

from baremetal_ha.conf import Config
from baremetal_ha.drivers.bmc.errors import NoAnswer, NotSent
from baremetal_ha.drivers.bmc.locks import URGENT_PATIENCE, CommandLocks
from baremetal_ha.drivers.bmc.logins import LoginThrottle
from baremetal_ha.drivers.bmc.probing import Backoff
from baremetal_ha.drivers.context import DriverContext
from baremetal_ha.drivers.redfish import plain_get
from baremetal_ha.drivers.redfish.access import Service
from baremetal_ha.drivers.redfish.documents import dig, link
from baremetal_ha.drivers.redfish.transport import (
    Call,
    ConnectionDropped,
    Credential,
    Transport,
    local_path,
)
from baremetal_ha.model.errors import BmcError
from baremetal_ha.model.json import JsonObject
from baremetal_ha.outbound.guard import AddressGuard

LOGOUT_TIMEOUT: Final = 2.0
IDLE_SECONDS: Final = 1800
# For a service with many systems, such as a blade enclosure's.
POLLS_AT_ONCE: Final = 8
# iLO refuses a password with this message and status 400.
BAD_LOGIN: Final = "UnauthorizedLoginAttempt"


@dataclass(frozen=True)
class _Login:
    credential: Credential = field(default_factory=Credential)
    is_session: bool = False
    path: str | None = None


class Client:
    def __init__(self, service: Service, conf: Config) -> None:
        self.service = service
        self.used_at = time.monotonic()
        # The service's only system, once it is known.
        self.only_system: str | None = None
        address_guard = AddressGuard(conf) if service.guarded else None
        self._transport = Transport(service, conf.redfish.connect_timeout, address_guard)
        self._throttle = LoginThrottle(service.name, conf.redfish.refused_login_interval)
        self._login: _Login | None = None
        self._logging_in = threading.Lock()
        # A fence does not wait for a login that hangs, so there can be two at once, but no more.
        self._logging_in_urgently = threading.Lock()
        self._choosing = threading.Lock()
        self._power_read_timeout: float = conf.redfish.power_read_timeout
        self._polls: dict[asyncio.AbstractEventLoop, asyncio.Semaphore] = {}
        self._poll_backoff, self._read_backoff = Backoff(), Backoff()

    def request(self, call: Call, check_lease: Callable[[], None]) -> requests.Response:
        self._throttle.check()
        login = self._log_in(call)
        try:
            return self._exchange(call, login, check_lease)
        except AccessError as refusal:
            if not login.is_session:
                raise
            # Some BMCs answer an expired token with 403. The session may be alive, though.
            self._forget(login, log_out=refusal.status_code == 403)
        return self._exchange(call, self._log_in(call), check_lease)

    @property
    def login_headers(self) -> Mapping[str, str] | None:
        """Those of the present login, if there is one and the BMC has not refused it."""
        login = self._login
        return login.credential.headers if login else None

    async def poll(self, path: str | None, patience: float | None) -> JsonObject | None:
        """A system, if one plain GET with the present login gives it. Else use `request`."""
        if self.service.guarded:
            return None  # Only the transport has the address guard.
        loop = asyncio.get_running_loop()
        if loop not in self._polls:
            self._polls[loop] = asyncio.Semaphore(POLLS_AT_ONCE)
        async with self._polls[loop]:
            path, login = path or self.only_system, self._login or self._login_without_session()
            if not (path and login) or self._throttle.paused or self._poll_backoff.skips():
                return None
            system = None
            try:
                async with asyncio.timeout(min(patience or math.inf, self._power_read_timeout)):
                    target, headers = requote_uri(local_path(path)), login.credential.headers
                    system = self._document(
                        login, *await plain_get.get(self.service, target, headers)
                    )
            except OSError as error:
                raise NoAnswer(f"BMC {self.service.name} gave no answer.") from error
            finally:
                self._poll_backoff.note(worked=bool(system))
            return system

    def read_plainly(self, path: str) -> JsonObject | None:
        """Like `poll`, for any resource and on the caller's thread. `request` explains failures."""
        login = self._login or self._login_without_session()
        if login is None or self._throttle.paused or self._read_backoff.skips():
            return None
        target, headers, document = requote_uri(local_path(path)), login.credential.headers, None
        with contextlib.suppress(OSError, ValueError):
            answer = plain_get.get_now(self.service, target, headers, self._power_read_timeout)
            document = self._document(login, *answer)
        self._read_backoff.note(worked=document is not None)
        return document

    def _document(self, login: _Login, status: int, body: bytes) -> JsonObject | None:
        if status == 401:
            self._forget(login, log_out=False)
            if not login.is_session:
                self._throttle.refused()
        if status != 200:
            return None
        self._throttle.accepted()
        try:
            document = json.loads(body)
        except (ValueError, RecursionError):
            return None
        return document if isinstance(document, dict) else None

    def close(self) -> None:
        if self._login:
            self._forget(self._login, log_out=True)

    def _exchange(
        self, call: Call, login: _Login, check_lease: Callable[[], None]
    ) -> requests.Response:
        if call.method != "GET":
            check_lease()
        try:
            response = self._send(call, login.credential)
        except AccessError as refusal:
            if refusal.status_code == 401 and not login.is_session:
                # Next time, look for a session service again.
                self._forget(login, log_out=False)
                raise self._throttle.refused() from None
            raise
        self._throttle.accepted()
        return response

    def _send(self, call: Call, credential: Credential) -> requests.Response:
        try:
            return self._transport.exchange(call, credential)
        except ConnectionDropped:
            if call.method != "GET":
                raise
            return self._transport.exchange(call, credential)

    def _log_in(self, call: Call) -> _Login:
        if login := self._login:
            return login
        lock = self._take_login_lock(call)
        try:
            self._throttle.check()
            new = self._login or self._choose_login(call.timeout)
            with self._choosing:
                self._login = login = self._login or new
        finally:
            lock.release()
        if new is not login:
            self._log_out(new)
        return login

    def _take_login_lock(self, call: Call) -> "threading.Lock":
        if self._logging_in.acquire(timeout=URGENT_PATIENCE if call.urgent else call.timeout):
            return self._logging_in
        if call.urgent and self._logging_in_urgently.acquire(timeout=call.timeout):
            return self._logging_in_urgently
        raise NotSent(f"BMC {self.service.name} has not yet answered a login.")

    def _choose_login(self, timeout: float) -> _Login:
        if login := self._login_without_session() or self._open_session(timeout):
            return login
        if self.service.auth_type == "session":
            name = self.service.name
            raise BmcError(f"BMC {name} offers no sessions. Use the auth type basic.")
        return self._basic_login()

    def _login_without_session(self) -> _Login | None:
        if self.service.username is None:
            return _Login()
        return self._basic_login() if self.service.auth_type == "basic" else None

    def _basic_login(self) -> _Login:
        secret = base64.b64encode(f"{self.service.username}:{self.service.password}".encode())
        return _Login(Credential({"Authorization": f"Basic {secret.decode()}"}))

    def _open_session(self, timeout: float) -> _Login | None:
        service = self.service
        body = {"UserName": service.username, "Password": service.password}
        try:
            sessions = self._find_sessions(timeout)
            if sessions is None:
                return None
            response = self._send(Call("POST", sessions, timeout, body), Credential())
        except AccessError:
            raise self._throttle.refused() from None
        except HTTPError as refusal:
            if BAD_LOGIN in f"{refusal} {refusal.body}":
                raise self._throttle.refused() from None
            # Such as 503 from a BMC whose sessions other programs have used up.
            if service.auth_type == "session":
                raise
            return None
        except NoAnswer as error:
            raise NotSent(str(error)) from None
        token = response.headers.get("X-Auth-Token")
        if not token:
            return None
        path = response.headers.get("Location")
        with contextlib.suppress(ValueError):
            path = path or link(response.json())
        return _Login(Credential({"X-Auth-Token": token}), is_session=True, path=path)

    def _find_sessions(self, timeout: float) -> str | None:
        usual = f"{self.service.root}/SessionService/Sessions"
        try:
            root = self._send(Call("GET", f"{self.service.root}/", timeout), Credential()).json()
        except AccessError:
            return usual
        return link(root, "Links", "Sessions") or (usual if dig(root, "SessionService") else None)

    def _forget(self, login: _Login, *, log_out: bool) -> None:
        if self._login is not login:
            return
        self._login = None
        if log_out:
            self._log_out(login)

    def _log_out(self, login: _Login) -> None:
        if login.path:
            with contextlib.suppress(BmcError, SushyError):
                self._send(Call("DELETE", login.path, LOGOUT_TIMEOUT), login.credential)


class Clients:
    """A client is logged out when nobody uses it any more, and when the service stops."""

    def __init__(self, context: DriverContext) -> None:
        self.locks = CommandLocks()
        self._conf = context.conf
        self._clients: dict[Service, Client] = {}
        self._users: dict[str, Service] = {}
        self._lock = threading.Lock()
        self._swept_at = time.monotonic()
        self._any_proxy = bool(getproxies())
        self._logouts = ThreadPoolExecutor(32, "redfish-logout")

    def proxied(self, service: Service) -> bool:
        url = f"{service.scheme}://{service.name}"
        return self._any_proxy and bool(select_proxy(url, get_environ_proxies(url)))

    def get(self, service: Service, user: str | None = None) -> Client:
        """`user` names a node or an outlet, whose earlier settings are thereby given up."""
        now = time.monotonic()
        with self._lock:
            if user:
                earlier, self._users[user] = self._users.get(user), service
                if earlier and earlier != service and earlier not in self._users.values():
                    self._logouts.submit(self._clients.pop(earlier).close)
            if service not in self._clients:
                self._clients[service] = Client(service, self._conf)
            client = self._clients[service]
            client.used_at = now
            if now - self._swept_at > IDLE_SECONDS:
                self._sweep(now)
            return client

    def close(self) -> None:
        with self._lock:
            logouts = [self._logouts.submit(client.close) for client in self._clients.values()]
        wait(logouts, LOGOUT_TIMEOUT)
        self._logouts.shutdown(wait=False, cancel_futures=True)

    def _sweep(self, now: float) -> None:
        self._swept_at = now
        for service, client in list(self._clients.items()):
            if now - client.used_at > IDLE_SECONDS:
                self._logouts.submit(self._clients.pop(service).close)
        self._users = {user: used for user, used in self._users.items() if used in self._clients}
