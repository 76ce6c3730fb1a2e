"""A mini-cloud whose hosts each run the bundled monitor on the system's own Python."""

import os
import select
import signal
import socket
import threading
from contextlib import contextmanager
from pathlib import Path

from tests.harness.processes import run
from tests.harness.servers import free_port
from tests.peers.hypervisor.guest_site import GuestSite
from tests.peers.recovery.real_site import running_cloud
from tests.peers.testbeds import rig

HOSTS = ("compute-1", "compute-2", "compute-3")
# It stands in for systemd. A host on the fake hypervisor has no name of its own yet.
AT_BOOT = """#!/bin/sh
exec unshare --uts sh -c 'hostname {name}
while :; do
    [ -e {own}/monitor.conf ] &&
        PATH={own}/bin {own}/../monitor --config-file {own}/monitor.conf 2>>{own}/monitor.log
    sleep 1
done'
"""


class Link:
    """Carries the beats to the engine and its answers back, unless it is cut."""

    def __init__(self, engine_port):
        self.cut, self._engine, self._open = False, ("127.0.0.1", engine_port), True
        self._front = socket.socket(type=socket.SOCK_DGRAM)
        self._front.bind(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._front.getsockname()[1]}"
        self._backs = {}
        self.on_beat = lambda datagram: None
        threading.Thread(target=self._carry, daemon=True).start()

    def close(self):
        self._open = False

    def _carry(self):
        while self._open:
            for ready in select.select([self._front, *self._backs.values()], [], [], 0.2)[0]:
                datagram, sender = ready.recvfrom(2000)
                if self.cut:
                    continue
                if ready is not self._front:
                    [monitor] = [each for each, back in self._backs.items() if back is ready]
                    self._front.sendto(datagram, monitor)
                    continue
                if sender not in self._backs:
                    self._backs[sender] = socket.socket(type=socket.SOCK_DGRAM)
                self._backs[sender].sendto(datagram, self._engine)
                self.on_beat(datagram)


class MonitoredSite(GuestSite):
    patience = 240

    def __init__(self, home, service_home):
        super().__init__(home, service_home)
        port = free_port(socket.SOCK_DGRAM)
        self.link = Link(port)
        self.cluster.configure(monitor={"listen": f"127.0.0.1:{port}"})

    def start_empty(self):
        """The service, with no node and no segment."""
        self.cluster.start("api", "conductor", "engine")
        self.api, self.ha = self.cluster.api, self.cluster.ha

    def install_monitors(self):
        keys = self.home / "keys"
        self.cluster.command(
            "monitor", "keys", "--all", f"--dir={keys}", f"--engine={self.link.address}"
        )
        for name, host in self.info["hosts"].items():
            own = self.home / name
            (own / "product_uuid").write_text(host["uuid"])
            with (keys / f"{name}.conf").open("a") as file:
                file.write(f"dmi_folder = {own}\n")
                file.write("" if self.info["guest_files"] else "libvirt_uri =\n")
            (keys / f"{name}.conf").rename(own / "monitor.conf")
        self.await_beats()

    def monitor(self, host):
        return self.ha.get(f"/v1/monitors/{host}")["monitor"]

    def await_beats(self):
        self.until(lambda: all(self.monitor(host)["state"] == "beating" for host in HOSTS))

    def pids(self, host, program):
        """Of the host's processes that run this program."""

        def runs(pid):
            words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
            return any(Path(word).name == program for word in words[:3])

        return [pid for pid in rig.services(self.home)[host] if self._quietly(runs, pid)]

    def kill(self, host, program, number=signal.SIGKILL):
        for pid in self.until(lambda: self.pids(host, program)):
            os.kill(pid, number)
        self.until(lambda: not self.pids(host, program))

    @contextmanager
    def without_restart(self, host):
        """Meanwhile a monitor that ends is not started again."""
        conf = self.home / host / "monitor.conf"
        aside = conf.rename(conf.with_suffix(".aside"))
        yield
        aside.rename(conf)

    def shut_down(self, host, target):
        systemctl = self.home / host / "bin/systemctl"
        systemctl.write_text(f"#!/bin/sh\necho 1 {target} start waiting\n")
        systemctl.chmod(0o755)
        with self.without_restart(host):
            self.kill(host, "monitor", signal.SIGTERM)
            self.cut(host)
        systemctl.unlink()

    def close(self):
        self.link.close()
        for host in HOSTS:
            if (log := self.home / host / "monitor.log").exists():
                print(host, log.read_text())
        super().close()

    @staticmethod
    def _quietly(ask, pid):
        try:
            return ask(pid)
        except OSError:
            return False


def _lay_out(home):
    assert run("monitor", "bundle", home / "monitor").returncode == 0
    for name in HOSTS:
        (own := home / name).joinpath("bin").mkdir(parents=True)
        (own / "at-boot").write_text(AT_BOOT.format(own=own, name=name))
        (own / "at-boot").chmod(0o755)


@contextmanager
def monitored_site(service_home, *options):
    with running_cloud(f"--hosts={len(HOSTS)}", *options, lay_out=_lay_out) as home:
        site = MonitoredSite(home, service_home)
        try:
            yield site
        finally:
            site.close()
