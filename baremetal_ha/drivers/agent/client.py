"""The agent's command API."""

import http.client
import json
import socket
import ssl
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Final
from urllib.parse import quote, urlencode, urlsplit

from baremetal_ha.conf import Config
from baremetal_ha.images.sources import tls_verification
from baremetal_ha.model.agent import AgentContact
from baremetal_ha.model.errors import Error, Unavailable
from baremetal_ha.model.json import JsonObject
from baremetal_ha.outbound.deadlines import InTime, deadline
from baremetal_ha.outbound.guard import AddressGuard, AddressRefused
from baremetal_ha.outbound.sessions import MAX_ANSWER, AnswerTooLarge, read_capped
from baremetal_ha.outbound.tls_cache import shared_for_a_minute

_CONNECT_TIMEOUT: Final = 10
_MAX_MESSAGE: Final = 2000
_X509_V_FLAG_NO_CHECK_TIME: Final = 0x200000


class AgentUnavailable(Unavailable):
    """The agent is silent or busy. A command may or may not have reached it."""


class AgentClosed(AgentUnavailable):
    """The machine is up, and nothing listens on the agent's port."""


class AgentRefused(Error):
    """The agent answered, and asking again will not help."""


class UnknownCommand(AgentRefused):
    pass


class Status(StrEnum):
    RUNNING = "RUNNING"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    VERSION_MISMATCH = "CLEAN_VERSION_MISMATCH"


@dataclass(frozen=True)
class Command:
    id: str
    # Without its extension: the agent leaves that out, except after some failures.
    name: str
    status: Status
    result: JsonObject
    error: str

    @classmethod
    def parse(cls, body: Any) -> "Command":
        try:
            result, error = body["command_result"], body["command_error"]
            if isinstance(error, dict):
                error = error.get("details") or error.get("message") or error
            return cls(
                id=str(body["id"]),
                name=str(body["command_name"]).rpartition(".")[2],
                status=Status(body["command_status"]),
                result=result if isinstance(result, dict) else {},
                error=str(error)[:_MAX_MESSAGE],
            )
        except (KeyError, TypeError, ValueError) as problem:
            raise AgentRefused("The agent's answer is not a command result.") from problem


class _SecureInTime(http.client.HTTPSConnection, InTime):
    pass


class AgentClient:
    """Built on http.client: the token travels in the URL, which urllib3 would log."""

    def __init__(
        self, conf: Config, contact: AgentContact, check_lease: Callable[[], None]
    ) -> None:
        self._conf = conf
        self._contact = contact
        self._check_lease = check_lease

    def commands(self) -> list[Command]:
        """Every command since the agent started, oldest first."""
        listed = self._request("GET", "", None).get("commands")
        if not isinstance(listed, list):
            raise AgentRefused("The agent's answer is not a list of commands.")
        return [Command.parse(body) for body in listed]

    def command(self, command_id: str) -> Command:
        return Command.parse(self._request("GET", quote(command_id, safe=""), None))

    def send(self, name: str, params: JsonObject) -> Command:
        """Start a command, once. A quick one comes back finished."""
        return Command.parse(self._request("POST", "", {"name": name, "params": params}))

    def ask(self, name: str, **params: Any) -> JsonObject:
        """Run a quick command that is safe to repeat, and return its result."""
        command = self.send(name, params)
        if command.status is not Status.SUCCEEDED:
            raise AgentRefused(f"The agent failed to run {name}: {command.error}")
        return command.result

    def _request(self, method: str, path: str, body: JsonObject | None) -> JsonObject:
        where = self._contact.url
        query = urlencode({"wait": "false", "agent_token": self._contact.token})
        target = f"{urlsplit(where).path.rstrip('/')}/v1/commands/{path}?{query}"
        payload = None if body is None else json.dumps(body, default=str).encode()
        try:
            with (
                deadline(self._conf.agent.command_timeout),
                closing(self._connection()) as connection,
            ):
                if self._contact.guarded:
                    connection._create_connection = self._guarded_socket  # type: ignore[attr-defined]
                connection.connect()
                connection.sock.settimeout(self._conf.agent.command_timeout)
                if payload:
                    self._check_lease()
                connection.request(method, target, payload, {"Content-Type": "application/json"})
                response = connection.getresponse()
                text = read_capped(iter(lambda: response.read1(2**16), b""), MAX_ANSWER)
        except AddressRefused as refusal:
            raise AgentRefused(f"Cannot use the agent's callback URL: {refusal}") from None
        except AnswerTooLarge:
            raise AgentRefused(
                f"The agent's answer is larger than {MAX_ANSWER >> 20} MiB."
            ) from None
        except ssl.SSLCertVerificationError as error:
            raise AgentUnavailable(
                f"The certificate of the agent at {where} is not trusted: {error.verify_message}."
            ) from None
        except ConnectionRefusedError:
            raise AgentClosed(f"The agent at {where} refuses connections.") from None
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "strerror", None) or type(error).__name__
            raise AgentUnavailable(f"The agent at {where} does not answer: {cause}.") from None
        if response.length:
            raise AgentUnavailable(f"The agent at {where} broke its answer off.")
        try:
            answer = json.loads(text)
        except (ValueError, RecursionError):
            answer = None
        if response.status == 200 and isinstance(answer, dict):
            return answer
        fault = str(answer.get("faultstring") if isinstance(answer, dict) else "no JSON object")
        fault = fault.replace(self._contact.token, "***")[:_MAX_MESSAGE]
        if response.status == 404 and path:
            raise UnknownCommand(f"The agent at {where} does not know command {path}.")
        kind = AgentUnavailable if response.status in (409, 502, 503, 504) else AgentRefused
        raise kind(f"The agent at {where} answered {response.status}: {fault}")

    def _guarded_socket(self, place: tuple[str, int], timeout: float, _: object) -> socket.socket:
        host, port = place
        return AddressGuard(self._conf).connect(
            host, port, lambda address: socket.create_connection((address, port), timeout), OSError
        )

    def _connection(self) -> http.client.HTTPConnection:
        url, options = urlsplit(self._contact.url), self._conf.agent
        host, timeout = url.hostname or "", min(_CONNECT_TIMEOUT, options.command_timeout)
        if url.scheme == "http":
            return InTime(host, url.port or 80, timeout)
        tls = _tls(self._contact.certificate, options.verify_ca, options.tls_minimum_version)
        return _SecureInTime(host, url.port or 443, timeout=timeout, context=tls)


@shared_for_a_minute
def _tls(certificate: str | None, verify_ca: str, minimum_version: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion["TLSv" + minimum_version.replace(".", "_")]
    verify = tls_verification(verify_ca)
    if certificate:
        context.load_verify_locations(cadata=certificate)
        # The agent made it moments ago, by a hardware clock that may be years off.
        context.verify_flags |= _X509_V_FLAG_NO_CHECK_TIME
    elif isinstance(verify, str):
        try:
            context.load_verify_locations(cafile=verify)
        except OSError as error:
            raise AgentUnavailable(f"Cannot use [agent] verify_ca, {verify}: {error}") from None
    elif verify:
        context.load_default_certs()
    else:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context
