"""RMCP+, as chapter 13 of the IPMI 2.0 specification gives it, with cipher suites 3 and 17."""

import hmac
import os
import struct
import uuid
from collections.abc import Callable
from dataclasses import dataclass

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from baremetal_ha.sim.rack.machine import Machine

RMCP = b"\x06\x00\xff\x07"
MESSAGE, SERIAL, OPEN_SESSION, RAKP1, RAKP3 = 0x00, 0x01, 0x10, 0x12, 0x14
NO_SUCH_SUITE, INVALID_ROLE, UNKNOWN_USER, BAD_PASSWORD = 0x11, 0x09, 0x0D, 0x0F
NO_ROOM = 0x01
# Authentication, integrity and confidentiality algorithms; the hash; the signature's length.
SUITES = {3: ((1, 1, 1), "sha1", 12), 17: ((3, 4, 1), "sha256", 16)}

Send = Callable[[bytes], object]


def checksum(data: bytes) -> bytes:
    return bytes([-sum(data) & 0xFF])


def _unsigned(kind: int, payload: bytes) -> bytes:
    return RMCP + struct.pack("<BBIIH", 6, kind, 0, 0, len(payload)) + payload


@dataclass
class Session:
    suite: int
    console_id: bytes
    bmc_id: bytes
    transmit: Send
    console_random: bytes = b""
    bmc_random: bytes = b""
    user: bytes = b""  # The role, the name's length and the name, as the handshake signs them.
    signing_key: bytes = b""
    cipher_key: bytes = b""
    sequence: int = 0

    def digest(self, key: bytes, data: bytes) -> bytes:
        return hmac.digest(key, data, SUITES[self.suite][1])

    def sign(self, key: bytes, data: bytes) -> bytes:
        return self.digest(key, data)[: SUITES[self.suite][2]]

    def send(self, kind: int, payload: bytes) -> None:
        vector, padding = os.urandom(16), -(len(payload) + 1) % 16
        encryptor = Cipher(algorithms.AES(self.cipher_key), modes.CBC(vector)).encryptor()
        sealed = vector + encryptor.update(payload + bytes([*range(1, padding + 1), padding]))
        self.sequence += 1
        packet = struct.pack("<BB4sIH", 6, kind | 0xC0, self.console_id, self.sequence, len(sealed))
        padding = -(len(packet + sealed) + 2) % 4
        packet += sealed + b"\xff" * padding + bytes([padding, 7])
        self.transmit(RMCP + packet + self.sign(self.signing_key, packet))

    def unseal(self, packet: bytes, sealed: bytes) -> bytes | None:
        length = SUITES[self.suite][2]
        if (
            not self.cipher_key
            or self.sign(self.signing_key, packet[4:-length]) != packet[-length:]
        ):
            return None
        decryptor = Cipher(algorithms.AES(self.cipher_key), modes.CBC(sealed[:16])).decryptor()
        plain = decryptor.update(sealed[16:])
        return plain[: -plain[-1] - 1]


class Lan:
    """Opens sessions, and passes on what arrives in them."""

    def __init__(
        self,
        machine: Machine,
        execute: Callable[[Session | None, int, int, bytes], bytes],
        serial: Callable[[Session, bytes], None],
    ) -> None:
        self._machine = machine
        self._execute = execute
        self._serial = serial
        self.sessions: dict[bytes, Session] = {}
        self.suites_offered: list[int | None] = []
        self.packets = 0
        self.logins = 0

    @property
    def established(self) -> list[Session]:
        return [session for session in list(self.sessions.values()) if session.cipher_key]

    def receive(self, packet: bytes, transmit: Send) -> None:
        self.packets += 1
        if not self._machine.bmc_answers or not packet.startswith(RMCP) or len(packet) < 20:
            return
        if packet[4] == 0:
            answer = self._answer(None, packet[14 : 14 + packet[13]])
            transmit(RMCP + bytes(9) + bytes([len(answer)]) + answer)
            return
        kind, session_id, _, length = struct.unpack_from("<B4sIH", packet, 5)
        kind, payload = kind & 0x3F, packet[16 : 16 + length]
        if kind == OPEN_SESSION:
            transmit(_unsigned(kind + 1, self._open(payload, transmit)))
        elif kind in (RAKP1, RAKP3):
            if session := self.sessions.get(payload[4:8]):
                step = self._challenge if kind == RAKP1 else self._confirm
                status, rest = step(session, payload)
                head = bytes([payload[0], status, 0, 0]) + session.console_id
                transmit(_unsigned(kind + 1, head + rest))
                if status:
                    del self.sessions[session.bmc_id]
        elif session_id == bytes(4):
            transmit(_unsigned(MESSAGE, self._answer(None, payload)))
        elif (session := self.sessions.get(session_id)) and (
            plain := session.unseal(packet, payload)
        ):
            if kind == SERIAL:
                self._serial(session, plain)
                return
            commands = len(self._machine.commands)
            answer = self._answer(session, plain)
            acted = len(self._machine.commands) > commands
            if not (acted and self._machine.quirks.use("lost_replies")):
                session.send(MESSAGE, answer)

    def _answer(self, session: Session | None, message: bytes) -> bytes:
        responder, function, _, requester, sequence, command = message[:6]
        head = bytes([requester, (function | 4) & 0xFC])
        result = self._execute(session, function >> 2, command, message[6:-1])
        tail = bytes([responder, sequence, command]) + result
        return head + checksum(head) + tail + checksum(tail)

    def _open(self, request: bytes, transmit: Send) -> bytes:
        quirks, console_id = self._machine.quirks, request[4:8]
        wanted = (request[12], request[20], request[28])
        suite = next((number for number, each in SUITES.items() if each[0] == wanted), None)
        self.suites_offered.append(suite)
        if suite is None or suite not in quirks.ipmi_cipher_suites:
            return bytes([request[0], NO_SUCH_SUITE, 0, 0]) + console_id
        if len(self.established) == quirks.ipmi_most_sessions:
            return bytes([request[0], NO_ROOM, 0, 0]) + console_id
        session = Session(suite, console_id, os.urandom(4), transmit)
        self.sessions[session.bmc_id] = session
        head = bytes([request[0], 0, request[1] or quirks.ipmi_highest_role, 0])
        return head + console_id + session.bmc_id + request[8:32]

    def _challenge(self, session: Session, request: bytes) -> tuple[int, bytes]:
        role, name = request[24], request[28 : 28 + request[27]]
        if name != self._machine.username.encode():
            return UNKNOWN_USER, b""
        if role & 0x0F > self._machine.quirks.ipmi_highest_role:
            return INVALID_ROLE, b""
        session.console_random, session.bmc_random = request[8:24], os.urandom(16)
        session.user = bytes([role, len(name)]) + name
        offer = session.bmc_random + self._guid
        signed = session.console_id + session.bmc_id + session.console_random + offer + session.user
        return 0, offer + session.digest(self._machine.password.encode(), signed)

    def _confirm(self, session: Session, request: bytes) -> tuple[int, bytes]:
        password = self._machine.password.encode()
        proof = session.digest(password, session.bmc_random + session.console_id + session.user)
        if request[1] or request[8:] != proof:
            return BAD_PASSWORD, b""
        key = session.digest(password, session.console_random + session.bmc_random + session.user)
        session.signing_key = session.digest(key, b"\x01" * 20)
        session.cipher_key = session.digest(key, b"\x02" * 20)[:16]
        self.logins += 1
        return 0, session.sign(key, session.console_random + session.bmc_id + self._guid)

    @property
    def _guid(self) -> bytes:
        return uuid.UUID(self._machine.uuid).bytes_le
