"""Whatever happens, everything that tells of health tells the same, and tells the truth.

HEALTH_SEEDS=100 makes it a soak test.
"""

import os

import pytest

from tests.harness.health import Readers
from tests.recovery.trial import Layout, Trial
from tests.recovery.world import FALLIBLE

LAYOUTS = [
    Layout(links="proved"),
    Layout(storage="local", links="proved"),
    Layout(storage="local", roomy_refuge=False, monitored=True),
    Layout(roomy_refuge=False),
    Layout(monitored=True),
]
SEEDS = int(os.environ.get("HEALTH_SEEDS", "2"))
# A silence takes 22 s to notice, and the alarm for a BMC waits for 30 s.
TO_NOTICE = [6] * 4 + [12] * 4
# These need the operator's word that a host is off or lost, which the dice cannot give.
SOLEMN = ("confirm_fence", "rebuild", "drain")


class Night(Trial):
    def __init__(self, world, seed, layout, readers):
        super().__init__(world, seed, layout)
        self.readers, self.ha = readers, readers.ha

    def down(self):
        """The servers that should run and do not, each with its host."""
        runs_on, hosts = self.cloud.compute.runs_on, self.cloud.hosts
        return {
            (server.id, server.host)
            for server in self.servers
            if self.found[server.id][0] == "active"
            if all(hosts[name].hung for name in runs_on(server))
        }

    def unfenceable(self):
        return {machine.name for machine in self.world.rack if machine.quirks.failing_reads > 99}

    def press_a_button(self):
        """What is offered is never refused."""
        works = [f"/v1/{kind}/{work['uuid']}" for kind in ("recoveries", "jobs")
                 for work in self.ha.get(f"/v1/{kind}", limit=2)[kind]]  # fmt: skip
        hosts = [f"/v1/hosts/{name}" for name in FALLIBLE if name not in self.planned]
        offered = self.readers.offered(self.dice.choice([*works, *hosts]))
        if names := sorted(offered.keys() - SOLEMN):
            self.ha.post(offered[self.dice.choice(names)])

    def check_what_lasts(self):
        self.cloud.faults.clear()
        down, unfenceable = self.down(), self.unfenceable()
        for engine in self.engines:
            engine.fuse = None
        for seconds in TO_NOTICE:
            self.step(seconds)
            down &= self.down()
        troubles = self.readers.troubles()
        for name in {host for _, host in down} | unfenceable:
            # An outage has one alarm for all of its hosts.
            own = [each for each in troubles if each["subject"] in (name, "rack")]
            assert any(each["alarm_uuid"] for each in own), (name, troubles)
            # Nothing is at stake on a host that is fenced already, and whose servers run.
            fenced = self.ha.get(f"/v1/hosts/{name}")["host"]["standing"] == "fenced"
            if not fenced or name in {host for _, host in down}:
                assert any(each["severity"] == "critical" for each in own), (name, troubles)
            assert self.readers.explanation(name)["problems"], name
        for server_id, name in down:
            host = self.ha.get(f"/v1/hosts/{name}")["host"]
            if host["power"] == "power off" and not (host["bmc_error"] or host["link_suspended"]):
                named = self.readers.explanation(name)["servers_down"]
                assert server_id in [each["instance_uuid"] for each in named], troubles
        return bool(down or unfenceable)

    def mend_everything(self):
        """Do what an operator would: release what is held, and start what stays down."""
        for round_ in range(20):
            self.end_the_trouble()
            for seconds in (10, 10, 40):
                self.step(seconds)
            for name in FALLIBLE:
                if path := self.readers.offered(f"/v1/hosts/{name}").get("release"):
                    self.ha.post(path)
            if not self.open_work():
                for server_id, name in self.down() if round_ > 2 else ():
                    if self.cloud.hosts[name].working:
                        self.world.compute.hard_reboot(server_id)
                if not self.down() and self.ha.get("/v1/health")["health"]["well"]:
                    return
            self.await_operator()

    def await_operator(self):
        """Only a person can say where a migrated server runs, or that a link is right."""
        for alarm in self.ha.get("/v1/alarms")["alarms"]:
            if "live-migrated" in alarm["message"] or "fence test job" in alarm["message"]:
                self.ha.delete(f"/v1/alarms/{alarm['uuid']}")
            elif alarm["kind"] == "link suspended":
                name = alarm["host_name"]
                self.ha.send("PUT", f"/v1/hosts/{name}/link", {"link": {"node": name}})


@pytest.fixture
def readers(world, deploy, run):
    site = {"DEFAULT": {"state_path": world.conf.state_path}, "monitoring": {"cache_time": 0}}
    deployment = deploy("api", nova=world.cloud.nova_options, **site)
    deployment.clock.now = world.clock.now
    return Readers(deployment, run)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_all_say_so_while_a_server_is_down_or_a_fence_would_fail_and_none_afterwards(
    world, readers, seed
):
    night = Night(world, seed, LAYOUTS[seed % len(LAYOUTS)], readers)
    night.step(10)
    night.step(10)
    assert readers.troubles() == []

    troubled = []
    for spell in range(2):
        name = night.dice.choice(FALLIBLE)
        machine = world.rack[name]
        night.strike(name, night.dice.choice([machine.cut_power, world.cloud.hosts[name].hang]))
        for _ in range(6):
            night.dice.choice([night.disturb, night.disturb, night.press_a_button])()
            night.step(delays=0.2)
        if spell == seed % 2:
            world.rack[night.dice.choice(FALLIBLE)].quirks.failing_reads = 10**6
        troubled.append(night.check_what_lasts())
    night.mend_everything()

    assert any(troubled)
    assert (night.down(), readers.troubles()) == (set(), [])
    for name in FALLIBLE:
        assert readers.command(f"explain host {name}").status == 0
    assert all(each["ended_at"] for each in readers.ha.get("/v1/outages")["outages"])
