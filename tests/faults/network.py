"""TCP relays that know which process is calling, and so can cut one off or strike it.

Each process connects from a loopback address of its own.
"""

import re
import socket
import threading
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum


class Cut(StrEnum):
    REFUSED = "refused"
    # Nothing passes, and what was sent arrives once the cut has healed.
    DELAYED = "delayed"
    # Nothing that is sent ever arrives.
    SILENT = "silent"
    # Requests are carried out, and their answers are lost.
    ONE_WAY = "one-way"


@dataclass(frozen=True)
class Trap:
    """Strikes a process that sends such bytes, just before their answer reaches it."""

    service: str
    pattern: bytes
    strike: Callable[[str], object]


class Network:
    def __init__(self):
        self.traps = []
        # By service: called with the sender and the bytes of each request.
        self.taps = {}
        # By client socket: its process and service.
        self.open = {}
        self._names, self._cuts, self._listeners = {}, {}, []
        # The port that stands in for each service, and the calls that were led to one.
        self._diversions, self._ends = {}, {}
        self._healed = threading.Condition()

    def address_of(self, process):
        number = self._names.setdefault(process, len(self._names) + 2)
        return f"127.0.1.{number}"

    def relay(self, service, ports, rewriter=lambda: bytes):
        """Return a port that leads to the first of `ports(process)` that accepts."""
        listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self._listeners.append(listener)

        def accept():
            with suppress(OSError), listener:
                while True:
                    client, (address, _) = listener.accept()
                    _spawn(self._join, client, self._process_at(address), service, ports, rewriter)

        _spawn(accept)
        return listener.getsockname()[1]

    @contextmanager
    def cut(self, process, service, how):
        self._cuts[process, service] = how
        try:
            yield
        finally:
            with self._healed:
                del self._cuts[process, service]
                self._healed.notify_all()

    @contextmanager
    def diverted(self, service, port):
        """Meanwhile each call of our processes to the service leads to this port."""
        self._diversions[service] = port
        _hang_up(*(end for end, (name, to) in self.open.copy().items() if name and to == service))
        try:
            yield
        finally:
            del self._diversions[service]

    def callers_of(self, port):
        return [process for process, end in self._ends.copy().values() if end == port]

    def close(self):
        _hang_up(*self._listeners, *list(self.open))

    def _process_at(self, address):
        return next((name for name in self._names if self.address_of(name) == address), None)

    def _join(self, client, process, service, ports, rewriter):
        link, sprung, rewrite = (process, service), [], rewriter()
        with client:
            stand_in = process and self._diversions.get(service)
            ends = [stand_in] if stand_in else ports(process)
            server = self._cuts.get(link) is not Cut.REFUSED and _connect(ends)
            if not server:
                return

            def request(data):
                if not self._passes(link, (Cut.SILENT,)):
                    return None
                self.taps.get(service, lambda *_: None)(process, data)
                for trap in list(self.traps):
                    if process and trap.service == service and re.search(trap.pattern, data):
                        sprung.append(trap)
                return rewrite(data)

            def answer(data):
                while sprung:
                    sprung.pop().strike(process)
                return data if self._passes(link, (Cut.SILENT, Cut.ONE_WAY)) else None

            with server:
                self.open[client], self._ends[client] = link, (process, stand_in)
                answers = _spawn(_pump, server, client, answer)
                _pump(client, server, request)
                answers.join()
                del self.open[client], self._ends[client]

    def _passes(self, link, losing):
        how = self._cuts.get(link)
        if how is Cut.DELAYED or how in losing:
            with self._healed:
                self._healed.wait_for(lambda: link not in self._cuts)
        return how is not Cut.REFUSED and how not in losing


def _connect(ports):
    for port in ports:
        with suppress(OSError):
            connection = socket.create_connection(("127.0.0.1", port), timeout=5)
            connection.settimeout(None)
            return connection
    return None


def _pump(source, sink, passage):
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while (data := source.recv(65536)) and (data := passage(data)) is not None:
            sink.sendall(data)
    _hang_up(source, sink)


def _hang_up(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)


def _spawn(work, *arguments):
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
