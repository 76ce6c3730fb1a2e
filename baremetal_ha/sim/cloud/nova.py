"""The part of Nova's API that recovery uses, with Nova 34's rules."""

from urllib.parse import urlencode

from baremetal_ha.model.json import JsonObject
from baremetal_ha.sim.cloud import live_migration
from baremetal_ha.sim.cloud import nova_views as views
from baremetal_ha.sim.cloud.compute import Compute
from baremetal_ha.sim.cloud.keystone import Keystone, id_of
from baremetal_ha.sim.cloud.nova_views import microversion
from baremetal_ha.sim.cloud.records import Host, Migration, Server, ServerGroup
from baremetal_ha.sim.cloud.server_actions import ACTIONS, Call
from baremetal_ha.sim.cloud.web import Refusal, Reply, Request, Route, allow_only, dispatch

PREFIX = "/compute/v2.1"
READ_EVERY_CELL = ("/os-services", "/servers/detail", "/os-migrations")
CELL_DOWN = "Unexpected API Error. <class 'oslo_db.exception.DBConnectionError'>"


class Nova:
    def __init__(self, base_url: str, compute: Compute, keystone: Keystone) -> None:
        self.url = base_url + PREFIX
        self.page_size = 1000
        # Hosts whose cell's database does not answer, and hosts whose service has been deleted.
        self.down_cell: set[str] = set()
        self.without_service: set[str] = set()
        self.max_evacuations: int | None = None  # with this many running, another gets 503
        self._compute = compute
        self._keystone = keystone
        self._routes: list[Route] = [
            ("GET", "/os-services", self._list_services),
            ("PUT", "/os-services/{}", self._update_service),
            ("GET", "/os-hypervisors", self._list_hypervisors),
            ("GET", "/os-hypervisors/detail", self._list_hypervisors),
            ("GET", "/servers/detail", self._list_servers),
            ("GET", "/servers/{}", self._show_server),
            ("POST", "/servers/{}/action", self._act),
            ("GET", "/servers/{}/diagnostics", self._diagnose),
            ("GET", "/servers/{}/os-instance-actions", self._list_actions),
            ("GET", "/servers/{}/os-instance-actions/{}", self._show_action),
            ("DELETE", "/servers/{}/migrations/{}", self._abort_migration),
            ("POST", "/servers/{}/migrations/{}/action", self._force_complete),
            ("GET", "/os-migrations", self._list_migrations),
            ("GET", "/os-aggregates", self._list_aggregates),
            ("POST", "/os-aggregates/{}/action", self._add_to_aggregate),
            ("GET", "/os-server-groups", self._list_groups),
            ("GET", "/os-server-groups/{}", self._show_group),
        ]

    def answer(self, request: Request) -> Reply:
        path = request.path.rstrip("/")
        if path == "/compute":
            return Reply({"versions": [views.version(self.url)]})
        if path == PREFIX:
            return Reply({"version": views.version(self.url)})
        if "admin" not in self._keystone.caller(request).roles:
            raise Refusal(403, "Policy doesn't allow this to be performed.")
        version = f"2.{microversion(request)}"
        reply = dispatch(self._routes, request, PREFIX)
        if self.down_cell and path.removeprefix(PREFIX) in READ_EVERY_CELL:
            reply.delay = self._compute.timing.cell_timeout
        reply.headers["OpenStack-API-Version"] = f"compute {version}"
        reply.headers["X-OpenStack-Nova-API-Version"] = version
        return reply

    def _host(self, name: str) -> Host:
        if name not in self._compute.hosts:
            raise Refusal(404, f"Compute host {name} could not be found.")
        return self._compute.hosts[name]

    def _server(self, server_id: str) -> Server:
        if server_id not in self._compute.servers:
            raise Refusal(404, f"Instance {server_id} could not be found.")
        if self._compute.servers[server_id].host in self.down_cell:
            raise Refusal(500, CELL_DOWN)
        return self._compute.servers[server_id]

    def _page(self, request: Request, name: str, items: list[JsonObject], key: str) -> Reply:
        if marker := request.query.get("marker"):
            keys = [item[key] for item in items]
            if marker not in keys:
                raise Refusal(400, f"marker [{marker}] not found")
            items = items[keys.index(marker) + 1 :]
        limit = min(int(request.query.get("limit", 0)) or self.page_size, self.page_size)
        body = {name: items[:limit]}
        if len(items) >= limit:
            query = urlencode({**request.query, "marker": items[limit - 1][key]})
            href = f"{self.url}{request.path.removeprefix(PREFIX)}?{query}"
            body[f"{name}_links"] = [{"rel": "next", "href": href}]
        return Reply(body)

    def _list_services(self, request: Request) -> Reply:
        minor, hosts = microversion(request), self._compute.hosts.values()
        services = [views.service(self._compute, host, minor) for host in hosts]
        for index, service in enumerate(services):
            if service["host"] in self.down_cell:
                services[index] = {key: service[key] for key in ("binary", "host")}
                services[index]["status"] = "UNKNOWN"
        return Reply({"services": _matching(services, request, "host", "binary")})

    def _update_service(self, request: Request, service_id: str) -> Reply:
        compute, change, minor = self._compute, request.body, microversion(request)
        host = next((h for h in compute.hosts.values() if h.service_id == service_id), None)
        if host is None or minor < 53:
            raise Refusal(404, f"Service {service_id} could not be found.")
        allow_only(change, "status", "disabled_reason", "forced_down")
        if not change.keys() & {"status", "forced_down"}:
            raise Refusal(400, "No updates were requested.")
        if change.get("status") == "enabled" and change.get("disabled_reason"):
            raise Refusal(400, "An enabled service cannot have a disabled_reason.")
        if len(change.get("disabled_reason", "")) > 255:
            raise Refusal(400, "Invalid input for field/attribute disabled_reason.")
        unfinished = any(m.source == host.name and m.status == "done" for m in compute.migrations)
        if change.get("forced_down") is False and unfinished:
            raise Refusal(400, f"Unable to force up {host.name}: `done` evacuations remain.")
        host.forced_down = change.get("forced_down", host.forced_down)
        host.updated_at, delay = compute.now(), 0.0
        if "status" in change:
            host.disabled = change["status"] == "disabled"
            host.disabled_reason = change.get("disabled_reason")
            # Nova calls a host that it thinks up, to set the scheduler's trait, and waits for it.
            if compute.is_up(host) and host.working:
                host.disabled_trait = host.disabled
            elif compute.is_up(host):
                delay = compute.timing.rpc_timeout
        return Reply({"service": views.service(compute, host, minor)}, delay=delay)

    def _list_hypervisors(self, request: Request) -> Reply:
        if self.down_cell:
            raise Refusal(500, CELL_DOWN)
        minor, hosts = microversion(request), self._compute.hosts.values()
        found = [views.hypervisor(self._compute, host, minor) for host in hosts]
        reply = self._page(request, "hypervisors", found, "id")
        assert isinstance(reply.body, dict)
        page = reply.body["hypervisors"]
        shown = [each for each in page if each["service"]["host"] not in self.without_service]
        return reply if shown == page else Reply({"hypervisors": shown})

    def _list_servers(self, request: Request) -> Reply:
        query, minor = request.query, microversion(request)
        project = id_of(self._keystone.caller(request).user.project)
        everyone = query.get("all_tenants", "0").lower() in ("1", "true")
        found = [
            views.server(self._compute, server, minor)
            for server in reversed(self._compute.servers.values())
            if query.get("host", server.host) == server.host
            and server.host not in self.down_cell
            and (everyone or server.project_id == project)
        ]
        found = _changed_since(found, request, "updated")
        return self._page(request, "servers", _matching(found, request, "status", "name"), "id")

    def _show_server(self, request: Request, server_id: str) -> Reply:
        minor, server = microversion(request), self._compute.servers.get(server_id)
        if server and server.host in self.down_cell and minor >= 69:
            body = views.server_in_down_cell(self._compute, server, minor)
        else:
            body = views.server(self._compute, self._server(server_id), minor)
        if minor >= 71:
            body["server_groups"] = [g.id for g in self._compute.groups if server_id in g.members]
        return Reply({"server": body})

    def _diagnose(self, request: Request, server_id: str) -> Reply:
        server = self._server(server_id)
        if server.host not in self._compute.runs_on(server):
            raise Refusal(409, f"The guest of instance {server_id} does not run.")
        return Reply({"state": "running"})

    def _list_actions(self, request: Request, server_id: str) -> Reply:
        minor, server = microversion(request), self._server(server_id)
        found = [views.action(self._compute, server, a, minor) for a in reversed(server.actions)]
        if minor >= 58:
            found = _changed_since(found, request, "updated_at")
        limit = int(request.query.get("limit", 0)) or self.page_size
        return Reply({"instanceActions": found[:limit]})

    def _show_action(self, request: Request, server_id: str, request_id: str) -> Reply:
        minor, server = microversion(request), self._server(server_id)
        [action] = [each for each in server.actions if each.request_id == request_id]
        event = {"event": action.name} | ({"details": action.details} if minor >= 84 else {})
        shown = views.action(self._compute, server, action, minor)
        return Reply({"instanceAction": shown | {"events": [event]}})

    def _in_progress(self, server_id: str, number: str, *statuses: str) -> Migration:
        server = self._server(server_id)
        for migration in self._compute.migrations:
            if migration.server is server and str(migration.id) == number:
                if migration.status not in statuses or migration.stage == "arrived":
                    raise Refusal(400, f"Migration {number} state is {migration.status}.")
                return migration
        raise Refusal(404, f"Migration {number} not found for instance {server_id}")

    def _abort_migration(self, request: Request, server_id: str, number: str) -> Reply:
        migration = self._in_progress(server_id, number, "queued", "preparing", "running")
        if self._compute.hosts[migration.source].working:
            live_migration.roll_back(self._compute, migration, "cancelled")
        return Reply(status=202)

    def _force_complete(self, request: Request, server_id: str, number: str) -> Reply:
        self._in_progress(server_id, number, "running").hold_at = None
        return Reply(status=202)

    def _act(self, request: Request, server_id: str) -> Reply:
        action, token = request.action or "", self._keystone.caller(request)
        if action not in ACTIONS:
            raise Refusal(400, f"There is no such action: {action}")
        limit = self.max_evacuations
        if action == "evacuate" and limit is not None and len(self._compute.evacuations()) >= limit:
            raise Refusal(503, "Nova is overloaded.")
        call = Call(
            self._compute,
            self._server(server_id),
            request.body[action] or {},
            microversion(request),
            id_of(token.user.name),
            lambda: self._keystone.lives(token),
        )
        return ACTIONS[action](call) or Reply(status=202)

    def _list_migrations(self, request: Request) -> Reply:
        minor, host = microversion(request), request.query.get("host")
        found = [
            views.migration(self._compute, migration, minor)
            for migration in self._compute.migrations
            if (host is None or host in (migration.source, migration.dest))
            and migration.source not in self.down_cell
        ]
        filters = ("instance_uuid", "source_compute", "status", "migration_type")
        found = _matching(found, request, *filters)
        if minor < 59:
            return Reply({"migrations": found})
        found = _changed_since(found, request, "updated_at")
        return self._page(request, "migrations", found[::-1], "uuid")

    def _list_aggregates(self, request: Request) -> Reply:
        return Reply({"aggregates": [views.aggregate(a) for a in self._compute.aggregates]})

    def _add_to_aggregate(self, request: Request, aggregate_id: str) -> Reply:
        aggregate = next((a for a in self._compute.aggregates if a.id == int(aggregate_id)), None)
        if aggregate is None:
            raise Refusal(404, f"Aggregate {aggregate_id} could not be found.")
        host = self._host(request.body["add_host"]["host"]).name
        if host in aggregate.hosts:
            raise Refusal(409, f"Aggregate {aggregate_id} already has host {host}.")
        zone = self._compute.zone(host)
        if zone != "nova" and aggregate.availability_zone not in (None, zone):
            raise Refusal(409, f"Cannot add host {host}: it is in availability zone {zone}.")
        aggregate.hosts.append(host)
        return Reply({"aggregate": views.aggregate(aggregate)})

    def _list_groups(self, request: Request) -> Reply:
        project = id_of(self._keystone.caller(request).user.project)
        mine = {s.id for s in self._compute.servers.values() if s.project_id == project}
        found = [
            self._group(request, group)
            for group in self._compute.groups
            if "all_projects" in request.query or mine.intersection(group.members)
        ]
        offset = int(request.query.get("offset", 0))
        limit = min(int(request.query.get("limit", 0)) or self.page_size, self.page_size)
        return Reply({"server_groups": found[offset : offset + limit]})

    def _show_group(self, request: Request, group_id: str) -> Reply:
        for group in self._compute.groups:
            if group.id == group_id:
                return Reply({"server_group": self._group(request, group)})
        raise Refusal(404, f"Instance group {group_id} could not be found.")

    def _group(self, request: Request, group: ServerGroup) -> JsonObject:
        # Nova asks each member's cell whether the member has been deleted.
        members = filter(None, map(self._compute.servers.get, group.members))
        if any(member.host in self.down_cell for member in members):
            raise Refusal(500, CELL_DOWN)
        return views.server_group(group, microversion(request))


def _matching(items: list[JsonObject], request: Request, *names: str) -> list[JsonObject]:
    wanted = {name: request.query[name] for name in names if name in request.query}
    return [i for i in items if all(i.get(name, value) == value for name, value in wanted.items())]


def _changed_since(items: list[JsonObject], request: Request, key: str) -> list[JsonObject]:
    if "changes-since" not in request.query:
        return items
    since = views.parse_time(request.query["changes-since"])
    return [item for item in items if views.parse_time(item[key]) >= since]
