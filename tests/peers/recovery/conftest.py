"""BAREMETAL_HA_CLOUD names a running mini-cloud to use. Without it, a private one is started."""

import pytest

from tests.peers.recovery.gateway import Gateway
from tests.peers.recovery.real_site import RealSite, RiggedRealSite, running_cloud
from tests.peers.testbeds import rig


def pytest_collection_modifyitems(config, items):
    imported = [item for item in items if item.path.name == "test_scenarios.py"]
    unportable = [item for item in imported if not {"site", "rigged"} & {*item.fixturenames}]
    config.hook.pytest_deselected(items=unportable)
    items[:] = [item for item in items if item not in unportable]
    for item in items:
        item.add_marker(pytest.mark.timeout(1800))


@pytest.fixture(scope="session")
def mini_cloud():
    with running_cloud("--port=27000", "--hosts=4", "--report-interval=3") as home:
        yield home


@pytest.fixture
def site(mini_cloud, deploy):
    real = RealSite(deploy, mini_cloud)
    real.reset()
    return real


@pytest.fixture
def rigged(mini_cloud, rack, deploy):
    gateway = Gateway(rig.Cloud(mini_cloud).info["urls"]["compute"])
    RealSite(deploy, mini_cloud).reset()
    yield RiggedRealSite(deploy, mini_cloud, gateway, rack)
    gateway.stop()
