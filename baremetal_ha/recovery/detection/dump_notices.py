"""Takes the datagrams that fence_kdump_send sends while a host writes a crash dump."""

import ipaddress
import socket
import struct
import threading
from collections import defaultdict
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Final

from baremetal_ha.cloud.errors import CloudError
from baremetal_ha.cluster.workers import Loop, survive
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import HOSTS
from baremetal_ha.model.errors import ConfigurationError
from baremetal_ha.recovery.run import EngineContext

# A magic number and a version, in the sender's byte order.
_NOTICES: Final = frozenset(struct.pack(f"{order}II", 0x1B302A40, 1) for order in "<>")
# In detection intervals.
_REFRESH_AFTER: Final = 30
_POLL: Final = 0.5


class DumpNotices:
    """A notice has no signature, so it counts only from an address that one host alone has."""

    def __init__(self, engine: EngineContext) -> None:
        self._engine = engine
        self._options = engine.runtime.conf.host_failure
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        self._in_nova: dict[str, str] = {}
        self._refreshed_at: datetime | None = None
        self._hosts: dict[str, str] = {}
        self._stored_at: dict[str, datetime] = {}

    def start(self) -> None:
        if not (where := self._options.kdump_listen):
            return
        address, _, port = where.rpartition(":")
        listener = socket.socket(
            socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM
        )
        try:
            listener.bind((address.strip("[]"), int(port)))
        except (OSError, OverflowError) as error:
            listener.close()
            raise ConfigurationError(
                f"[host_failure] kdump_listen: cannot use {where}: {error}"
            ) from None
        listener.settimeout(_POLL)
        self._thread = Loop(lambda: self._serve(listener), "kdump")
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join()

    def learn_addresses(self) -> None:
        """Call it often. Nova is asked seldom, unless a host is new."""
        if self._thread is None:
            return
        runtime = self._engine.runtime
        hosts, now = runtime.db.read(HOSTS.select), runtime.clock.now()
        every = 1 if any(host.name not in self._in_nova for host in hosts) else 10
        pause = timedelta(seconds=every * _REFRESH_AFTER * self._options.detection_interval / 10)
        if hosts and not (self._refreshed_at and abs(now - self._refreshed_at) < pause):
            self._refreshed_at = now
            with suppress(CloudError):
                self._in_nova = self._engine.compute.host_addresses()
        owners = defaultdict[str, set[str]](set)
        for name, address in (*self._in_nova.items(), *((h.name, h.address) for h in hosts)):
            with suppress(ValueError):
                owners[_plain(address or "")].add(name)
        self._hosts = {address: names.pop() for address, names in owners.items() if len(names) == 1}

    def _serve(self, listener: socket.socket) -> None:
        with listener:
            while not self._stopping.is_set():
                survive("kdump", lambda: self._receive(listener))

    def _receive(self, listener: socket.socket) -> None:
        try:
            datagram, sender = listener.recvfrom(64)
        except TimeoutError:
            return
        name, now = self._hosts.get(_plain(sender[0])), self._engine.runtime.clock.now()
        if name is None or datagram not in _NOTICES:
            return
        # A flood of notices must not become a flood of writes.
        pause = timedelta(seconds=self._options.kdump_notice_gap / 10)
        if name in self._stored_at and abs(now - self._stored_at[name]) < pause:
            return

        def store(tx: Tx) -> None:
            if host := HOSTS.find(tx, name=name):
                HOSTS.update(tx, host, dump_noticed_at=tx.now)

        self._stored_at[name] = now
        self._engine.runtime.db.write(store)


def _plain(address: str) -> str:
    parsed = ipaddress.ip_address(address.partition("%")[0])
    return str(getattr(parsed, "ipv4_mapped", None) or parsed)
