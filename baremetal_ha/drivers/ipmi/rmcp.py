"""An IPMI 2.0 session that holds no thread or process, as chapter 13 of the specification has it.

pyghmi blocks, so it cannot poll thousands of BMCs. This is only for probes: it sends no command
that changes a machine, and nothing that it reads is stored.
"""

import asyncio
import hmac
import os
import socket
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Final, NamedTuple

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from baremetal_ha.drivers.ipmi.access import Access

FIRST_RESEND_SECONDS: Final = 1.0
_RMCP: Final = b"\x06\x00\xff\x07"
# The format, the payload's type, the session, the packet's number and the payload's length.
_HEADER: Final = struct.Struct("<BB4sIH")
_PLUS: Final = 6
_OPEN, _RAKP1, _RAKP3, _SEALED = 0x10, 0x12, 0x14, 0xC0
_BMC, _CONSOLE = 0x20, 0x81
_CAPABILITIES, _SET_ROLE, _CLOSE = (0x06, 0x38), (0x06, 0x3B), (0x06, 0x3C)
_THIS_CHANNEL, _BY_NAME = 0x8E, 0x10
_INVALID_ROLE, _UNKNOWN_USER, _BAD_PROOF = 0x09, 0x0D, 0x0F
_ROLE_TOO_HIGH: Final = (b"\x80", b"\x81")
_BLOCK: Final = 16


class _Suite(NamedTuple):
    # For authentication, integrity and confidentiality.
    algorithms: tuple[int, int, int]
    digest: str
    signature_length: int


_SUITES: Final = {3: _Suite((1, 1, 1), "sha1", 12), 17: _Suite((3, 4, 1), "sha256", 16)}


class LoginFailed(Exception):
    pass


class SuiteRefused(LoginFailed):
    pass


class RoleRefused(LoginFailed):
    pass


class WrongCredentials(LoginFailed):
    pass


class UnknownUser(RoleRefused, WrongCredentials):
    """Some BMCs also say this of a user who asks for too high a role."""


class Session:
    """Owns a connected socket that does not block. The caller limits the time of each call."""

    def __init__(self, link: socket.socket, suite: int) -> None:
        self._link = link
        self._suite = _SUITES[suite]
        # Zero is the id of no session.
        self._our_id, self._bmc_id = os.urandom(3) + b"\x01", bytes(4)
        self._signing_key = self._cipher_key = b""
        self._sent = self._received = self._requests = 0

    async def log_in(self, access: Access, role: int) -> None:
        # Every other client begins with this question, so a BMC may count on it.
        hello = self._request((*_CAPABILITIES, _THIS_CHANNEL, role))
        greeting = _RMCP + bytes(9) + bytes([len(hello)]) + hello
        await self._exchange(lambda: greeting, lambda packet: _answer_to(hello, packet[14:]))
        await self._open()
        await self._exchange_keys(access, role)
        if (code := (await self.ask((*_SET_ROLE, role)))[:1]) != b"\0":
            raise RoleRefused if code in _ROLE_TOO_HIGH else LoginFailed

    async def ask(self, request: Sequence[int]) -> bytes:
        """The completion code, and then the data."""
        message = self._request(request)
        return await self._exchange(
            lambda: self._seal(message), lambda packet: _answer_to(message, self._unseal(packet))
        )

    def close(self) -> None:
        """Does not wait for an answer. If the packet is lost, the BMC ends the session itself."""
        with self._link, suppress(OSError):
            if self._cipher_key:
                self._link.send(self._seal(self._request((*_CLOSE, *self._bmc_id))))

    async def _open(self) -> None:
        offer = b"".join(
            bytes([kind, 0, 0, 8, algorithm, 0, 0, 0])
            for kind, algorithm in enumerate(self._suite.algorithms)
        )
        status, answer = await self._step(_OPEN, self._our_id + offer)
        # Some BMCs say yes to any suite, and then name the one that they will use.
        if status or answer[8:9] != offer[4:5]:
            raise SuiteRefused
        self._bmc_id = answer[:4]

    async def _exchange_keys(self, access: Access, role: int) -> None:
        name, password, ours = access.username.encode(), access.password.encode(), os.urandom(16)
        wish = bytes([_BY_NAME | role, 0, 0, len(name)]) + name
        status, answer = await self._step(_RAKP1, self._bmc_id + ours + wish)
        if status:
            raise {_INVALID_ROLE: RoleRefused, _UNKNOWN_USER: UnknownUser}.get(status, LoginFailed)
        theirs, guid, user = answer[:16], answer[16:32], wish[:1] + wish[3:]
        proof = self._digest(password, self._our_id + self._bmc_id + ours + theirs + guid + user)
        if not hmac.compare_digest(answer[32 : 32 + len(proof)], proof):
            # This frees the session that the BMC has set aside.
            self._link.send(_unsealed(_RAKP3, bytes([_RAKP3, _BAD_PROOF, 0, 0]) + self._bmc_id))
            raise WrongCredentials
        own_proof = self._digest(password, theirs + self._our_id + user)
        status, answer = await self._step(_RAKP3, self._bmc_id + own_proof)
        if status:
            raise LoginFailed
        key = self._digest(bytes.fromhex(access.kg_hex or "") or password, ours + theirs + user)
        proof = self._sign(key, ours + self._bmc_id + guid)
        if not hmac.compare_digest(answer[: len(proof)], proof):
            raise WrongCredentials
        self._signing_key = self._digest(key, b"\x01" * 20)
        self._cipher_key = self._digest(key, b"\x02" * 20)[:_BLOCK]

    async def _step(self, kind: int, body: bytes) -> tuple[int, bytes]:
        """The status of one step of the login, and what follows our id."""
        tag = kind

        def write() -> bytes:
            nonlocal tag
            # A BMC draws a new challenge for each copy of this one. To answer an earlier
            # challenge would count as a wrong password, so only the last copy's tag is heeded.
            tag += kind == _RAKP1
            return _unsealed(kind, bytes([tag, 0, 0, 0]) + body)

        def read(packet: bytes) -> bytes | None:
            expected = packet[4:6] == bytes([_PLUS, kind + 1]) and packet[16:17] == bytes([tag])
            # A refusal may end after its status.
            refusal = packet[17:18] not in (b"", b"\0")
            return packet[17:] if expected and (refusal or packet[20:24] == self._our_id) else None

        answer = await self._exchange(write, read)
        return answer[0], answer[7:]

    async def _exchange(
        self, packet: Callable[[], bytes], read: Callable[[bytes], bytes | None]
    ) -> bytes:
        loop, pause = asyncio.get_running_loop(), FIRST_RESEND_SECONDS
        while True:
            self._link.send(packet())
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    while (answer := read(await loop.sock_recv(self._link, 1024))) is None:
                        # A stream of stray packets must not keep the other probes waiting.
                        await asyncio.sleep(0)
                    return answer
            pause *= 2

    def _request(self, request: Sequence[int]) -> bytes:
        self._requests += 1
        head, tail = (_BMC, request[0] << 2), (_CONSOLE, self._requests % 64 << 2, *request[1:])
        return bytes([*head, -sum(head) & 0xFF, *tail, -sum(tail) & 0xFF])

    def _seal(self, message: bytes) -> bytes:
        self._sent += 1
        vector, padding = os.urandom(_BLOCK), -(len(message) + 1) % _BLOCK
        padded = message + bytes([*range(1, padding + 1), padding])
        payload = vector + self._cipher(vector).encryptor().update(padded)
        # The payload is whole blocks, so two bytes of padding bring the packet to whole words.
        signed = _HEADER.pack(_PLUS, _SEALED, self._bmc_id, self._sent, len(payload))
        signed += payload + b"\xff\xff\x02\x07"
        return _RMCP + signed + self._sign(self._signing_key, signed)

    def _unseal(self, packet: bytes) -> bytes:
        """Nothing unless the BMC has signed it in this session, and after all that came before."""
        end = -self._suite.signature_length
        signed, signature = packet[4:end], self._sign(self._signing_key, packet[4:end])
        if len(signed) < _HEADER.size or not hmac.compare_digest(packet[end:], signature):
            return b""
        _, kind, session, number, length = _HEADER.unpack_from(signed)
        payload = signed[_HEADER.size :][:length]
        if (kind, session) != (_SEALED, self._our_id) or len(payload) < 2 * _BLOCK:
            return b""
        if number < self._received:
            return b""
        self._received = number + 1
        padded = self._cipher(payload[:_BLOCK]).decryptor().update(payload[_BLOCK:])
        return padded[: -padded[-1] - 1]

    def _cipher(self, vector: bytes) -> Cipher[modes.CBC]:
        return Cipher(algorithms.AES(self._cipher_key), modes.CBC(vector))

    def _digest(self, key: bytes, data: bytes) -> bytes:
        return hmac.digest(key, data, self._suite.digest)

    def _sign(self, key: bytes, data: bytes) -> bytes:
        return self._digest(key, data)[: self._suite.signature_length]


def _unsealed(kind: int, payload: bytes) -> bytes:
    return _RMCP + _HEADER.pack(_PLUS, kind, bytes(4), 0, len(payload)) + payload


def _answer_to(request: bytes, message: bytes) -> bytes | None:
    """An answer has the request's number and command, and the next network function."""
    answers = len(message) >= 8 and message[1] >> 2 == (request[1] >> 2) + 1
    return message[6:-1] if answers and message[4:6] == request[4:6] else None
