"""What asks our own APIs: over HTTP for a command, and within the process for a route."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Final

from baremetal_ha.model.errors import Error
from baremetal_ha.model.json import JsonObject

BAREMETAL: Final = "baremetal 1.115"


class Refused(Error):
    def __init__(self, message: str, status: int, *, foreign: bool = False) -> None:
        super().__init__(f"{message} (HTTP {status})")
        self.status = status
        # Something other than our API has answered.
        self.foreign = foreign


class ApiClient(ABC):
    @abstractmethod
    def call(
        self,
        method: str,
        *path: str,
        body: object = None,
        query: Mapping[str, Any] | None = None,
    ) -> JsonObject:
        """Raises `Refused`, or `Unavailable` if there is no answer."""

    def get(self, *path: str, **query: Any) -> JsonObject:
        return self.call("GET", *path, query=query)

    def every(self, *path: str, **query: Any) -> list[JsonObject]:
        """All pages of the list that the path's last part names."""
        found: list[JsonObject] = []
        while page := self.get(*path, **query)[path[-1]]:
            found += page
            query["marker"] = page[-1]["uuid"]
        return found


def complaint_in(answer: JsonObject) -> str:
    if "error_message" in answer:
        return str(json.loads(answer["error_message"])["faultstring"])
    [fault] = answer.values()
    return str(fault["message"])


def label(node: JsonObject) -> str:
    return str(node.get("name") or node["uuid"])


def at_rest(node: JsonObject) -> bool:
    """A node that has failed keeps its target."""
    state = node["provision_state"]
    return not node["target_provision_state"] or state.endswith(("failed", "error"))


def ports_of(api: ApiClient, node: JsonObject) -> list[JsonObject]:
    return api.every("ports", node=node["uuid"], detail="true")


def interfaces_of(api: ApiClient, node: JsonObject) -> list[JsonObject]:
    """Those that the last inspection found, if there was one and the caller may read it."""
    try:
        inventory = api.get("nodes", node["uuid"], "inventory")["inventory"]
    except Refused as refusal:
        if refusal.status in (403, 404):
            return []
        raise
    return [nic for nic in inventory.get("interfaces") or () if nic.get("mac_address")]
