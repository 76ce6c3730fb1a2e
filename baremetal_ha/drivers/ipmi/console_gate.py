"""Who may open a serial console: whoever the API has just given a token, and trusted proxies."""

import contextlib
import hmac
import ipaddress
import secrets
import socket
import threading
import time
from datetime import datetime, timedelta
from typing import Final

from baremetal_ha.conf import Config
from baremetal_ha.model.record import Clock

# Short, so that a user who has lost the right to a node cannot come back with an old token.
TOKEN_LIFETIME: Final = timedelta(minutes=10)
# Seconds for the whole line, and its most bytes. A pasted URL fits.
TYPING_TIME: Final = 60.0
LONGEST_LINE: Final = 512
PROMPT: Final = b"Enter the token from this console's URL: "
REFUSAL: Final = b"\r\nThe token is wrong or has expired. Ask the API for the console again.\r\n"


def needs_token(conf: Config) -> bool:
    """In a cluster, this process may not have been told how the API authenticates."""
    if conf.auth_strategy:
        return bool(conf.auth_strategy != "noauth")
    return bool(conf.transport_url) or not _is_among(
        conf.console.socat_address, ["127.0.0.0/8", "::1"]
    )


class Gate:
    """Tokens live in memory alone, and end with the console that they were made for."""

    def __init__(self, conf: Config, clock: Clock) -> None:
        self._conf = conf
        self._clock = clock
        self._tokens: list[tuple[str, datetime]] = []
        self._lock = threading.Lock()

    def token(self) -> str | None:
        """One that lasts at least half of its lifetime more, or None if none is needed."""
        if not needs_token(self._conf):
            return None
        now = self._clock.now()
        with self._lock:
            if not self._tokens or self._tokens[-1][1] - now < TOKEN_LIFETIME / 2:
                self._tokens = [*self._tokens[-1:], (secrets.token_hex(16), now + TOKEN_LIFETIME)]
            return self._tokens[-1][0]

    def is_open_to(self, address: str) -> bool:
        return not needs_token(self._conf) or _is_among(address, self._conf.console.trusted_proxies)

    def challenge(self, viewer: socket.socket) -> bool:
        viewer.sendall(PROMPT)
        given, now = _read_line(viewer).strip().rpartition(b"token=")[2], self._clock.now()
        known = (token.encode() for token, expiry in self._tokens if now < expiry)
        right = any(hmac.compare_digest(token, given) for token in known)
        viewer.sendall(b"\r\n" if right else REFUSAL)
        return right


def _is_among(address: str, networks: list[str]) -> bool:
    try:
        peer = ipaddress.ip_address(address)
    except ValueError:
        return False
    return any(peer in ipaddress.ip_network(each, strict=False) for each in networks)


def _read_line(viewer: socket.socket) -> bytes:
    """No further than the line's end, since what follows is for the machine."""
    line, deadline = b"", time.monotonic() + TYPING_TIME
    while len(line) < LONGEST_LINE:
        viewer.settimeout(max(deadline - time.monotonic(), 0.001))
        if (byte := viewer.recv(1)) in (b"", b"\r", b"\n"):
            break
        line += byte
    # The second half of a terminal's Enter would choose an entry of a boot menu.
    viewer.setblocking(False)
    with contextlib.suppress(BlockingIOError):
        if byte == b"\r" and viewer.recv(1, socket.MSG_PEEK) in (b"\n", b"\0"):
            viewer.recv(1)
    viewer.settimeout(TYPING_TIME)
    return line
