"""What the monitor finds out about its host. Any of it may hang, so none runs where beats do."""

from __future__ import annotations

import logging
import socket
import subprocess
from typing import Final

from baremetal_ha.monitor import nova_compute, storage
from baremetal_ha.monitor.guests import Guests
from baremetal_ha.monitor.news import LIBVIRT, NOVA_COMPUTE, State, is_text
from baremetal_ha.monitor.sender import Sender
from baremetal_ha.monitor.settings import Settings

LOG = logging.getLogger(__name__)

_DMI: Final = {
    "system_uuid": "product_uuid",
    "serial": "product_serial",
    "chassis_serial": "chassis_serial",
}
_TARGETS: Final = {
    "reboot.target": State.REBOOTING,
    "soft-reboot.target": State.REBOOTING,
    "kexec.target": State.REBOOTING,
    "poweroff.target": State.SHUT_DOWN,
    "halt.target": State.SHUT_DOWN,
}
_SYSTEMD_PATIENCE: Final = 5.0


def identity(folder: str) -> dict[str, str | None]:
    """As the firmware gives it. The engine knows which values are placeholders."""
    found: dict[str, str | None] = {}
    for fact, name in _DMI.items():
        try:
            with open(f"{folder}/{name}", errors="replace") as file:
                value = file.read(256).strip()
        except OSError:
            value = ""
        found[fact] = value if is_text(value) else None
    if not found["system_uuid"]:
        LOG.warning("%s/product_uuid cannot be read, so the link may stay unproved", folder)
    return found


def reason_to_stop() -> State:
    """Why the monitor has been told to end. In doubt, the host is taken to stay up."""
    command = ["systemctl", "list-jobs", "--no-legend", "--no-pager", "--full"]
    try:
        jobs = subprocess.run(command, capture_output=True, timeout=_SYSTEMD_PATIENCE).stdout
    except (OSError, subprocess.TimeoutExpired):
        return State.STOPPED
    words = jobs.decode(errors="replace").split()
    started = (unit for unit, job in zip(words, words[1:]) if job == "start")
    return next((_TARGETS[unit] for unit in started if unit in _TARGETS), State.STOPPED)


class Steady:
    """Whether a process runs, leaving out restarts. None until it has been seen to run."""

    def __init__(self, name: str, grace: float) -> None:
        self.runs: bool | None = None
        self._name = name
        self._grace = grace
        self._differs_since: float | None = None

    def note(self, runs: bool, now: float) -> bool | None:
        if self.runs is None and runs:
            self.runs = True
        if self.runs in (None, runs):
            self._differs_since = None
        elif self._differs_since is None:
            self._differs_since = now
        elif now - self._differs_since >= self._grace:
            self.runs, self._differs_since = runs, None
            LOG.warning("%s %s", self._name, "runs again" if runs else "has stopped")
        return self.runs


class Host:
    def __init__(self, settings: Settings, sender: Sender, proc: str = "/proc") -> None:
        self._name = settings.host
        self._sender = sender
        self._proc = proc
        self._nova: nova_compute.NovaCompute | None = None
        self._compute = Steady(NOVA_COMPUTE, settings.process_grace)
        self._libvirt = Steady(LIBVIRT, settings.process_grace)
        # Under another host's name, the monitor would prove a wrong link and accuse that host.
        self.has_name: bool | None = None

    def watch_compute(self, now: float) -> None:
        if not (self._nova and self._nova.runs):
            found = nova_compute.running(self._proc)
            self._nova = nova_compute.own(self._name, found)
            self._check_name([each.host for each in found if each.host])
        self._sender.tell_facts(compute_runs=self._compute.note(bool(self._nova), now))

    def watch_libvirt(self, guests: Guests, now: float) -> None:
        self._sender.tell_facts(libvirt_runs=self._libvirt.note(guests.connect(), now))

    def watch_storage(self) -> bool:
        """Return whether there was a nova-compute to ask."""
        if (nova := self._nova) is None:
            return False
        try:
            found = storage.of(nova)
        except OSError:
            found = storage.Storage()
        self._sender.tell_facts(**found._asdict())
        return True

    def _check_name(self, in_nova: list[str]) -> None:
        if self.has_name is not None and not in_nova:
            return
        own = socket.gethostname()
        shorter, longer = sorted((own.lower(), self._name.lower()), key=len)
        fits = self._name in in_nova if in_nova else f"{longer}.".startswith(f"{shorter}.")
        # A nova-compute that has had the name is proof, whichever others may run beside it.
        fits = fits or bool(self._compute.runs is not None and self.has_name)
        if not fits and self.has_name is not False:
            LOG.error(
                "No beat is sent until a nova-compute named %s runs here. This host is %s.",
                *(self._name, in_nova[0] if in_nova else own),
            )
        self.has_name = fits
