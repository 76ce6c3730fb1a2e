"""The hosts of a segment, as operators manage them."""

from dataclasses import dataclass

from baremetal_ha.cloud.compute import ComputeService
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import operations
from baremetal_ha.db.queries.recovery import HOSTS, SEGMENTS, unfinished
from baremetal_ha.db.queries.recovery_lists import page
from baremetal_ha.events.records import announced
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import Conflict, Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.requests import ListQuery
from baremetal_ha.model.segment import Host, Maintenance, Segment
from baremetal_ha.model.steps import Kind
from baremetal_ha.recovery.reporting import alarms, downtime
from baremetal_ha.recovery.segments import links
from baremetal_ha.recovery.segments.use_case import UseCase


@dataclass(frozen=True, kw_only=True)
class SegmentHost(Host):
    """A host together with its segment."""

    segment: Segment


class Hosts(UseCase):
    def list(self, caller: Caller, segment_ident: str, query: ListQuery) -> list[SegmentHost]:
        self._require(caller, "os-hosts:index")

        def work(tx: Tx) -> list[SegmentHost]:
            segment = SEGMENTS.get(tx, segment_ident)
            hosts = page(tx, HOSTS, query, segment_uuid=segment.uuid)
            return [SegmentHost(**vars(host), segment=segment) for host in hosts]

        return self._db.read(work)

    def get(self, caller: Caller, segment_ident: str, ident: str) -> SegmentHost:
        self._require(caller, "os-hosts:detail")
        return self._db.read(lambda tx: _member(tx, _find(tx, segment_ident, ident)))

    def create(self, caller: Caller, segment_ident: str, values: JsonObject) -> SegmentHost:
        self._require(caller, "os-hosts:create")
        self._db.read(lambda tx: SEGMENTS.get(tx, segment_ident))
        service = self._service(values["name"])

        def work(tx: Tx) -> SegmentHost:
            segment = SEGMENTS.get(tx, segment_ident)
            host = Host(**values, segment_uuid=segment.uuid, project_id=caller.project_id)
            change.of(SegmentHost(**vars(host), segment=segment))
            return _member(
                tx, links.link_by_name(tx, HOSTS.insert(tx, host), host_is_up=service.up)
            )

        with announced(self._runtime, "create") as change:
            return change.of(self._db.write(work))

    def update(
        self, caller: Caller, segment_ident: str, ident: str, changes: JsonObject
    ) -> SegmentHost:
        self._require(caller, "os-hosts:update")
        known = self._db.read(lambda tx: _find(tx, segment_ident, ident))
        renamed = changes.get("name", known.name) != known.name
        service = self._service(changes["name"]) if renamed else None

        def work(tx: Tx) -> SegmentHost:
            host = _find(tx, segment_ident, ident)
            require_idle(tx, host)
            change.of(_member(tx, host))
            if "on_maintenance" in changes:
                host = _set_maintenance(tx, host, changes["on_maintenance"])
            if service is None:
                return _member(tx, HOSTS.update(tx, host, **changes | {"name": host.name}))
            # The link was made to the machine of the old name.
            host = HOSTS.update(tx, links.unlink(tx, host), **changes, link_by_name=True)
            return _member(tx, links.link_by_name(tx, host, host_is_up=service.up))

        with announced(self._runtime, "update") as change:
            return change.of(self._db.write(work))

    def delete(self, caller: Caller, segment_ident: str, ident: str) -> None:
        self._require(caller, "os-hosts:delete")

        def work(tx: Tx) -> None:
            host = _find(tx, segment_ident, ident)
            change.of(_member(tx, host))
            remove_host(tx, host)

        with announced(self._runtime, "delete") as change:
            self._db.write(work)

    def _service(self, name: str) -> ComputeService:
        for service in self._cloud.compute.services(name):
            return service
        raise Invalid(
            f"Nova has no compute service on a host named {name}. Give the name exactly as "
            "`openstack compute service list` shows it."
        )


def require_idle(tx: Tx, host: Host) -> None:
    busy = unfinished(tx, segment_uuid=host.segment_uuid)
    for work in busy:
        if work.host_uuid == host.uuid or work.uuid == host.claimed_by:
            raise Conflict(
                f"Host {host.name} is in use: work {work.uuid} is {work.status}. "
                "Wait for it to end, or cancel it."
            )


def is_being_serviced(tx: Tx, host: Host) -> bool:
    operation = operations.provisioning(tx, host.node_uuid) if host.node_uuid else None
    return operation is not None and operation.kind is Kind.SERVICE


def remove_host(tx: Tx, host: Host) -> None:
    require_idle(tx, host)
    host = links.unlink(tx, host)
    downtime.forget_host(tx, host)
    alarms.clear(tx, host.uuid)
    HOSTS.delete(tx, host)


def _find(tx: Tx, segment_ident: str, ident: str) -> Host:
    return HOSTS.get(tx, ident, segment_uuid=SEGMENTS.get(tx, segment_ident).uuid)


def _member(tx: Tx, host: Host) -> SegmentHost:
    return SegmentHost(**vars(host), segment=SEGMENTS.get(tx, host.segment_uuid))


def _set_maintenance(tx: Tx, host: Host, wanted: bool) -> Host:
    fencing = links.fence_state_of(tx, host)
    if not wanted and fencing and fencing.held_by:
        raise Conflict(
            f"Recovery {fencing.held_by} holds host {host.name} off. Return it to service with "
            f"`baremetal-ha host release {host.name}`."
        )
    if not wanted and is_being_serviced(tx, host):
        raise Conflict(
            f"The machine of host {host.name} is being serviced, and may reboot. Wait for the end."
        )
    # A failed host stays a failed host. Any other maintenance is now the operator's.
    cause = Maintenance.FAILURE if wanted and host.failed else None
    return HOSTS.update(tx, host, on_maintenance=wanted, maintenance_cause=cause)
