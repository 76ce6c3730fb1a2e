"""BAREMETAL_HA_CLOUD names a running mini-cloud with guests and four hosts, to use and keep."""

import pytest

from tests.peers.hypervisor.guest_site import GuestSite
from tests.peers.recovery.real_site import running_cloud


def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.timeout(2400))


@pytest.fixture(scope="session")
def mini_cloud():
    with running_cloud("--port=27200", "--hosts=4", "--guests=shared") as home:
        yield home


@pytest.fixture
def any_site(mini_cloud, tmp_path):
    site = GuestSite(mini_cloud, tmp_path)
    yield site
    site.close()


@pytest.fixture
def judged(any_site):
    yield any_site
    for guest in any_site.guests:
        assert not any_site.consoles.rivals(guest), "a guest saw another write to its disk"
        assert len(any_site.consoles.boots(guest)) <= 2, "a guest was restarted more than once"


@pytest.fixture
def shared(judged):
    """The hosts share their storage. The service is not told."""
    return judged.prepare("shared")


@pytest.fixture
def local(judged):
    """Each host keeps its servers on its own disk. The service is not told."""
    return judged.prepare("local")
