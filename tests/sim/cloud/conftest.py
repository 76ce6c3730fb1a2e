"""The simulator is driven by the real clients, on a clock that the test moves."""

from datetime import UTC, datetime, timedelta

import pytest
from keystoneauth1 import loading, session
from novaclient import client

from baremetal_ha.sim.cloud import SimCloud, Timing


class Rig:
    def __init__(self):
        self.time = datetime.now(UTC)
        timing = Timing(report_interval=10, scheduling=1, rebuild=1, host_change=1)
        self.cloud = SimCloud(timing, now=lambda: self.time)
        self.c1, self.c2 = self.cloud.add_host("c1"), self.cloud.add_host("c2")

    def nova(self, version="2.73"):
        options = dict(self.cloud.nova_options)
        auth = loading.get_plugin_loader(options.pop("auth_type")).load_from_options(**options)
        return client.Client(version, session=session.Session(auth=auth, timeout=30))

    def wait(self, seconds):
        for _ in range(seconds):
            self.time += timedelta(seconds=1)
            self.cloud.tick()

    def act(self, server, action, version="2.73", **arguments):
        self.nova(version).client.post(f"/servers/{server.id}/action", body={action: arguments})

    def evacuate_if_shared(self, server, **arguments):
        self.act(server, "evacuate", "2.13", onSharedStorage=True, **arguments)
        self.wait(3)

    def records(self, server):
        found = self.nova().migrations.list(instance_uuid=server.id)
        return [(record.status, record.dest_compute) for record in reversed(found)]

    def fail_c1(self):
        self.c1.cut()
        self.nova().services.force_down(self.c1.service_id, True)


@pytest.fixture
def rig():
    rig = Rig()
    with rig.cloud:
        yield rig
