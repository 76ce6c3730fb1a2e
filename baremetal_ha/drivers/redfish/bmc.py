"""A conversation with one node's BMC. sushy's resources use it as their connector."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Final

import requests
from sushy import exceptions
from sushy.resources.system.system import System

from baremetal_ha.drivers.bmc.errors import CredentialsRefused, Unwell
from baremetal_ha.drivers.context import DriverContext
from baremetal_ha.drivers.redfish.access import Access, node_access
from baremetal_ha.drivers.redfish.client import Client, Clients
from baremetal_ha.drivers.redfish.documents import dig, entries, is_password, link, reason, text
from baremetal_ha.drivers.redfish.transport import Call, Upload
from baremetal_ha.drivers.redfish.tree import Tree
from baremetal_ha.drivers.task import NodeTask, check_may_command
from baremetal_ha.model.errors import BmcError, Unsupported, own_bug
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.masking import MASK

LOG = logging.getLogger(__name__)

# Refusals that pass: iDRAC after another job, and iLO while the machine tests itself.
NOT_READY: Final = (
    "SYS518",
    "InvalidOperationForSystemState",
    "UnableToModifyDuringSystemPOST",
    "ServiceTemporarilyUnavailable",
)


class Bmc(Tree):
    """Refusals are sushy's exceptions inside the `with` block, and ours outside it."""

    def __init__(
        self,
        context: DriverContext,
        access: Access,
        user: str,
        check_lease: Callable[[], None],
        *,
        urgent: bool,
    ) -> None:
        self.name = access.service.name
        self.host = access.service.host
        self.options = context.conf.redfish
        self.urgent = urgent
        self.timeout: float = (
            self.options.power_read_timeout if urgent else self.options.read_timeout
        )
        # For routine reads of many resources: each is first tried as a plain GET.
        self.in_bulk = False
        self._access = access
        self._check_lease = check_lease
        self._clients = context.shared(Clients)
        self._client = self._clients.get(access.service, user)
        self._last = Call("GET", access.service.root, self.timeout)
        self._next_service = access.next_service
        self._secrets = {each.password for each in (access.service, access.next_service) if each}

    def __enter__(self) -> "Bmc":
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        request = f"{self._last.method} {self._last.path}"
        if isinstance(error, exceptions.HTTPError):
            if error.status_code == 404 and self._last.path == self._client.only_system:
                self._client.only_system = None
            # A read may have followed the refusal, to see what came of it.
            request = getattr(error, "__notes__", [request])[0]
            kind = Unwell if request.startswith("GET") and error.status_code >= 500 else BmcError
            raise kind(f"BMC {self.name} refused {request}. {self.redact(reason(error))}") from None
        if isinstance(error, exceptions.MissingActionError | exceptions.MissingAttributeError):
            raise Unsupported(f"BMC {self.name} does not offer this: {error}") from None
        if error and (bug := own_bug(error)):
            raise BmcError(f"After {request} on BMC {self.name}, {bug}.") from None
        if isinstance(
            error,
            exceptions.SushyError
            | ValueError
            | LookupError
            | TypeError
            | AttributeError
            | RecursionError,
        ):
            LOG.debug("Cannot use the answer of BMC %s", self.name, exc_info=error)
            message = f"BMC {self.name} gave an answer to {request} that is not Redfish: {error!r}"
            raise BmcError(self.redact(message)[:500]) from None

    def get(self, path: str) -> requests.Response:
        return self._request(Call("GET", path, self.timeout))

    def post(self, path: str, data: JsonObject | None = None) -> requests.Response:
        # Some BMCs refuse an action with no body.
        return self._command(Call("POST", path, self.timeout, data or {}))

    def upload(self, path: str, upload: Upload) -> requests.Response:
        return self._command(
            Call("POST", path, self.options.firmware_upload_timeout, upload=upload)
        )

    def delete(self, path: str) -> requests.Response:
        return self._command(Call("DELETE", path, self.timeout))

    def patch(
        self,
        path: str,
        data: JsonObject,
        headers: Mapping[str, str] | None = None,
        etag: str | None = None,
    ) -> requests.Response:
        """BMCs want the ETag as they gave it, or without its W/, or not at all."""
        etag = etag or (headers or {}).get("If-Match") or self._etag(path)
        for match in dict.fromkeys((etag, etag.removeprefix("W/")) if etag else ()):
            try:
                return self._command(Call("PATCH", path, self.timeout, data, {"If-Match": match}))
            except exceptions.HTTPError as refusal:
                if refusal.status_code != 412:
                    raise
        return self._command(Call("PATCH", path, self.timeout, data))

    def read(self, path: str) -> JsonObject:
        client = self.direct_client if self.in_bulk else None
        if client and (found := client.read_plainly(path)) is not None:
            self._last = Call("GET", path, self.timeout)
            return found
        document = self.get(path).json()
        if not isinstance(document, dict):
            raise ValueError("the document is not a JSON object")
        return document

    @cached_property
    def root(self) -> JsonObject:
        return self._located(f"{self._access.service.root}/")

    @property
    def system_path(self) -> str:
        if path := self._access.path or self._client.only_system:
            return path
        systems = self.paths(
            self.read(link(self.root, "Systems") or f"{self._access.service.root}/Systems")
        )
        if len(systems) != 1:
            raise BmcError(
                f"BMC {self.name} has {len(systems)} systems. Set redfish_system_id to one of "
                f"them: {', '.join(systems[:5])}"
            )
        self._client.only_system = systems[0]
        return systems[0]

    @property
    def direct_client(self) -> Client | None:
        """None if its requests must go through a proxy or the address guard."""
        service = self._access.service
        return None if service.guarded or self._clients.proxied(service) else self._client

    def system(self) -> JsonObject:
        return self._located(self.system_path)

    def sushy_system(self) -> Any:
        return System(self, self.system_path)

    def action(self, resource: JsonObject, name: str) -> str:
        if target := dig(resource, "Actions", f"#{name}", "target"):
            return str(target)
        raise Unsupported(f"BMC {self.name} does not offer the action {name}.")

    def parameters(self, resource: JsonObject, action: str) -> dict[str, JsonObject]:
        """What is said of each parameter of an action, beside it or in a resource of its own."""
        offered = dig(resource, "Actions", f"#{action}")
        info = self.follow({"@odata.id": dig(offered, "@Redfish.ActionInfo")})
        found = {text(each, "Name"): each for each in entries(info, "Parameters")}
        for key, values in offered.items() if isinstance(offered, dict) else ():
            name, _, annotation = key.partition("@")
            if annotation == "Redfish.AllowableValues" and values:
                found[name] = found.get(name, {}) | {"AllowableValues": values}
        return found

    def retries(self) -> Iterator[bool]:
        """Yields whether this try is the last, pausing in between. A fence has its own loop."""
        attempts = 1 if self.urgent else self.options.connection_attempts
        for attempt in range(1, attempts + 1):
            yield attempt == attempts
            time.sleep(self.options.connection_retry_interval)

    def hide_passwords_of(self, body: JsonObject | None) -> None:
        settings = dig(body, "Attributes") or {}
        self._secrets |= {str(value) for name, value in settings.items() if is_password(name)}

    def redact(self, message: str) -> str:
        """A BMC may quote the value that it refuses."""
        for secret in sorted(filter(None, self._secrets), key=len, reverse=True):
            message = message.replace(secret, MASK)
        return message

    def _command(self, call: Call) -> requests.Response:
        retries = self.retries()
        while True:
            last = next(retries)
            try:
                with self._clients.locks.take(self.name, self.timeout, urgent=self.urgent):
                    return self._request(call)
            except exceptions.HTTPError as refusal:
                if last or not any(code in str(refusal) for code in NOT_READY):
                    raise

    def _request(self, call: Call) -> requests.Response:
        self._last = call
        try:
            return self._client.request(replace(call, urgent=self.urgent), self._check_lease)
        except exceptions.HTTPError as refusal:
            refusal.add_note(f"{call.method} {call.path}")
            raise
        except CredentialsRefused:
            if self._next_service is None:
                raise
        self._client, self._next_service = self._clients.get(self._next_service), None
        return self._request(call)

    def _etag(self, path: str) -> str | None:
        with contextlib.suppress(exceptions.HTTPError, ValueError):
            response = self.get(path)
            return response.headers.get("ETag") or dig(response.json(), "@odata.etag")
        return None


def connect(task: NodeTask, *, may_power_on: bool = False) -> Bmc:
    access = node_access(task.node, task.conf)
    check = partial(check_may_command, task, may_power_on=may_power_on)
    return Bmc(task.drivers.context, access, task.node.uuid, check, urgent=task.urgent)
