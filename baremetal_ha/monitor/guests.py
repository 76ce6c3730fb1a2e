"""Passes on what libvirt says of the guests, through the host's own binding."""

from __future__ import annotations

import importlib
import logging
import time
from contextlib import suppress
from typing import Any, Final

from baremetal_ha.monitor.sender import Sender

LOG = logging.getLogger(__name__)

# By libvirt's numbers, under the names that the Instance HA API has for them.
_WATCHDOG: Final = ("NONE", "PAUSE", "RESET", "POWEROFF", "SHUTDOWN", "DEBUG", "INJECTNMI")
_IO_ERROR: Final = ("NONE", "PAUSE", "REPORT")


def binding() -> Any:
    """None if the host has none."""
    try:
        return importlib.import_module("libvirt")
    except ImportError:
        LOG.warning("Guests are not watched, because this Python has no libvirt binding")
        return None


class Guests:
    def __init__(self, libvirt: Any, uri: str, sender: Sender) -> None:
        self._libvirt = libvirt
        self._uri = uri
        self._sender = sender
        self._connection: Any = None
        self._callbacks: list[int] = []
        # Or it would print each failure to connect.
        libvirt.registerErrorHandler(lambda *_: None, None)
        libvirt.virEventRegisterDefaultImpl()

    def dispatch(self) -> None:
        """Never returns."""
        while True:
            self._libvirt.virEventRunDefaultImpl()

    def connect(self) -> bool:
        """Return whether libvirt is there. Call it often, on another thread than `dispatch`."""
        libvirt = self._libvirt
        with suppress(libvirt.libvirtError):
            if self._connection and self._connection.isAlive():
                return True
        self._disconnect()
        handlers = {
            libvirt.VIR_DOMAIN_EVENT_ID_LIFECYCLE: self._on_lifecycle,
            libvirt.VIR_DOMAIN_EVENT_ID_WATCHDOG: self._on_watchdog,
            libvirt.VIR_DOMAIN_EVENT_ID_IO_ERROR: self._on_io_error,
        }
        try:
            self._connection = connection = libvirt.openReadOnly(self._uri)
            for kind, handler in handlers.items():
                self._callbacks.append(connection.domainEventRegisterAny(None, kind, handler, None))
        except libvirt.libvirtError:
            self._disconnect()
            return False
        LOG.info("Guests are watched through %s", self._uri)
        return True

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        # Each callback holds on to the connection, and so to its socket.
        while self._callbacks:
            with suppress(self._libvirt.libvirtError):
                connection.domainEventDeregisterAny(self._callbacks.pop())
        if connection:
            with suppress(self._libvirt.libvirtError):
                connection.close()

    def _on_lifecycle(self, _: Any, guest: Any, event: int, detail: int, __: Any) -> None:
        libvirt = self._libvirt
        crashes = libvirt.VIR_DOMAIN_EVENT_STOPPED_FAILED, libvirt.VIR_DOMAIN_EVENT_STOPPED_CRASHED
        if event == libvirt.VIR_DOMAIN_EVENT_STARTED:
            self._sender.tell_start(guest.UUIDString())
        elif event == libvirt.VIR_DOMAIN_EVENT_STOPPED and detail in crashes:
            self._tell(guest, "LIFECYCLE", "STOPPED_FAILED")

    def _on_watchdog(self, _: Any, guest: Any, action: int, __: Any) -> None:
        if action < len(_WATCHDOG):
            self._tell(guest, "WATCHDOG", f"WATCHDOG_{_WATCHDOG[action]}")

    def _on_io_error(self, _: Any, guest: Any, path: str, disk: str, action: int, __: Any) -> None:
        if action < len(_IO_ERROR):
            self._tell(guest, "IO_ERROR", f"IO_ERROR_{_IO_ERROR[action]}")

    def _tell(self, guest: Any, event: str, detail: str) -> None:
        self._sender.tell_event(guest.UUIDString(), event, detail, time.monotonic())
