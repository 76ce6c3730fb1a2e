"""The simulated rack and cloud, which write all that is done to them into the timeline."""

from contextlib import contextmanager
from functools import partial
from urllib.parse import urlsplit

from baremetal_ha.sim.agent import Behaviour, SimulatedServer
from baremetal_ha.sim.cloud import SimCloud
from baremetal_ha.sim.cloud.records import Timing
from baremetal_ha.sim.monitors import SimMonitors
from baremetal_ha.sim.rack import Rack
from baremetal_ha.sim.rack.quirks import Quirks
from tests.harness.monitoring import Receiver
from tests.harness.provisioning import ImageServer

REPORT_INTERVAL = 0.5
SLOW_STEPS = {"write_image": 0.8, "erase_devices": 0.5}


class Watched(list):
    def __init__(self, listener):
        self._listener = listener

    def append(self, item):
        self._listener(item)
        super().append(item)


class World:
    def __init__(self, stack, network, timeline, engines):
        """`engines` are the addresses at which those take beats."""
        self.beats = stack.enter_context(SimMonitors(engines))
        self._network, self._timeline = network, timeline
        self.rack, self.images, self.servers = stack.enter_context(Rack()), ImageServer(), {}
        self.driver_infos, self._excused, self._ambushes = {}, set(), {}
        stack.callback(self.images.stop)
        images = self._behind("images", self.images.url(""))
        self.images.url = lambda name: images + name
        self.webhook = stack.enter_context(Receiver())
        self.webhook_url = self._behind("webhook", self.webhook.url)
        stack.callback(lambda: [server.stop() for server in self.servers.values()])
        timing = Timing(report_interval=REPORT_INTERVAL, scheduling=0.1, rebuild=0.6, boot=0.3)
        self.cloud = cloud = stack.enter_context(SimCloud(timing))
        cloud.nova.url = cloud.keystone.catalog["compute"] = self._behind("nova", cloud.nova.url)
        self._evacuate, cloud.compute.evacuate = cloud.compute.evacuate, self._note_evacuation
        cloud.compute.split_brains = Watched(partial(self._note_harm, "ran twice"))
        cloud.compute.rebuilt = Watched(partial(self._note_harm, "rebuilt"))
        cloud.compute.lost_disks = Watched(partial(self._note_harm, "lost its disk"))

    def add_server(self, name, api_url):
        """A machine to provision. Return its driver_info."""
        machine = self._add_machine(name, quirks=Quirks(flash_seconds=0.8))
        server = SimulatedServer(machine, api_url, Behaviour(seconds=dict(SLOW_STEPS)))
        server.steps_run = Watched(partial(self._note_step, name))
        self.servers[name] = server
        return self._driver_info(machine)

    def add_host(self, name, storage):
        """A running compute host. Return its driver_info."""
        machine = self._add_machine(name, on=True)
        self.cloud.add_host(name, lambda: machine.is_on, storage=storage)
        machine.on_power_off(self.cloud.tick)
        return self._driver_info(machine)

    def add_monitor(self, name, key):
        host, machine = self.cloud.hosts[name], self.rack.machines.get(name)
        monitor = self.beats.add(
            name, key, lambda: host.powered and host.working, system_uuid=machine and machine.uuid
        )
        if machine:
            machine.on_power_on(monitor.restart)

    @contextmanager
    def excusing(self, name):
        """Meanwhile an operator asks for this running machine to be powered off."""
        self._excused.add(name)
        yield
        self._excused.discard(name)

    @contextmanager
    def at_first_evacuation(self, source, action):
        self._ambushes[source] = action
        yield
        self._ambushes.pop(source, None)

    def _add_machine(self, name, **options):
        machine = self.rack.add(name, **options)
        machine.commands = Watched(partial(self._note_command, name))
        return machine

    def _driver_info(self, machine):
        info = machine.driver_info()
        info["redfish_address"] = self._behind("bmc", info["redfish_address"])
        self.driver_infos[machine.name] = info
        return info

    def _behind(self, service, url):
        parts = urlsplit(url)
        port = self._network.relay(service, lambda _process: [parts.port])
        return parts._replace(netloc=f"127.0.0.1:{port}").geturl()

    def _note_command(self, name, command):
        note = partial(self._timeline.add, name)
        if command.action == "SimpleUpdate":
            note("flashed", image=command.arguments["ImageURI"])
        elif command.action in ("On", "ForceOn", "ForceRestart", "GracefulRestart"):
            note("powered on")
        elif command.action in ("ForceOff", "GracefulShutdown"):
            host = self.cloud.hosts.get(name)
            reporting = bool(host and host.powered and host.working)
            note("powered off", reporting=reporting, asked=name in self._excused)

    def _note_step(self, name, step):
        if step["step"] == "write_image":
            self._timeline.add(name, "written", image=step["args"]["image_info"]["os_hash_value"])
        elif step["step"] == "erase_devices":
            self._timeline.add(name, "erased")

    def _note_harm(self, harm, server_id):
        self._timeline.add(self.cloud.servers[server_id].name, harm)

    def _note_evacuation(self, server, request):
        self._ambushes.pop(server.host, lambda: None)()
        hosts = self.cloud.hosts
        # A move whose destination has died may be made again.
        moving = any(
            earlier.server is server
            and (earlier.stage == "scheduling" or hosts[earlier.sent_to].working)
            for earlier in self.cloud.compute.evacuations()
        )
        self._timeline.add(
            server.host,
            "evacuated",
            server=server.name,
            source_has_power=hosts[server.host].powered,
            moving_already=moving,
        )
        self._evacuate(server, request)
