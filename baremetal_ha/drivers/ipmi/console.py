"""Serial over LAN on a TCP port, which is what Nova's serial proxy expects of `socat`."""

import contextlib
import logging
import selectors
import socket
import threading
import uuid
from collections.abc import Sequence
from functools import partial
from typing import Final

from baremetal_ha.cluster.workers import Poller
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.drivers.bmc.fields import authority, driver_info
from baremetal_ha.drivers.context import DriverContext
from baremetal_ha.drivers.interfaces.console import ConsoleInterface
from baremetal_ha.drivers.ipmi.access import PROPERTIES, Access, IpmiInterface, node_access
from baremetal_ha.drivers.ipmi.console_gate import Gate
from baremetal_ha.drivers.ipmi.sessions import Sessions
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.errors import BmcError, Conflict, Error, Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.port import Port
from baremetal_ha.model.steps import Kind

LOG = logging.getLogger(__name__)

SEND_TIMEOUT: Final = 30
# Connections that have yet to give a token. A further one ends the oldest.
MOST_WAITING: Final = 16
# In driver_internal_info: the one process that may serve the node's console.
SERVER: Final = "ipmi_console_server"


class Terminal:
    """Serves one viewer at a time. The BMC has a session only while there is one."""

    def __init__(self, context: DriverContext, access: Access, listener: socket.socket) -> None:
        self.access = access
        self.port: int = listener.getsockname()[1]
        self._context = context
        self._listener = listener
        self._viewer: socket.socket | None = None
        self._opening = threading.Lock()
        self.gate = Gate(context.conf, context.runtime.clock)
        self._waiting: list[socket.socket] = []
        self._closed = False
        self._seats = threading.Lock()
        threading.Thread(target=self._accept, name="ipmi-console", daemon=True).start()

    def close(self) -> None:
        _hang_up(self._listener)
        self._listener.close()
        with self._seats:
            self._closed = True
            for each in (self._viewer, *self._waiting):
                _hang_up(each)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                viewer, (address, *_) = self._listener.accept()
                if self.gate.is_open_to(address):
                    self._seat(viewer)
                    receive = partial(self._serve, viewer)
                else:
                    self._queue(viewer)
                    receive = partial(self._ask_for_token, viewer, address)
                threading.Thread(target=receive, daemon=True).start()

    def _queue(self, viewer: socket.socket) -> None:
        with self._seats:
            self._waiting.append(viewer)
            if len(self._waiting) > MOST_WAITING:
                _hang_up(self._waiting.pop(0))

    def _ask_for_token(self, viewer: socket.socket, address: str) -> None:
        """Until it has given one, a connection disturbs neither the viewer nor the BMC."""
        try:
            admitted = self.gate.challenge(viewer)
        except OSError:
            admitted = False
        with self._seats, contextlib.suppress(ValueError):
            self._waiting.remove(viewer)
        if admitted:
            self._seat(viewer)
            self._serve(viewer)
        else:
            LOG.info("%s gave no valid token for the console of BMC %s", address, self.access.name)
            viewer.close()

    def _seat(self, viewer: socket.socket) -> None:
        with self._seats:
            _hang_up(self._viewer)
            self._viewer = None if self._closed else viewer

    def _serve(self, viewer: socket.socket) -> None:
        viewer.settimeout(SEND_TIMEOUT)
        with viewer, contextlib.suppress(OSError):
            try:
                # The line goes to whoever opens it last, which must be the latest viewer.
                with self._opening:
                    if viewer is not self._viewer:
                        return
                    line = self._open_serial_line()
                with line:
                    _relay(viewer, line)
            except Error as error:
                LOG.warning("%s", error)
                viewer.sendall(b"The BMC did not open the console. See the conductor's log.\r\n")

    def _open_serial_line(self) -> socket.socket:
        process = self._context.shared(Sessions).log_in(self.access).process
        reply = process.call("console", self._context.conf.ipmi.command_timeout)
        if "error" in reply:
            process.close()
            raise BmcError(f"BMC {self.access.name} did not open its console: {reply['error']}.")
        return process.channel


class IpmiConsole(IpmiInterface, ConsoleInterface):
    properties = PROPERTIES | {"ipmi_terminal_port": "TCP port for the console. Optional."}

    def validate(self, node: Node, ports: Sequence[Port], kind: Kind) -> None:
        _settings(node)

    def start(self, task: NodeTask) -> None:
        self.context.shared(Terminals).open(task)

    def stop(self, task: NodeTask) -> None:
        self.context.shared(Terminals).shut(task)

    def info(self, task: NodeTask) -> JsonObject:
        terminal = self.context.shared(Terminals).open(task)
        url = f"tcp://{authority(task.conf.console.socat_address, terminal.port)}"
        # Nova reads only the URL's scheme, host and port.
        token = terminal.gate.token()
        return {"type": "socat", "url": f"{url}?token={token}" if token else url}


class Terminals:
    """A console that has moved or been disabled is closed here, and its viewer with it."""

    def __init__(self, context: DriverContext) -> None:
        self._context = context
        self._name = str(uuid.uuid4())
        self._terminals: dict[str, Terminal] = {}
        self._lock = threading.Lock()
        self._poller = Poller("consoles", self._close_strays, context.conf.cluster.poll_interval)
        self._poller.start()

    def close(self) -> None:
        self._poller.stop()
        with self._lock:
            while self._terminals:
                self._terminals.popitem()[1].close()

    def shut(self, task: NodeTask) -> None:
        with self._lock:
            if terminal := self._terminals.pop(task.node.uuid, None):
                terminal.close()
            task.note(**{SERVER: None})

    def open(self, task: NodeTask) -> Terminal:
        node = task.node
        access, port = _settings(node)
        with self._lock:
            if node.driver_internal_info.get(SERVER) != self._name:
                task.note(**{SERVER: self._name})
            terminal = self._terminals.get(node.uuid)
            if terminal and port in (None, terminal.port):
                terminal.access = access
                return terminal
            if terminal:
                self._terminals.pop(node.uuid).close()
            self._terminals[node.uuid] = Terminal(self._context, access, self._listen(node, port))
            return self._terminals[node.uuid]

    def _close_strays(self) -> None:
        with self._lock:
            if not (served := list(self._terminals)):
                return
            nodes = self._context.runtime.db.read(lambda tx: NODES.select(tx, uuid=served))
            ours = {
                node.uuid
                for node in nodes
                if node.driver_internal_info.get(SERVER) == self._name
                and node.console_interface == "ipmitool-socat"
            }
            for stray in set(served) - ours:
                self._terminals.pop(stray).close()

    def _listen(self, node: Node, port: int | None) -> socket.socket:
        options = self._context.conf.console
        first, last = (port, port) if port else map(int, (options.port_range or "0:0").split(":"))
        family = socket.AF_INET6 if ":" in options.socat_address else socket.AF_INET
        problem = "the range is empty"
        for each in range(first, min(last, 65535) + 1):
            try:
                return socket.create_server((options.socat_address, each), family=family)
            except OSError as error:
                problem = str(error.strerror)
        raise Conflict(
            f"Cannot open the console of node {node.label}: {problem}. Change its "
            "ipmi_terminal_port, or [console] port_range."
        )


def _settings(node: Node) -> tuple[Access, int | None]:
    access = node_access(node)
    if access.version != "2.0" or access.bridge:
        raise Invalid(f"The console of node {node.label} needs IPMI 2.0 without bridging.")
    return access, driver_info(node).number("ipmi_terminal_port", 1, 65535)


def _relay(one: socket.socket, other: socket.socket) -> None:
    with selectors.DefaultSelector() as selector:
        selector.register(one, selectors.EVENT_READ, other)
        selector.register(other, selectors.EVENT_READ, one)
        while True:
            for key, _ in selector.select():
                if not (text := (one if key.data is other else other).recv(4096)):
                    return
                key.data.sendall(text)


def _hang_up(connection: socket.socket | None) -> None:
    if connection:
        with contextlib.suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
