"""What the probes of every kind of BMC need."""

import asyncio
import socket
from typing import Any, Final

MOST_PROBES_SKIPPED: Final = 63
Addresses = list[tuple[socket.AddressFamily, Any]]


class Backoff:
    """A BMC that always needs more than a probe must not be asked twice each time."""

    def __init__(self) -> None:
        self._misses = self._to_skip = 0

    def skips(self) -> bool:
        skipped, self._to_skip = self._to_skip > 0, max(self._to_skip - 1, 0)
        return skipped

    def note(self, *, worked: bool) -> None:
        self._misses = 0 if worked else min(2 * self._misses + 1, MOST_PROBES_SKIPPED)
        self._to_skip = self._misses


def look_up(host: str, port: int, flags: int = 0) -> Addresses:
    found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=flags)
    return [(family, address) for family, _, _, _, address in found]


async def addresses_of(host: str, port: int) -> Addresses:
    """Only a name costs a turn on the resolver's threads."""
    try:
        return look_up(host, port, socket.AI_NUMERICHOST)
    except socket.gaierror:
        return await asyncio.to_thread(look_up, host, port)
