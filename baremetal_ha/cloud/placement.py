"""What this service reads from Placement."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Final, Protocol

from keystoneauth1.adapter import Adapter
from keystoneauth1.session import Session

from baremetal_ha.cloud.errors import translated
from baremetal_ha.conf import Config
from baremetal_ha.model.json import JsonObject

# The first that shows a provider's root.
MICROVERSION: Final = "1.14"


@dataclass(frozen=True)
class Provider:
    uuid: str
    name: str
    root_uuid: str


@dataclass(frozen=True)
class Inventory:
    # What may be allocated in all: total less reserved, times the allocation ratio.
    capacity: int
    max_unit: int


class Resources(Protocol):
    """Each call raises one of `cloud.errors`."""

    def providers(self) -> list[Provider]: ...

    def inventories(self, provider_uuid: str) -> Mapping[str, Inventory]:
        """By resource class."""

    def allocations(self, provider_uuid: str) -> Mapping[str, Mapping[str, int]]:
        """By consumer, then by resource class."""

    def traits(self, provider_uuid: str) -> list[str]: ...

    def providers_of(self, consumer_uuid: str) -> list[str]:
        """The UUIDs of those on which it has an allocation."""


class Placement:
    def __init__(self, conf: Config, session: Session) -> None:
        self._placement = Adapter(
            session,
            service_type="placement",
            interface=conf.nova.valid_interfaces,
            region_name=conf.nova.region_name,
            endpoint_override=conf.nova.placement_endpoint_override,
            default_microversion=MICROVERSION,
        )

    def providers(self) -> list[Provider]:
        with translated("Placement", "list the resource providers"):
            return [
                Provider(found["uuid"], found["name"], found["root_provider_uuid"])
                for found in self._get("")["resource_providers"]
            ]

    def inventories(self, provider_uuid: str) -> Mapping[str, Inventory]:
        with translated("Placement", f"show the inventories of {provider_uuid}"):
            return {
                name: Inventory(
                    int((found["total"] - found["reserved"]) * found["allocation_ratio"]),
                    found["max_unit"],
                )
                for name, found in self._get(f"/{provider_uuid}/inventories")["inventories"].items()
            }

    def allocations(self, provider_uuid: str) -> Mapping[str, Mapping[str, int]]:
        with translated("Placement", f"show the allocations of {provider_uuid}"):
            found = self._get(f"/{provider_uuid}/allocations")["allocations"]
            return {consumer: held["resources"] for consumer, held in found.items()}

    def traits(self, provider_uuid: str) -> list[str]:
        with translated("Placement", f"show the traits of {provider_uuid}"):
            return list(self._get(f"/{provider_uuid}/traits")["traits"])

    def providers_of(self, consumer_uuid: str) -> list[str]:
        with translated("Placement", f"show the allocations of {consumer_uuid}"):
            return list(self._placement.get(f"/allocations/{consumer_uuid}").json()["allocations"])

    def _get(self, path: str) -> JsonObject:
        body: JsonObject = self._placement.get(f"/resource_providers{path}").json()
        return body
