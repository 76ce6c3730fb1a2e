"""A conversation with one node's IPMI BMC."""

import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Final

from baremetal_ha.drivers.bmc.errors import NoAnswer
from baremetal_ha.drivers.ipmi.access import node_access
from baremetal_ha.drivers.ipmi.sessions import Busy, Session, Sessions
from baremetal_ha.drivers.task import NodeTask, check_may_command
from baremetal_ha.model.errors import BmcError
from baremetal_ha.model.json import JsonObject

# Every controller answers this.
DEVICE_ID: Final = (0x06, 0x01)
# Node busy, out of space, and still initialising: the command was not carried out.
BUSY_CODES: Final = (0xC0, 0xC4, 0xD2)
WRONG_STATE_CODE: Final = 0xD5
SHORTEST_PAUSE: Final = 0.2


class Refused(BmcError):
    pass


class WrongState(Refused):
    """The command is "not supported in present state". The BMC does not say which state."""


class Bmc:
    def __init__(self, task: NodeTask, *, may_power_on: bool) -> None:
        self._access = node_access(task.node)
        self.name = self._access.name
        self._task = task
        self._may_power_on = may_power_on
        self._options = task.conf.ipmi
        self._sessions = task.drivers.context.shared(Sessions)
        self._session: Session | None = None
        self._proven = False

    @contextmanager
    def locked(self, *, paced: bool = True) -> Iterator["Bmc"]:
        if paced and not self._task.urgent:
            self._sessions.pace(self._access)
        patience = self._options.command_retry_timeout + self._options.command_timeout
        with self._sessions.locks.take(self.name, patience, urgent=self._task.urgent):
            self._session = self._sessions.take_idle(self._access)
            try:
                yield self
            finally:
                if self._session:
                    self._sessions.give_back(self._access, self._session)

    @property
    def known(self) -> JsonObject:
        """What was noted earlier in this session."""
        return self._session.known if self._session else {}

    def ask(self, request: Sequence[int]) -> bytes:
        return self._raw(request, changes=False, once=False)

    def command(self, request: Sequence[int], *, once: bool = False) -> bytes:
        """With `once`, a lost packet is not sent again, as a reset must not be."""
        if not self._proven:
            # Find out that an old session has ended before it costs the command.
            self.ask(DEVICE_ID)
        return self._raw(request, changes=True, once=once)

    def sensors(self) -> list[JsonObject]:
        self.ask(DEVICE_ID)
        return list(self._call("sensors", self._options.command_timeout * 12)["sensors"])

    def end_session(self) -> None:
        if self._session:
            self._session.process.close()
        self._session, self._proven = None, False

    def _raw(self, request: Sequence[int], *, changes: bool, once: bool) -> bytes:
        options, urgent = self._options, self._task.urgent
        pause = max(SHORTEST_PAUSE, 0 if urgent else options.min_command_interval)
        patience = options.command_timeout if urgent else options.command_retry_timeout
        deadline = time.monotonic() + patience
        while True:
            try:
                return self._raw_once(request, changes=changes, once=once)
            except Busy:
                if time.monotonic() + pause > deadline:
                    raise
            time.sleep(pause)

    def _raw_once(self, request: Sequence[int], *, changes: bool, once: bool) -> bytes:
        inherited = self._session is not None and not self._proven
        self._session = self._session or self._sessions.log_in(self._access)
        if changes:
            check_may_command(self._task, may_power_on=self._may_power_on)
        try:
            # A BMC says nothing to a session that it has forgotten, so do not wait long.
            timeout = self._options.command_timeout / (5 if inherited else 1)
            reply = self._call("raw", timeout, request=list(request), once=once)
        except NoAnswer:
            if not inherited or changes:
                raise
            return self._raw_once(request, changes=changes, once=once)
        self._proven = True
        problem = f"{reply['text']} (code {reply['code']:#04x})"
        if reply["code"] in BUSY_CODES:
            raise Busy(f"BMC {self.name} is busy: {problem}.")
        if reply["code"]:
            kind = WrongState if reply["code"] == WRONG_STATE_CODE else Refused
            raise kind(f"BMC {self.name} refused {bytes(request[:2]).hex(' ')}: {problem}.")
        return bytes(reply["data"])

    def _call(self, method: str, timeout: float, **arguments: Any) -> JsonObject:
        assert self._session is not None
        reply = self._session.process.call(method, timeout, **arguments)
        if "error" in reply:
            self.end_session()
            raise NoAnswer(f"BMC {self.name} did not answer over IPMI: {reply['error']}.")
        return reply


def connect(task: NodeTask, *, may_power_on: bool = False) -> AbstractContextManager[Bmc]:
    return Bmc(task, may_power_on=may_power_on).locked()
