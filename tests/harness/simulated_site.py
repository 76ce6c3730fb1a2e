import threading
from contextlib import suppress
from datetime import timedelta

from baremetal_ha.db.queries.recovery import HOSTS
from tests.harness.rigged_site import RiggedSite

QUICK = {
    "ipmi": {"min_command_interval": 0},
    "DEFAULT": {"verify_interval": 0.15},
    "cluster": {"poll_interval": 0.5, "renew_interval": 0.5},
    "conductor": {"protected_poll_interval": 0.5, "held_poll_interval": 0.3},
    "host_failure": {
        "report_interval": 0.2,
        "silence_margin": 0.6,
        "detection_interval": 0.2,
        "evacuation_backoff": 0.05,
    },
}


class SimulatedSite(RiggedSite):
    patience = 45

    def __init__(self, deploy, cloud, rack):
        super().__init__(deploy, cloud.admin, QUICK | {"nova": cloud.nova_options})
        self.cloud, self.rack = cloud, rack
        # The servers whose disks the scenario has given up.
        self.disposable = set()

    def plug_in(self, name, driver="redfish", **sizes):
        if name not in self.rack.machines:
            machine = self.rack.add(name, on=True, ipmi=driver == "ipmi")
            self.cloud.add_host(name, lambda: machine.is_on, **sizes)
            # The cloud must see a power cut that is over before its next tick.
            machine.on_power_off(self.cloud.tick)
        return self.rack[name].driver_info(driver)

    def add_server(self, host, metadata=None, vm_state="active", locked=False, **fields):
        fields |= {"metadata": metadata, "vm_state": vm_state, "locked": locked}
        return self.cloud.add_server(host, **fields).id

    def add_group(self, policy, host, size):
        members = [self.cloud.add_server(host) for _ in range(size)]
        self.cloud.add_server_group(policy, members)
        return [member.id for member in members]

    def cut(self, host):
        self.rack[host].cut_power()

    def prove_links(self):
        def prove(tx):
            for host in HOSTS.select(tx):
                HOSTS.update(tx, host, link_proof="fence test")

        self.deployment.db.write(prove)

    def hang(self, host):
        self.cloud.hosts[host].hang()

    def mend(self, host):
        self.cloud.hosts[host].mend()
        self.rack[host].power_on()

    def miswire(self, host):
        self.cloud.hosts[host].alive = lambda: True

    def unplug(self, host):
        self.cloud.hosts[host].cut()

    def expire_tokens(self):
        self.cloud.keystone.expire_tokens()

    def use_local_disks(self):
        for host in self.cloud.hosts.values():
            host.storage = "local"

    def swap_bmcs(self, first, second):
        """Before `start`: each host's node will get the other's BMC."""
        for name in (first, second):
            self.plug_in(name)
        one, other = self.rack[first], self.rack[second]
        one.access, other.access = other.access, one.access

    def lose_mains(self, host):
        # The BMC fails at once, so that no scenario waits for a read to time out.
        self.rack[host].quirks.failing_reads = 10**6
        self.rack[host].cut_power()

    def before_first_evacuation(self, action):
        compute, evacuate = self.cloud.compute, self.cloud.compute.evacuate

        def once(*request):
            compute.evacuate = evacuate
            action()
            evacuate(*request)

        compute.evacuate = once

    def gather(self, match, parties):
        """Nova answers the first such requests together, or after a while if too few come."""
        barrier = threading.Barrier(parties)

        def wait(_request):
            with suppress(threading.BrokenBarrierError):
                barrier.wait(timeout=3)

        return self.cloud.spoil(match, times=parties, then=wait)

    def skip(self, seconds):
        """Move Nova's clock and ours on, and let the engine look again."""
        self.cloud.compute.clock_offset += timedelta(seconds=seconds)
        self.deployment.clock.advance(seconds)
        self.await_readings(2)

    def skip_until(self, condition, step):
        return self.until(lambda: condition() or self.skip(step))

    def await_readings(self, count):
        enough = len(self.cloud.requests("GET .*os-services")) + count
        self.until(lambda: len(self.cloud.requests("GET .*os-services")) >= enough)

    def await_first_readings(self):
        """Return once each host has been seen alive, and each BMC seen on."""
        self.until(lambda: all(host["power"] for host in self.ha.get("/v1/hosts")["hosts"]))
        self.await_readings(3)

    def runs_on(self, server_id):
        """The hosts on which its guest really runs, whatever Nova shows."""
        return self.cloud.compute.runs_on(self.cloud.servers[server_id])

    def await_running(self, host, *servers):
        def running(server):
            return (self.runs_on(server), self.server(server)[:2]) == ([host], (host, "active"))

        self.until(lambda: all(map(running, servers)))

    def await_in_service(self, name):
        def in_service():
            host, in_nova = self.host(name), self.cloud.hosts[name]
            out = host["held_by"], host["on_maintenance"], in_nova.disabled, in_nova.forced_down
            return in_nova.working and not any(out)

        self.until(in_service)

    def await_alarm(self, kind, host=""):
        """Return its message."""

        def raised():
            found = self.ha.get("/v1/alarms")["alarms"]
            return [a for a in found if (a["kind"], a["host_name"] or "") == (kind, host)]

        return self.until(raised)[0]["message"]

    def set_storage(self, host, storage):
        self.ha.put(f"/v1/hosts/{host}/settings", {"settings": {"storage": storage}})

    def requests_about(self, server_id, action):
        return self.cloud.requests(f"POST .*{server_id}/action {action}")

    def assert_nothing_was_done(self):
        assert {machine.name: machine.actions for machine in self.rack if machine.actions} == {}
        self.assert_nothing_was_done_in_nova()

    def assert_nothing_was_done_in_nova(self):
        assert self.cloud.requests("(PUT|POST) /compute") == []

    def assert_no_harm(self):
        compute = self.cloud.compute
        assert compute.split_brains == [], "a server ran on two hosts at once"
        assert set(compute.rebuilt) <= self.disposable, "a server was started without its data"
        assert set(compute.lost_disks) <= self.disposable, "a server's only disk was deleted"
