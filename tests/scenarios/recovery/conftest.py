import pytest

from baremetal_ha.sim.cloud.cloud import SimCloud
from tests.harness.commands import run  # noqa: F401
from tests.harness.simulated_site import SimulatedSite
from tests.harness.stepped_site import SteppedSite
from tests.recovery.world import VirtualClock, real_pace


@pytest.fixture
def cloud():
    with SimCloud() as simulated:
        yield simulated


@pytest.fixture
def simulated(cloud, rack, deploy):
    """For a scenario that needs a fault which only the simulators can play."""
    site = SimulatedSite(deploy, cloud, rack)
    yield site
    site.assert_no_harm()


@pytest.fixture
def stepped(rack, deploy):
    """For a scenario with default options, in which minutes pass."""
    clock = VirtualClock()
    with SimCloud(real_pace(), now=clock.now) as cloud:
        site = SteppedSite(deploy, cloud, rack, clock)
        yield site
        site.close()
    site.assert_no_harm()


@pytest.fixture
def rigged(simulated):
    """For a scenario that also runs against a real Nova, behind a gateway and our rack."""
    return simulated


@pytest.fixture
def site(simulated):
    """For a scenario that also runs against a real Nova."""
    return simulated
