import time
from types import SimpleNamespace

import webob
from keystoneauth1 import _fair_semaphore

from baremetal_ha import conf as options
from baremetal_ha.api.auth import Keystone
from baremetal_ha.cloud.nova import Nova
from baremetal_ha.cloud.session import load_session
from baremetal_ha.sim.cloud import SimCloud
from tests.harness.deployment import write_config


def test_no_call_to_the_cloud_waits_for_a_clock_that_was_set_back(tmp_path, monkeypatch):
    with SimCloud() as cloud:
        given = {"nova": cloud.nova_options, "keystone_authtoken": cloud.authtoken_options}
        conf = options.load([str(write_config(tmp_path / "conf", given))])
        nova, keystone = Nova(conf, load_session(conf)), Keystone(conf, "baremetal")
        cloud.add_host("compute-1")
        sleeps = []
        clock = SimpleNamespace(time=lambda: time.time() - 3600, sleep=sleeps.append)
        monkeypatch.setattr(_fair_semaphore, "time", clock)

        assert nova.services()
        login = {"X-Auth-Token": cloud.keystone.issue("admin")}
        assert keystone.identify(webob.Request.blank("/", headers=login)).user_name == "admin"
    assert sleeps == []
