"""How soon a real Nova is asked to evacuate, with default settings and no outside report.

Each host fails at the worst moment: just after a beat, or just after a heartbeat.
"""

import threading
import time

import pytest

from baremetal_ha.monitor import protocol, settings
from tests.peers.monitor.monitored_site import HOSTS, monitored_site
from tests.peers.recovery.gateway import Gateway

pytestmark = pytest.mark.timeout(1800)
ROUNDS = 5


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with monitored_site(tmp_path_factory.mktemp("service"), "--port=27400") as site:
        site.gateway = Gateway(site.info["urls"]["compute"])
        site.cluster.configure(nova={"endpoint_override": site.gateway.url})
        site.start()
        site.install_monitors()
        site.until(lambda: all(site.host(host)["link_proof"] == "monitor" for host in HOSTS))
        site.vm = site.add_server(HOSTS[0])
        yield site
        site.gateway.stop()


def await_beat(site, host):
    key, beaten = settings.read(str(site.home / host / "monitor.conf")).key, threading.Event()
    site.link.on_beat = lambda datagram: protocol.read_beat(key, datagram) and beaten.set()
    assert beaten.wait(site.patience)


def await_heartbeat(site, host):
    last = site.service(host)["updated_at"]
    while site.service(host)["updated_at"] == last:
        time.sleep(0.1)


@pytest.mark.parametrize(
    ("failure", "moment", "limit"), [("cut", await_beat, 4), ("hang", await_heartbeat, 15)]
)
def test_the_first_evacuation_is_asked_for_in_time(site, failure, moment, limit):
    took = []
    for _ in range(ROUNDS):
        host = site.server(site.vm)[0]
        earlier = len(site.recoveries(host))
        moment(site, host)
        failed_at = time.time()
        getattr(site, failure)(host)

        site.ends(site.detected(host, earlier + 1))
        site.assert_moved(site.vm, source=host)
        took.append(round(site.gateway.asked_at["evacuate"] - failed_at, 2))
        print(failure, took, flush=True)
        site.job_ends(site.start_job(host, "release"))
        site.await_beats()

    assert max(took) <= limit, took
