"""Logins to IPMI BMCs, and the pace of commands to each."""

import threading
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Final

from baremetal_ha.drivers.bmc.errors import CredentialsRefused, NotSent
from baremetal_ha.drivers.bmc.locks import CommandLocks
from baremetal_ha.drivers.bmc.logins import LoginThrottle
from baremetal_ha.drivers.context import DriverContext
from baremetal_ha.drivers.ipmi.access import Access
from baremetal_ha.drivers.ipmi.processes import Forker, Process
from baremetal_ha.model.errors import BmcError
from baremetal_ha.model.json import JsonObject
from baremetal_ha.outbound.guard import AddressGuard, AddressRefused

# Shorter than the time after which a process gives up its session, and a BMC too.
REUSE_SECONDS: Final = 15
BAD_CREDENTIALS: Final = ("incorrect password", "unauthorized name", "invalid user", "wrong kg")


class Busy(NotSent):
    """The BMC asks to be tried again."""


@dataclass
class Session:
    process: Process
    idle_since: float = 0
    # Answers that cannot change during a session.
    known: JsonObject = field(default_factory=dict)


class Sessions:
    def __init__(self, context: DriverContext) -> None:
        self.locks = CommandLocks()
        # Ends the session that probes keep with that BMC, which may have no other to give.
        self.make_room: Callable[[str], None] = lambda _: None
        self._options = context.conf.ipmi
        self._address_guard = AddressGuard(context.conf)
        self._forker = Forker()
        self._lock = threading.Lock()
        self._idle: dict[Access, Session] = {}
        self._throttles: dict[Access, LoginThrottle] = {}
        self._working_suites: dict[str, int] = {}
        self._free_at: dict[str, float] = {}

    def pace(self, access: Access) -> None:
        """Wait for the minimum interval. The wait holds no lock, so a fence passes it."""
        time.sleep(self.book_turn(access))

    def book_turn(self, access: Access) -> float:
        """Return the seconds until that turn."""
        with self._lock:
            now = time.monotonic()
            start = max(now, self._free_at.get(access.name, now))
            if start - now > max(
                self._options.command_retry_timeout, self._options.min_command_interval
            ):
                raise NotSent(f"Too many commands are waiting for BMC {access.name}. Try again.")
            self._free_at[access.name] = start + self._options.min_command_interval
        return start - now

    def has_idle(self, access: Access) -> bool:
        session = self._idle.get(access)
        return session is not None and time.monotonic() - session.idle_since < REUSE_SECONDS

    def take_idle(self, access: Access) -> Session | None:
        with self._lock:
            self._close_stale()
            session = self._idle.pop(access, None)
        if session and not session.process.alive:
            session.process.close()
            return None
        return session

    def give_back(self, access: Access, session: Session) -> None:
        session.idle_since = time.monotonic()
        with self._lock:
            if other := self._idle.pop(access, None):
                other.process.close()
            self._idle[access] = session
            self._close_stale()

    def log_in(self, access: Access) -> Session:
        present = replace(access, next_password=None)
        try:
            return self._log_in(present, self.throttle(present))
        except CredentialsRefused:
            if access.next_password is None:
                raise
        following = replace(present, password=access.next_password)
        return self._log_in(following, self.throttle(following))

    def log_in_once(self, access: Access) -> Session:
        """A trial of a password. Its refusal pauses nobody else's logins."""
        return self._log_in(access, LoginThrottle(access.name, 0))

    def throttle(self, access: Access) -> LoginThrottle:
        pause = self._options.refused_login_interval
        return self._throttles.setdefault(access, LoginThrottle(access.name, pause))

    def note_login(self, access: Access, suite: int) -> None:
        self.throttle(access).accepted()
        self._working_suites[access.name] = suite

    def _log_in(self, access: Access, throttle: LoginThrottle) -> Session:
        throttle.check()
        self.make_room(access.name)
        problems, login = [], asdict(access) | {"host": self._host(access)}
        for suite in self.suites(access):
            process, timeout = self._forker.fork(), self._options.command_timeout
            reply = process.call("login", timeout, access=login, suite=suite)
            if "error" not in reply:
                throttle.accepted()
                self._working_suites[access.name] = suite
                return Session(process)
            process.close()
            problem = reply["error"]
            if any(text in problem.lower() for text in BAD_CREDENTIALS):
                raise throttle.refused()
            if "insufficient resources" in problem.lower() or "busy" in problem.lower():
                raise Busy(f"BMC {access.name} is busy: {problem}.")
            if not reply.get("offered_suite"):
                raise NotSent(f"Cannot reach BMC {access.name} over IPMI: {problem}.")
            problems.append(f"with cipher suite {suite}, {problem}")
        raise BmcError(
            f"Cannot log in to BMC {access.name}: {'; '.join(problems)}. Check ipmi_cipher_suite "
            "and ipmi_priv_level."
        )

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.popitem()[1].process.close()
        self._forker.close()

    def _host(self, access: Access) -> str:
        """An address if it is guarded, or pyghmi would resolve the name a second time."""
        if not access.guarded:
            return access.host
        try:
            return self._address_guard.resolve(access.host, access.port)[0]
        except AddressRefused as refusal:
            raise BmcError(f"Cannot use BMC {access.name}: {refusal}") from None
        except OSError as error:
            raise NotSent(f"Cannot reach BMC {access.name}: {error.strerror}.") from None

    def suites(self, access: Access) -> list[int]:
        if access.cipher_suite:
            return [access.cipher_suite]
        configured = reversed(self._options.cipher_suite_versions or [3, 17])
        return sorted(configured, key=lambda suite: suite != self._working_suites.get(access.name))

    def _close_stale(self) -> None:
        too_old = time.monotonic() - REUSE_SECONDS
        for access, session in list(self._idle.items()):
            if session.idle_since > too_old and len(self._idle) <= self._options.max_idle_sessions:
                return
            self._idle.pop(access).process.close()
