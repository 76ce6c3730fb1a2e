"""Thousands of BMCs in one small process, each on a loopback address of its own.

They share the machine with what is measured, so they answer only what `manage` and a reading ask.
"""

import ipaddress
import json
import multiprocessing
import select
import socket
import ssl
import statistics
import time
from collections import deque
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import pairwise

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from baremetal_ha.sim.rack.ipmi.bmc import IpmiBmc
from baremetal_ha.sim.rack.machine import Machine
from baremetal_ha.sim.rack.quirks import Quirks
from benchmarks.sockets import allow_many_sockets

LATENCY, ONE_SILENT_IN = 0.3, 50
USER, PASSWORD = "admin", "secret"
NAMES_A_CERTIFICATE = 20
CHASSIS_STATUS = (0x00, 0x01)
SYSTEM = "/redfish/v1/Systems/1"
RESOURCES = {
    "/redfish/v1": {"Id": "Root", "Systems": {"@odata.id": "/redfish/v1/Systems"}},
    "/redfish/v1/Systems": {"Members": [{"@odata.id": SYSTEM}]},
    SYSTEM: {
        "@odata.id": SYSTEM,
        "Id": "1",
        "PowerState": "Off",
        "Boot": {"BootSourceOverrideEnabled": "Disabled", "BootSourceOverrideMode": "UEFI"},
        "Actions": {"#ComputerSystem.Reset": {"target": f"{SYSTEM}/Actions/Reset"}},
        # A real system's document has about 6 KB.
        "Oem": {f"Part{n}": {"@odata.id": f"{SYSTEM}/Oem/Parts/{n}"} for n in range(90)},
    },
}


def address(number):
    return f"127.1.{number // 250}.{number % 250 + 1}"


class Fleet:
    """Answers at once until it is watched. Then it is slow, and some of its BMCs are silent."""

    def __init__(self, count, port, home):
        self.port, self.home = port, home
        self.reads = {address(number): [] for number in range(count)}
        self.silent, self.latency = set(), 0.0
        self._poll, self._handlers, self._later = select.epoll(), {}, deque()

    def when_readable(self, source, handler):
        self._poll.register(source, select.EPOLLIN)
        self._handlers[source.fileno()] = handler

    def answer_later(self, send):
        self._later.append((time.monotonic() + self.latency, send))

    def serve(self, pipe, seconds):
        self.listen()
        pipe.send("listening")
        while not all(self.reads.values()):
            self._run_for(0.2)
        self.latency, self.silent = LATENCY, set(list(self.reads)[::ONE_SILENT_IN])
        pipe.send("watching")
        started, cpu = time.monotonic(), time.process_time()
        self._run_for(seconds)
        ended, gaps, reads = time.monotonic(), [], 0
        for healthy in self.reads.keys() - self.silent:
            times = [moment for moment in self.reads[healthy] if moment > started]
            gaps.append(max(b - a for a, b in pairwise([started, *times, ended])))
            reads += len(times)
        pipe.send({
            "median_gap_s": round(statistics.median(gaps), 1),
            "worst_gap_s": round(max(gaps), 1),
            "reads_per_second": round(reads / seconds, 1),
            "bmcs_core_percent": round(100 * (time.process_time() - cpu) / seconds),
        })  # fmt: skip

    def _run_for(self, seconds):
        end = time.monotonic() + seconds
        while (now := time.monotonic()) < end:
            while self._later and self._later[0][0] <= now:
                self._later.popleft()[1]()
            for descriptor, _ in self._poll.poll(0.01):
                self._handlers[descriptor]()


class RedfishOverTls(Fleet):
    """The dearest kind for a client: it keeps no connection open, and resumes no TLS session.

    Its keys are elliptic, which makes a handshake cheaper than RSA does here, but not there.
    """

    driver = "redfish"

    @staticmethod
    def driver_info(number, port, home):
        return {
            "redfish_address": f"https://{address(number)}:{port}",
            "redfish_verify_ca": str(home / "bmc-ca.pem"),
            "redfish_system_id": SYSTEM,
            "redfish_auth_type": "basic",
            "redfish_username": USER,
            "redfish_password": PASSWORD,
        }

    def listen(self):
        self._tls = self._contexts()
        self._answers = {path.encode(): _http(200, body) for path, body in RESOURCES.items()}
        # One listener on the loopback device serves every address, to spare descriptors.
        self._listener = socket.socket()
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._listener.bind(("", self.port))
        self._listener.listen(4096)
        self._listener.setblocking(False)
        self.when_readable(self._listener, self._accept)

    def _contexts(self):
        key, names, contexts = ec.generate_private_key(ec.SECP256R1()), list(self.reads), {}
        authority = _certificate(key, "CA", x509.BasicConstraints(ca=True, path_length=0))
        (self.home / "bmc-ca.pem").write_bytes(authority)
        pem, own = serialization.Encoding.PEM, self.home / "bmc.pem"
        secret = key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        for start in range(0, len(names), NAMES_A_CERTIFICATE):
            group = names[start : start + NAMES_A_CERTIFICATE]
            covered = [x509.IPAddress(ipaddress.ip_address(name)) for name in group]
            own.write_bytes(secret + _certificate(key, "BMC", x509.SubjectAlternativeName(covered)))
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(own)
            context.num_tickets = 0
            contexts |= dict.fromkeys(group, context)
        return contexts

    def _accept(self):
        with suppress(OSError):
            while True:
                plain, _ = self._listener.accept()
                plain.setblocking(False)
                name, incoming, outgoing = plain.getsockname()[0], ssl.MemoryBIO(), ssl.MemoryBIO()
                tls = self._tls[name].wrap_bio(incoming, outgoing, server_side=True)
                self.when_readable(plain, partial(self._read, name, plain, tls, incoming, outgoing))

    def _read(self, name, plain, tls, incoming, outgoing):
        def answer(path):
            with suppress(OSError):
                tls.write(self._answers.get(path) or _http(404, {}))
                plain.send(outgoing.read())
                if path == SYSTEM.encode():
                    self.reads[name].append(time.monotonic())
            plain.close()

        try:
            if not (data := plain.recv(2**14)):
                return plain.close()
            if name in self.silent:
                return None
            incoming.write(data)
            with suppress(ssl.SSLWantReadError):
                if request := tls.read(2**14):
                    self.answer_later(partial(answer, request.split()[1].rstrip(b"/")))
            if outgoing.pending:
                plain.send(outgoing.read())
        except OSError:
            plain.close()


def _http(status, document):
    body = json.dumps(document).encode()
    head = "Content-Type: application/json\r\nConnection: close"
    return f"HTTP/1.1 {status} X\r\n{head}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def _certificate(key, subject, extension):
    subject, issuer = (x509.Name.from_rfc4514_string(f"CN={name}") for name in (subject, "CA"))
    valid = datetime.now(UTC) - timedelta(days=1), datetime.now(UTC) + timedelta(days=1)
    draft = x509.CertificateBuilder(
        issuer, subject, key.public_key(), x509.random_serial_number(), *valid
    )
    signed = draft.add_extension(extension, critical=False).sign(key, hashes.SHA256())
    return signed.public_bytes(serialization.Encoding.PEM)


class Ipmi(Fleet):
    """Each takes its time over every packet, those of a login too, and has four sessions."""

    driver = "ipmi"

    @staticmethod
    def driver_info(number, port, home):
        login = {"ipmi_username": USER, "ipmi_password": PASSWORD}
        return {"ipmi_address": address(number), "ipmi_port": port} | login

    def listen(self):
        for name in self.reads:
            machine = Machine(name, (), Quirks(ipmi_most_sessions=4), on=False)
            machine.username, machine.password = USER, PASSWORD
            bmc, port = IpmiBmc(machine), socket.socket(type=socket.SOCK_DGRAM)
            bmc.commands[CHASSIS_STATUS] = partial(self._note, name, bmc.commands[CHASSIS_STATUS])
            port.bind((name, self.port))
            self.when_readable(port, partial(self._read, name, port, bmc.lan))

    def _note(self, name, command, data):
        self.reads[name].append(time.monotonic())
        return command(data)

    def _read(self, name, port, lan):
        packet, peer = port.recvfrom(2048)
        if name not in self.silent:
            self.answer_later(partial(lan.receive, packet, lambda reply: port.sendto(reply, peer)))


def _serve(kind, arguments, pipe, seconds):
    allow_many_sockets()
    kind(*arguments).serve(pipe, seconds)


@contextmanager
def running(kind, count, port, home, seconds):
    """Yields a function that waits for the fleet's next word: "watching", and then its figures."""
    processes = multiprocessing.get_context("spawn")
    ours, theirs = processes.Pipe()
    process = processes.Process(target=_serve, args=(kind, (count, port, home), theirs, seconds))
    process.start()
    theirs.close()

    def hear():
        assert ours.poll(600), "some BMCs have never been read"
        return ours.recv()

    try:
        hear()
        yield hear
    finally:
        process.kill()
        process.join()
