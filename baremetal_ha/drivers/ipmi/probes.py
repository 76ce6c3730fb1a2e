"""Polls the power of IPMI BMCs, each over one session that gives way to any other login."""

import asyncio
import math
import resource
import socket
import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Final

from baremetal_ha.drivers.bmc.errors import NoAnswer
from baremetal_ha.drivers.bmc.probing import Backoff, addresses_of
from baremetal_ha.drivers.context import DriverContext
from baremetal_ha.drivers.ipmi import rmcp
from baremetal_ha.drivers.ipmi.access import ROLES, Access
from baremetal_ha.drivers.ipmi.chassis import CHASSIS_STATUS, SYSTEM_GUID, identity_in, power_in
from baremetal_ha.drivers.ipmi.sessions import Sessions
from baremetal_ha.model.power import PowerReading

# A BMC ends a session that has been idle for about a minute.
KEPT_SECONDS: Final = 40
# Only a login shows that the password and the role are still good.
RENEW_AFTER: Final = 300
# As a share of the timeout. A BMC says nothing to a session that it has forgotten.
FORGOTTEN_AFTER: Final = 0.2


@dataclass
class _Login:
    access: Access
    session: rmcp.Session
    identity: str | None
    renew_at: float


@dataclass
class _History:
    backoff: Backoff = field(default_factory=Backoff)
    asked_at: float = -math.inf


class Probes:
    def __init__(self, context: DriverContext) -> None:
        self._timeout: float = context.conf.ipmi.command_timeout
        self._sessions = context.shared(Sessions)
        self._sessions.make_room = self._log_out
        self._histories = defaultdict[str, _History](_History)
        self._lock = threading.Lock()
        self._kept: dict[str, _Login] = {}
        # Each has a socket, and the APIs and recoveries need theirs.
        self._most_kept = resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 8

    async def poll(
        self, access: Access, patience: float | None, *, protected: bool
    ) -> PowerReading | None:
        # Ordinary readings keep such a session open, and a fence then needs no login.
        if protected and self._sessions.has_idle(access):
            return None
        history = self._histories[access.name]
        if self._sessions.throttle(access).paused or history.backoff.skips():
            return None
        if not protected and (wait := self._sessions.book_turn(access)):
            await asyncio.sleep(wait)
        reading = None
        try:
            async with asyncio.timeout(min(patience or math.inf, self._timeout)):
                reading = await self._read(access, history)
        except rmcp.WrongCredentials:
            self._sessions.throttle(access).refused()
        except rmcp.LoginFailed:
            pass
        except OSError as error:
            raise NoAnswer(f"BMC {access.name} gave no answer.") from error
        finally:
            history.backoff.note(worked=reading is not None)
        return reading

    def close(self) -> None:
        self._most_kept = 0
        for name in list(self._kept):
            self._log_out(name)

    async def _read(self, access: Access, history: _History) -> PowerReading | None:
        now = time.monotonic()
        # A BMC has few sessions, so none is kept unless the next probe is likely to find it alive.
        often, history.asked_at = now - history.asked_at < KEPT_SECONDS, now
        login = self._take(access.name)
        if login and login.access == access and now < login.renew_at:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._timeout * FORGOTTEN_AFTER):
                    return await self._ask(login, history, keep=True)
        elif login:
            login.session.close()
        return await self._ask(await self._log_in(access), history, keep=often)

    async def _ask(self, login: _Login, history: _History, *, keep: bool) -> PowerReading | None:
        power = None
        try:
            power = power_in(_data(await login.session.ask(CHASSIS_STATUS)))
        finally:
            if power and keep and self._keep(login):
                loop = asyncio.get_running_loop()
                loop.call_later(KEPT_SECONDS, self._expire, login.access.name, history.asked_at)
            else:
                login.session.close()
        return PowerReading(power, login.identity) if power else None

    async def _log_in(self, access: Access) -> _Login:
        for suite in self._sessions.suites(access):
            with suppress(rmcp.SuiteRefused):
                try:
                    login = await _open(access, suite, access.role or ROLES["ADMINISTRATOR"])
                except rmcp.RoleRefused:
                    if access.role:
                        raise
                    login = await _open(access, suite, ROLES["OPERATOR"])
                self._sessions.note_login(access, suite)
                return login
        raise rmcp.LoginFailed

    def _keep(self, login: _Login) -> bool:
        with self._lock:
            has_room = len(self._kept) < self._most_kept
            return has_room and self._kept.setdefault(login.access.name, login) is login

    def _take(self, name: str) -> _Login | None:
        with self._lock:
            return self._kept.pop(name, None)

    def _expire(self, name: str, asked_at: float) -> None:
        if self._histories[name].asked_at == asked_at:
            self._log_out(name)

    def _log_out(self, name: str) -> None:
        if login := self._take(name):
            login.session.close()


async def _open(access: Access, suite: int, role: int) -> _Login:
    family, address = (await addresses_of(access.host, access.port))[0]
    link = socket.socket(family, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
    session = rmcp.Session(link, suite)
    try:
        link.connect(address)
        await session.log_in(access, role)
        identity = identity_in(_data(await session.ask(SYSTEM_GUID)))
    except BaseException:
        session.close()
        raise
    return _Login(access, session, identity, time.monotonic() + RENEW_AFTER)


def _data(answer: bytes) -> bytes:
    """Nothing if the completion code is a refusal."""
    return b"" if answer[0] else answer[1:]
