"""The datagrams between a monitor and an engine. Each ends with an HMAC under the host's key.

An engine answers some beats with its identity and the time by its own clock. The monitor carries
that time forward, and puts it into later beats. So a beat proves to the engine that the host was
alive at a known moment, with no clocks to keep in step, and a recorded beat proves nothing new.
"""

from __future__ import annotations

import hashlib
import hmac
import struct
from typing import Final, NamedTuple

PORT: Final = 15869
KEY_BYTES: Final = 32
# Small enough to cross any network in one piece.
LONGEST: Final = 1200
NOBODY: Final = bytes(8)

# The last byte is the protocol's version.
_BEAT_MARK: Final = b"BHb\x01"
_ANSWER_MARK: Final = b"BHa\x01"
_BEAT: Final = struct.Struct("!4s8sB8sI8sQ8s")
_ANSWER: Final = struct.Struct("!4sB8sI8sQ8s")
_SIGNATURE: Final = 32
LONGEST_NEWS: Final = LONGEST - _BEAT.size - _SIGNATURE


class Beat(NamedTuple):
    # Which of the monitor's destinations this copy went to.
    path: int
    # Random for each start of the monitor, which then numbers its beats.
    run: bytes
    number: int
    engine: bytes
    # By that engine's clock, in milliseconds, and never later than the truth.
    sent: int
    news_digest: bytes
    # Empty once the engine has said that the news is stored.
    news: bytes


class Answer(NamedTuple):
    # These three are the beat's.
    path: int
    run: bytes
    number: int
    # Random for each start of the engine.
    engine: bytes
    time: int
    stored_digest: bytes


def digest(data: bytes) -> bytes:
    """Names a key, or a piece of news."""
    return hashlib.sha256(data).digest()[:8]


def key_name(datagram: bytes) -> bytes:
    """The digest of the key that a beat claims to be signed with."""
    return datagram[4:12]


def write_beat(key: bytes, beat: Beat) -> bytes:
    return _signed(key, _BEAT.pack(_BEAT_MARK, digest(key), *beat[:-1]) + beat.news)


def read_beat(key: bytes, datagram: bytes) -> Beat | None:
    """None for anything but a beat that was signed with this key."""
    if len(datagram) < _BEAT.size + _SIGNATURE or not _is_signed(key, _BEAT_MARK, datagram):
        return None
    return Beat._make((*_BEAT.unpack_from(datagram)[2:], datagram[_BEAT.size : -_SIGNATURE]))


def write_answer(key: bytes, answer: Answer) -> bytes:
    """It is shorter than any beat, so that nobody can use an engine to amplify a flood."""
    return _signed(key, _ANSWER.pack(_ANSWER_MARK, *answer))


def read_answer(key: bytes, datagram: bytes) -> Answer | None:
    if len(datagram) != _ANSWER.size + _SIGNATURE or not _is_signed(key, _ANSWER_MARK, datagram):
        return None
    return Answer._make(_ANSWER.unpack_from(datagram)[1:])


def parse_address(text: str) -> tuple[str, int]:
    """`NAME`, `NAME:PORT`, `[IPV6]` or `[IPV6]:PORT`. Raises `ValueError`."""
    host, colon, port = text.rpartition(":")
    if not colon or text.endswith("]"):
        host, port = text, str(PORT)
    bare = host[1:-1] if host.startswith("[") and host.endswith("]") else host
    plain = bare and all(c.isascii() and (c.isalnum() or c in ".:-_%") for c in bare)
    if not plain or (":" in bare and bare == host) or not (port.isascii() and port.isdigit()):
        raise ValueError(f"{text!r} is not like 192.0.2.1:{PORT} or [2001:db8::1]:{PORT}")
    if not 0 < int(port) < 65536:
        raise ValueError(f"the port of {text!r} is not from 1 to 65535")
    return bare, int(port)


def _signed(key: bytes, message: bytes) -> bytes:
    return message + hmac.digest(key, message, "sha256")


def _is_signed(key: bytes, mark: bytes, datagram: bytes) -> bool:
    if len(datagram) > LONGEST or not datagram.startswith(mark):
        return False
    signature = hmac.digest(key, datagram[:-_SIGNATURE], "sha256")
    return hmac.compare_digest(signature, datagram[-_SIGNATURE:])
