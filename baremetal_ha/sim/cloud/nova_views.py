"""The bodies of Nova's answers, by microversion."""

from datetime import UTC, datetime

from baremetal_ha.model.json import JsonObject
from baremetal_ha.sim.cloud.compute import Compute
from baremetal_ha.sim.cloud.records import Action, Aggregate, Host, Migration, Server, ServerGroup
from baremetal_ha.sim.cloud.web import Refusal, Request

NEWEST = 104
POWER_STATES = {"stopped": 4, "paused": 3, "suspended": 7}


def microversion(request: Request) -> int:
    """The x of the requested 2.x."""
    modern = request.headers.get("openstack-api-version", "").partition("compute ")[2]
    text = modern or request.headers.get("x-openstack-nova-api-version", "2.1")
    minor = NEWEST if text == "latest" else int(text.removeprefix("2."))
    if not 1 <= minor <= NEWEST:
        raise Refusal(406, f"Version {text} is not supported by the API.")
    return minor


def version(url: str) -> JsonObject:
    return {
        "id": "v2.1",
        "status": "CURRENT",
        "version": f"2.{NEWEST}",
        "min_version": "2.1",
        "links": [{"rel": "self", "href": f"{url}/"}],
    }


def parse_time(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _time(compute: Compute, moment: datetime) -> str:
    # Nova's database keeps whole seconds, which would hide the fast heartbeats of a test.
    if compute.timing.report_interval >= 1:
        moment = moment.replace(microsecond=0)
    return f"{moment:%Y-%m-%dT%H:%M:%S.%f}"


def service(compute: Compute, host: Host, minor: int) -> JsonObject:
    body: JsonObject = {
        "id": host.service_id if minor >= 53 else list(compute.hosts).index(host.name) + 1,
        "binary": "nova-compute",
        "host": host.name,
        "zone": compute.zone(host.name),
        "status": "disabled" if host.disabled else "enabled",
        "state": "up" if compute.is_up(host) else "down",
        "updated_at": _time(compute, host.updated_at),
        "disabled_reason": host.disabled_reason,
    }
    if minor >= 11:
        body["forced_down"] = host.forced_down
    return body


def hypervisor(compute: Compute, host: Host, minor: int) -> JsonObject:
    state = service(compute, host, minor)
    return {
        "id": host.provider_id if minor >= 53 else state["id"],
        "hypervisor_hostname": host.name,
        "hypervisor_type": host.hypervisor_type,
        "running_vms": sum(each.host == host.name for each in compute.servers.values()),
        "host_ip": host.ip,
        "state": state["state"],
        "status": state["status"],
        "service": {key: state[key] for key in ("id", "host", "disabled_reason")},
    }


def server(compute: Compute, server: Server, minor: int) -> JsonObject:
    body: JsonObject = {
        "id": server.id,
        "name": server.name,
        "status": server.status,
        "tenant_id": server.project_id,
        "metadata": dict(server.metadata),
        "created": f"{server.created_at:%Y-%m-%dT%H:%M:%SZ}",
        "updated": f"{server.updated_at or server.created_at:%Y-%m-%dT%H:%M:%SZ}",
        "image": "" if server.volume_backed else {"id": "simulated", "links": []},
        "flavor": {"id": "simulated"},
        "addresses": {},
        "links": [],
        "OS-EXT-AZ:availability_zone": compute.zone(server.host),
        "OS-EXT-SRV-ATTR:host": server.host,
        "OS-EXT-SRV-ATTR:hypervisor_hostname": server.host,
        "OS-EXT-STS:vm_state": server.vm_state,
        "OS-EXT-STS:task_state": server.task_state,
        "OS-EXT-STS:power_state": POWER_STATES.get(server.vm_state, 4 if server.seen_off else 1),
    }
    if server.status == "ERROR" and server.fault:
        created = f"{server.fault_at or server.created_at:%Y-%m-%dT%H:%M:%SZ}"
        body["fault"] = {"code": 500, "message": server.fault, "created": created}
    if minor >= 9:
        body["locked"] = server.locked
    if minor >= 47:
        body["flavor"] = {
            "original_name": "simulated",
            "vcpus": server.resources["VCPU"],
            "ram": server.resources["MEMORY_MB"],
            "disk": server.resources["DISK_GB"],
            "ephemeral": server.ephemeral_gb,
            "swap": 0,
            "extra_specs": dict(server.extra_specs),
        }
    if minor >= 73:
        body["locked_reason"] = server.locked_reason
    if minor >= 96:
        body["pinned_availability_zone"] = server.zone
    return body


def server_in_down_cell(compute: Compute, record: Server, minor: int) -> JsonObject:
    whole = server(compute, record, minor)
    kept = {key: whole[key] for key in ("id", "tenant_id", "created", "links", "image", "flavor")}
    return kept | {"status": "UNKNOWN", "OS-EXT-STS:power_state": 0}


def action(compute: Compute, server: Server, action: Action, minor: int) -> JsonObject:
    body: JsonObject = {
        "action": action.name,
        "instance_uuid": server.id,
        "request_id": action.request_id,
        "user_id": action.user_id,
        "project_id": action.user_id and server.project_id,
        "start_time": _time(compute, action.start_time),
        "message": "Error" if action.failed else None,
    }
    if minor >= 58:
        body["updated_at"] = _time(compute, action.updated_at)
    return body


def migration(compute: Compute, migration: Migration, minor: int) -> JsonObject:
    body: JsonObject = {
        "id": migration.id,
        "instance_uuid": migration.server.id,
        "status": migration.status,
        "source_compute": migration.source,
        "source_node": migration.source,
        "dest_compute": migration.dest,
        "dest_node": migration.dest,
        "created_at": _time(compute, migration.created_at),
        "updated_at": _time(compute, migration.updated_at),
    }
    if minor >= 23:
        body["migration_type"] = migration.kind
    if minor >= 59:
        body["uuid"] = migration.uuid
    return body


def aggregate(aggregate: Aggregate) -> JsonObject:
    zone = aggregate.availability_zone
    return {
        "id": aggregate.id,
        "uuid": aggregate.uuid,
        "name": aggregate.name,
        "hosts": list(aggregate.hosts),
        "availability_zone": zone,
        "metadata": aggregate.metadata | ({"availability_zone": zone} if zone else {}),
    }


def server_group(group: ServerGroup, minor: int) -> JsonObject:
    body: JsonObject = {"id": group.id, "name": group.name, "members": list(group.members)}
    if minor >= 64:
        return {**body, "policy": group.policy, "rules": dict(group.rules)}
    return {**body, "policies": [group.policy], "metadata": {}}
