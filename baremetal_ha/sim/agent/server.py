import logging
import threading

import requests

from baremetal_ha.model.json import JsonObject
from baremetal_ha.sim.agent.commands import Commands
from baremetal_ha.sim.agent.loader import Loaded, boot_from_iso, boot_from_network
from baremetal_ha.sim.agent.ramdisk import RETRY, Ramdisk
from baremetal_ha.sim.agent.state import Behaviour, Disk
from baremetal_ha.sim.rack.machine import Boot, Machine

LOG = logging.getLogger(__name__)


class SimulatedServer:
    """Gives a simulated machine a disk, and runs on it whatever it is told to boot.

    `baremetal_url` stands in for DHCP: a network boot starts at its /boot/boot.ipxe.
    """

    def __init__(
        self, machine: Machine, baremetal_url: str, behaviour: Behaviour | None = None
    ) -> None:
        self.machine = machine
        self.baremetal_url = baremetal_url
        self.behaviour = behaviour or Behaviour()
        self.disk = Disk()
        # Each step that an agent began, with its arguments and the node as it was shown.
        self.steps_run: list[JsonObject] = []
        self.ramdisks: list[Loaded] = []
        self.agent: Ramdisk | None = None
        # "agent", "ramdisk" or the disk's image; None while off, booting or unbootable.
        self.running: str | None = None
        self._commands: Commands | None = None
        machine.on_boot(self._start)
        machine.on_power_off(self.stop)

    @property
    def disk_writes(self) -> list[str]:
        """The SHA-256 of each image that was written."""
        return self.disk.writes

    @property
    def step_names(self) -> list[str]:
        return [step["step"] for step in self.steps_run]

    @property
    def rescue_password(self) -> str | None:
        return self._commands.rescue_password if self._commands else None

    def stop(self) -> None:
        """End whatever runs, as a loss of power or a kernel panic does."""
        commands, self._commands, self.running = self._commands, None, None
        if commands:
            commands.dead.set()
            commands.finished.set()

    def _start(self, boot: Boot) -> None:
        if boot.device == "disk":
            self.running = self.disk.image
            return
        power = {"power_off": self.machine.power_off, "run_image": self.machine.reboot}
        self._commands = Commands(self.behaviour, self.disk, self.steps_run, power)
        threading.Thread(
            target=self._run, args=(boot, self._commands), name="sim-agent", daemon=True
        ).start()

    def _run(self, boot: Boot, commands: Commands) -> None:
        loaded = self._load(boot, commands)
        if commands.dead.is_set():
            return
        if loaded is None:
            self.running = self.disk.image
            return
        self.ramdisks.append(loaded)
        if self.behaviour.hangs_on_boot > 0:
            self.behaviour.hangs_on_boot -= 1
        elif "ipa-api-url" in loaded.parameters:
            self.agent = Ramdisk(self.machine, self.behaviour, commands, loaded.parameters)
            self.running = "agent"
            self.agent.run()
        else:
            self.running = "ramdisk"

    def _load(self, boot: Boot, commands: Commands) -> Loaded | None:
        while boot.device != "bios" and not commands.dead.is_set():
            try:
                if boot.url:
                    return boot_from_iso(boot.url, boot.mode)
                script = f"{self.baremetal_url}/boot/boot.ipxe"
                return boot_from_network(script, self.machine.macs, self.machine.uuid)
            except requests.RequestException as error:
                LOG.info("%s cannot boot yet: %s", self.machine.name, type(error).__name__)
                commands.dead.wait(RETRY)
        return None
