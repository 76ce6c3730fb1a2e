"""Tells the engines of baremetal-ha, once a second, that this compute host is alive."""

from __future__ import annotations

import argparse
import logging
import os
import queue
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Final

from baremetal_ha.monitor import guests, host, priority, protocol, settings
from baremetal_ha.monitor.news import State
from baremetal_ha.monitor.sender import INTERVAL, Sender

LOG = logging.getLogger(__name__)

# Seconds.
_LOOK_EVERY: Final = 2.0
_STORAGE_EVERY: Final = 60.0
_RESOLVE_EVERY: Final = 60.0
_UNANSWERED_AFTER: Final = 30.0
_FAREWELL_FOR: Final = 5.0
_FAREWELL_EVERY: Final = 0.2
# sysexits.h's EX_CONFIG, for which the unit does not restart.
BAD_SETTINGS: Final = 78


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config-file",
        default=settings.DEFAULT_FILE,
        metavar="FILE",
        help="the host's file from `baremetal-ha monitor keys` (default: %(default)s)",
    )


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="baremetal-ha-monitor", description=__doc__)
    declare(parser)
    return run(parser.parse_args(argv).config_file)


def run(config_file: str) -> int:
    try:
        chosen = settings.read(config_file)
    except settings.Unusable as error:
        print(error, file=sys.stderr)
        return BAD_SETTINGS
    log = _Log()
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s", handlers=[log])
    priority.claim_cpu()
    priority.unmap_libraries()
    libvirt = guests.binding() if chosen.libvirt_uri else None
    priority.unmap_libraries()
    priority.lock_memory()
    _start(log.write)
    Monitor(chosen, libvirt).run()
    log.wait()
    return 0


class Monitor:
    def __init__(self, chosen: settings.Settings, libvirt: Any) -> None:
        self._libvirt = libvirt
        self._settings = chosen
        self._sender = Sender(chosen.key, len(chosen.engines))
        self._host = host.Host(chosen, self._sender)
        self._sockets: dict[int, socket.socket] = {}
        for family in (socket.AF_INET, socket.AF_INET6):
            with suppress(OSError):
                self._sockets[family] = socket.socket(family, socket.SOCK_DGRAM)
                self._sockets[family].setblocking(False)
        self._destinations: dict[int, tuple[socket.socket, Any]] = {}
        self._answered_at = dict.fromkeys(range(len(chosen.engines)), time.monotonic())
        self._answering: dict[int, bool] = {}
        self._stopping = False

    def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(self, "_stopping", True))
        self._sender.tell_facts(**host.identity(self._settings.dmi_folder))
        self._start_watching()
        LOG.info("The monitor of host %s has started", self._settings.host)
        due = time.monotonic()
        while not self._stopping:
            self._beat()
            due = max(due + INTERVAL, time.monotonic() + INTERVAL / 2)
            self._listen(due)
        self._take_leave()

    def _start_watching(self) -> None:
        _repeat(lambda: self._host.watch_compute(time.monotonic()), _LOOK_EVERY)
        _repeat(self._host.watch_storage, _LOOK_EVERY, _STORAGE_EVERY)
        # Each by itself, since one name's resolver may hang.
        for path in self._answered_at:
            _repeat(partial(self._resolve, path), _LOOK_EVERY, _RESOLVE_EVERY)
        if self._libvirt:
            watched = guests.Guests(self._libvirt, self._settings.libvirt_uri, self._sender)
            _repeat(watched.dispatch, _LOOK_EVERY)
            _repeat(lambda: self._host.watch_libvirt(watched, time.monotonic()), _LOOK_EVERY)

    def _resolve(self, path: int) -> bool:
        """If it fails, the last address stays."""
        with suppress(OSError, UnicodeError):
            found = socket.getaddrinfo(*self._settings.engines[path], type=socket.SOCK_DGRAM)
            # An engine listens on IPv4 unless it is told otherwise.
            for family, *_, address in sorted(found, key=lambda each: each[0]):
                if family in self._sockets:
                    self._destinations[path] = self._sockets[family], address
                    return True
        return False

    def _beat(self) -> None:
        if not self._host.has_name:
            return
        now = time.monotonic()
        for path, datagram in enumerate(self._sender.beats(now)):
            if destination := self._destinations.get(path):
                # One network's fault must not keep the beat off the others.
                with suppress(OSError):
                    destination[0].sendto(datagram, destination[1])
            if now - self._answered_at[path] > _UNANSWERED_AFTER:
                self._note_answering(path, False)

    def _listen(self, until: float) -> None:
        while (left := until - time.monotonic()) > 0:
            for ready in select.select(self._sockets.values(), (), (), left)[0]:
                with suppress(OSError):
                    datagram, now = ready.recv(protocol.LONGEST), time.monotonic()
                    if (path := self._sender.take_answer(datagram, now)) is not None:
                        self._answered_at[path] = now
                        self._note_answering(path, True)
                    else:
                        # At real-time priority, a flood would take a core from the guests.
                        time.sleep(0.001)

    def _note_answering(self, path: int, answering: bool) -> None:
        if self._answering.get(path) is not answering:
            self._answering[path] = answering
            text = "answers" if answering else "does not answer. Check the firewall and the key."
            LOG.info("The engine at %s port %d %s", *self._settings.engines[path], text)

    def _take_leave(self) -> None:
        # At once, because the network may go before systemd has answered.
        self._sender.tell_state(State.STOPPED)
        self._beat()
        state = host.reason_to_stop()
        self._sender.tell_state(state)
        deadline = time.monotonic() + _FAREWELL_FOR
        while self._host.has_name and not self._sender.is_stored and time.monotonic() < deadline:
            self._beat()
            self._listen(time.monotonic() + _FAREWELL_EVERY)
        taken = "an engine has stored that" if self._sender.is_stored else "no engine has answered"
        LOG.info("The monitor ends as %s, and %s", state.value, taken)


class _Log(logging.Handler):
    """Writes on a thread of its own, and drops lines before it lets a full pipe stop the beats."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.Queue[str] = queue.Queue(100)

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(queue.Full):
            self._lines.put_nowait(self.format(record))

    def write(self) -> None:
        while True:
            with suppress(OSError):
                os.write(2, f"{self._lines.get()}\n".encode(errors="replace"))
            self._lines.task_done()

    def wait(self) -> None:
        _start(self._lines.join).join(1)


def _repeat(look: Callable[[], object], every: float, once_done: float = 0.0) -> None:
    """`once_done` is the pause after a look that returns true."""

    def loop() -> None:
        failure = None
        while True:
            try:
                done, failure = look(), None
            except Exception as error:
                if repr(error) != failure:
                    LOG.exception("A look at the host failed")
                done, failure = False, repr(error)
            time.sleep(once_done if done else every)

    _start(loop)


def _start(target: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=target, daemon=True)
    thread.start()
    return thread
