"""The simulated cloud: its socket, its clock, and the handles that tests and the demo pull."""

import threading
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from ipaddress import IPv4Address
from typing import Any, Self

from baremetal_ha.sim.cloud import live_migration
from baremetal_ha.sim.cloud.cinder import Cinder
from baremetal_ha.sim.cloud.compute import Compute
from baremetal_ha.sim.cloud.glance import Glance
from baremetal_ha.sim.cloud.keystone import Keystone, id_of
from baremetal_ha.sim.cloud.neutron import Neutron
from baremetal_ha.sim.cloud.nova import Nova
from baremetal_ha.sim.cloud.placement import Placement
from baremetal_ha.sim.cloud.records import (
    Aggregate,
    Host,
    Migration,
    Server,
    ServerGroup,
    Stage,
    Timing,
)
from baremetal_ha.sim.cloud.web import Fault, Refusal, Reply, Request, WebServer

TICK = 0.05
FIRST_HOST_IP = IPv4Address("198.18.0.1")  # a range that is set aside for tests


class SimCloud:
    """Keystone, Nova, Placement, Neutron, Glance and Cinder on one loopback port.

    `admin` holds keystoneauth options for an operator, `nova_options` and `authtoken_options`
    the [nova] and [keystone_authtoken] sections of a service. Each has a user of its own, so
    their tokens can be counted apart. Records are live: read or change them at any time.
    """

    def __init__(
        self,
        timing: Timing | None = None,
        port: int = 0,
        now: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self.timing = timing or Timing()
        self._lock = threading.RLock()
        self._web = WebServer(port, self._answer)
        self._threads = [
            threading.Thread(target=self._web.serve_forever, args=(TICK,), daemon=True),
            threading.Thread(target=self._keep_time, daemon=True),
        ]
        url = f"http://127.0.0.1:{self._web.server_port}"
        self.compute = Compute(self.timing, now)
        self.keystone = Keystone(url, now)
        self.nova = Nova(url, self.compute, self.keystone)
        self.placement = Placement(url, self.compute, self.keystone)
        self.keystone.catalog.update(compute=self.nova.url, placement=self.placement.url)
        self.neutron = Neutron(url, self.keystone)
        self.glance = Glance(url, self.keystone)
        self.cinder = Cinder(url, self.keystone)
        self.keystone.catalog.update(network=self.neutron.url, image=self.glance.url)
        self.keystone.catalog["block-storage"] = self.cinder.url
        self.hosts, self.servers = self.compute.hosts, self.compute.servers
        self.faults = self._web.faults

        self.admin = self.keystone.add_user("admin", roles=["admin"], system=True)
        self.nova_options = self.keystone.add_user("recovery", roles=["admin", "service"])
        self.authtoken_options = {
            **self.keystone.add_user("authtoken", roles=["service"]),
            "www_authenticate_uri": self.keystone.url,
        }

    def start(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def stop(self) -> None:
        self._web.closing.set()
        self._web.shutdown()
        self._web.server_close()
        for thread in self._threads:
            thread.join()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *error: object) -> None:
        self.stop()

    def add_host(
        self,
        name: str,
        alive: Callable[[], bool] = lambda: True,
        *,
        vcpus: int = 4096,
        memory_mb: int = 4096 * 1024,
        disk_gb: int = 100_000,
        storage: str = "shared",
    ) -> Host:
        """A compute host that has power while `alive()` is true."""
        now = self.compute.now()
        totals = {"VCPU": vcpus, "MEMORY_MB": memory_mb, "DISK_GB": disk_gb}
        with self._lock:
            ip = str(FIRST_HOST_IP + len(self.hosts))
            host = self.hosts[name] = Host(name, alive, totals, now, now, ip, storage)
        return host

    def add_server(
        self,
        host: str,
        name: str | None = None,
        *,
        metadata: Mapping[str, str] | None = None,
        project: str = "tenant",
        vcpus: int = 1,
        memory_mb: int = 512,
        disk_gb: int = 1,
        stopped_by_nova: bool = False,
        **fields: Any,
    ) -> Server:
        """A server on `host`. `fields` are those of `Server`, such as vm_state or share."""
        with self._lock:
            server = Server(
                name=name or f"vm-{len(self.servers) + 1}",
                host=host,
                project_id=id_of(project),
                resources={"VCPU": vcpus, "MEMORY_MB": memory_mb, "DISK_GB": disk_gb},
                created_at=self.compute.now(),
                metadata=dict({"HA_Enabled": "True"} if metadata is None else metadata),
                allocated_on={host},
                disks={host: "data"},
                **fields,
            )
            self.servers[server.id] = server
            self.compute.log(server, "create", server.project_id)
            if server.vm_state == "stopped":
                server.seen_off = True
                self.compute.log(server, "stop", None if stopped_by_nova else server.project_id)
            else:
                self.compute.run_guest(server, self.hosts[host])
        return server

    def delete_server(self, server: Server) -> None:
        with self._lock:
            del self.servers[server.id]
            self.hosts[server.host].guests.discard(server.id)

    def live_migrate(self, server: Server, dest: str, hold_at: Stage | None = None) -> Migration:
        """Held at "arrived", the guest runs on `dest` while Nova still names the source."""
        with self._lock:
            self.compute.log(server, "live-migration", id_of("admin"))
            return live_migration.begin(self.compute, server, dest, hold_at)

    def mend_live_migration(self, migration: Migration) -> None:
        """Record by hand where the guest runs, as an operator must once the source has died."""
        with self._lock:
            live_migration.complete(self.compute, migration)

    def resize(self, server: Server, dest: str) -> Migration:
        """Leave it on `dest`, waiting for its owner to confirm or revert."""
        with self._lock:
            self.compute.log(server, "resize", server.project_id)
            migration = self.compute.record(server, "resize", dest, "finished")
            self.hosts[server.host].guests.discard(server.id)
            self.compute.carry_disk(server, self.hosts[dest])
            server.host, server.vm_state = dest, "resized"
            server.allocated_on.add(dest)
            self.compute.run_guest(server, self.hosts[dest])
        return migration

    def block_rebuilds(self, seconds: float) -> None:
        """Every rebuild fails for this long, as when Neutron is down."""
        self.compute.rebuilds_blocked_until = self.compute.after(seconds)

    def shift_nova_clock(self, seconds: float) -> None:
        """Put Nova's clock ahead, or behind. Call it before any work is under way."""
        shift = timedelta(seconds=seconds)
        with self._lock:
            self.compute.clock_offset += shift
            for host in self.hosts.values():
                host.heard_at += shift
                host.updated_at += shift

    def add_aggregate(self, name: str, hosts: Iterable[str], zone: str | None = None) -> Aggregate:
        aggregate = Aggregate(len(self.compute.aggregates) + 1, name, list(hosts), zone)
        self.compute.aggregates.append(aggregate)
        return aggregate

    def add_server_group(self, policy: str, members: Iterable[Server]) -> ServerGroup:
        name = f"group-{len(self.compute.groups) + 1}"
        group = ServerGroup(name, policy, [server.id for server in members])
        self.compute.groups.append(group)
        return group

    def spoil(self, match: str, **how: Any) -> Fault:
        """Add a `Fault`, as in `spoil("evacuate", status=504, after_acting=True, times=1)`."""
        fault = Fault(match, **how)
        self.faults.append(fault)
        return fault

    def requests(self, match: str = "") -> list[Request]:
        """The requests so far that a `Fault` with this `match` would spoil."""
        return list(filter(Fault(match).applies_to, self._web.requests[:]))

    def tick(self) -> None:
        """Catch up with the clock now, as the cloud also does by itself."""
        with self._lock:
            self.compute.tick()

    def _keep_time(self) -> None:
        while not self._web.closing.wait(TICK):
            self.tick()

    def _answer(self, request: Request) -> Reply:
        services = {
            "identity": self.keystone.answer,
            "compute": self.nova.answer,
            "placement": self.placement.answer,
            "network": self.neutron.answer,
            "image": self.glance.answer,
            "volume": self.cinder.answer,
        }
        answer = services.get(request.path.split("/")[1])
        if answer is None:
            raise Refusal(404, f"The simulator has no {request.path}.")
        with self._lock:
            self.compute.tick()
            return answer(request)
