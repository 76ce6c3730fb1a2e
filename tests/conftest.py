import os
import shutil
import tempfile
from functools import partial
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from baremetal_ha.cli import installation
from baremetal_ha.db.admin import schema
from baremetal_ha.sim.rack import Rack
from tests.harness.deployment import Deployment
from tests.harness.provisioning import ImageServer, Site
from tests.harness.schemas import install_schema
from tests.harness.servers import MYSQLD, MariaDB, MySQL, RabbitMQ

# No test may reach a service that is installed on the machine which runs it.
os.environ[installation.IGNORE] = "1"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def _private_server(kind):
    # A socket's path may not be long, and pytest's own directories can be.
    with tempfile.TemporaryDirectory() as home:
        server = kind(Path(home))
        yield server
        server.stop()


@pytest.fixture(scope="session")
def mariadb():
    yield from _private_server(MySQL if MYSQLD else MariaDB)


@pytest.fixture(scope="session")
def rabbitmq():
    yield from _private_server(RabbitMQ)


@pytest.fixture(params=["sqlite", "mariadb"])
def either_database(request):
    """Options that put a deployment on each database in turn: `deploy(**either_database)`."""
    if request.param == "sqlite":
        return {}
    return {"database": {"connection": request.getfixturevalue("mariadb").new_database()}}


@pytest.fixture(scope="session")
def migrated_sqlite(tmp_path_factory):
    template = Deployment(tmp_path_factory.mktemp("template"))
    schema.upgrade(template.db)
    template.stop()
    return Path(template.db.engine.url.database)


@pytest.fixture
def deploy(tmp_path_factory, migrated_sqlite):
    """Start a deployment: `deploy("api", "conductor", "engine", fake={"deploy_delay": 1})`.

    With no services named, an API and a conductor.
    """
    started = []

    def start(*services, **options):
        home = tmp_path_factory.mktemp("deployment")
        shutil.copy(migrated_sqlite, home)
        started.append(deployment := Deployment(home, **options))
        if "connection" in options.get("database", {}):
            install_schema(deployment.db)
        for kind in services or ("api", "conductor"):
            deployment.start(kind)
        return deployment

    yield start
    for deployment in started:
        deployment.stop()


@pytest.fixture
def rack():
    with Rack() as simulated:
        yield simulated


@pytest.fixture
def images():
    server = ImageServer()
    yield server
    server.stop()


@pytest.fixture
def open_site(rack, images, deploy):
    yield partial(Site, deploy, rack, images)
    for machine in rack.machines.values():
        machine.power_off()


@pytest.fixture
def site(open_site):
    return open_site()


def pytest_itemcollected(item):
    """`-m database_server` picks the tests that use MariaDB, or MySQL in its place."""
    chosen = item.callspec.params.get("either_database") if hasattr(item, "callspec") else None
    if chosen == "mariadb" or "mariadb" in item.fixturenames:
        item.add_marker("database_server")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every program, so a skip for a missing one is a failure there."""
    report = yield
    if (
        report.skipped
        and os.environ.get("BAREMETAL_HA_NO_SKIPS")
        and "not installed" in str(report.longrepr)
    ):
        report.outcome = "failed"
    return report
