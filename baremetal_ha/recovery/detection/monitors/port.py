"""The UDP sockets on which an engine takes beats."""

import ctypes
import select
import socket
import struct
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Final

from baremetal_ha.cluster.workers import survive
from baremetal_ha.model.errors import ConfigurationError
from baremetal_ha.monitor import protocol
from baremetal_ha.recovery.detection.monitors.receiver import Receiver

# The kernel grants at most net.core.rmem_max.
_BUFFER: Final = 8 * 2**20
# Seconds for which beats are left to gather, since waking for each costs more than taking it.
_GATHER: Final = 0.01
_IDLE: Final = 0.1
_BATCH: Final = 4096
_ADDRESS_BYTES: Final = 128
# Linux's SO_MEMINFO, whose ninth number counts the datagrams that found the buffer full.
_SO_MEMINFO: Final = 55
_MEMINFO: Final = struct.Struct("9I")

# Python's own calls give up the interpreter's lock. While another thread computes, it takes 5 ms to
# get it back, which would leave 200 beats a second. These keep it, and never wait.
_LIBC: Final = ctypes.PyDLL(None)
_MESSAGE: Final = (ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_char_p)
_LIBC.recvfrom.argtypes = (*_MESSAGE, ctypes.POINTER(ctypes.c_uint32))
_LIBC.sendto.argtypes = (*_MESSAGE, ctypes.c_uint32)
_LIBC.recvfrom.restype = _LIBC.sendto.restype = ctypes.c_ssize_t


class Port:
    def __init__(self, addresses: Sequence[tuple[str, int]], receiver: Receiver) -> None:
        self._addresses = addresses
        self._receiver = receiver
        self._sockets: dict[tuple[str, int], socket.socket] = {}
        self._drops = 0
        self._draining = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="beats", daemon=True)

    def open(self) -> None:
        """Safe to repeat. An address that cannot be used is raised once the others are open."""
        failures = []
        for address in self._addresses:
            try:
                if address not in self._sockets:
                    self._sockets = self._sockets | {address: _bound(address)}
            except OSError as error:
                failures.append(f"{address[0]} port {address[1]} cannot be used: {error.strerror}.")
        if self._sockets and self._thread.ident is None:
            self._thread.start()
        if failures:
            raise ConfigurationError(" ".join(failures))

    def close(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()
        for each in self._sockets.values():
            each.close()

    def drain(self) -> None:
        with self._draining:
            sockets = self._sockets.values()
            emptied = [self._empty(each.fileno()) for each in sockets]
            drops = sum(map(_drops, sockets))
            if all(emptied):
                self._receiver.caught_up(dropped=drops != self._drops)
                self._drops = drops

    def _serve(self) -> None:
        # Not select(), which fails for a descriptor above 1023.
        while not self._stopping.wait(_GATHER):
            waiting = select.poll()
            for each in self._sockets.values():
                waiting.register(each, select.POLLIN)
            waiting.poll(1000 * _IDLE)
            survive("beats", self.drain)

    def _empty(self, descriptor: int) -> bool:
        # One byte more, so that a datagram that is too long does not pass for a shorter one.
        room = protocol.LONGEST + 1
        datagram, sender = map(ctypes.create_string_buffer, (room, _ADDRESS_BYTES))
        length, view = ctypes.c_uint32(), memoryview(datagram).cast("B")
        receive, take = _LIBC.recvfrom, self._receiver.take
        for _ in range(_BATCH):
            length.value = _ADDRESS_BYTES
            if (size := receive(descriptor, datagram, room, 0, sender, length)) < 0:
                return True
            if answer := take(view[:size].tobytes()):
                _LIBC.sendto(descriptor, answer, len(answer), 0, sender, length)
        return False


def _bound(address: tuple[str, int]) -> socket.socket:
    family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
    opened = socket.socket(family, socket.SOCK_DGRAM)
    try:
        if family is socket.AF_INET6:
            opened.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER)
        opened.setblocking(False)
        opened.bind(address)
    except OSError:
        opened.close()
        raise
    return opened


def _drops(opened: socket.socket) -> int:
    with suppress(OSError, struct.error):
        counts = opened.getsockopt(socket.SOL_SOCKET, _SO_MEMINFO, _MEMINFO.size)
        return int(_MEMINFO.unpack(counts)[-1])
    return 0
