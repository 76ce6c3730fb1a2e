"""Where the two APIs differ: version headers, spellings of a path and the error body."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from typing import ClassVar

from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import Error, Invalid, NotAcceptable
from baremetal_ha.model.json import JsonObject
from baremetal_ha.schemas.fields import quoted
from baremetal_ha.schemas.versions import Version, dotted

VERSION_HEADER = "OpenStack-API-Version"


class Dialect(ABC):
    title: ClassVar[str]
    service_type: ClassVar[str]
    oldest: ClassVar[Version]
    latest: ClassVar[Version]
    malformed_version: ClassVar[type[Error]]
    ignores_unknown_parameters: ClassVar[bool]
    reads_accept: ClassVar[bool]

    def negotiate(self, headers: Mapping[str, str]) -> Version:
        asked = self._asked(headers)
        if not asked:
            return self.oldest
        if asked.lower() == "latest":
            return self.latest
        offer = f"Ask for {dotted(self.oldest)} to {dotted(self.latest)}, or 'latest'."
        numbers = re.fullmatch(r"([0-9]{1,9})\.([0-9]{1,9})", asked)
        if not numbers:
            raise self.malformed_version(f"{quoted(asked)} is not an API version. {offer}")
        version = int(numbers[1]), int(numbers[2])
        if not self.oldest <= version <= self.latest:
            raise NotAcceptable(f"API version {asked} is not supported. {offer}")
        return version

    def _asked(self, headers: Mapping[str, str]) -> str:
        for entry in reversed(headers.get(VERSION_HEADER, "").split(",")):
            service, _, version = entry.strip().partition(" ")
            if service.lower() == self.service_type:
                return version.strip()
        return ""

    @abstractmethod
    def spelling(self, path: str, headers: Mapping[str, str]) -> tuple[str, str]:
        """The path as the tree has it, and the suffix that was taken off."""

    def admit(self, path: str, caller: Caller) -> None:  # noqa: B027
        """Refuses a path that does not fit the caller."""

    @abstractmethod
    def headers(self, version: Version | None, request_id: str) -> dict[str, str]:
        """The headers of every answer. `version` is None if none could be agreed."""

    @abstractmethod
    def error_body(self, status: int, message: str) -> JsonObject: ...


class BareMetal(Dialect):
    title = "Bare Metal API"
    service_type = "baremetal"
    oldest = (1, 1)
    latest = (1, 115)
    malformed_version = NotAcceptable
    ignores_unknown_parameters = False
    reads_accept = True

    def _asked(self, headers: Mapping[str, str]) -> str:
        return super()._asked(headers) or headers.get("X-OpenStack-Ironic-API-Version", "").strip()

    def spelling(self, path: str, headers: Mapping[str, str]) -> tuple[str, str]:
        path = path.rstrip("/")
        if path.endswith(".json") and not path.endswith("/.json") and path != "/openapi.json":
            with suppress(NotAcceptable):  # which admission will answer
                if self.negotiate(headers) < (1, 91):
                    return path.removesuffix(".json"), ".json"
        return path, ""

    def headers(self, version: Version | None, request_id: str) -> dict[str, str]:
        agreed = {"X-OpenStack-Ironic-API-Version": dotted(version)} if version else {}
        return agreed | {
            "X-OpenStack-Ironic-API-Minimum-Version": dotted(self.oldest),
            "X-OpenStack-Ironic-API-Maximum-Version": dotted(self.latest),
            "X-Openstack-Request-Id": request_id,
            "Openstack-Request-Id": request_id,
        }

    def error_body(self, status: int, message: str) -> JsonObject:
        side = "Client" if status < 500 else "Server"
        fault = {"faultcode": side, "faultstring": message, "debuginfo": None}
        return {"error_message": json.dumps(fault)}


class InstanceHa(Dialect):
    title = "Instance HA API"
    service_type = "instance-ha"
    oldest = (1, 0)
    latest = (1, 3)
    malformed_version = Invalid
    ignores_unknown_parameters = True
    reads_accept = False

    _WITH_PROJECT = re.compile(r"/v1/([0-9a-f-]+)(/.*|)")
    _FAULTS: ClassVar[Mapping[int, str]] = {
        400: "badRequest",
        401: "unauthorized",
        403: "forbidden",
        404: "itemNotFound",
        405: "badMethod",
        409: "conflictingRequest",
        413: "overLimit",
        415: "badMediaType",
        429: "overLimit",
        501: "notImplemented",
        503: "serviceUnavailable",
    }

    def spelling(self, path: str, headers: Mapping[str, str]) -> tuple[str, str]:
        prefixed = self._WITH_PROJECT.fullmatch(path := path.rstrip("/"))
        return f"/v1{prefixed[2]}" if prefixed else path, ""

    def admit(self, path: str, caller: Caller) -> None:
        prefixed = self._WITH_PROJECT.fullmatch(path)
        if prefixed and caller.project_id not in (None, prefixed[1]):
            raise Invalid(
                f"The URL names project {prefixed[1]}, but the token is for {caller.project_id}."
            )

    def headers(self, version: Version | None, request_id: str) -> dict[str, str]:
        agreed = {VERSION_HEADER: f"{self.service_type} {dotted(version)}"} if version else {}
        return agreed | {"Vary": VERSION_HEADER, "X-Openstack-Request-Id": request_id}

    def error_body(self, status: int, message: str) -> JsonObject:
        return {self._FAULTS.get(status, "masakariFault"): {"code": status, "message": message}}
