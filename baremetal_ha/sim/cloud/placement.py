"""Placement's read-only view of the simulated hosts."""

from baremetal_ha.sim.cloud.compute import Compute
from baremetal_ha.sim.cloud.keystone import Keystone
from baremetal_ha.sim.cloud.records import Host
from baremetal_ha.sim.cloud.web import Refusal, Reply, Request, Route, dispatch

PREFIX = "/placement"
VERSION = {
    "id": "v1.0",
    "min_version": "1.0",
    "max_version": "1.39",
    "status": "CURRENT",
    "links": [{"rel": "self", "href": ""}],
}


class Placement:
    def __init__(self, base_url: str, compute: Compute, keystone: Keystone) -> None:
        self.url = base_url + PREFIX
        self._compute = compute
        self._keystone = keystone
        self._routes: list[Route] = [
            ("GET", "/resource_providers", self._list_providers),
            ("GET", "/resource_providers/{}/inventories", self._inventories),
            ("GET", "/resource_providers/{}/usages", self._usages),
            ("GET", "/resource_providers/{}/allocations", self._allocations),
            ("GET", "/resource_providers/{}/traits", self._traits),
            ("GET", "/allocations/{}", self._allocations_of),
        ]

    def answer(self, request: Request) -> Reply:
        if request.path.rstrip("/") == PREFIX:
            return Reply({"versions": [VERSION]})
        if not {"admin", "service"} & set(self._keystone.caller(request).roles):
            raise Refusal(403, "Access was denied to this resource.")
        return dispatch(self._routes, request, PREFIX)

    def _host(self, provider_id: str) -> Host:
        for host in self._compute.hosts.values():
            if host.provider_id == provider_id:
                return host
        raise Refusal(404, f"No resource provider with uuid {provider_id} found")

    def _list_providers(self, request: Request) -> Reply:
        providers = [
            {
                "uuid": host.provider_id,
                "name": host.name,
                "generation": 1,
                "parent_provider_uuid": None,
                "root_provider_uuid": host.provider_id,
            }
            for host in self._compute.hosts.values()
            if request.query.get("name", host.name) == host.name
        ]
        return Reply({"resource_providers": providers})

    def _inventories(self, request: Request, provider_id: str) -> Reply:
        fixed = {"reserved": 0, "min_unit": 1, "step_size": 1, "allocation_ratio": 1.0}
        totals = self._host(provider_id).totals
        return _about(
            "inventories", {k: {"total": n, "max_unit": n, **fixed} for k, n in totals.items()}
        )

    def _usages(self, request: Request, provider_id: str) -> Reply:
        return _about("usages", self._compute.usage(self._host(provider_id)))

    def _allocations(self, request: Request, provider_id: str) -> Reply:
        servers = self._compute.allocated_on(self._host(provider_id))
        return _about("allocations", {s.id: {"resources": s.resources} for s in servers})

    def _allocations_of(self, request: Request, server_id: str) -> Reply:
        server = self._compute.servers.get(server_id)
        found = {
            host.provider_id: {"resources": server.resources, "generation": 1}
            for host in self._compute.hosts.values()
            if server and host.name in server.allocated_on
        }
        return Reply({"allocations": found})

    def _traits(self, request: Request, provider_id: str) -> Reply:
        host = self._host(provider_id)
        return _about("traits", [*host.traits, *["COMPUTE_STATUS_DISABLED"] * host.disabled_trait])


def _about(name: str, value: object) -> Reply:
    return Reply({name: value, "resource_provider_generation": 1})
