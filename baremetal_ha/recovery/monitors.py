"""The compute hosts' monitors as operators see them, and their keys."""

import secrets
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.machines import MACHINES
from baremetal_ha.db.queries.members import MEMBERS
from baremetal_ha.db.queries.monitors import LISTENERS, MONITORS, heard_by_engine
from baremetal_ha.db.queries.recovery_lists import page
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import Invalid, NotFound
from baremetal_ha.model.member import Role
from baremetal_ha.model.monitor import Monitor
from baremetal_ha.model.requests import ListQuery
from baremetal_ha.model.segment import Storage
from baremetal_ha.monitor.news import State
from baremetal_ha.monitor.protocol import KEY_BYTES
from baremetal_ha.recovery.detection.monitors import machines
from baremetal_ha.recovery.segments.use_case import UseCase


class MonitorState(StrEnum):
    # It has a key, and has never been heard.
    WAITING = "waiting"
    BEATING = "beating"
    SILENT = "silent"
    STOPPED = State.STOPPED.value
    REBOOTING = State.REBOOTING.value
    SHUT_DOWN = State.SHUT_DOWN.value


@dataclass(frozen=True, kw_only=True)
class MonitorView(Monitor):
    condition: MonitorState
    heard_by: list[str]
    node_uuid: str | None
    # The hosts that see its disks, itself included.
    storage_group: list[str]

    @property
    def storage(self) -> Storage | None:
        remote = self.facts.get("storage_remote")
        if len(self.storage_group) > 1:
            return Storage.SHARED
        return Storage.LOCAL if remote is False else None


class Monitors(UseCase):
    def list(self, caller: Caller, query: ListQuery) -> Sequence[MonitorView]:
        self._require(caller, "monitors:index")
        return self._db.read(lambda tx: _views(tx, page(tx, MONITORS, query)))

    def get(self, caller: Caller, host: str) -> MonitorView:
        self._require(caller, "monitors:detail")
        return self._db.read(lambda tx: _views(tx, [_find(tx, host)])[0])

    def issue_keys(
        self, caller: Caller, hosts: Sequence[str] | None, *, replace: bool
    ) -> tuple[dict[str, str], Sequence[str]]:
        """Return the new keys by host, and the running engines' addresses.

        A key that is in use stays valid until the monitor signs with its replacement.
        """
        self._require(caller, "monitors:create")
        known = {service.host for service in self._cloud.compute.services()}
        if unknown := sorted(set(hosts or ()) - known):
            raise Invalid(
                f"Nova has no compute service on a host named {unknown[0]}. Give the name exactly "
                "as `openstack compute service list` shows it."
            )
        keys = {name: secrets.token_hex(KEY_BYTES) for name in (known if hosts is None else hosts)}

        def work(tx: Tx) -> tuple[dict[str, str], Sequence[str]]:
            stored, issued = {monitor.name: monitor for monitor in MONITORS.select(tx)}, {}
            for name, key in sorted(keys.items()):
                if name not in stored:
                    MONITORS.insert(tx, Monitor(name=name, secrets={"new": key}))
                elif replace:
                    MONITORS.update(tx, stored[name], secrets=stored[name].secrets | {"new": key})
                else:
                    continue
                issued[name] = key
            online = [each.name for each in MEMBERS.select(tx, role=Role.ENGINE) if each.session]
            listeners = LISTENERS.select(tx, name=online)
            return issued, sorted({address for each in listeners for address in each.addresses})

        return self._write_and_wake(work)

    def revoke(self, caller: Caller, host: str) -> None:
        self._require(caller, "monitors:delete")
        self._write_and_wake(lambda tx: MONITORS.delete(tx, _find(tx, host)))


def _find(tx: Tx, host: str) -> Monitor:
    if monitor := MONITORS.find(tx, name=host):
        return monitor
    raise NotFound(f"Host {host} has no monitor. `baremetal-ha monitor keys` gives it a key.")


def _views(tx: Tx, wanted: Sequence[Monitor]) -> list[MonitorView]:
    if not wanted:
        return []
    everyone = MONITORS.select(tx)
    nodes = machines.match(everyone, MACHINES.select(tx))
    hearing = heard_by_engine(tx)
    groups = defaultdict[str | None, list[str]](list)
    for monitor in sorted(everyone, key=lambda each: each.name):
        if monitor.storage_id:
            groups[monitor.storage_id].append(monitor.name)

    def view(monitor: Monitor) -> MonitorView:
        heard_by = sorted(name for name, heard in hearing.items() if heard >> monitor.id & 1)
        if monitor.state == State.RUNNING.value:
            condition = MonitorState.BEATING if heard_by else MonitorState.SILENT
        else:
            condition = MonitorState(monitor.state or MonitorState.WAITING)
        return MonitorView(
            **vars(monitor),
            condition=condition,
            heard_by=heard_by,
            node_uuid=nodes.get(monitor.name),
            storage_group=groups[monitor.storage_id],
        )

    return list(map(view, wanted))
