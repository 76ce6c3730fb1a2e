"""Nova, through python-novaclient."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Final
from urllib.parse import parse_qs, quote, urlencode, urlsplit

from keystoneauth1.session import Session
from novaclient import client, exceptions
from oslo_utils import timeutils

from baremetal_ha.cloud.compute import (
    Aggregate,
    ComputeService,
    Migration,
    Server,
    ServerAction,
    ServerGroup,
)
from baremetal_ha.cloud.errors import CloudUnavailable, translated
from baremetal_ha.cloud.session import LastingToken
from baremetal_ha.conf import Config
from baremetal_ha.model.json import JsonObject

# The first that gives a lock a reason. From 2.95 on, an evacuated server is left stopped.
MICROVERSION: Final = "2.73"
# The last at which the destination can be made to check that it sees the server's disk.
DISK_CHECK_MICROVERSION: Final = "2.13"
# The first that shows whether a server is tied to its availability zone.
PINNED_ZONE_MICROVERSION: Final = "2.96"
_POWER_STATE_SHUTDOWN: Final = 4


class Nova:
    def __init__(self, conf: Config, session: Session) -> None:
        options = conf.nova
        self._nova, self._checking_nova, self._recent_nova = (
            client.Client(
                microversion,
                session=session,
                service_type=options.service_type,
                service_name=options.service_name,
                endpoint_type=options.valid_interfaces,
                region_name=options.region_name,
                endpoint_override=options.endpoint_override,
            )
            for microversion in (MICROVERSION, DISK_CHECK_MICROVERSION, PINNED_ZONE_MICROVERSION)
        )
        self._list_timeout: float = max(options.timeout or 0, options.list_timeout)
        self._token = LastingToken(session, 2 * conf.wait_period_after_evacuation)

    def services(self, host: str | None = None) -> list[ComputeService]:
        query = {"binary": "nova-compute"} | ({"host": host} if host else {})
        with translated("Nova", "list the compute services"):
            listed = self._get("/os-services", query)["services"]
            wanted = [found for found in listed if host in (None, found["host"])]
            # Of a cell that is down, Nova lists the names alone.
            known = [_service(found) for found in wanted if "id" in found]
        if host and wanted and not known:
            raise CloudUnavailable(f"Nova cannot reach the cell of host {host}.")
        return known

    def update_service(
        self,
        service_id: str,
        *,
        enabled: bool | None = None,
        reason: str | None = None,
        forced_down: bool | None = None,
        timeout: float | None = None,
    ) -> None:
        status = None if enabled is None else "enabled" if enabled else "disabled"
        fields = {"status": status, "disabled_reason": reason, "forced_down": forced_down}
        body = {name: value for name, value in fields.items() if value is not None}
        limit = {} if timeout is None else {"timeout": timeout}
        # The library's own methods make one change a request.
        with translated("Nova", "update the compute service"):
            self._nova.client.put(f"/os-services/{service_id}", body=body, **limit)

    def hypervisors(self) -> dict[str, str]:
        with translated("Nova", "list the hypervisors"):
            return {found["id"]: found["service"]["host"] for found in self._hypervisors()}

    def host_addresses(self) -> dict[str, str]:
        with translated("Nova", "list the hypervisors"):
            return {found["service"]["host"]: found["host_ip"] for found in self._hypervisors()}

    def server_counts(self) -> dict[str, int]:
        with translated("Nova", "list the hypervisors"):
            return {
                found["service"]["host"]: found["running_vms"] or 0
                for found in self._hypervisors()
                if found["hypervisor_type"] != "ironic"
            }

    def pinned_zones(self, host: str) -> dict[str, str | None]:
        query = {"all_tenants": "1", "host": host}
        with translated("Nova", f"list the servers of {host}"):
            try:
                listed = list(self._pages("/servers/detail", "servers", query, recent=True))
            except exceptions.NotAcceptable:
                return {}
            key = "pinned_availability_zone"
            return {found["id"]: found[key] for found in listed if key in found}

    def servers_on(self, host: str) -> list[Server]:
        found = self._servers(f"list the servers of {host}", {"host": host})
        if not found:
            # Nova passes over a cell that is down, and answers 200. This raises then.
            self.services(host)
        # Nova's filter may match loosely, and c1 is not c10.
        return [server for server in found if server.host == host]

    def servers_changed_since(self, since: datetime) -> list[Server]:
        return self._servers("list the changed servers", _changed_since(since))

    def servers_stopped_since(self, since: datetime) -> list[Server]:
        query = _changed_since(since) | {"status": "SHUTOFF"}
        found = self._servers("list the stopped servers", query)
        return [server for server in found if server.vm_state == "stopped"]

    def server(self, server_id: str) -> Server | None:
        with translated("Nova", f"show server {server_id}"):
            try:
                return _server(self._nova.servers.get(quote(server_id, safe="")).to_dict())
            except exceptions.NotFound as error:
                # A proxy that has lost its route to Nova answers 404 too.
                if error.request_id or "could not be found" in str(error.message):
                    return None
                raise CloudUnavailable("Something other than Nova answered HTTP 404.") from error

    def guest_runs(self, server_id: str) -> bool | None:
        with translated("Nova", f"show the diagnostics of server {server_id}"):
            try:
                self._nova.client.get(f"/servers/{quote(server_id, safe='')}/diagnostics")
            except exceptions.Conflict:
                return False
            except (exceptions.Forbidden, exceptions.HTTPNotImplemented):
                return None
            return True

    def stopped_by_nova(self, server_id: str) -> bool:
        stops = [action for action in self.actions(server_id) if action.name == "stop"]
        return bool(stops) and stops[0].by_nova

    def actions(self, server_id: str) -> list[ServerAction]:
        with translated("Nova", "list the server's actions"):
            return [
                ServerAction(
                    name=found.action,
                    by_nova=found.user_id is None,
                    # A compute host dates the start, and a controller the update, as it does
                    # a heartbeat.
                    at=timeutils.parse_isotime(found.updated_at or found.start_time),
                )
                for found in self._nova.instance_action.list(server_id)
            ]

    def evacuations(self, source_host: str) -> list[Migration]:
        return self._migrations_from(source_host, "evacuation")

    def live_migrations(self, source_host: str) -> list[Migration]:
        return self._migrations_from(source_host, "live-migration")

    def migrations(self, host: str) -> list[Migration]:
        return self._migrations(f"list the migrations of {host}", {"host": host})

    def last_failure(self, server_id: str) -> str | None:
        with translated("Nova", "show the server's last action"):
            # Nova tells the details of an event from microversion 2.84 on.
            actions = self._recent_nova.instance_action
            try:
                latest = actions.list(server_id, limit=1)
                events = actions.get(server_id, latest[0].request_id).events if latest else []
            except exceptions.NotAcceptable:
                return None
            return next((event["details"] for event in events if event.get("details")), None)

    def server_groups(self) -> list[ServerGroup]:
        groups: dict[str, ServerGroup] = {}
        with translated("Nova", "list the server groups"):
            # These pages have no next link, and their size is Nova's choice.
            while True:
                known = len(groups)
                for found in self._nova.server_groups.list(all_projects=True, offset=known):
                    groups[found.id] = ServerGroup(
                        id=found.id,
                        policy=found.policy,
                        members=tuple(found.members),
                        most_per_host=int(found.rules.get("max_server_per_host", 1)),
                    )
                if len(groups) == known:
                    return list(groups.values())

    def aggregates(self) -> list[Aggregate]:
        with translated("Nova", "list the aggregates"):
            return [
                Aggregate(
                    id=found.id, name=found.name, hosts=tuple(found.hosts), metadata=found.metadata
                )
                for found in self._nova.aggregates.list()
            ]

    def add_to_aggregate(self, aggregate_id: int, host: str) -> None:
        with translated("Nova", f"add {host} to aggregate {aggregate_id}"):
            self._nova.aggregates.add_host(aggregate_id, host)

    def lock(self, server_id: str, reason: str) -> None:
        with translated("Nova", "lock the server"):
            self._nova.servers.lock(server_id, reason=reason)

    def unlock(self, server_id: str) -> None:
        with translated("Nova", "unlock the server"):
            self._nova.servers.unlock(server_id)

    def reset_state(self, server_id: str, state: str) -> None:
        with translated("Nova", "reset the server's state"):
            self._nova.servers.reset_state(server_id, state)

    def evacuate(self, server_id: str, target: str | None) -> None:
        with translated("Nova", "evacuate the server"):
            self._token.ensure()
            self._nova.servers.evacuate(server_id, host=target)

    def evacuate_with_disk(self, server_id: str, target: str | None) -> None:
        with translated("Nova", "evacuate the server"):
            self._token.ensure()
            self._checking_nova.servers.evacuate(server_id, host=target, on_shared_storage=True)

    def live_migrate(self, server_id: str, target: str | None) -> None:
        with translated("Nova", "live-migrate the server"):
            self._token.ensure()
            self._nova.servers.live_migrate(server_id, target, "auto")

    def abort_migration(self, server_id: str, number: int) -> None:
        with translated("Nova", "abort the live migration"):
            self._nova.server_migrations.live_migration_abort(server_id, number)

    def force_complete(self, server_id: str, number: int) -> None:
        with translated("Nova", "force the live migration to complete"):
            self._nova.server_migrations.live_migrate_force_complete(server_id, number)

    def migrate(self, server_id: str, target: str | None) -> None:
        with translated("Nova", "migrate the server"):
            self._token.ensure()
            self._nova.servers.migrate(server_id, host=target)

    def confirm_resize(self, server_id: str) -> None:
        with translated("Nova", "confirm the migration"):
            self._nova.servers.confirm_resize(server_id)

    def hard_reboot(self, server_id: str) -> None:
        with translated("Nova", "reboot the server"):
            self._nova.servers.reboot(server_id, "HARD")

    def stop(self, server_id: str) -> None:
        with translated("Nova", "stop the server"):
            self._nova.servers.stop(server_id)

    def start(self, server_id: str) -> None:
        with translated("Nova", "start the server"):
            self._nova.servers.start(server_id)

    def _hypervisors(self) -> list[JsonObject]:
        listed: dict[str, JsonObject] = {}
        query: dict[str, str] = {}
        # A page that omits a node without a service is not full, and so has no next link.
        while page := self._get("/os-hypervisors/detail", query)["hypervisors"]:
            if page[-1]["id"] in listed:
                break
            listed |= {found["id"]: found for found in page}
            query = {"marker": page[-1]["id"]}
        return list(listed.values())

    def _migrations_from(self, source_host: str, kind: str) -> list[Migration]:
        query = {"source_compute": source_host, "migration_type": kind}
        return self._migrations(f"list the {kind}s from {source_host}", query)

    def _migrations(self, purpose: str, query: dict[str, str]) -> list[Migration]:
        with translated("Nova", purpose):
            records = self._pages("/os-migrations", "migrations", query)
            return [
                Migration(
                    id=found["uuid"],
                    server_id=found["instance_uuid"],
                    status=found["status"],
                    dest_host=found["dest_compute"],
                    created_at=timeutils.parse_isotime(found["created_at"]),
                    updated_at=_time(found["updated_at"]),
                    source_host=found["source_compute"],
                    number=found["id"],
                )
                for found in sorted(records, key=lambda found: (found["created_at"], found["id"]))
            ]

    def _servers(self, purpose: str, query: dict[str, str]) -> list[Server]:
        with translated("Nova", purpose):
            listed = self._pages("/servers/detail", "servers", {"all_tenants": "1"} | query)
            return [_server(found) for found in listed if found["status"] != "UNKNOWN"]

    def _pages(
        self, path: str, key: str, query: dict[str, str], *, recent: bool = False
    ) -> Iterator[JsonObject]:
        """The library drops the links, and so cannot tell a last page without asking again."""
        while True:
            page = self._get(path, query, recent=recent)
            yield from page[key]
            links = [link["href"] for link in page.get(f"{key}_links", []) if link["rel"] == "next"]
            if not links:
                return
            # Behind a proxy, the link's own address may be one that cannot be reached.
            query = query | {"marker": parse_qs(urlsplit(links[0]).query)["marker"][0]}

    def _get(self, path: str, query: dict[str, str], *, recent: bool = False) -> JsonObject:
        """The library's list methods take no timeout, and a list needs longer than other calls."""
        url = f"{path}?{urlencode(query)}"
        nova = self._recent_nova if recent else self._nova
        body: JsonObject = nova.client.get(url, timeout=self._list_timeout)[1] or {}
        return body


def _changed_since(since: datetime) -> dict[str, str]:
    return {"changes-since": since.strftime("%Y-%m-%dT%H:%M:%SZ")}


def _time(text: str | None) -> datetime | None:
    if not text:
        return None
    # Some of Nova's times name no zone. All are in UTC.
    time = datetime.fromisoformat(text)
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _service(found: JsonObject) -> ComputeService:
    return ComputeService(
        id=found["id"],
        host=found["host"],
        up=found["state"] == "up",
        enabled=found["status"] == "enabled",
        forced_down=found["forced_down"],
        disabled_reason=found["disabled_reason"],
        updated_at=_time(found["updated_at"]),
        zone=found.get("zone"),
    )


def _server(found: JsonObject) -> Server:
    return Server(
        id=found["id"],
        name=found["name"],
        host=found["OS-EXT-SRV-ATTR:host"],
        vm_state=found["OS-EXT-STS:vm_state"],
        project_id=found["tenant_id"],
        task_state=found["OS-EXT-STS:task_state"],
        shut_down=found["OS-EXT-STS:power_state"] == _POWER_STATE_SHUTDOWN,
        locked=found["locked"],
        locked_reason=found.get("locked_reason"),
        metadata=found["metadata"],
        fault=found.get("fault", {}).get("message"),
        has_host_disk=bool(found["image"] or found["flavor"].get("ephemeral", 1)),
        extra_specs=found["flavor"].get("extra_specs", {}),
        group_ids=tuple(found.get("server_groups", ())),
        updated_at=_time(found["updated"]),
    )
