"""One HTTP exchange with a BMC, bounded in time and size, through sushy's connector."""

import json
import logging
import os
import ssl
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import BinaryIO, Final
from urllib.parse import urljoin, urlsplit

import requests
import sushy.connector
import urllib3
from requests.auth import AuthBase
from sushy import exceptions

from baremetal_ha.drivers.bmc.errors import NoAnswer, NotSent
from baremetal_ha.drivers.redfish.access import Service
from baremetal_ha.drivers.redfish.documents import dig
from baremetal_ha.model.errors import BmcError
from baremetal_ha.model.json import JsonObject
from baremetal_ha.outbound.deadlines import deadline
from baremetal_ha.outbound.guard import AddressGuard, AddressRefused
from baremetal_ha.outbound.sessions import AnswerTooLarge, protect

MAX_ANSWER_BYTES: Final = 16 * 2**20
MAX_REDIRECTS: Final = 3
# Seconds for which a BMC may take no more of an upload.
UPLOAD_STALL: Final = 60

# Its debug lines hold request bodies, such as a BIOS password, and its errors repeat ours.
logging.getLogger("sushy").setLevel(logging.CRITICAL)


class ConnectionDropped(NoAnswer):
    pass


@dataclass(frozen=True)
class Credential(AuthBase):
    """Always passed, even when empty, so that requests never takes one from ~/.netrc."""

    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers.update(self.headers)
        return request


@dataclass(frozen=True)
class Upload:
    """A request's body that is read from a file while it is sent."""

    file: BinaryIO
    media_type: str
    head: bytes = b""
    tail: bytes = b""

    def __len__(self) -> int:
        return len(self.head) + os.fstat(self.file.fileno()).st_size + len(self.tail)

    def __iter__(self) -> Iterator[bytes]:
        self.file.seek(0)
        yield self.head
        yield from iter(lambda: self.file.read(2**16), b"")
        yield self.tail


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    timeout: float
    body: JsonObject | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict)
    # A fence, or a protected host's reading.
    urgent: bool = False
    upload: Upload | None = None


def local_path(link: str) -> str:
    """A BMC's links lead only back to it, whichever host they name: they carry our login."""
    url = urlsplit(link)
    return "/" + url.path.lstrip("/") + (f"?{url.query}" if url.query else "")


def _mend_error(response: requests.Response) -> None:
    if not response.ok:
        response._content = _as_error(response.content)


def _as_error(body: bytes) -> bytes:
    """On an error of another form sushy breaks, and the status, such as a 401, would be lost."""
    try:
        document = json.loads(body)
    except ValueError:
        return body
    error = dig(document, "error") or document
    if not isinstance(error, dict):
        error = {"message": str(error)}
    info = error.get("@Message.ExtendedInfo")
    listed = [
        each for each in (info if isinstance(info, list) else [info]) if isinstance(each, dict)
    ]
    return json.dumps({"error": error | {"@Message.ExtendedInfo": listed}}).encode()


class Transport:
    def __init__(
        self, service: Service, connect_timeout: float, guard: AddressGuard | None = None
    ) -> None:
        self._service = service
        self._guard = guard
        self._connect_timeout = connect_timeout

    def exchange(self, call: Call, credential: Credential) -> requests.Response:
        """Raises sushy's HTTPError for a refusal, and `NoAnswer` for the lack of one."""
        with deadline(call.timeout):
            return self._follow(call, credential)

    def _follow(self, call: Call, credential: Credential) -> requests.Response:
        name, path = self._service.name, local_path(call.path)
        for _ in range(MAX_REDIRECTS + 1):
            response = self._send(call, path, credential)
            if not response.is_redirect:
                return response
            location, status = urljoin(path, response.headers["Location"]), response.status_code
            earlier, path = path, local_path(location)
            respelt = path != earlier and path.rstrip("/") == earlier.rstrip("/")
            # Only these say that the command was not carried out, and is to be sent again.
            if call.method != "GET" and not (status in (307, 308) or (respelt and status != 303)):
                raise NoAnswer(f"BMC {name} answered {call.method} {earlier} with HTTP {status}.")
            # On this BMC, another host's path may be another machine's.
            elsewhere = urlsplit(location).hostname not in (None, self._service.host)
            if path == earlier or (elsewhere and not respelt):
                break
        raise BmcError(
            f"BMC {name} redirects to {location[:200]}. Use that scheme and host as its address."
        )

    def _send(self, call: Call, path: str, credential: Credential) -> requests.Response:
        service = self._service
        try:
            # A connector of its own, because BMCs drop connections that are used again.
            with sushy.connector.Connector(
                f"{service.scheme}://{service.name}",
                verify=service.verify,
                response_callback=_mend_error,
                # With any other value, sushy sends a POST again after a timeout.
                server_side_retries=1,
                connect_timeout=min(self._connect_timeout, call.timeout),
                tls_min_version=service.tls_minimum_version,
                tls_ciphers=service.tls_ciphers,
            ) as connector:
                protect(connector._session, self._guard, most=MAX_ANSWER_BYTES)
                if call.upload:
                    return self._upload(connector._session, path, call, credential)
                response: requests.Response = getattr(connector, call.method.lower())(
                    path,
                    data=call.body,
                    # A proxy's copy of an earlier "Off" must not prove a fence.
                    headers={"Cache-Control": "no-cache", **call.headers},
                    timeout=call.timeout,
                    auth=credential,
                    allow_redirects=False,
                    # Or sushy would repeat some refused commands, with no look at the lease.
                    server_side_retries_left=int(call.method == "GET"),
                )
                return response
        except AddressRefused as refusal:
            raise BmcError(f"Cannot use BMC {service.name}: {refusal}") from None
        except exceptions.ConnectionError as error:
            raise self._explain(error.__context__, call.timeout) from None
        except (urllib3.exceptions.HTTPError, requests.RequestException) as error:
            raise self._explain(error, call.timeout) from None
        except (OSError, ValueError) as error:
            raise BmcError(f"Cannot use the TLS settings for BMC {service.name}: {error}") from None

    def _upload(
        self, session: requests.Session, path: str, call: Call, credential: Credential
    ) -> requests.Response:
        """sushy's connector sends only JSON, so this uses the session under it."""
        assert call.upload
        url = f"{self._service.scheme}://{self._service.name}{path}"
        response = session.post(
            url,
            data=call.upload,
            headers={"Content-Type": call.upload.media_type, "OData-Version": "4.0"},
            auth=credential,
            verify=self._service.verify,
            timeout=(UPLOAD_STALL, call.timeout),
            allow_redirects=False,
        )
        _mend_error(response)
        exceptions.raise_for_response("POST", url, response)
        return response

    def _explain(self, cause: BaseException | None, timeout: float) -> BmcError:
        name, chain = self._service.name, []
        while cause is not None:
            chain.append(cause)
            cause = cause.__cause__ or cause.__context__

        def saw(*kinds: type[BaseException]) -> bool:
            return any(isinstance(each, kinds) for each in chain)

        if saw(AnswerTooLarge):
            return BmcError(f"BMC {name} sent more than {MAX_ANSWER_BYTES} bytes.")
        if saw(urllib3.exceptions.ConnectTimeoutError, urllib3.exceptions.ProxyError):
            return NotSent(f"Cannot connect to BMC {name}: {chain[-1]}")
        if saw(urllib3.exceptions.TimeoutError, TimeoutError):
            return NoAnswer(f"BMC {name} did not answer within {timeout:g} s.")
        if saw(requests.exceptions.SSLError) and not saw(ssl.SSLEOFError):
            return BmcError(
                f"TLS with BMC {name} failed: {chain[-1]}. Check the address's scheme, and "
                "redfish_verify_ca."
            )
        return ConnectionDropped(f"BMC {name} closed the connection without an answer.")
