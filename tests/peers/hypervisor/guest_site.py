"""A site whose servers are real guests, and are judged by what they say of their disks."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from tests.peers.hypervisor.cluster import Cluster
from tests.peers.hypervisor.consoles import Consoles
from tests.peers.recovery.real_site import RealSite
from tests.peers.testbeds import rig


class GuestSite(RealSite):
    patience = 600

    def __init__(self, home, service_home):
        self.cluster = Cluster(service_home, home)
        super().__init__(lambda *kinds, **_shortened: self.cluster.start(*kinds), home)
        self.consoles, self.guests = Consoles(home), []
        # For a host whose node is given another host's BMC, that host.
        self.miswired = {}
        self._cloud = rig.Cloud(home)

    def prepare(self, storage):
        self.reset()
        if (self.home / "storage").read_text() != storage:
            (self.home / "storage").write_text(storage)
            for host in self.info["hosts"]:
                self.cut(host)
            self.reset()
        return self

    def start(self):
        super().start(len(self.info["hosts"]))
        self.await_protection()

    def await_protection(self):
        self.until(lambda: all(self.host(h)["standing"] == "protected" for h in self.info["hosts"]))

    def close(self):
        try:
            if hasattr(self, "ha"):
                print(self._story())
            for guest in self.guests:
                print(guest, self.server(guest), self.consoles.boots(guest))
            print(*self.power_commands(), sep="\n")
        finally:
            self.cluster.stop()
            self.consoles.close()

    def until(self, condition):
        # The service's story is printed at the end, and a test may run without the service.
        return self._wait(condition)

    def plug_in(self, name, driver):
        return super().plug_in(self.miswired.get(name, name), driver)

    def add_guests(self, *hosts):
        """One on each. Return them once each has something on its disk to lose."""
        with ThreadPoolExecutor() as pool:
            guests = list(pool.map(self.add_server, hosts))
        self.guests += guests
        for guest in guests:
            self._wait(lambda g=guest: any(boot.count >= 3 for boot in self.consoles.boots(g)))
        return guests

    def stop_server(self, server_id):
        self.act(server_id, {"os-stop": None})
        self._wait(lambda: self.server(server_id)[1] == "stopped")

    def cut_once_asked(self, guest, destination):
        """The guest's host dies, and the destination between the request and its arrival."""
        self.hang("nova-scheduler")
        try:
            self.cut(self.server(guest)[0])
            self.until(lambda: self.evacuations(guest))
            self.cut(destination)
        finally:
            self.thaw("nova-scheduler")
        self.until(lambda: destination in self.claims(guest))

    def power_commands(self):
        """What the BMCs were told, as (host, "on" or "off")."""
        return [tuple(line.split()[1:]) for line in self._power_log()[self._log_start :]]

    def claims(self, server_id):
        """The hosts that Placement keeps room on for it, which shows a destination early."""
        held = self._cloud.call("placement", "GET", f"/allocations/{server_id}")["allocations"]
        providers = self._cloud.call("placement", "GET", "/resource_providers")
        return {each["name"] for each in providers["resource_providers"] if each["uuid"] in held}

    def comes_back(self, guest):
        """It starts once more, finds all that it had written, and counts on. Return its host."""
        self.until(lambda: len(self.consoles.boots(guest)) > 1)
        before, after = self.consoles.boots(guest)
        assert after.found >= before.count, "its disk was lost"
        self.counts_on(guest)
        self.until(lambda: self.server(guest)[1:] == ("active", False))
        return self.server(guest)[0]

    def counts_on(self, guest):
        latest = self.consoles.boots(guest)[-1]
        wanted = latest.count + 3
        self.until(lambda: self.consoles.boots(guest)[-1].count >= wanted)
        assert self.consoles.boots(guest)[-1] is latest, "it was started again"

    def assert_downtime_is_the_guests_own(self, guest):
        """Ours begins at the host's last heartbeat, and ends before the guest has booted."""
        [ours] = self.ha.get("/v1/outages", instance_uuid=guest)["outages"]
        launched = self.nova.get(f"/servers/{guest}").json()["server"]["OS-SRV-USG:launched_at"]
        launched_at = datetime.fromisoformat(launched).replace(tzinfo=UTC)
        boot = (self.consoles.boots(guest)[-1].found_at - launched_at).total_seconds()
        figures = {"ours": ours["downtime"], "the guest's": self.outage(guest), "boot": boot}
        print(f"Downtime in seconds: {figures}")
        assert ours["ending"] == "running"
        heartbeat = self.info.get("report_interval", 10)
        assert abs(ours["downtime"] - self.outage(guest)) <= heartbeat + boot, figures

    def outage(self, guest):
        """The seconds that it was down, by its own clock."""
        return self.consoles.boots(guest)[-1].outage
