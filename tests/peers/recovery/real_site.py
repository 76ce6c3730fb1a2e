"""The recovery scenarios' site, on the real Keystone, Nova and Placement of a mini-cloud."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from keystoneauth1.exceptions import BadRequest

from tests.harness.rigged_site import RiggedSite
from tests.harness.site import Site
from tests.harness.waiting import eventually
from tests.peers.testbeds import rig


@contextmanager
def running_cloud(*options, lay_out=lambda home: None):
    """The folder of the mini-cloud that BAREMETAL_HA_CLOUD names, or else of a private one."""
    if given := os.environ.get("BAREMETAL_HA_CLOUD"):
        yield Path(given)
        return
    # A socket's path may not be long, and pytest's own directories can be.
    with tempfile.TemporaryDirectory() as home:
        command = [sys.executable, Path(rig.__file__).with_name("mini-cloud"), "--dir", home]
        lay_out(Path(home))
        try:
            subprocess.run([*command, "up", *options], check=True)
            yield Path(home)
        finally:
            subprocess.run([*command, "down"], check=True)


class RealSite(Site):
    patience = 300

    def __init__(self, deploy, home):
        self.home, self.info = home, rig.Cloud(home).info
        options = {
            "nova": self.info["auth"],
            "host_failure": {"report_interval": self.info.get("report_interval", 10)},
            # The service's own defaults, which the test harness would shorten.
            "conductor": {"protected_poll_interval": 2, "held_poll_interval": 1},
        }
        super().__init__(deploy, self.info["auth"], options)
        self._log_start = len(self._power_log())

    def start(self, *args, **options):
        # A scenario with fewer hosts expects Nova to have no others.
        count = args[0] if args else options.get("hosts", 3)
        for name in list(self.info["hosts"])[count:]:
            self.set_service(name, status="disabled")
        return super().start(*args, **options)

    def plug_in(self, name, driver):
        return self.info["hosts"][name][driver]

    def add_server(self, host, metadata=None, vm_state="active", locked=False, **request):
        server = {
            "name": request.pop("name", "scenario"),
            "imageRef": self.info["image"],
            "flavorRef": request.pop("flavor", "tiny"),
            "networks": "none",
            "host": host,
            "metadata": {"HA_Enabled": "True"} if metadata is None else metadata,
        }
        body = {"server": server, **request}
        uuid = self.nova.post("/servers", json=body, microversion="2.74").json()["server"]["id"]
        assert self._wait(lambda: (now := self.server(uuid)[1]) != "building" and now) == "active"
        actions = {
            "stopped": {"os-stop": None},
            "paused": {"pause": None},
            "error": {"os-resetState": {"state": "error"}},
        }
        if vm_state != "active":
            self.act(uuid, actions[vm_state])
            self._wait(lambda: self.server(uuid)[1] == vm_state)
        if locked:
            self.act(uuid, {"lock": None})
        return uuid

    def add_group(self, policy, host, size):
        body = {"server_group": {"name": "scenario", "policy": policy}}
        group = self.nova.post("/os-server-groups", json=body).json()["server_group"]["id"]
        hints = {"os:scheduler_hints": {"group": group}}
        return [self.add_server(host, **hints) for _ in range(size)]

    def act(self, server_id, action):
        self.nova.post(f"/servers/{server_id}/action", json=action)

    def cut(self, host):
        rig.send(self.home, host, signal.SIGKILL)
        self._wait(lambda: not self.is_on(host))

    def hang(self, host):
        rig.send(self.home, host, signal.SIGSTOP)

    def thaw(self, host):
        rig.send(self.home, host, signal.SIGCONT)

    def mend(self, host):
        self.thaw(host)
        rig.start(self.home, host, self.info["hosts"][host]["command"])

    def is_on(self, host):
        return host in rig.services(self.home)

    def power_offs(self, host):
        return sum(line.endswith(f" {host} off") for line in self._power_log()[self._log_start :])

    def reset(self):
        """Leave every host up and enabled, with no server."""
        hosts, since = list(self.info["hosts"]), datetime.now(UTC).replace(tzinfo=None).isoformat()
        evacuations = self.nova.get("/os-migrations?status=done").json()["migrations"]
        # Only a restart completes a host's evacuation records, and only while its servers exist.
        for host in {migration["source_compute"] for migration in evacuations}:
            self.cut(host)
        for host in hosts:
            self.mend(host)
        self._wait(lambda: all((self.service(h)["updated_at"] or "") > since for h in hosts))
        for host in hosts:
            self._wait(lambda host=host: self._force_up(host))
            # Nova lifts its scheduling block at once only for a host that is up.
            self.set_service(host, status="enabled")
        for server in self._servers():
            self.nova.delete(f"/servers/{server['id']}")
        self._wait(lambda: not self._servers())

    def _force_up(self, host):
        try:
            self.set_service(host, forced_down=False)
        except BadRequest:
            return False
        return True

    def _servers(self):
        return self.nova.get("/servers?all_tenants=1").json()["servers"]

    def _power_log(self):
        log = self.home / "power.log"
        return log.read_text().splitlines() if log.exists() else []

    def _wait(self, condition):
        return eventually(condition, self.patience)


class RiggedRealSite(RiggedSite, RealSite):
    """The power switches of our simulated rack kill and start the real compute services."""

    def __init__(self, deploy, home, gateway, rack):
        super().__init__(deploy, home)
        self._options["nova"] = self.info["auth"] | {"endpoint_override": gateway.url}
        self.cloud, self.rack, self._miswired = gateway, rack, set()

    def plug_in(self, name, driver="redfish"):
        if name not in self.rack.machines:
            machine = self.rack.add(name, on=True)
            machine.on_power_off(lambda: name in self._miswired or self.unplug(name))
            machine.on_power_on(lambda: RealSite.mend(self, name))
        return self.rack[name].driver_info(driver)

    def cut(self, host):
        self.rack[host].cut_power()

    def mend(self, host):
        super().mend(host)
        self.rack[host].power_on()

    def miswire(self, host):
        self._miswired.add(host)

    def unplug(self, host):
        rig.send(self.home, host, signal.SIGKILL)

    def expire_tokens(self):
        self.cloud.expire_tokens()
