"""A site with default options and Nova's real pace, on a clock that only the scenario moves.

The API is the real service. The engine and the conductor's fence take a step each time the
scenario waits, so a loaded machine changes nothing, and a quarter of an hour costs little.
"""

import time
from types import SimpleNamespace
from unittest import mock

from baremetal_ha.cli.operate import job_batches, work
from baremetal_ha.model.errors import OwnershipLost
from tests.harness.simulated_site import SimulatedSite
from tests.recovery.world import SteppedEngine, World

STEP = 4


class SteppedSite(SimulatedSite):
    most_steps = 60
    # How many engines have died at the point that `kill_engine_after` set.
    deaths = 0

    def __init__(self, deploy, cloud, rack, clock):
        super().__init__(deploy, cloud, rack)
        self._clock, self._world = clock, None

    def start(self, hosts=3, *, method="auto", linked=True, spares=(), **options):
        deployment = self.deployment = self._deploy("api", nova=self.cloud.nova_options, **options)
        deployment.clock.now = self._clock.now
        self.api, self.ha = deployment.api, deployment.ha
        conf = deployment.running("api")[0].runtime.conf
        self._world = World(conf, self._clock, self.cloud, self.rack, (), recovery_method=method)
        self.segment = self._world.segment.uuid
        for name in (f"compute-{n + 1}" for n in range(hosts)):
            driver_info = self.plug_in(name)
            self._world.enroll(name, driver_info if linked else None, reserved=name in spares)
            if name in spares:
                self.set_service(name, status="disabled")
        self.start_engine()
        self._step(0)
        self._world.count_supplies()
        self._step(10)
        return self

    def install_monitors(self, **facts):
        """On every host. Return them by name, once the engine has heard them."""
        for name in self.cloud.hosts:
            self._world.monitors.install(name, **facts)
        for _ in range(3):
            self._step(2)
        return self._world.monitors

    def close(self):
        if self._world:
            self._world.close()

    def start_engine(self):
        self._engine = SteppedEngine(self._world)

    def kill_engine(self):
        self._world.evict(self._engine)
        self._engine = None

    def kill_engine_after(self, writes):
        """It dies at that next commit or request to Nova, and another takes over."""
        self._engine.fuse = writes

    def until(self, condition):
        for _ in range(self.most_steps):
            if value := condition():
                return value
            self._step(STEP)
        raise AssertionError(f"never came true: {self._story()}")

    def wait(self, seconds):
        """Watch every few seconds. `skip` is for a stretch in which nothing should happen."""
        for _ in range(0, seconds, STEP):
            self._step(STEP)

    def command(self, run, line):
        """Run a command that waits for jobs, and take a step in each of its pauses."""
        clock = SimpleNamespace(**vars(time) | {"sleep": lambda _: self._step(STEP)})
        with mock.patch.object(job_batches, "time", clock), mock.patch.object(work, "time", clock):
            return run(f"{line} --url", self.ha.url)

    def skip(self, seconds):
        self._step(seconds)

    def skip_until(self, condition, step):
        return self.until(lambda: condition() or self.skip(step))

    def _step(self, seconds):
        self._world.let_pass(seconds)
        if self._engine:
            self._world.conduct()
            try:
                self._engine.step()
            except OwnershipLost:
                self.deaths += 1
                self.kill_engine()
                self.start_engine()
