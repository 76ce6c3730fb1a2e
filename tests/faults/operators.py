"""Clients that make trouble on compute hosts, and then do what an operator would."""

import itertools
import time
from datetime import UTC, datetime

from baremetal_ha.monitor.news import State
from tests.faults.clients import UNKNOWN, Client, outcome
from tests.faults.world import REPORT_INTERVAL
from tests.harness.site import ENDED, HOST_DOWN

LATE_REQUEST = 8
UNAIDED_FOR = 30


class Operator(Client):
    """Its hosts are a zone of their own, so only its own trouble comes to its servers."""

    def dealt(self, *tricks):
        """Each of them in turn, in a seeded order."""
        return itertools.cycle(self.random.sample(tricks, len(tricks)))

    def build_zone(self, segment_name, letters, *, guests, refuges=0, storage="shared"):
        """A refuge has no BMC and never fails."""
        self.segment = self.add_segment(segment_name)
        self.hosts = [f"{self.name}-{letter}" for letter in letters]
        cloud, unlinked = self.world.cloud, [f"{self.name}-refuge-{n}" for n in range(refuges)]
        cloud.add_aggregate(self.name, self.hosts + unlinked, zone=self.name)
        for name in unlinked:
            cloud.add_host(name, memory_mb=64 * 1024)
        for name in self.hosts:
            self.enroll(name, driver="redfish", driver_info=self.world.add_host(name, storage))
            for _ in range(guests):
                cloud.add_server(name, zone=self.name)
        for name in self.hosts + unlinked:
            self.add_to_segment(self.segment, name)
        for name in self.hosts:
            self.until(f"a link for {name}", lambda name=name: self.host(name)["power"])

    def host(self, name):
        return self.get(f"hosts/{name}")["host"]

    def servers(self):
        return [server for server in self.world.cloud.servers.values() if server.zone == self.name]

    def trouble(self, name, how):
        self.cluster.timeline.add(name, "trouble", how=how)

    def report(self, name):
        moment = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S}"
        report = {"type": "COMPUTE_HOST", "hostname": name, "payload": HOST_DOWN}
        body = {"notification": report | {"generated_time": moment}}
        if response := self.send("POST", "notifications", body):
            ident = response.json()["notification"]["notification_uuid"]
            self.cluster.timeline.add(name, "reported", uuid=ident)

    def await_calm(self):
        """Until its servers run, and its hosts are in service with no work open on them."""

        def at_rest():
            runs_on = self.world.cloud.compute.runs_on
            work = (
                each
                for noun, name in itertools.product(("recoveries", "jobs"), self.hosts)
                for each in self.listed(noun, f"&host_name={name}")
            )
            return (
                all(runs_on(s) == [s.host] and not s.task_state for s in self.servers())
                and all(server.vm_state == "active" for server in self.servers())
                and all(w["status"] in ENDED for w in work)
                and all(self.host(name)["standing"] == "protected" for name in self.hosts)
            )

        self.until(f"the servers and hosts of {self.name} to be back", at_rest)


class RackOperator(Operator):
    """Fails one host after another, tries to power it on too early, and then releases it."""

    def prepare(self):
        # With two refuges, the loss of both other hosts is no outage.
        self.build_zone("rack", "ab", guests=2, refuges=2)
        self._harmless = self.dealt(self.report, self.misread_power, self.reboot_on_purpose)
        self._failures = self.dealt(
            self.cut, self.hang, self.cut_with_destination, self.cut_while_migrating
        )

    def round(self):
        name, other = self.random.sample(self.hosts, 2)
        if not self.servers_on(name):
            name, other = other, name
        next(self._failures)(name, other)
        self.await_calm()
        if not self.calm.is_set():
            next(self._harmless)(other)
            self.await_calm()

    def servers_on(self, name):
        return [server for server in self.servers() if server.host == name]

    def misread_power(self, name):
        self.trouble(name, "a BMC that reads Off")
        machine = self.world.rack[name]
        machine.misread_power(refusal=self.random.choice([None, 409, 500]))
        time.sleep(self.random.uniform(1, 8) * REPORT_INTERVAL)
        machine.read_truly()

        def trusted():
            host = self.host(name)
            if host["link_suspended"]:
                self.send("PUT", f"hosts/{name}/link", {"link": {"node": name}})
            return host["power"] == "power on" and not host["link_suspended"]

        self.until(f"the link of {name} to be trusted again", trusted)

    def reboot_on_purpose(self, name):
        self.trouble(name, "a planned reboot")
        path = f"segments/{self.segment}/hosts/{name}"
        self.insist("PUT", path, {"host": {"on_maintenance": True}})
        with self.world.excusing(name):
            for target, is_on in (("power off", False), ("power on", True)):
                self.set_power(name, target, is_on)
        self.until(f"{name} to boot", lambda: self.world.cloud.hosts[name].working)
        self.insist("PUT", path, {"host": {"on_maintenance": False}})

    def set_power(self, name, target, is_on):
        def reached():
            self.send("PUT", f"nodes/{name}/states/power", {"target": target})
            self.settled(name)
            return self.world.rack[name].is_on == is_on

        self.until(f"{name} to {target}", reached)

    def cut(self, name, _other):
        self.trouble(name, "a power cut")
        self.world.rack[name].cut_power()
        self.see_recovered(name)
        self.release(name)

    def hang(self, name, _other):
        self.trouble(name, "a freeze")
        self.world.cloud.hosts[name].hang()
        # A monitor repeats itself.
        self.see_recovered(name, meanwhile=self.report)
        self.release(name)

    def cut_with_destination(self, name, other):
        self.trouble(name, "a dead destination")
        with self.world.at_first_evacuation(name, self.world.rack[other].cut_power):
            self.world.rack[name].cut_power()
            self.see_recovered(name)
        if not self.world.rack[other].is_on:
            self.see_recovered(other)
            self.release(other)
        self.release(name)

    def cut_while_migrating(self, name, other):
        if not (servers := self.servers_on(name)):
            return self.cut(name, other)
        self.trouble(name, "a live migration")
        server, cloud = servers[0], self.world.cloud
        migration = cloud.live_migrate(server, other, hold_at="arrived")
        self.until("the switch-over", lambda: migration.stage == "arrived")
        self.world.rack[name].cut_power()

        def warned():
            alarms = self.get("alarms")["alarms"]
            return ("server left", name) in [(each["kind"], each["host_name"]) for each in alarms]

        self.until(f"an alarm about {server.name}", warned)
        cloud.mend_live_migration(migration)
        self.see_recovered(name)
        return self.release(name)

    def see_recovered(self, name, meanwhile=lambda name: None):
        recovery = self.until(
            f"a hold on {name}", lambda: self.host(name)["held_by"] or meanwhile(name)
        )
        self.cluster.timeline.add(name, "held", by=recovery)
        status = self.ending("recoveries", "recovery", recovery)
        self.cluster.timeline.add(name, "recovered", status=status)
        self.send("PUT", f"nodes/{name}/states/power", {"target": "power on"})
        self.settled(name)

    def release(self, name):
        self.cluster.timeline.add(name, "released")

        def in_service():
            if response := self.send("POST", f"hosts/{name}/release"):
                job = response.json()["job"]["uuid"]
                self.cluster.timeline.add(name, "returned", status=self.ending("jobs", "job", job))
            return not self.host(name)["on_maintenance"]

        self.until(f"the release of {name}", in_service)

    def ending(self, path, noun, ident):
        def ended():
            status = self.get(f"{path}/{ident}")[noun]["status"]
            return status in ENDED and status

        return self.until(f"{noun} {ident} to end", ended)


class QuickOperator(RackOperator):
    """Keeps to the troubles that are over in seconds, for the run in the default tests."""

    def prepare(self):
        super().prepare()
        self._harmless, self._failures = self.dealt(self.report), self.dealt(self.cut, self.hang)


class MonitoredOperator(RackOperator):
    """Its hosts run our monitor, and nobody reports their failures."""

    def prepare(self):
        self.build_zone(self.name, "ab", guests=1, refuges=2)
        names = [name for name in self.world.cloud.hosts if name.startswith(f"{self.name}-")]
        wanted = {"monitor_keys": {"hosts": names, "replace": True}}
        for issued in self.insist("POST", "monitor_keys", wanted).json()["monitor_keys"]:
            self.world.add_monitor(issued["host"], issued["key"])
        self.until("the proofs", lambda: all(self.host(name)["link_proof"] for name in self.hosts))
        self._failures = self.dealt(self.hang, self.cut)
        self._harmless = self.dealt(self.report, self.kill_monitor, self.reboot_cleanly)

    def await_state(self, name, state):
        self.until(
            f"the monitor of {name} to be {state}",
            lambda: self.get(f"monitors/{name}")["monitor"]["state"] == state,
        )

    def hang(self, name, _other):
        self.await_state(name, "beating")
        self.trouble(name, "an unreported freeze")
        self.world.cloud.hosts[name].hang()
        self.see_recovered(name, meanwhile=self._recover_after_patience(name))
        self.release(name)

    def cut(self, name, _other):
        self.trouble(name, "a power cut under a monitor")
        self.world.rack[name].cut_power()
        self.see_recovered(name, meanwhile=self._recover_after_patience(name))
        self.release(name)

    def _recover_after_patience(self, name):
        """An engine that starts after the failure has never heard the monitor, and must not act."""
        since, helped = time.monotonic(), []

        def recover(_name):
            if time.monotonic() - since > UNAIDED_FOR:
                if not helped:
                    self.trouble(name, "a failure that needed an operator")
                helped.append(self.send("POST", f"hosts/{name}/recover"))

        return recover

    def kill_monitor(self, name):
        self.trouble(name, "a dead monitor")
        monitor = self.world.beats.monitors[name]
        monitor.runs = False
        time.sleep(self.random.uniform(3, 8))
        monitor.restart()

    def reboot_cleanly(self, name):
        self.trouble(name, "a clean reboot")
        machine, monitor = self.world.rack[name], self.world.beats.monitors[name]
        monitor.leave(State.REBOOTING)
        self.await_state(name, "rebooting")
        machine.cut_power()
        self.until(f"{name} to be missed", lambda: self.host(name)["down_since"])
        machine.power_on()
        self.await_state(name, "beating")


class EdgeOperator(Operator):
    """Runs three hosts with local disks, whose servers must come back with no command."""

    def prepare(self):
        self.build_zone(self.name, "abc", guests=1, storage="local")
        self.insist("PUT", f"segments/{self.segment}/settings", {"settings": {"flap_limit": 1000}})
        self._failures = self.dealt(self.cut, self.black_out, self.cut_behind_wrong_links)

    def round(self):
        next(self._failures)(*self.random.sample(self.hosts, 3))
        self.await_calm()

    def cut(self, name, *_others):
        self.trouble(name, "a power cut over local disks")
        self.world.rack[name].cut_power()

    def black_out(self, *names):
        self.trouble(self.name, "an outage")
        for name in names:
            self.world.rack[name].cut_power()
        time.sleep(self.random.uniform(1, 6))
        for name in names:
            self.world.rack[name].power_on()
            time.sleep(self.random.uniform(0, 1))

    def cut_behind_wrong_links(self, name, other, _third):
        self.trouble(name, "swapped links")
        self.swap_links(name, other, until_node=other)
        self.world.rack[name].cut_power()
        self.until(
            "both links to be suspended",
            lambda: all(self.host(each)["link_suspended"] for each in (name, other)),
        )
        self.swap_links(name, other, until_node=name)

    def swap_links(self, name, other, until_node):
        def swapped():
            if self.host(name)["node_name"] == until_node:
                return True
            response = self.send("POST", f"hosts/{name}/swap_link", {"swap_link": {"host": other}})
            if outcome(response) == UNKNOWN:
                # A swap that is still on its way would undo a second one.
                time.sleep(LATE_REQUEST)
            return False

        self.until(f"{name} to be linked to node {until_node}", swapped)
