"""The processes that run pyghmi, which has no timeouts and keeps its state in globals.

The first process only forks. Each fork serves one session over the socket that it was sent,
a line of JSON a request, and the kernel ends it if a request outlasts its deadline.
"""

import contextlib
import json
import os
import select
import signal
import socket
import sys
import time
from functools import partial
from typing import Any, Final

from pyghmi import exceptions
from pyghmi.ipmi import command, console
from pyghmi.ipmi.oem import generic
from pyghmi.ipmi.private import session

from baremetal_ha.drivers.ipmi import part_sensors
from baremetal_ha.drivers.ipmi.pinned_session import PinnedSession
from baremetal_ha.model.errors import own_bug
from baremetal_ha.model.json import JsonObject

IDLE_SECONDS: Final = 20
LOGOUT_SECONDS: Final = 2
DEACTIVATE_CONSOLE: Final = {"netfn": 0x06, "command": 0x49, "data": (1, 1, 0, 0, 0, 0)}


class Conversation:
    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._bmc: Any = None
        self._login: JsonObject = {}
        self._bridge: JsonObject | None = None

    def serve(self) -> None:
        self._channel.settimeout(IDLE_SECONDS)
        with contextlib.suppress(OSError):
            for line in self._channel.makefile("rb"):
                request = json.loads(line)
                # The monotonic clock is the same in every process.
                left = request.pop("deadline") - time.monotonic()
                if left <= 0:
                    break
                signal.setitimer(signal.ITIMER_REAL, left)
                reply = self._answer(request)
                signal.setitimer(signal.ITIMER_REAL, 0)
                self._channel.sendall(json.dumps(reply).encode() + b"\n")
        self._channel.close()
        signal.setitimer(signal.ITIMER_REAL, LOGOUT_SECONDS)
        if self._bmc:
            # Or pyghmi deactivates the console, which may be the next viewer's by now.
            # The BMC ends a session's own console with the session.
            self._bmc.ipmi_session.sol_handler = None
            self._bmc.ipmi_session.logout()

    def _answer(self, request: JsonObject) -> JsonObject:
        try:
            reply: JsonObject = getattr(self, request["method"])(**request["arguments"])
        except Exception as error:
            if bug := own_bug(error):
                return {"error": bug}
            return {"error": str(error) or "timeout", "offered_suite": PinnedSession.offered_suite}
        return reply

    def login(self, access: JsonObject, suite: int) -> JsonObject:
        PinnedSession.suite, PinnedSession.version = suite, access["version"]
        if bridge := access["bridge"]:
            self._bridge = {"channel": bridge[0], "addr": bridge[1]}
        self._login = {
            "bmc": access["host"],
            "port": access["port"],
            # As bytes, pyghmi recognises its own session when the console asks for one.
            "userid": access["username"].encode(),
            "password": access["password"].encode(),
            "kg": bytes.fromhex(access["kg_hex"]) if access["kg_hex"] else None,
        }
        self._bmc = command.Command(**self._login, privlevel=access["role"])
        return {}

    def raw(self, request: list[int], once: bool) -> JsonObject:
        ipmi = self._bmc.ipmi_session
        send = partial(ipmi.raw_command, request[0], request[1], self._bridge, request[2:])
        replies: list[JsonObject] = []
        if once:
            # pyghmi sends again at its timeout, which our deadline comes before. Its own wait can
            # miss a quick answer until then, so poll.
            send(timeout=3600, callback=replies.append)
            while not replies:
                ipmi.wait_for_rsp(0.05)
            ipmi.incommand = False
        reply = replies[0] if once else send()
        if reply["code"] > 0xFF:
            raise exceptions.IpmiException("timeout")
        text = session.get_ipmi_error(reply)
        return {"code": reply["code"], "data": list(reply.get("data", ())), "text": text}

    def _with_sensors(self) -> Any:
        if self._bridge:
            raise exceptions.IpmiException("sensors cannot be read through a bridge")
        # Vendors' handlers would go on to log in to the BMC's web service.
        self._bmc._oem, self._bmc._oemknown = generic.OEMHandler({}, self._bmc), True
        return self._bmc

    def parts(self) -> JsonObject:
        return {"parts": list(part_sensors.read(self._with_sensors()))}

    def sensors(self) -> JsonObject:
        readings = [each for each in self._with_sensors().get_sensor_data() if not each.unavailable]
        fields = ("name", "type", "value", "units", "states", "health")
        return {"sensors": [{name: getattr(each, name) for name in fields} for each in readings]}

    def console(self) -> JsonObject:
        """Turns the channel into the serial line, after one empty line of JSON."""
        problems: list[str] = []
        output: list[bytes] = []

        def collect(event: bytes | JsonObject) -> None:
            if isinstance(event, bytes):
                output.append(event)
            elif "error" in event:
                problems.append(str(event["error"]))

        # pyghmi's own `force` fails if the last viewer leaves at that very moment.
        self._bmc.ipmi_session.raw_command(**DEACTIVATE_CONSOLE)
        serial = console.Console(**self._login, iohandler=collect)
        while not (serial.connected or problems):
            serial.wait_for_rsp(0.1)
        if problems:
            raise exceptions.IpmiException(problems[0])
        signal.setitimer(signal.ITIMER_REAL, 0)
        self._channel.sendall(b"{}\n")
        while not problems:
            serial.wait_for_rsp(0.05)
            while output:
                self._channel.sendall(output.pop(0))
            if select.select([self._channel], [], [], 0)[0]:
                if not (typed := self._channel.recv(4096)):
                    break
                serial.send_data(typed)
        self._channel.shutdown(socket.SHUT_RDWR)
        return {}


def main() -> None:
    session.Session = PinnedSession
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    control = socket.socket(fileno=sys.stdin.fileno())
    control.send(b"x")
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        with socket.socket(fileno=descriptors[0]) as channel:
            if os.fork() == 0:
                try:
                    control.close()
                    Conversation(channel).serve()
                finally:
                    os._exit(0)


if __name__ == "__main__":
    main()
