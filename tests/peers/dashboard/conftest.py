"""The dashboard in Chromium, with the service behind a real Keystone and beside a real Nova.

BAREMETAL_HA_CLOUD names a running mini-cloud of three hosts. Without it, a private one is started.
"""

import pytest

from tests.harness.browser import browser, new_tab  # noqa: F401
from tests.peers.clients.identity import Identity
from tests.peers.recovery.real_site import RealSite, running_cloud
from tests.peers.testbeds import rig


def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.timeout(1800))


@pytest.fixture(scope="session")
def mini_cloud():
    with running_cloud("--port=28000", "--hosts=3", "--report-interval=3") as home:
        yield home


@pytest.fixture(scope="session")
def identity(mini_cloud):
    people = Identity(rig.Cloud(mini_cloud))
    yield people
    people.remove_all()


@pytest.fixture
def deploy_behind_keystone(deploy, identity):
    """As `deploy`. The deployment's own clients are a system admin's."""

    def start(*services, auth_url=None, **options):
        account = identity.cloud.info["auth"]
        url = auth_url or account["auth_url"]
        authtoken = account | {"auth_url": url, "www_authenticate_uri": url, "interface": "public"}
        options["DEFAULT"] = options.get("DEFAULT", {}) | {"auth_strategy": "keystone"}
        deployment = deploy(*services, keystone_authtoken=authtoken, **options)
        token = identity.token("system", "admin")
        for client in (deployment.api, deployment.ha):
            client.session.headers["X-Auth-Token"] = token
        return deployment

    return start


@pytest.fixture
def site(mini_cloud, deploy_behind_keystone):
    real = RealSite(deploy_behind_keystone, mini_cloud)
    real.reset()
    return real
