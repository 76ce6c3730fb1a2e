import logging
import math
import threading
import uuid
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from baremetal_ha.model.json import JsonObject
from baremetal_ha.sim.rack.health import Parts
from baremetal_ha.sim.rack.quirks import Quirks

LOG = logging.getLogger(__name__)

BootDevice = Literal["pxe", "disk", "cdrom", "bios", "http"]
BootMode = Literal["uefi", "bios"]


@dataclass(frozen=True)
class Command:
    """A change that a BMC was asked for. IPMI's power commands have Redfish's names."""

    protocol: Literal["redfish", "ipmi"]
    action: str
    arguments: JsonObject = field(default_factory=dict)


@dataclass(frozen=True)
class Boot:
    device: BootDevice
    mode: BootMode
    url: str | None = None  # The mounted ISO for "cdrom", the boot file for "http".


@dataclass
class Outlet:
    on: bool = True
    stuck: bool = False  # Takes a command and stays as it is.
    commands: list[str] = field(default_factory=list)


class Machine:
    """One server. Listeners run in the order of events, and must return quickly."""

    def __init__(self, name: str, macs: tuple[str, ...], quirks: Quirks, *, on: bool) -> None:
        self.name = name
        self.macs = macs
        self.quirks = quirks
        self.uuid = str(uuid.uuid4())
        self.serial = f"SIM{self.uuid[:8].upper()}"
        self.model = "Rack Server"
        self.username = "admin"
        self.password = f"secret-{self.uuid[-12:]}"
        self.power: Literal["On", "Off", "PoweringOff"] = "On" if on else "Off"
        self.has_mains = True
        self.feeds: list[Outlet] = []
        self.health = "OK"
        self.parts = Parts()
        self.boot_device: BootDevice | None = None
        self.boot_persistent = False
        self.boot_mode: BootMode = "uefi"
        self.http_boot_url: str | None = None
        self.secure_boot = False
        self.media: dict[str, str] = {}  # "cdrom" or "floppy", to the image's URL.
        self.commands: list[Command] = []
        self.boots: list[Boot] = []
        self.access: dict[str, JsonObject] = {}  # driver_info, by hardware type.
        self._on_power_on: list[Callable[[], object]] = []
        self._on_power_off: list[Callable[[], object]] = []
        self._on_boot: list[Callable[[Boot], object]] = []
        self._lock = threading.Lock()
        self._events: deque[Callable[[], object]] = deque()
        self._announcing = False

    @property
    def is_on(self) -> bool:
        return self.power != "Off"

    @property
    def shown_power(self) -> str:
        return "Off" if self.quirks.reads_off else self.power

    @property
    def bmc_answers(self) -> bool:
        return self.has_mains and not self.quirks.silent

    @property
    def actions(self) -> list[str]:
        return [command.action for command in self.commands]

    def driver_info(self, driver: str = "redfish") -> JsonObject:
        """What to enroll this machine with, including any PDU outlets that feed it."""
        return self.access[driver] | self.access.get("pdu", {})

    def on_power_on(self, listener: Callable[[], object]) -> None:
        self._on_power_on.append(listener)

    def on_power_off(self, listener: Callable[[], object]) -> None:
        """A reboot counts as a power-off and then a power-on."""
        self._on_power_off.append(listener)

    def on_boot(self, listener: Callable[[Boot], object]) -> None:
        self._on_boot.append(listener)

    def power_on(self) -> None:
        with self._lock:
            if self.is_on or not self.has_mains:
                return
            self.power = "On"
            boot = self._choose_boot()
            self.boots.append(boot)
            self._events.extend(self._on_power_on)
            self._events.extend(partial(listener, boot) for listener in self._on_boot)
        self._announce()

    def power_off(self) -> None:
        with self._lock:
            if not self.is_on:
                return
            self.power = "Off"
            self._events.extend(self._on_power_off)
        self._announce()

    def reboot(self) -> None:
        self.power_off()
        self.power_on()

    def cut_power(self) -> None:
        """The host dies by itself, and its BMC goes on answering."""
        self.power_off()

    def lose_mains(self) -> None:
        """The host dies, and its BMC with it."""
        self.has_mains = False
        self.power_off()

    def restore_mains(self) -> None:
        had_mains, self.has_mains = self.has_mains, True
        if self.quirks.starts_with_mains and not had_mains:
            self.power_on()

    def misread_power(self, seconds: float = math.inf, *, refusal: int | None = None) -> None:
        """The BMC reads Off for a time. With `refusal`, ForceOff gets that status meanwhile."""
        self.quirks.reads_off, self.quirks.power_off_refusal = True, refusal
        after(seconds, self.read_truly)

    def read_truly(self) -> None:
        self.quirks.reads_off, self.quirks.power_off_refusal = False, None

    def change_password(self, protocol: Literal["redfish", "ipmi"], password: str) -> bool:
        """Return whether the BMC says that it has taken the password."""
        self.commands.append(Command(protocol, "SetPassword"))
        least, most = self.quirks.password_lengths
        if self.quirks.new_password == "refused" or not least <= len(password) <= most:
            return False
        if self.quirks.new_password == "taken":
            self.password = password
        return True

    def obey(self, protocol: Literal["redfish", "ipmi"], reset_type: str) -> None:
        """Carry out a BMC's power command, as well as the quirks allow."""
        self.commands.append(Command(protocol, reset_type))
        if reset_type in ("On", "ForceOn"):
            self.power_on()
        elif reset_type == "ForceOff":
            self._force_off()
        elif reset_type == "GracefulShutdown" and not self.quirks.ignores_shutdown:
            self.power_off()
        elif reset_type == "ForceRestart" or (
            reset_type == "GracefulRestart" and not self.quirks.ignores_shutdown
        ):
            self.reboot()

    def _force_off(self) -> None:
        if self.quirks.ignores_power_off or self.power != "On":
            return
        if not self.quirks.powering_off_seconds:
            self.power_off()
            return
        self.power = "PoweringOff"
        after(self.quirks.powering_off_seconds, self.power_off)

    def _choose_boot(self) -> Boot:
        device = self.boot_device or "disk"
        if not self.boot_persistent:
            self.boot_device = None
        url = {"cdrom": self.media.get("cdrom"), "http": self.http_boot_url}.get(device)
        if device in ("cdrom", "http") and url is None:
            device = "disk"
        return Boot(device, self.boot_mode, url)

    def _announce(self) -> None:
        # One thread at a time empties the queue, with the lock free, so that a listener may
        # itself change the power, or wait for a thread that does.
        with self._lock:
            if self._announcing:
                return
            self._announcing = True
        while True:
            with self._lock:
                if not self._events:
                    self._announcing = False
                    return
                event = self._events.popleft()
            try:
                event()
            except Exception:
                LOG.exception("A listener of simulated machine %s failed", self.name)


def after(seconds: float, action: Callable[[], object]) -> None:
    """Run the action later; at once for 0, and never for math.inf."""
    if seconds == 0:
        action()
    elif math.isfinite(seconds):
        timer = threading.Timer(seconds, action)
        timer.daemon = True
        timer.start()
